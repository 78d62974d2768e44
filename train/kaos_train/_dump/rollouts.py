"""Rollouts that compare a dump with a hold, from the prepared positions of `positions.py`.

A *trial* records the policy's action in one position, and the outcomes of a pair of rollouts from
that position. The two rollouts are called *arms*. One is forced to start with a dump and the other
with a hold, and then the policy plays on.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_agents.kaos import dumps, hand_counts, paired_offers, would_go_back
from kaos_env._play import Actions, Actor, Opponents, Policy, Table
from kaos_env.kaos import Kaos
from kaos_train._eval import winners_after_forfeits

from .positions import Positions
from .reveals import RevealBatch

NOT_PLAYED = -1
"""What is stored as `won` if the rollout stopped after one round, so that it has no winner."""
OUTCOMES = "squares", "penalty", "won", "truncated"
ARMS = "dump", "hold"

_INT64_FIELDS = [
    (name, np.int64) for name in ("position", "repeat", "ticks_left", "picture_cards", "action")
]
_OUTCOME_FIELDS = [(f"{arm}_{outcome}", np.int16) for outcome in OUTCOMES for arm in ARMS]
TRIAL = np.dtype([*_INT64_FIELDS, ("dumped", np.int8), ("goes_back", np.int8), *_OUTCOME_FIELDS])
"""The record of one trial: the policy's action in a position, and one rollout pair's outcomes."""

Trials = NDArray[np.void]


def run_trials(
    policy: Policy,
    game: Kaos,
    opponents: Opponents,
    positions: Positions,
    ticks: Sequence[int],
    pairs: int,
    to_game_end: bool,
    seed: int,
    advance: Callable[[int], object],
) -> Trials:
    """Run `pairs` trials for each position and each number of ticks left in `ticks`.

    The result has shape `[len(ticks), pairs, len(positions)]`. If `pairs` is 0, the second axis has
    length 1, and the trials record only the policy's action. `advance` updates a progress bar, and
    is called with 1 after each pass over the positions.

    Both arms use the same seed for the game and for the policies (common random numbers), which
    reduces the variance of their difference.
    """
    batch = RevealBatch(game, len(positions))
    table = Table([batch], opponents)
    trials = np.zeros((len(ticks), max(pairs, 1), len(positions)), TRIAL)

    def start(ticks_left: int, rng_seed: int) -> tuple[Actor, Actions]:
        """Load the positions and query the policy, which also updates its recurrent state."""
        table.reset(rng_seed, seats=positions.seats[:, None])
        positions.set_up(batch, ticks_left, rng_seed)
        for opponent in table.actors:
            opponent.fell_back = frozenset()  # a forfeit applies only to its own rollout
        actor, games = Actor(policy, len(positions), game), np.arange(len(positions))
        return actor, actor.act(games, table.observation_for(actor), table.action_mask(), table.rng)

    offers = None
    for tick_index, repeat in np.ndindex(trials.shape[:2]):
        ticks_left, rows = ticks[tick_index], trials[tick_index, repeat]
        # Each `(ticks_left, repeat)` gets its own seed, distinct from those of the played games.
        rng_seed = seed + (1 << 128) + (ticks_left << 64) + (repeat << 96)
        rows["action"] = start(ticks_left, rng_seed)[1]
        observation = table.observation()
        rows["position"], rows["repeat"] = np.arange(len(positions)), repeat
        rows["ticks_left"], rows["picture_cards"] = ticks_left, hand_counts(observation)[:, 0]
        rows["dumped"] = dumps(observation, rows["action"])
        rows["goes_back"] = would_go_back(observation, game.variant)
        offers = offers or paired_offers(observation)
        tick_seed = rng_seed if game.variant.sand_spread else None
        if pairs:
            for arm, offer in zip(ARMS, offers, strict=True):
                actor = start(ticks_left, rng_seed)[0]
                outcomes = _roll_out(table, batch, actor, offer, to_game_end, tick_seed)
                for outcome, values in zip(OUTCOMES, outcomes, strict=True):
                    rows[f"{arm}_{outcome}"] = values
        advance(1)
    return trials


def _roll_out(
    table: Table,
    batch: RevealBatch,
    actor: Actor,
    offers: Actions,
    to_game_end: bool,
    tick_seed: int | None,
) -> tuple[NDArray[Any], ...]:
    """Make the given offers, then let the policy play to the end of the round or of the game.

    Return one array for each of `OUTCOMES`. The squares gained and the penalty refer to the first
    round only.

    If `tick_seed` is given, the policies' shared random generator is reseeded at every tick. This
    is needed when the setting `sand_spread` ends the round early in some games. Bonus choices in
    those games use up different amounts of random numbers in the two arms. Without reseeding, the
    games that are still trading would then get different numbers in each arm.
    """
    policy_seats = np.arange(table.num_games), table.seats[:, 0]
    start_progress, reveals = table.field("progress")[policy_seats], batch.reveals.copy()
    actions = offers[:, None].copy()

    def step(games: NDArray[np.intp]) -> None:
        observation, active = (
            table.observation_for(actor, games),
            np.zeros(table.num_games, np.bool_),
        )
        actions[games, 0] = actor.act(games, observation, table.action_mask(games), table.rng)
        active[games] = True
        table.step(actions, active)

    table.step(actions)
    while len(trading := np.flatnonzero((batch.reveals == reveals) & ~table.ended)):
        if tick_seed is not None:
            tick_seed += 1 << 160
            table.reseed(tick_seed)
        step(trading)
    # Finish the reveal in the games where the policy still has to choose its bonus.
    if len(choosing := np.flatnonzero((table.field("ticks_left") == 0) & ~table.ended)):
        step(choosing)
    squares = table.field("progress")[policy_seats] - start_progress
    penalty = batch.showed_penalty[policy_seats]
    if not to_game_end:
        return squares, penalty, np.full(table.num_games, NOT_PLAYED), np.zeros_like(penalty)
    while len(playing := np.flatnonzero(~table.ended)):
        step(playing)
    won = winners_after_forfeits(table, actor) == policy_seats[1]
    return squares, penalty, won, table.truncated
