"""Every decision that a policy makes with a penalty hand, in games played from start to end."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._play import Actor, Opponents, Policy, Pool, Table, policies_at
from kaos_env.kaos import Kaos
from kaos_train._eval import Outcomes, outcomes_at
from kaos_train._parallel import IS_WORKER, cores, thread_safe

from .hands import dumps, faces_the_penalty, hands_in, ticks_left, with_time, would_go_back
from .reveals import RevealBatch

GAMES_AT_ONCE = 2000
MAX_THREADS = 4
"""More would wait for the Python between the kernels."""
NO_REVEAL = -1

_COUNTS = [(name, np.int64) for name in ("game", "round", "ticks_left", "picture_cards", "action")]
DECISION = np.dtype([*_COUNTS, *((name, np.int8) for name in ("dumped", "penalty", "goes_back"))])
"""`penalty` tells how the round ended: 1, 0, or `NO_REVEAL` if the step limit cut it short."""

Decisions = NDArray[np.void]


def shown_column(ticks: int) -> str:
    """The name of the field that says whether the policy dumps when it is shown this time."""
    return f"dumped_if_shown_{ticks}"


def play_games(
    policy: Policy,
    game: Kaos,
    opponents: Opponents,
    count: int,
    seed: int,
    advance: Callable[[int], object],
    shown: Sequence[int] = (),
    make_actor: Callable[[int, Policy, int, Kaos], Actor] | None = None,
) -> tuple[Decisions, Outcomes]:
    """Play `count` games with the policy in one seat of each. `advance` hears of finished games.

    At each decision the policy is also asked what it would do with each number of ticks in
    `shown`. Those questions change neither the games nor the policy's memory. `make_actor` takes
    a seed and the arguments of `Actor`.
    """

    def play(first: int) -> tuple[Decisions, Outcomes]:
        batch = RevealBatch(game, min(GAMES_AT_ONCE, count - first))
        table, table_seed = Table([batch], opponents), seed + (first << 64)
        table.reset(table_seed)
        seat = policy, table.num_games, game
        actor = make_actor(table_seed, *seat) if make_actor else Actor(*seat)
        decisions = _play_out(actor, table, batch, game, shown, np.random.SeedSequence(table_seed))
        decisions["game"] += first
        advance(batch.num_games)
        return decisions, outcomes_at(table, actor)

    firsts = range(0, count, GAMES_AT_ONCE)
    threads = min(_threads(policy, opponents), len(firsts))
    with ThreadPoolExecutor(threads) as executor:
        played = executor.map(play, firsts) if threads > 1 else map(play, firsts)
        decisions, outcomes = zip(*played, strict=True)
    return np.concatenate(decisions), np.concatenate(outcomes)


def _threads(policy: Policy, opponents: Opponents) -> int:
    """Each batch has a seed of its own, so the number of threads changes no result."""
    ours = not isinstance(opponents, Pool) and thread_safe([policy, *policies_at([opponents])])
    return min(cores(), MAX_THREADS) if ours and not IS_WORKER.is_set() else 1


def _play_out(
    actor: Actor,
    table: Table,
    batch: RevealBatch,
    game: Kaos,
    shown: Sequence[int],
    questions: np.random.SeedSequence,
) -> Decisions:
    row_type = np.dtype([*DECISION.descr, *((shown_column(ticks), np.int8) for ticks in shown)])
    actions = np.zeros((table.num_games, 1), np.int64)
    penalties: list[NDArray[Any]] = []  # by round, then by game
    found = []
    while len(games := np.flatnonzero(~table.ended)):
        seen, masks, rounds = table.observation(games), table.action_mask(games), 1 + batch.reveals
        facing = faces_the_penalty(seen, game.variant)
        deciding, hands, legal = games[facing], seen[facing], masks[facing]
        new = np.zeros(len(deciding), row_type)
        # Every time gets the same random numbers, so only the time can change an answer.
        (seed,) = questions.spawn(1)
        for ticks in shown if len(new) else ():
            changed, rng = with_time(hands, ticks, game), np.random.default_rng(seed)
            answers = actor.act(deciding, changed, legal, rng, remember=False)
            new[shown_column(ticks)] = dumps(hands, answers)

        actions[games, 0] = actor.act(games, seen, masks, table.rng)
        new["game"], new["round"], new["action"] = deciding, rounds[deciding], actions[deciding, 0]
        new["ticks_left"], new["picture_cards"] = ticks_left(hands), hands_in(hands)[:, 0]
        new["dumped"] = dumps(hands, new["action"])
        new["goes_back"] = would_go_back(hands, game.variant)
        found.append(new)

        if len(penalties) < rounds.max():
            penalties.append(np.full(table.num_games, NO_REVEAL))
        table.step(actions)
        revealed = np.flatnonzero(batch.reveals == rounds)
        for number in np.unique(rounds[revealed]):
            now = revealed[rounds[revealed] == number]
            penalties[number - 1][now] = batch.showed_penalty[now, table.seats[now, 0]]

    decisions = np.concatenate(found)
    decisions["penalty"] = np.array(penalties)[decisions["round"] - 1, decisions["game"]]
    return decisions[np.argsort(decisions["game"], kind="stable")]
