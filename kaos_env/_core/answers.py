"""Finds the action in an answer as people and language models write it."""

import re
from collections.abc import Iterator

from kaos_env._base import View, brief

from .game import Game

MAX_ANSWER = 100_000
_MAX_SENTENCE = 1000
_PLAIN = [
    (r"<(?:answer|action)>|\\boxed\{", "\naction:"),
    (r"</(?:answer|action)>", "\n\n"),
    (r"(?:[^\S\n]|\\text\{|[*_`#$>\"\u201c\u201d\[\]{}\ufeff])+", " "),
    (r"[\u2018\u2019]", "'"),
    (r"[\u2010\u2011\u2022]", "-"),
    (r"(?<![.!?\n])\n ?(?:- ?)?(?=\d+ [a-z]|and )", ", "),  # a list that goes on in the next line
]
_LABEL = re.compile(r"(?:^|[.!?] ) ?(?:(?:final|my|the) ){0,2}(?:action|answer)(?: is)? ?:", re.M)
_SENTENCE_END = re.compile(r"\n|(?<=[.!?]) ")
_LEAD_IN = re.compile(r"[-' ]*(?:\d\) )?(?:(?:so|therefore),? )?(?:i(?: will| would|'ll|'d)? )?")
_COUNT = r"x? ?\d|(?:all|and|both|one|two|three|four|five|six|seven|eight)\b"
_BRACKETS = re.compile(rf" ?\((?!{_COUNT})[^()]*\)")
_REMARK = re.compile(r",? (?:because|since|to(?! rival| player)) | [-\u2013\u2014] (?!\d)")


def read_answer(game: Game, text: object, view: View | None) -> int:
    """The one action that a text names. Raises `ValueError` with a reason that its writer can use.

    Each sentence that starts with one of the game's verbs must name an action, and all the same.
    """
    if not isinstance(text, str):
        raise ValueError(f"{brief(text)} is no text")
    if len(text) > MAX_ANSWER:
        raise ValueError(f"the answer has {len(text):,} characters; the limit is {MAX_ANSWER:,}")
    answer, named = _final_part(text), {}
    for words in dict.fromkeys(_statements(answer)):
        if re.split("[ :,]", words)[0] in game.verbs:
            if len(words) > _MAX_SENTENCE:
                raise ValueError(f"{brief(words)} is too long for an action")
            named[game.parse_action(words, view)] = words
    if not named:
        verbs = ", ".join(game.verbs)
        raise ValueError(f"{brief(answer)} names no action; start with one of: {verbs}")
    if len(named) > 1:
        first, second, *_ = map(brief, named.values())
        raise ValueError(f"the answer names both {first} and {second}; give one action")
    return next(iter(named))


def _final_part(text: str) -> str:
    """In lower case and without markup: the paragraph after the last `Action:`, or else all."""
    if "<think>" in (plain := text.lower().rpartition("</think>")[2]):
        raise ValueError("the answer ends before its thinking does; be briefer")
    for pattern, replacement in _PLAIN:
        plain = re.sub(pattern, replacement, plain)
    *before, answer = _LABEL.split(plain)
    return re.split(r"\n ?\n", answer.strip())[0] if before else answer.strip()


def _statements(answer: str) -> Iterator[str]:
    """Without lead-ins and remarks. A question is none, and nor is a `Wait` that more follows."""
    sentences = _SENTENCE_END.split(answer)
    for number, sentence in enumerate(sentences, 1):
        words = _BRACKETS.sub("", _LEAD_IN.sub("", sentence, count=1))
        words = _REMARK.split(words, maxsplit=1)[0].replace(" ,", ",").rstrip(" ',;.!")
        if "?" not in sentence and not (words.startswith("wait") and number < len(sentences)):
            yield words
