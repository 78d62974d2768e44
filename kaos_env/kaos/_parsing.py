"""Motifs and cards as people type them."""

import re

from kaos_env._base import brief, unknown, whole_number

from ._cards import MOTIFS, NUM_MOTIFS
from ._words import MOTIF_NAMES

_LONGEST = 1000
_SPELLINGS = (
    "computers?",
    "glass(?:es)?",
    "(?:ham)?burgers?",
    "tedd(?:ys?|ies)(?: ?bears?)?",
    "(?:baby ?)?bottles?",
    "(?:roller ?)?skates?",
    "(?:bicycle|bike)s?",
    "sun ?glass(?:es)?",
)
_COUNTS = "no", "one", "two", "three", "four", "five", "six", "seven", "eight"
_NUMBERS = {word: n for n, word in enumerate(_COUNTS)} | {str(n): n for n in range(100)}
_NUMBERS |= {"a": 1, "an": 1}
COUNT = rf"\d+|\b(?:{'|'.join(filter(str.isalpha, _NUMBERS))})\b"
_SINGULARS_IN_S = "glass", "sunglasses", "skates"
_WORD = re.compile("|".join(rf"({spelling})\b" for spelling in _SPELLINGS) + r"|\S+")
_SEPARATOR = re.compile(r"[,;/|+&\n]|\band\b")


def _words(text: str) -> list[int | str]:
    """A motif is its index, and any other word stays text."""
    plain = re.sub(r"(\d+)", r" \1 ", re.sub(r"[\W_]+", " ", text))
    found = [m.lastindex - 1 if m.lastindex else m[0] for m in _WORD.finditer(plain)]
    return [word for word in found if word not in ("x", "card", "cards", "of")]


def _lower(text: object) -> str:
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise ValueError(f"{brief(text)} is no text of at most {_LONGEST:,} characters")
    return re.sub(r"(?<=\d)x", " ", text.lower())


def parse_motifs(text: str) -> list[int]:
    """The indexes of the motifs that a text names, in its order."""
    words = [word for word in _words(_lower(text)) if word != "and"]
    if strange := [word for word in words if isinstance(word, str)]:
        raise ValueError(unknown("motif", strange[0], MOTIF_NAMES))
    return list(map(int, words))


def parse_motif(motif: object) -> int:
    """One motif's index, from that or from its name."""
    if not isinstance(motif, str):
        return whole_number("a card's motif", motif, 0, NUM_MOTIFS - 1)
    if len(found := parse_motifs(motif)) != 1:
        raise ValueError(unknown("motif", motif, MOTIF_NAMES))
    return found[0]


def refuse_bare_plurals(text: str) -> None:
    """Raise for a part such as `teddies`, which `parse_cards` takes for one card."""
    for part in map(str.strip, _SEPARATOR.split(text)):
        if part.endswith("s") and not (part.endswith(_SINGULARS_IN_S) or re.search(COUNT, part)):
            raise ValueError(f"say how many {brief(part)} to offer")


def parse_cards(text: str) -> list[int]:
    """The cards by motif in a text such as `3 computers, glass x2 and a Teddy`."""
    cards = [0] * NUM_MOTIFS
    if re.search(r"(?<![\w-])[-\u2212]\d|\d\.\d", lower := _lower(text)):
        raise ValueError(f"{brief(text)} has a count that is no whole number from 0 up")
    for part in _SEPARATOR.split(lower):
        words = _words(part)
        if strange := [w for w in words if isinstance(w, str) and w not in _NUMBERS]:
            raise ValueError(unknown("motif", strange[0], MOTIF_NAMES))
        if words and isinstance(words[-1], str):  # the counts follow their motifs
            words.reverse()
        count = None
        for word in [*words, ""]:
            if isinstance(word, int):
                cards[word], count = cards[word] + (1 if count is None else count), None
            elif count is None:
                count = _NUMBERS.get(word)
            else:
                advice = f"write as in '3 {MOTIFS[0]}, {MOTIFS[3]}'"
                raise ValueError(f"{brief(part.strip())} has a count of no motif; {advice}")
    return cards
