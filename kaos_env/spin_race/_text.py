"""The `ansi` view of the race."""

import numpy as np

from kaos_env._engine import NOBODY
from kaos_env.spin_race._dish import SPINS
from kaos_env.spin_race._terms import FIRST_SPIN, PASS, WAIT

_SQUARES_A_LINE = 72


def text(title: str, game: np.void, track: str) -> str:
    marks = list(track)
    for seat in range(game["players"]):
        if 1 <= game["progress"][seat] <= len(track):
            marks[game["progress"][seat] - 1] = str(seat)
    lines = [f"{title}: {_last_action(game)}{_phase(game)}"]
    for start in range(0, len(marks), _SQUARES_A_LINE):
        lines.append(f"[{''.join(marks[start : start + _SQUARES_A_LINE])}]")
    lines += [_seat(game, seat, len(track) + 1) for seat in range(game["players"])]
    return "\n".join(lines)


def _last_action(game: np.void) -> str:
    for seat in np.flatnonzero(game["event_action"] > WAIT):
        action = game["event_action"][seat]
        what = "passed" if action == PASS else f"spun {SPINS[action - FIRST_SPIN]}"
        return f"player_{seat} {what}; "
    return ""


def _phase(game: np.void) -> str:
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
