"""What a policy does in the fixed positions, and what dumping and holding gain there."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._play import Actions, Actor, Opponents, Policy, Table
from kaos_env.kaos import Kaos

from .hands import dumps, hands_in, paired_offers, would_go_back
from .positions import Positions
from .reveals import RevealBatch

NOT_PLAYED = -1
OUTCOMES = "squares", "penalty", "won", "truncated"
ARMS = "dump", "hold"

_COUNTS = [(n, np.int64) for n in ("position", "repeat", "ticks_left", "picture_cards", "action")]
_RESULTS = [(f"{arm}_{outcome}", np.int16) for outcome in OUTCOMES for arm in ARMS]
TRIAL = np.dtype([*_COUNTS, ("dumped", np.int8), ("goes_back", np.int8), *_RESULTS])
"""The policy's own answer in a position, and the outcomes of one pair of rollouts from it."""

Trials = NDArray[np.void]


def try_positions(
    policy: Policy,
    game: Kaos,
    opponents: Opponents,
    positions: Positions,
    ticks: Sequence[int],
    pairs: int,
    to_the_end: bool,
    seed: int,
    advance: Callable[[int], object],
) -> Trials:
    """Trials as `[ticks, repeat, position]`. With no pairs there is one repeat, without outcomes.

    Both rollouts of a pair start with the same seed, for the game and for the policies.
    """
    batch = RevealBatch(game, len(positions))
    table = Table([batch], opponents)
    trials = np.zeros((len(ticks), max(pairs, 1), len(positions)), TRIAL)

    def start(sand: int, rng_seed: int) -> tuple[Actor, Actions]:
        """Set up the positions, and ask the policy, so that one with memory has seen them."""
        table.reset(rng_seed, seats=positions.seats[:, None])
        positions.set_up(batch, sand, rng_seed)
        actor, games = Actor(policy, len(positions), game), np.arange(len(positions))
        return actor, actor.act(games, table.observation(), table.action_mask(), table.rng)

    offers = None
    for level, repeat in np.ndindex(trials.shape[:2]):
        sand, these = ticks[level], trials[level, repeat]
        rng_seed = seed + (1 << 128) + (sand << 64) + (repeat << 96)
        these["action"] = start(sand, rng_seed)[1]
        seen = table.observation()
        these["position"], these["repeat"] = np.arange(len(positions)), repeat
        these["ticks_left"], these["picture_cards"] = sand, hands_in(seen)[:, 0]
        these["dumped"] = dumps(seen, these["action"])
        these["goes_back"] = would_go_back(seen, game.variant)
        offers = offers or paired_offers(seen)
        tick_seed = rng_seed if game.variant.sand_spread else None
        if pairs:
            for arm, offer in zip(ARMS, offers, strict=True):
                actor = start(sand, rng_seed)[0]
                outcomes = _roll_out(table, batch, actor, offer, to_the_end, tick_seed)
                for outcome, values in zip(OUTCOMES, outcomes, strict=True):
                    these[f"{arm}_{outcome}"] = values
        advance(1)
    return trials


def _roll_out(
    table: Table,
    batch: RevealBatch,
    actor: Actor,
    offers: Actions,
    to_the_end: bool,
    tick_seed: int | None,
) -> tuple[NDArray[Any], ...]:
    """Make the offers, and let the policy play on: to the round's end, or to the game's.

    Where some rounds end early, the bonus choices in them draw from the policies' one generator,
    and differ between the two rollouts. `tick_seed` then seeds each tick anew, to keep the rounds
    that go on in step.
    """
    own = np.arange(table.num_games), table.seats[:, 0]
    before, reveals = table.field("progress")[own], batch.reveals.copy()
    actions = offers[:, None].copy()

    def step(games: NDArray[np.intp]) -> None:
        seen, active = table.observation(games), np.zeros(table.num_games, np.bool_)
        actions[games, 0] = actor.act(games, seen, table.action_mask(games), table.rng)
        active[games] = True
        table.step(actions, active)

    table.step(actions)
    while len(trading := np.flatnonzero((batch.reveals == reveals) & ~table.ended)):
        if tick_seed is not None:
            tick_seed += 1 << 160
            table.reseed(tick_seed)
        step(trading)
    if len(choosing := np.flatnonzero((table.field("ticks_left") == 0) & ~table.ended)):
        step(choosing)
    squares, penalty = table.field("progress")[own] - before, batch.showed_penalty[own]
    if not to_the_end:
        return squares, penalty, np.full(table.num_games, NOT_PLAYED), np.zeros_like(penalty)
    while len(playing := np.flatnonzero(~table.ended)):
        step(playing)
    won = table.field("winner") == own[1]
    won[list(actor.fell_back)] = False
    return squares, penalty, won, table.truncated
