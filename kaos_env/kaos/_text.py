"""The `ansi` view of Kaos and Super Kaos: a spectator's, with every hand open."""

import numpy as np

from kaos_env._engine import NOBODY
from kaos_env.kaos._terms import MOTIFS

_WIDEST_LANE = 40


def text(title: str, game: np.void, rules: np.void) -> str:
    lines = [f"{title}: {_phase(game, rules)}"]
    lines += [_seat(game, rules, seat) for seat in range(game["players"])]
    return "\n".join(lines)


def _phase(game: np.void, rules: np.void) -> str:
    if game["winner"] != NOBODY:
        return f"player_{game['winner']} has won"
    if game["chooser"] != NOBODY:
        return f"player_{game['chooser']} chooses between the bonus steps and a push"
    sand = f"{game['ticks_left']} of {rules['ticks_per_round']} ticks left"
    return f"{sand}, player_{game['first_mover']} moves first"


def _seat(game: np.void, rules: np.void, seat: int) -> str:
    progress, ring, home = int(game["progress"][seat]), int(rules["ring"]), int(rules["home"])
    lane = ["."] * min(ring + 1, _WIDEST_LANE)
    lane[min(progress, home - progress) * (len(lane) - 1) // ring] = "><"[progress >= ring]
    hand, picture = game["hands"][seat], game["pictures"][seat]
    order = sorted(np.flatnonzero(hand), key=lambda motif: (motif != picture, -hand[motif]))
    line = (
        f"player_{seat} [{''.join(lane)}] {progress:>{len(str(home))}}/{home} "
        f"on {MOTIFS[picture]:<13} {', '.join(f'{hand[m]} {MOTIFS[m]}' for m in order)}"
    )
    if game["call_sizes"][seat]:
        line += f"; calls {game['call_sizes'][seat]}"
    if game["event_partner"][seat] != NOBODY:
        line += f"; swapped {game['event_swapped'][seat]} with player_{game['event_partner'][seat]}"
    if game["event_moved"][seat] or game["event_steps"][seat]:
        line += f"; moved {game['event_steps'][seat]:+}"
    if game["event_penalty"][seat]:
        line += " (penalty)"
    if game["event_pushed"][seat] != NOBODY:
        line += f"; pushed player_{game['event_pushed'][seat]}"
    return line
