"""Generating the scores of a spin, by sampling them or by simulating the spin.

Sampling takes constant time, with Walker's alias method. An outcome is one possible result of a
spin. It is stored as a packed word: a 64-bit integer with one ball's score in each byte.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import Record, inline, packed, random_bits, shuffled, single_entry, uniform

from ._constants import COLUMN, FIRST_SPIN, Rules
from ._dish_table import Outcomes
from ._physics import ball_score, launch, run
from ._track import pack_words


def alias_table(outcomes: Outcomes) -> NDArray[np.void]:
    """Build the table `[spin, column]` for sampling outcomes with Walker's alias method.

    Sampling picks a column uniformly, and then one of the two outcomes in that column.
    """
    scores = pack_words(outcomes.scores)
    table = np.zeros(outcomes.counts.shape, COLUMN)
    for row, probs in zip(table, outcomes.probs, strict=True):
        thresholds, aliases = _build_aliases((probs * len(probs)).tolist())
        row["threshold"] = thresholds
        row["scores"] = np.stack([scores, scores[aliases]], axis=1)
    return table


def _build_aliases(weights: list[float]) -> tuple[list[float], list[int]]:
    """Run Vose's algorithm on weights whose mean is 1.

    Column i starts with the weight of outcome i. If that is below 1, the column is filled up to 1
    with weight from another outcome, which is called its alias.

    Returns two lists. The first has the probability that column i gives outcome i, and the second
    has each column's alias.
    """
    most_probable = weights.index(max(weights))  # the default alias, which absorbs rounding errors
    aliases = [most_probable] * len(weights)
    small = [column for column, weight in enumerate(weights) if weight < 1]
    large = [column for column, weight in enumerate(weights) if weight >= 1]
    while small and large:
        column, donor = small.pop(), large[-1]
        aliases[column] = donor
        weights[donor] -= 1 - weights[column]
        if weights[donor] < 1:
            small.append(large.pop())
    return weights, aliases


@inline
def spin_the_top(game: Record, rules: Rules, action: int) -> None:
    """Sample or simulate the spin, and write each seat's score to `last_scores`."""
    params: Record = rules[0][0]
    columns = rules[1][action - FIRST_SPIN]
    if params.live:
        simulate(game, params.dish, action)
    elif params.joint:
        scores = sample_outcome(game, columns)
        # The outcome's scores are sorted, so assign them to the seats in a random order.
        order = shuffled(game, game.players)
        packed.store(
            game.last_scores, packed.pick(scores, order) & single_entry(game.players, 1) - 1
        )
    else:
        for seat in range(game.players):
            game.last_scores[seat] = sample_outcome(game, columns)


@inline
def sample_outcome(game: Record, columns: NDArray[np.void]) -> int:
    """Sample an outcome from one spin's alias table, and return its scores as a packed word."""
    scaled = uniform(game) * len(columns)
    index = min(int(scaled), len(columns) - 1)
    column: Record = columns[index]
    return int(column.scores[int(scaled - index >= column.threshold)])


@inline
def simulate(game: Record, dish: Record, action: int) -> None:
    """Simulate a spin and write `last_scores`. Store its action and seed for rendering."""
    spin: Record = game.spin
    game.live_action = action
    game.live_seed = spin.rng = random_bits(game)
    launch(spin, dish, action - FIRST_SPIN, np.int64(game.players))  # type: ignore[arg-type]
    # 2**62 means no step limit.
    run(spin, dish, np.int64(2**62))  # type: ignore[arg-type]
    for seat in range(game.players):
        game.last_scores[seat] = ball_score(spin, dish, seat)
