"""The race's prompts for text agents, and the parser for their answers."""

import re

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View, format_list, short_repr

from ._constants import BLACK, FIRST_SPIN, GREEN, JUMP, PASS, RED, WAIT
from ._dish import STRENGTHS
from ._text import DIRECTIONS, describe_action, describe_observation

VERBS = "spin", "pass", "wait"
"""The words that can start an action in an answer."""
_HOW_TO_SPIN = (
    f"as in 'spin medium, clockwise'. The strengths are {format_list(STRENGTHS)}, "
    f"and the directions {format_list(DIRECTIONS)}"
)
_DIRECTION_PATTERNS = "ccw|(?:counter|anti)[ -]?clockwise", "cw|clockwise"
# A strength may be written as an adjective or an adverb: "gentle" or "gently".
_STRENGTH_PATTERNS = [f"{name}|{name.removesuffix('le')}ly" for name in STRENGTHS]
NOUNS = "|".join([*_STRENGTH_PATTERNS, *_DIRECTION_PATTERNS, "pass"])
"""A regular expression for the words that identify an action: a strength, a direction or "pass"."""


def describe_rules(title: str, players: int, track: str, score_probs: NDArray[np.float64]) -> str:
    """Return the rules as text. `score_probs` is one ball's score distribution, `[spin, score]`."""
    colours = {
        GREEN: f"Green squares send a pawn {JUMP} further",
        RED: f"Red squares send it {JUMP} back",
        BLACK: "Black squares cancel its move",
    }
    squares = (
        f" {effect}: {format_list(str(n) for n, kind in enumerate(track, 1) if kind == colour)}."
        for colour, effect in colours.items()
        if colour in track
    )
    score_lines = (
        f"{describe_action(action, None)}: "
        + ", ".join(f"{score}: {prob:.0%}" for score, prob in enumerate(probs) if prob >= 0.005)
        for action, probs in enumerate(score_probs, FIRST_SPIN)
    )
    paragraphs = [
        f"{title} is a game for {players} players. The first whose pawn passes square {len(track)} "
        "wins. Rival k sits k seats after you.",
        "The top. Whoever holds it spins it or passes, and it then goes to the next seat. If all "
        "the others have just passed, the holder must spin. One spin gives every player a score "
        "of their own, so choose the spin that suits your pawn and not the others.",
        "Moving. Each pawn goes forward by its score. The highest score moves first; among equal "
        "scores the leading pawn, and then the lower age rank. A pawn that ends on a rival bumps "
        f"that one back to the first empty plain square.{''.join(squares)}",
        "\n- ".join(["A player's chance of each score:", *score_lines]),
        f"Write a spin {_HOW_TO_SPIN}. To pass, write 'pass the top on'.",
    ]
    return "\n\n".join(paragraphs)


def describe_turn(view: View) -> str:
    """Return the prompt for the holder's turn: the observation and a question."""
    question = "How do you spin, or do you pass?" if view.may_pass else "How do you spin?"
    return f"{describe_observation(view)}\n\n{question}"


def parse_action(text: str, view: View | None) -> int:
    """Return the action that a lower-case phrase names.

    `view` is the seat's decoded observation. If it is given, an illegal action raises `ValueError`.
    """
    action = _match_action(text)
    if view is not None:
        if (action == WAIT) != bool(view.holder):
            raise ValueError(
                "a rival holds the top, so you can only wait"
                if view.holder
                else "you hold the top, so you cannot wait"
            )
        if action == PASS and not view.may_pass:
            raise ValueError("all the others have passed, so you must spin")
    return action


def _match_action(phrase: str) -> int:
    """Return the action that a phrase names, without checking that it is legal."""
    if phrase == "wait":
        return WAIT
    if re.fullmatch(r"pass( (the top|it))?( on)?", phrase):
        return PASS
    for strength, strength_re in enumerate(_STRENGTH_PATTERNS):
        for direction, direction_re in enumerate(_DIRECTION_PATTERNS):
            either_order = (
                rf"(?:{strength_re})[, ]+(?:and )?(?:{direction_re})"
                rf"|(?:{direction_re})[, ]+(?:and )?(?:{strength_re})"
            )
            if re.fullmatch(rf"spin[:, ]+(?:the top |it )?(?:{either_order})", phrase):
                return FIRST_SPIN + strength * len(DIRECTIONS) + direction
    raise ValueError(f"{short_repr(phrase)} is not a valid action; write a spin {_HOW_TO_SPIN}")
