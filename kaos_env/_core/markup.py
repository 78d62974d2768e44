"""A language model's reply as plain text, without its thinking and its markup."""

import re
import unicodedata

REASON_LABEL = r"reason(?:s|ing)?|rationale|explanation|justification|analysis|thoughts?|why"
_THINKING = "think|thought|reason|analysis|reflection|scratch|monologue|draft|plan"
# An opening or closing mark, such as <think>, [/THINK] or <|end_of_thought|>.
_MARK = re.compile(
    rf"[<\u25c1][\w/|:]{{0,12}}?({_THINKING})[\w|]{{0,9}}(?: [^<>\n]{{0,80}}\")?[>\u25b7]"
    r"|\[/?(think|thought)\w{0,3}\]"
)
# Other ways to mark thinking become the usual one. A reason in tags is dropped on its own.
_BEFORE_THINKING = [
    (r"\r\n?", "\n"),
    (r"<\|channel\|?>(?:analysis|thought|commentary)|\Aanalysis(?=\w)", "<think>"),
    (r"<\|channel\|>final|<channel\|>|assistantfinal|\.\.\.done thinking\.", "</think>"),
    (r"```think[^`]*(?:``?[^`]+)*+```", "</think>"),
    (r"```think|\Athinking\.\.\.\n", "<think>"),
    (r"(?:<think>\s*)+", "<think>"),
    (r"(action[:>].{0,200}\s*+)<(plan|reflection)>([^<:]*+)</\2>\s*$", r"\1\nreason: \3"),
    (rf"<({REASON_LABEL})>[^<]*</\1>", "\n"),
]
_AFTER_THINKING = [
    (rf'"(?:{REASON_LABEL}|thinking)"\s*:\s*"(?:[^"\\]|\\.)*+"', '"reason":'),  # in JSON
    (r"""[{,]\s*["']([\w ]{1,40})["']\s*:""", r"\n\1:"),  # the keys of JSON
    (r"<(?:final_?)?(?:answer|action)>|\\boxed\{", "\naction:"),
    (r"</(?:final_?)?(?:answer|action)>", "\nreason:"),
    (r"</?[a-z|][\w|]{0,30}/?>|```[a-z]*(?=\n)|\\n(?![a-z]*\{)", "\n"),  # tags and fences
    (r"~~[^~]*~~", ""),  # struck out
    (r"\\u00d7", "\u00d7"),  # as JSON writes it
    (r"[-=]+>", "\u2192"),
    (r"[\u2018\u2019]", "'"),
    (r"[\u2010\u2011]", "-"),
    (r"(?:[^\S\n]|\\(?:text|math)\w*\{|\\[][() ]|[][*_`#$>\"\u201c\u201d{}\ufeff\u200b])+", " "),
    (r"(?<=\bi)'m\b", " am"),
    (r"\bi am (offer|spin)n?ing\b", r"i \1"),
    (r"(?<![a-z])'|'(?![a-z])", ""),  # quotes, but no apostrophes
    (r"(?m)^ *(?:(?:[-\u2022\u2192\u2705]|\d\d?[.)]) +)?| (?=[,.:;!?](?!\d))| $", ""),  # bullets
    (" +", " "),
]


def plain_text(reply: str) -> str:
    """In lower case. Raises `ValueError` if the reply was cut off in its thinking or its JSON."""
    text = _replaced(unicodedata.normalize("NFKC", reply).lower().lstrip(), _BEFORE_THINKING)
    unfinished: list[str] = []
    start = 0
    for mark in _MARK.finditer(text):
        name = mark[1] or mark[2]
        if not re.search("/|end", mark[0]):
            unfinished.append(name)
        else:  # the opening mark may have been in the prompt
            while unfinished and unfinished.pop() != name:
                pass
            start = mark.end()
    if unfinished:
        raise ValueError("the answer ends before its thinking does; be briefer")
    if re.search(r"""\{\s*["']|boxed\{""", text[start:].rpartition("}")[2]):
        raise ValueError("the answer ends before its last '}'; be briefer")
    return _replaced(text[start:], _AFTER_THINKING).strip()


def _replaced(text: str, replacements: list[tuple[str, str]]) -> str:
    for pattern, replacement in replacements:
        text = re.sub(pattern, replacement, text)
    return text
