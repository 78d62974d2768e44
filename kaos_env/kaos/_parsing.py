"""Parsing of motif names and card lists from free text.

If a text agent's reply cannot be parsed, the error message is shown in its next prompt.
"""

import re
from typing import NamedTuple

from kaos_env._base import short_repr, unknown_name_message, whole_number

from ._cards import MOTIFS, NUM_MOTIFS
from ._text import MOTIF_NAMES

_MAX_TEXT_LENGTH = 1000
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
"""A regular expression that matches the name of any motif."""
_COUNTS = "no", "one", "two", "three", "four", "five", "six", "seven", "eight"
_NUMBERS = {word: n for n, word in enumerate(_COUNTS)} | {str(n): n for n in range(100)}
_NUMBERS |= {"a": 1, "an": 1}
COUNT = rf"\d+|\b(?:{'|'.join(filter(str.isalpha, _NUMBERS))})\b"
"""A regular expression that matches a count, in digits or as a word."""
_SINGULARS_ENDING_IN_S = "glass", "sunglasses", "sun glasses", "skates"
_SEPARATOR = re.compile(r"[,;/|+&\n]|(?<=[a-z])\t(?=[a-z])|\b(?:and|plus)\b")
# A token is a motif with an optional count ("teddy x2", "teddy (2)"), a number, a word or a symbol.
_TOKEN = re.compile(
    rf"(?P<motif>{MOTIF})(?P<cards> cards?)?(?![a-wyz])"
    rf"(?: ?(?:[x\u00d7*:=] ?(?P<after>{COUNT})|\( ?[x\u00d7]? ?(?P<parens>{COUNT}) ?x? ?\)))?"
    r"|\d+|[^\W\d]+|\S"
)
_IGNORED_WORDS = "x", "card", "cards", "of", *"\u00d7*.!'\"[]{}"


class _MotifToken(NamedTuple):
    """A motif named in a text. `number` is its count, as in `teddy x2`, or None if it has none."""

    motif: int
    number: int | None
    is_plural: bool


def _tokenise(text: str) -> list[_MotifToken | str]:
    """Split a text into tokens: a `_MotifToken` for each motif, and a string for other words."""
    tokens: list[_MotifToken | str] = []
    for match in _TOKEN.finditer(re.sub(r"(?<=\d)x|[\s_-]+", " ", text)):
        if name := match["motif"]:
            motif = next(i for i, spelling in enumerate(_SPELLINGS) if re.fullmatch(spelling, name))
            phrase, count = name + (match["cards"] or ""), match["after"] or match["parens"]
            is_plural = phrase.endswith("s") and not phrase.endswith(_SINGULARS_ENDING_IN_S)
            # Counts above 99 become 100, which is still too many for any hand.
            tokens.append(
                _MotifToken(motif, _NUMBERS.get(count, 100) if count else None, is_plural)
            )
        elif match[0] not in _IGNORED_WORDS:
            tokens.append(match[0])
    return tokens


def _checked_lower(text: object) -> str:
    """Return the text in lower case, after checking its type and length."""
    if not isinstance(text, str) or len(text) > _MAX_TEXT_LENGTH:
        raise ValueError(
            f"expected a string of at most {_MAX_TEXT_LENGTH:,} characters; got {short_repr(text)}"
        )
    return text.lower()


def parse_motifs(text: str) -> list[int]:
    """Return the indices of the motifs that a text names, in order of appearance."""
    motifs = []
    for token in _tokenise(_SEPARATOR.sub(" ", _checked_lower(text))):
        if isinstance(token, str) or token.number is not None:
            raise ValueError(
                unknown_name_message(
                    "motif", token if isinstance(token, str) else text, MOTIF_NAMES
                )
            )
        motifs.append(token.motif)
    return motifs


def parse_motif(motif: object) -> int:
    """Return the index of a motif that is given by index or by name."""
    if not isinstance(motif, str):
        return whole_number("a card's motif", motif, 0, NUM_MOTIFS - 1)
    if len(motifs := parse_motifs(motif)) != 1:
        raise ValueError(unknown_name_message("motif", motif, MOTIF_NAMES))
    return motifs[0]


def parse_cards(text: str, is_offer: bool = False) -> list[int]:
    """Return the number of cards of each motif in a text such as `3 computers, glass x2, a Teddy`.

    A count may come before or after its motif, but it must be clear which motif it belongs to. A
    motif without a count means one card.

    Args:
        text: The list of cards.
        is_offer: Whether to reject a plural without a count, such as `teddies`, instead of
            reading it as one card. A hand does not need this check, because a wrong count is caught
            later, when the cards do not add up to 8.

    Raises:
        ValueError: If the text has an unknown word, or an invalid or ambiguous count.
    """
    cards = [0] * NUM_MOTIFS
    if re.search(r"(?<![\w-])[-\u2212]\d|\d\.\d", lower := _checked_lower(text)):
        raise ValueError(
            f"{short_repr(text)} has a negative or fractional count; use whole numbers"
        )
    # Accept "(2 cards)" only after a single motif. After several motifs it could mean their total.
    lower = re.sub(rf"^((?:{MOTIF}) ?\((?:{COUNT})) cards?\)$", r"\1)", lower)
    for part in map(str.strip, _SEPARATOR.split(lower)):
        tokens = _tokenise(part)
        if unknown_words := [w for w in tokens if isinstance(w, str) and w not in _NUMBERS]:
            raise ValueError(unknown_name_message("motif", unknown_words[0], MOTIF_NAMES))
        # Read the part twice: with each count before its motif, and with each count after it.
        readings = [
            r for r in (_attach_counts(tokens), _attach_counts(tokens[::-1])) if r is not None
        ]
        advice = f"use the format '3 {MOTIFS[0]}, {MOTIFS[3]}'"
        if not readings:
            raise ValueError(f"{short_repr(part)} has a count without a motif; {advice}")
        if _totals_by_motif(readings[0]) != _totals_by_motif(readings[-1]):
            raise ValueError(
                f"{short_repr(part)} has a count between two motifs, which is ambiguous; {advice}"
            )
        if is_offer and any(token.is_plural and token.number is None for token in readings[0]):
            raise ValueError(f"say how many {short_repr(part)} to offer")
        cards = [a + b for a, b in zip(cards, _totals_by_motif(readings[0]), strict=True)]
    return cards


def _attach_counts(tokens: list[_MotifToken | str]) -> list[_MotifToken] | None:
    """Return the motif tokens, after giving each the count token that comes before it.

    Returns None if a count is not followed by a motif, or if that motif already has a count.
    """
    motifs, pending_count = [], None
    for token in tokens:
        count = _NUMBERS[token] if isinstance(token, str) else token.number
        if pending_count is not None and count is not None:
            return None
        if isinstance(token, str):
            pending_count = count
        else:
            motifs.append(token._replace(number=count if pending_count is None else pending_count))
            pending_count = None
    return motifs if pending_count is None else None


def _totals_by_motif(tokens: list[_MotifToken]) -> list[int]:
    """Return the number of cards of each motif. A token without a count is one card."""
    counts = [(token.motif, 1 if token.number is None else token.number) for token in tokens]
    return [
        sum(n for token_motif, n in counts if token_motif == motif) for motif in range(NUM_MOTIFS)
    ]
