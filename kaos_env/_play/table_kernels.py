"""Numba kernels for `Table`: assigning seats, grouping opponents' decisions and collecting results.

The seats of all games are numbered consecutively, and a seat's number is called its row. Game `g`
has the rows `edges[g]` to `edges[g + 1] - 1`. A learner is a seat that the table's caller plays.
Opponents from a pool of policies play the other seats.

The kernels share these arrays:

- `rows[game, learner]` is a learner's row.
- `seated[row]` is the pool index of the policy that plays a row, or `LEARNER`.
- `playing[game]` says whether a game is being stepped.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Flags
from kaos_env._jit import kernel

LEARNER = -1
"""The value in `Table.seated` for a row that a learner plays."""
RANDOM_SEAT = -1
"""The seat number that requests a randomly chosen seat."""
Indices = NDArray[np.intp]
Floats = NDArray[np.float64]


@kernel
def assign_seats(
    games: Indices,
    edges: Indices,
    seats: Indices,
    uniforms: Floats,
    sampled_policies: Indices,
    in_order: bool,
    rows: Indices,
    seated: Indices,
) -> None:
    """Seat the learners and opponents of `games`, by writing into `rows` and `seated`.

    `seats`, `uniforms` and `sampled_policies` have an entry for each game in `games`.

    `seats` gives the learners' seats. `uniforms` has a random number for each seat, and a learner
    who asks for `RANDOM_SEAT` gets the free seat whose random number is lowest.

    The other seats are filled clockwise from the first learner. If `in_order` is true, they get the
    pool's policies 0, 1, 2 and so on. If it is false, they get `sampled_policies`.
    """
    for i in range(len(games)):
        game = games[i]
        first, players = edges[game], edges[game + 1] - edges[game]
        seated[first : first + players] = 0
        for learner in range(rows.shape[1]):
            seat = seats[i, learner]
            if seat == RANDOM_SEAT:
                for other in range(players):
                    is_free = seated[first + other] != LEARNER
                    if is_free and (seat == RANDOM_SEAT or uniforms[i, other] < uniforms[i, seat]):
                        seat = other
            rows[game, learner], seated[first + seat] = first + seat, LEARNER
        num_opponents = 0
        for offset in range(players):
            row = first + (rows[game, 0] - first + offset) % players
            if seated[row] != LEARNER:
                seated[row] = num_opponents if in_order else sampled_policies[i, offset]
                num_opponents += 1


@kernel
def group_rows_by_policy(
    playing: Flags,
    edges: Indices,
    deciding: Flags,
    seated: Indices,
    sorted_rows: Indices,
    ends: Indices,
) -> bool:
    """Find the rows in which an opponent has to decide, and sort them by policy.

    A counting sort writes the rows to `sorted_rows`. Policy p's rows end just before `ends[p]`.
    Returns True on success, or False if `seated` contains a policy index of `len(ends)` or more.
    """
    ends[:] = 0
    for game in range(len(playing)):
        if playing[game]:
            for row in range(edges[game], edges[game + 1]):
                if seated[row] >= len(ends):
                    return False
                if deciding[row] and seated[row] > LEARNER:
                    ends[seated[row]] += 1
    start = 0
    for policy in range(len(ends)):
        start, ends[policy] = start + ends[policy], start
    for game in range(len(playing)):
        if playing[game]:
            for row in range(edges[game], edges[game + 1]):
                if deciding[row] and seated[row] > LEARNER:
                    sorted_rows[ends[seated[row]]] = row
                    ends[seated[row]] += 1
    return True


@kernel
def collect_results(
    playing: Flags,
    rows: Indices,
    outputs: tuple[Flags, Floats, Flags, Flags],
    pending_rewards: Floats,
    terminated: Flags,
    truncated: Flags,
) -> bool:
    """After a step, add the learners' rewards to `pending_rewards`, and copy the end flags.

    A game's `playing` flag is cleared when the game has ended or a learner has to decide. Returns
    whether any flag is still set.
    """
    deciding, reward, step_terminated, step_truncated = outputs
    any_playing = False
    for game in range(len(playing)):
        if playing[game]:
            terminated[game], truncated[game] = step_terminated[game], step_truncated[game]
            stops = step_terminated[game] | step_truncated[game]
            for learner in range(rows.shape[1]):
                pending_rewards[game, learner] += reward[rows[game, learner]]
                stops |= deciding[rows[game, learner]]
            playing[game] = not stops
            any_playing |= not stops
    return any_playing
