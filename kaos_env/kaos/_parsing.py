"""Motifs and cards as people type them."""

import re
from typing import NamedTuple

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
MOTIF = "|".join(_SPELLINGS)
_COUNTS = "no", "one", "two", "three", "four", "five", "six", "seven", "eight"
_NUMBERS = {word: n for n, word in enumerate(_COUNTS)} | {str(n): n for n in range(100)}
_NUMBERS |= {"a": 1, "an": 1}
COUNT = rf"\d+|\b(?:{'|'.join(filter(str.isalpha, _NUMBERS))})\b"
_SINGULARS_IN_S = "glass", "sunglasses", "sun glasses", "skates"
_SEPARATOR = re.compile(r"[,;/|+&\n]|(?<=[a-z])\t(?=[a-z])|\b(?:and|plus)\b")
_WORD = re.compile(
    rf"(?P<motif>{MOTIF})(?P<cards> cards?)?(?![a-wyz])"
    rf"(?: ?(?:[x\u00d7*:=] ?(?P<after>{COUNT})|\( ?[x\u00d7]? ?(?P<aside>{COUNT}) ?x? ?\)))?"
    r"|\d+|[^\W\d]+|\S"
)
_NOISE = "x", "card", "cards", "of", *"\u00d7*.!'\"[]{}"


class _Cards(NamedTuple):
    """A motif in a text, with the count that is marked as its own, as in `teddy x2`."""

    motif: int
    number: int | None
    is_plural: bool


def _words(text: str) -> list[_Cards | str]:
    """Any word but a motif stays text."""
    words: list[_Cards | str] = []
    for found in _WORD.finditer(re.sub(r"(?<=\d)x|[\s_-]+", " ", text)):
        if name := found["motif"]:
            motif = next(i for i, each in enumerate(_SPELLINGS) if re.fullmatch(each, name))
            whole, count = name + (found["cards"] or ""), found["after"] or found["aside"]
            is_plural = whole.endswith("s") and not whole.endswith(_SINGULARS_IN_S)
            words.append(_Cards(motif, _NUMBERS.get(count, 100) if count else None, is_plural))
        elif found[0] not in _NOISE:
            words.append(found[0])
    return words


def _lower(text: object) -> str:
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise ValueError(f"{brief(text)} is no text of at most {_LONGEST:,} characters")
    return text.lower()


def parse_motifs(text: str) -> list[int]:
    """The indexes of the motifs that a text names, in its order."""
    motifs = []
    for word in _words(_SEPARATOR.sub(" ", _lower(text))):
        if isinstance(word, str) or word.number is not None:
            raise ValueError(unknown("motif", word if isinstance(word, str) else text, MOTIF_NAMES))
        motifs.append(word.motif)
    return motifs


def parse_motif(motif: object) -> int:
    """One motif's index, from that or from its name."""
    if not isinstance(motif, str):
        return whole_number("a card's motif", motif, 0, NUM_MOTIFS - 1)
    if len(found := parse_motifs(motif)) != 1:
        raise ValueError(unknown("motif", motif, MOTIF_NAMES))
    return found[0]


def parse_cards(text: str, is_offer: bool = False) -> list[int]:
    """The cards by motif in a text such as `3 computers, glass x2 and a Teddy`.

    Every count must belong to one motif beyond doubt. A motif without a count is one card. In an
    offer it must then be singular, since no known total would show a mistake.
    """
    cards = [0] * NUM_MOTIFS
    if re.search(r"(?<![\w-])[-\u2212]\d|\d\.\d", lower := _lower(text)):
        raise ValueError(f"{brief(text)} has a count that is no whole number from 0 up")
    # After several motifs, "(2 cards)" could also be their total.
    lower = re.sub(rf"^((?:{MOTIF}) ?\((?:{COUNT})) cards?\)$", r"\1)", lower)
    for part in map(str.strip, _SEPARATOR.split(lower)):
        words = _words(part)
        if strange := [w for w in words if isinstance(w, str) and w not in _NUMBERS]:
            raise ValueError(unknown("motif", strange[0], MOTIF_NAMES))
        readings = [r for r in (_counted(words), _counted(words[::-1])) if r is not None]
        advice = f"write as in '3 {MOTIFS[0]}, {MOTIFS[3]}'"
        if not readings:
            raise ValueError(f"{brief(part)} has a count of no motif; {advice}")
        if _totals(readings[0]) != _totals(readings[-1]):
            raise ValueError(f"{brief(part)} has a count between two motifs; {advice}")
        if is_offer and any(each.is_plural and each.number is None for each in readings[0]):
            raise ValueError(f"say how many {brief(part)} to offer")
        cards = [a + b for a, b in zip(cards, _totals(readings[0]), strict=True)]
    return cards


def _counted(words: list[_Cards | str]) -> list[_Cards] | None:
    """With each count given to the motif that follows it, or None if one has no such motif."""
    found, number = [], None
    for word in words:
        own = _NUMBERS[word] if isinstance(word, str) else word.number
        if number is not None and own is not None:
            return None
        if isinstance(word, str):
            number = own
        else:
            found.append(word._replace(number=own if number is None else number))
            number = None
    return found if number is None else None


def _totals(found: list[_Cards]) -> list[int]:
    counts = [(each.motif, 1 if each.number is None else each.number) for each in found]
    return [sum(n for own, n in counts if own == motif) for motif in range(NUM_MOTIFS)]
