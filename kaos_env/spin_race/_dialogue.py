"""The race through text: the rules, a turn, and the action that an answer names."""

import re

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View, brief, listed

from ._dish import STRENGTHS
from ._terms import BLACK, FIRST_SPIN, GREEN, JUMP, PASS, RED, WAIT
from ._words import DIRECTIONS, describe_action, describe_observation

VERBS = "spin", "pass", "wait"
_HOW_TO_SPIN = (
    f"as in 'spin medium, clockwise'. The strengths are {listed(STRENGTHS)}, "
    f"and the directions {listed(DIRECTIONS)}"
)
_TURNS = "ccw|(?:counter|anti)[ -]?clockwise", "cw|clockwise"
_HOW_HARD = [f"{name}|{name.removesuffix('le')}ly" for name in STRENGTHS]
NOUNS = "|".join([*_HOW_HARD, *_TURNS, "pass"])


def describe_rules(title: str, players: int, track: str, score_probs: NDArray[np.float64]) -> str:
    """`score_probs` is `[spin, score]`, for one ball."""
    colours = {
        GREEN: f"Green squares send a pawn {JUMP} further",
        RED: f"Red squares send it {JUMP} back",
        BLACK: "Black squares cancel its move",
    }
    squares = (
        f" {effect}: {listed(str(n) for n, mark in enumerate(track, 1) if mark == colour)}."
        for colour, effect in colours.items()
        if colour in track
    )
    chances = (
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
        "\n- ".join(["A player's chance of each score:", *chances]),
        f"Write a spin {_HOW_TO_SPIN}. To pass, write 'pass the top on'.",
    ]
    return "\n\n".join(paragraphs)


def describe_turn(view: View) -> str:
    question = "How do you spin, or do you pass?" if view.may_pass else "How do you spin?"
    return f"{describe_observation(view)}\n\n{question}"


def parse_action(words: str, view: View | None) -> int:
    action = _named(words)
    if view is not None:
        if (action == WAIT) != bool(view.holder):
            who = "a rival holds the top, so wait" if view.holder else "you hold the top"
            raise ValueError(f"that cannot be played now: {who}")
        if action == PASS and not view.may_pass:
            raise ValueError("that cannot be played now: all the others have passed, so spin")
    return action


def _named(words: str) -> int:
    if words == "wait":
        return WAIT
    if re.fullmatch(r"pass( (the top|it))?( on)?", words):
        return PASS
    for strength, how in enumerate(_HOW_HARD):
        for direction, turn in enumerate(_TURNS):
            either_order = rf"(?:{how})[, ]+(?:and )?(?:{turn})|(?:{turn})[, ]+(?:and )?(?:{how})"
            if re.fullmatch(rf"spin[:, ]+(?:the top |it )?(?:{either_order})", words):
                return FIRST_SPIN + strength * len(DIRECTIONS) + direction
    raise ValueError(f"{brief(words)} is no action; write a spin {_HOW_TO_SPIN}")
