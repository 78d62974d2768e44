"""The race in words: actions, observations and the `ansi` view."""

from collections.abc import Sequence

import numpy as np

from kaos_env._base import View, counted, listed
from kaos_env._core import NOBODY

from ._dish import SPINS, STRENGTHS
from ._terms import FIRST_SPIN, JUMP, PASS, WAIT

DIRECTIONS = "counter-clockwise", "clockwise"


def spin_of(action: int) -> tuple[str, bool]:
    """A spin's strength, and whether it is clockwise."""
    strength, direction = divmod(action - FIRST_SPIN, len(DIRECTIONS))
    return STRENGTHS[strength], bool(direction)


def describe_action(action: int, view: View | None) -> str:
    if action in (WAIT, PASS):
        return "wait" if action == WAIT else "pass the top on"
    strength, clockwise = spin_of(action)
    return f"spin {strength}, {DIRECTIONS[clockwise]}"


def describe_observation(view: View) -> str:
    lines = [
        _phase(view),
        f"Pawn: square {view.square}, {view.to_finish} to the finish; "
        f"place {view.place + 1} of {view.num_players}; age rank {view.age_rank}.",
    ]
    outlook = [*_effects(view.effects)]
    for flags, words in (view.bumps, "ends on a rival"), (view.finishes, "wins"):
        outlook += [f"{score} {words}" for score, flag in enumerate(flags, 1) if flag]
    if outlook and view.to_finish:
        lines.append(f"Own scores: {'; '.join(outlook)}.")
    if threats := [str(score) for score, count in enumerate(view.threats, 1) if count]:
        lines.append(f"Scores that take a rival to this pawn: {listed(threats)}.")
    for k, square in enumerate(view.rival_squares, 1):
        details = [f"square {square}", f"age rank {view.rival_age_ranks[k - 1]}"]
        details += _effects(view.rival_effects[view.rival_order.index(k)])
        lines.append(f"Rival {k}: {'; '.join(details)}.")
    return "\n".join(lines)


def _phase(view: View) -> str:
    if view.to_finish == 0 or view.square + view.to_finish in view.rival_squares:
        return "The game is won."
    holder = f"Rival {view.holder}" if view.holder else "This seat"
    passes = f", after {counted(view.passes, 'pass', 'es')}" if view.passes else ""
    return f"{holder} holds the top{passes}, and {'may pass' if view.may_pass else 'must spin'}."


def _effects(effects: Sequence[int]) -> list[str]:
    """Black undoes the score. So does red after a 4, and the observation cannot tell them apart."""
    return [
        f"{score} {'gets nowhere' if effect == -score else _JUMPS[effect > 0]}"
        for score, effect in enumerate(effects, 1)
        if effect
    ]


_JUMPS = f"reaches red, {JUMP} back", f"reaches green, {JUMP} further"

_SQUARES_A_LINE = 72


def text(title: str, game: np.void, track: str) -> str:
    marks = list(track)
    for seat in range(game["players"]):
        if 1 <= game["progress"][seat] <= len(track):
            marks[game["progress"][seat] - 1] = str(seat)
    lines = [f"{title}: {_last_action(game)}{_table_phase(game)}"]
    for start in range(0, len(marks), _SQUARES_A_LINE):
        lines.append(f"[{''.join(marks[start : start + _SQUARES_A_LINE])}]")
    lines += [_seat(game, seat, len(track) + 1) for seat in range(game["players"])]
    return "\n".join(lines)


def _last_action(game: np.void) -> str:
    seat, action = game["event_action"].argmax(), game["event_action"].max()
    if action <= WAIT:
        return ""
    return f"player_{seat} {'passed' if action == PASS else f'spun {SPINS[action - FIRST_SPIN]}'}; "


def _table_phase(game: np.void) -> str:
    if game["winner"] != NOBODY:
        return f"player_{game['winner']} has won"
    must_spin = game["passes"] == game["players"] - 1
    return f"player_{game['holder']} {'must spin' if must_spin else 'holds'} the top"


def _seat(game: np.void, seat: int, finish: int) -> str:
    line = f"player_{seat} {game['progress'][seat]:>{len(str(finish))}}/{finish}"
    if game["event_score"][seat] != NOBODY:
        line += f"; scored {game['event_score'][seat]}; moved {game['event_steps'][seat]:+}"
    if game["event_bumped"][seat] != NOBODY:
        line += f"; bumped player_{game['event_bumped'][seat]} to {game['event_bumped_to'][seat]}"
    return line
