"""The games that a policy plays for the dump report, and the log of its decisions in them.

A *decision* is a tick at which the policy has a penalty hand.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_agents.kaos import (
    dumps,
    hand_counts,
    is_trading_with_penalty_hand,
    ticks_left,
    with_ticks_left,
    would_go_back,
)
from kaos_env._play import (
    Actions,
    Actor,
    Observations,
    Opponents,
    Policy,
    Pool,
    Table,
    flatten_policies,
)
from kaos_env.kaos import Kaos
from kaos_train._eval import Outcomes, table_outcomes
from kaos_train._parallel import IS_WORKER, cores, thread_safe

from .reveals import RevealBatch

GAMES_PER_BATCH = 2000
MAX_THREADS = 4
"""More threads would not help, because the Python code between the Numba calls needs the GIL."""
NO_REVEAL = -1

_INT64_FIELDS = [
    (name, np.int64) for name in ("game", "round", "ticks_left", "picture_cards", "action")
]
DECISION = np.dtype(
    [*_INT64_FIELDS, *((name, np.int8) for name in ("dumped", "penalty", "goes_back"))]
)
"""The record of one decision.

`penalty` is 1 if the policy had a penalty hand at that round's reveal, and 0 if it did not. It is
`NO_REVEAL` if the game was truncated before the reveal. `goes_back` is 1 if the penalty would move
the pawn back, which is impossible on the start square, for example.
"""

Decisions = NDArray[np.void]


def shown_time_field(ticks: int) -> str:
    """Return the name of the field that is 1 if the policy dumps when shown `ticks` ticks left."""
    return f"dumped_if_shown_{ticks}"


def describe_decisions(
    rows: Decisions, observations: Observations, actions: Actions, game: Kaos
) -> None:
    """Fill in the fields of some decisions that follow from their observations and actions."""
    rows["action"] = actions
    rows["ticks_left"] = ticks_left(observations)
    rows["picture_cards"] = hand_counts(observations)[:, 0]
    rows["dumped"] = dumps(observations, actions)
    rows["goes_back"] = would_go_back(observations, game.variant)


def play_games(
    policy: Policy,
    game: Kaos,
    opponents: Opponents,
    num_games: int,
    seed: int,
    advance: Callable[[int], object],
    shown_ticks: Sequence[int] = (),
    make_actor: Callable[[int, Policy, int, Kaos], Actor] | None = None,
) -> tuple[Decisions, Outcomes]:
    """Play games with the policy in one seat of each, and return its decisions and the outcomes.

    Args:
        policy: The policy to measure.
        game: The game and its settings.
        opponents: The policies for the other seats.
        num_games: The number of games.
        seed: The seed of the games.
        advance: Called with the number of games in each finished batch, for a progress bar.
        shown_ticks: At each decision, the policy is also asked what it would do if each of these
            numbers of ticks were left. The answers go in extra fields (see `shown_time_field`).
            These queries change neither the games nor the policy's recurrent state.
        make_actor: A function `(seed, policy, number of games, game)` that returns the `Actor` that
            runs the policy. By default, a plain `Actor` is used.
    """

    def play_batch(first_game: int) -> tuple[Decisions, Outcomes]:
        batch = RevealBatch(game, min(GAMES_PER_BATCH, num_games - first_game))
        # A `Table` plays the opponents' seats. `first_game` makes each batch's seed distinct.
        table, table_seed = Table([batch], opponents), seed + (first_game << 64)
        table.reset(table_seed)
        actor_args = policy, table.num_games, game
        actor = make_actor(table_seed, *actor_args) if make_actor else Actor(*actor_args)
        decisions = _play_out(
            actor, table, batch, game, shown_ticks, np.random.SeedSequence(table_seed)
        )
        decisions["game"] += first_game
        advance(batch.num_games)
        return decisions, table_outcomes(table, actor)

    batch_starts = range(0, num_games, GAMES_PER_BATCH)
    threads = min(_num_threads(policy, opponents), len(batch_starts))
    with ThreadPoolExecutor(threads) as executor:
        results = (
            executor.map(play_batch, batch_starts) if threads > 1 else map(play_batch, batch_starts)
        )
        decisions, outcomes = zip(*results, strict=True)
    return np.concatenate(decisions), np.concatenate(outcomes)


def _num_threads(policy: Policy, opponents: Opponents) -> int:
    """Return how many threads to use, which is 1 unless all policies are known to be thread-safe.

    Each batch has its own seed, so the number of threads does not change the results.
    """
    is_safe = not isinstance(opponents, Pool) and thread_safe(
        [policy, *flatten_policies([opponents])]
    )
    return min(cores(), MAX_THREADS) if is_safe and not IS_WORKER.is_set() else 1


def _play_out(
    actor: Actor,
    table: Table,
    batch: RevealBatch,
    game: Kaos,
    shown_ticks: Sequence[int],
    query_seeds: np.random.SeedSequence,
) -> Decisions:
    """Play one batch of games to the end, and return the actor's decisions, sorted by game."""
    row_type = np.dtype(
        [*DECISION.descr, *((shown_time_field(ticks), np.int8) for ticks in shown_ticks)]
    )
    actions = np.zeros((table.num_games, 1), np.int64)
    penalties: list[NDArray[Any]] = []  # indexed by [round - 1][game]
    chunks = []
    while len(games := np.flatnonzero(~table.ended)):
        observations = table.observation_for(actor, games)
        masks = table.action_mask(games)
        rounds = 1 + batch.reveals
        has_penalty_hand = is_trading_with_penalty_hand(observations, game.variant)
        deciding = games[has_penalty_hand]
        penalty_obs = observations[has_penalty_hand]
        penalty_masks = masks[has_penalty_hand]
        rows = np.zeros(len(deciding), row_type)
        # All queries use the same random numbers, so only the time shown can change the action.
        (seed,) = query_seeds.spawn(1)
        for ticks in shown_ticks if len(rows) else ():
            query_obs, rng = with_ticks_left(penalty_obs, ticks, game), np.random.default_rng(seed)
            query_actions = actor.act(deciding, query_obs, penalty_masks, rng, update_state=False)
            rows[shown_time_field(ticks)] = dumps(penalty_obs, query_actions)

        actions[games, 0] = actor.act(games, observations, masks, table.rng)
        rows["game"] = deciding
        rows["round"] = rounds[deciding]
        describe_decisions(rows, penalty_obs, actions[deciding, 0], game)
        chunks.append(rows)

        if len(penalties) < rounds.max():
            penalties.append(np.full(table.num_games, NO_REVEAL))
        table.step(actions)
        revealed = np.flatnonzero(batch.reveals == rounds)
        for round_number in np.unique(rounds[revealed]):
            in_round = revealed[rounds[revealed] == round_number]
            seats = table.seats[in_round, 0]
            penalties[round_number - 1][in_round] = batch.showed_penalty[in_round, seats]

    decisions = np.concatenate(chunks)
    decisions["penalty"] = np.array(penalties)[decisions["round"] - 1, decisions["game"]]
    return decisions[np.argsort(decisions["game"], kind="stable")]
