"""Conversion of a language model's reply to plain text, without thinking blocks or markup.

A thinking block is the reasoning that a model writes before its answer, as in <think>...</think>.
"""

import re
import unicodedata

REASON_LABEL = r"reason(?:s|ing)?|rationale|explanation|justification|analysis|thoughts?|why"
_THINKING_WORDS = "think|thought|reason|analysis|reflection|scratch|monologue|draft|plan"
# A tag that opens or closes a thinking block, such as <think>, [/THINK] or <|end_of_thought|>.
_THINKING_TAG = re.compile(
    rf"[<\u25c1][\w/|:]{{0,12}}?({_THINKING_WORDS})[\w|]{{0,9}}(?: [^<>\n]{{0,80}}\")?[>\u25b7]"
    r"|\[/?(think|thought)\w{0,3}\]"
)
# Replacements applied first. Most of them convert other thinking markers to <think> and </think>.
_NORMALISE_THINKING = [
    (r"\r\n?", "\n"),
    (r"<\|channel\|?>(?:analysis|thought|commentary)|\Aanalysis(?=\w)", "<think>"),
    (r"<\|channel\|>final|<channel\|>|assistantfinal|\.\.\.done thinking\.", "</think>"),
    (r"```think[^`]*(?:``?[^`]+)*+```", "</think>"),
    (r"```think|\Athinking\.\.\.\n", "<think>"),
    (r"(?:<think>\s*)+", "<think>"),
    # A model may explain its action afterwards, in tags such as <plan> or <reason>. The next two
    # replacements rewrite or delete that block. Otherwise it would count as a thinking block, and
    # the action before it would be dropped.
    (r"(action[:>].{0,200}\s*+)<(plan|reflection)>([^<:]*+)</\2>\s*$", r"\1\nreason: \3"),
    (rf"<({REASON_LABEL})>[^<]*</\1>", "\n"),
]
# Replacements applied to the text that follows the last thinking block.
_STRIP_MARKUP = [
    (rf'"(?:{REASON_LABEL}|thinking)"\s*:\s*"(?:[^"\\]|\\.)*+"', '"reason":'),  # JSON reason
    (r"""[{,]\s*["']([\w ]{1,40})["']\s*:""", r"\n\1:"),  # JSON keys
    (r"<(?:final_?)?(?:answer|action)>|\\boxed\{", "\naction:"),
    (r"</(?:final_?)?(?:answer|action)>", "\nreason:"),
    (r"</?[a-z|][\w|]{0,30}/?>|```[a-z]*(?=\n)|\\n(?![a-z]*\{)", "\n"),  # tags and code fences
    (r"~~[^~]*~~", ""),  # struck-through text
    (r"\\u00d7", "\u00d7"),  # a JSON-escaped multiplication sign
    (r"[-=]+>", "\u2192"),
    (r"[\u2018\u2019]", "'"),
    (r"[\u2010\u2011]", "-"),
    (r"(?:[^\S\n]|\\(?:text|math)\w*\{|\\[][() ]|[][*_`#$>\"\u201c\u201d{}\ufeff\u200b])+", " "),
    (r"(?<=\bi)'m\b", " am"),
    (r"\bi am (offer|spin)n?ing\b", r"i \1"),
    (r"(?<![a-z])'|'(?![a-z])", ""),  # single quotes, but not apostrophes
    # Bullets, list numbers, and spaces at either end of a line or before punctuation.
    (r"(?m)^ *(?:(?:[-\u2022\u2192\u2705]|\d\d?[.)]) +)?| (?=[,.:;!?](?!\d))| $", ""),
    (" +", " "),
]


def plain_text(reply: str) -> str:
    """Return the reply as lower-case plain text, starting after its last thinking block.

    Raises:
        ValueError: If the reply was cut off inside a thinking block, a JSON object or a LaTeX box.
            A text agent sees the message in its next prompt.
    """
    text = _apply_replacements(
        unicodedata.normalize("NFKC", reply).lower().lstrip(), _NORMALISE_THINKING
    )
    open_tags: list[str] = []
    start = 0
    for tag in _THINKING_TAG.finditer(text):
        name = tag[1] or tag[2]
        if not re.search("/|end", tag[0]):
            open_tags.append(name)
        else:  # a closing tag; its opening tag may have been in the prompt
            while open_tags and open_tags.pop() != name:
                pass
            start = tag.end()
    if open_tags:
        raise ValueError("the answer was cut off inside a thinking block; be briefer")
    if re.search(r"""\{\s*["']|boxed\{""", text[start:].rpartition("}")[2]):
        raise ValueError("the answer was cut off before the closing '}'; be briefer")
    return _apply_replacements(text[start:], _STRIP_MARKUP).strip()


def _apply_replacements(text: str, replacements: list[tuple[str, str]]) -> str:
    for pattern, replacement in replacements:
        text = re.sub(pattern, replacement, text)
    return text
