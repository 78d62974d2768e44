"""The scores of a spin: sampled from an alias table in constant time, or simulated."""

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import Record, inline, only, packed, random_bits, shuffled, uniform

from ._physics import launch, run, score
from ._spin_table import Outcomes
from ._terms import COLUMN, FIRST_SPIN, Rules
from ._track import words


def alias_table(outcomes: Outcomes) -> NDArray[np.void]:
    """[spin, column]: equally likely columns, each of which two outcomes share."""
    scores = words(outcomes.scores)
    table = np.zeros(outcomes.counts.shape, COLUMN)
    for row, probs in zip(table, outcomes.probs, strict=True):
        shares, partners = _pair_up((probs * len(probs)).tolist())
        row["share"] = shares
        row["scores"] = np.stack([scores, scores[partners]], axis=1)
    return table


def _pair_up(shares: list[float]) -> tuple[list[float], list[int]]:
    """Vose's method: fill up each column that is short from one that has too much."""
    likeliest = shares.index(max(shares))  # takes up what rounding leaves over
    partners = [likeliest] * len(shares)
    short = [column for column, share in enumerate(shares) if share < 1]
    full = [column for column, share in enumerate(shares) if share >= 1]
    while short and full:
        column, donor = short.pop(), full[-1]
        partners[column] = donor
        shares[donor] -= 1 - shares[column]
        if shares[donor] < 1:
            short.append(full.pop())
    return shares, partners


@inline
def spin_the_top(game: Record, rules: Rules, action: int) -> None:
    """Sample or simulate the spin, and write each seat's score to `last_scores`."""
    setup: Record = rules[0][0]
    columns = rules[1][action - FIRST_SPIN]
    if setup.live:
        simulate(game, setup.dish, action)
    elif setup.joint:
        scores = draw(game, columns)
        order = shuffled(game, game.players)
        packed.store(game.last_scores, packed.pick(scores, order) & only(game.players, 1) - 1)
    else:
        for seat in range(game.players):
            game.last_scores[seat] = draw(game, columns)


@inline
def draw(game: Record, columns: NDArray[np.void]) -> int:
    place = uniform(game) * len(columns)
    index = min(int(place), len(columns) - 1)
    column: Record = columns[index]
    return int(column.scores[int(place - index >= column.share)])


@inline
def simulate(game: Record, dish: Record, action: int) -> None:
    spin: Record = game.spin
    game.live_action = action
    game.live_seed = spin.rng = random_bits(game)
    launch(spin, dish, action - FIRST_SPIN, np.int64(game.players))  # type: ignore[arg-type]
    run(spin, dish, np.int64(2**62))  # type: ignore[arg-type]
    for seat in range(game.players):
        game.last_scores[seat] = score(spin, dish, seat)
