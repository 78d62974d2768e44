"""Finds the action in an answer as people and language models write it."""

import re

from kaos_env._base import View, brief

from .game import Game

MAX_ANSWER = 100_000
_MAX_SENTENCE = 1000
_LABEL = re.compile(r"\b(?:action|answer) ?:")
_SENTENCE_END = re.compile(r"\n|[.!?]+(?![^ \n])")
_BEFORE = re.compile(r"[-\u2022 ]*(?:\d\) )?(?:so,? )?(?:i(?: will|['\u2019]ll| choose to)? )?")
_REMARK = re.compile(r" \((?!\d|and )|,? (?:because|since) | [-\u2013\u2014] (?!\d)")


def read_answer(game: Game, text: object, view: View | None) -> int:
    """The one action that a text names. Raises `ValueError` with a reason that its writer can use.

    If it has the label `Action:`, only what follows the last one counts. Each sentence there that
    starts with one of the game's verbs must name an action, and all of them the same.
    """
    if not isinstance(text, str):
        raise ValueError(f"{brief(text)} is no text")
    if len(text) > MAX_ANSWER:
        raise ValueError(f"the answer has {len(text):,} characters; the limit is {MAX_ANSWER:,}")
    plain = re.sub(r"(?:[^\S\n]|[*_`#\"\u201c\u201d\[\]\ufeff])+", " ", text.lower())
    *before, answer = _LABEL.split(plain.rpartition("</think>")[2])
    if before:
        answer = answer.strip().partition("\n\n")[0]
    named = {}
    for sentence in dict.fromkeys(map(_bare, _SENTENCE_END.split(answer))):
        if re.split("[ :,]", sentence)[0] in game.verbs:
            if len(sentence) > _MAX_SENTENCE:
                raise ValueError(f"{brief(sentence)} is too long for an action")
            named[game.parse_action(sentence, view)] = sentence
    if not named:
        verbs = ", ".join(game.verbs)
        raise ValueError(f"{brief(answer.strip())} names no action; start with one of: {verbs}")
    if len(named) > 1:
        first, second, *_ = map(brief, named.values())
        raise ValueError(f"the answer names both {first} and {second}; give one action")
    return next(iter(named))


def _bare(sentence: str) -> str:
    """Without a bullet, an `I will`, quotes and a remark at the end."""
    words = _BEFORE.sub("", sentence.strip(" '"), count=1)
    return _REMARK.split(words, maxsplit=1)[0].replace(" ,", ",").strip(" ',;")
