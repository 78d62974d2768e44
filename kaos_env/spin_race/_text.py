"""Text descriptions of the race's actions and observations, and its `ansi` render."""

from collections.abc import Sequence

import numpy as np

from kaos_env._base import View, format_count, format_list
from kaos_env._core import NOBODY

from ._constants import FIRST_SPIN, JUMP, PASS, WAIT
from ._dish import SPINS, STRENGTHS

DIRECTIONS = "counter-clockwise", "clockwise"


def decode_spin(action: int) -> tuple[str, bool]:
    """Return the strength of a spin action, and whether the spin is clockwise."""
    strength, direction = divmod(action - FIRST_SPIN, len(DIRECTIONS))
    return STRENGTHS[strength], bool(direction)


def describe_action(action: int, view: View | None) -> str:
    if action in (WAIT, PASS):
        return "wait" if action == WAIT else "pass the top on"
    strength, clockwise = decode_spin(action)
    return f"spin {strength}, {DIRECTIONS[clockwise]}"


def describe_observation(view: View) -> str:
    lines = [
        _describe_phase(view),
        f"Pawn: square {view.square}, {view.to_finish} to the finish; "
        f"place {view.place + 1} of {view.num_players}; age rank {view.age_rank}.",
    ]
    score_notes = [*_describe_effects(view.effects)]
    for flags, note in (view.bumps, "ends on a rival"), (view.finishes, "wins"):
        score_notes += [f"{score} {note}" for score, flag in enumerate(flags, 1) if flag]
    if score_notes and view.to_finish:
        lines.append(f"Own scores: {'; '.join(score_notes)}.")
    if threats := [str(score) for score, count in enumerate(view.threats, 1) if count]:
        lines.append(f"Scores that take a rival to this pawn: {format_list(threats)}.")
    for k, square in enumerate(view.rival_squares, 1):
        details = [f"square {square}", f"age rank {view.rival_age_ranks[k - 1]}"]
        details += _describe_effects(view.rival_effects[view.rival_order.index(k)])
        lines.append(f"Rival {k}: {'; '.join(details)}.")
    return "\n".join(lines)


def _describe_phase(view: View) -> str:
    if view.to_finish == 0 or view.square + view.to_finish in view.rival_squares:
        return "The game is won."
    holder = f"Rival {view.holder}" if view.holder else "This seat"
    passes = f", after {format_count(view.passes, 'pass', 'es')}" if view.passes else ""
    return f"{holder} holds the top{passes}, and {'may pass' if view.may_pass else 'must spin'}."


def _describe_effects(effects: Sequence[int]) -> list[str]:
    """Describe what happens for each score that would take a pawn to a coloured square.

    A pawn that moves 4 squares onto red jumps back to where it started. In the observation, this
    looks the same as a black square, so both are described as "gets nowhere".
    """
    return [
        f"{score} {'gets nowhere' if effect == -score else _JUMP_TEXTS[effect > 0]}"
        for score, effect in enumerate(effects, 1)
        if effect
    ]


_JUMP_TEXTS = f"reaches red, {JUMP} back", f"reaches green, {JUMP} further"

_SQUARES_PER_LINE = 72


def render_ansi(title: str, game: np.void, track: str) -> str:
    """Return the `ansi` render of a game: a status line, the track, and a line for each seat."""
    symbols = list(track)
    for seat in range(game["players"]):
        if 1 <= game["progress"][seat] <= len(track):
            symbols[game["progress"][seat] - 1] = str(seat)
    lines = [f"{title}: {_format_last_action(game)}{_format_phase(game)}"]
    for start in range(0, len(symbols), _SQUARES_PER_LINE):
        lines.append(f"[{''.join(symbols[start : start + _SQUARES_PER_LINE])}]")
    lines += [_format_seat(game, seat, len(track) + 1) for seat in range(game["players"])]
    return "\n".join(lines)


def _format_last_action(game: np.void) -> str:
    seat, action = game["event_action"].argmax(), game["event_action"].max()
    if action <= WAIT:
        return ""
    return f"player_{seat} {'passed' if action == PASS else f'spun {SPINS[action - FIRST_SPIN]}'}; "


def _format_phase(game: np.void) -> str:
    if game["winner"] != NOBODY:
        return f"player_{game['winner']} has won"
    must_spin = game["passes"] == game["players"] - 1
    return f"player_{game['holder']} {'must spin' if must_spin else 'holds'} the top"


def _format_seat(game: np.void, seat: int, finish: int) -> str:
    line = f"player_{seat} {game['progress'][seat]:>{len(str(finish))}}/{finish}"
    if game["event_score"][seat] != NOBODY:
        line += f"; scored {game['event_score'][seat]}; moved {game['event_steps'][seat]:+}"
    if game["event_bumped"][seat] != NOBODY:
        line += f"; bumped player_{game['event_bumped'][seat]} to {game['event_bumped_to'][seat]}"
    return line
