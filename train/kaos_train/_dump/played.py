"""Every decision that a policy makes with a penalty hand, in games played from start to end."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._play import Actor, Opponents, Policy, Table
from kaos_env.kaos import Kaos, Variant

from .hands import hands_in, is_dump, is_penalty_hand, offers_made, ticks_left
from .reveals import RevealBatch

GAMES_AT_ONCE = 2000
NO_REVEAL = -1

_COUNTS = [(name, np.int64) for name in ("game", "round", "ticks_left", "picture_cards", "action")]
DECISION = np.dtype([*_COUNTS, ("dumped", np.int8), ("penalty", np.int8)])
"""`penalty` tells how the round ended: 1, 0, or `NO_REVEAL` if the step limit cut it short."""

Decisions = NDArray[np.void]


def play_games(
    policy: Policy,
    game: Kaos,
    opponents: Opponents,
    count: int,
    seed: int,
    advance: Callable[[int], object],
) -> tuple[Decisions, int]:
    """Play `count` games with the policy in one seat of each. `advance` hears of finished games.

    Also returns how many were truncated.
    """
    found, truncated = [np.zeros(0, DECISION)], 0
    for first in range(0, count, GAMES_AT_ONCE):
        batch = RevealBatch(game, min(GAMES_AT_ONCE, count - first))
        table = Table([batch], opponents)
        table.reset(seed + (first << 64))
        found.append(_play_out(policy, table, batch, game.variant))
        found[-1]["game"] += first
        truncated += int(table.truncated.sum())
        advance(batch.num_games)
    return np.concatenate(found), truncated


def _play_out(policy: Policy, table: Table, batch: RevealBatch, variant: Variant) -> Decisions:
    actor = Actor(policy, table.num_games, table.game)
    actions = np.zeros((table.num_games, 1), np.int64)
    penalties: list[NDArray[Any]] = []  # by round, then by game
    found = []
    while len(games := np.flatnonzero(~table.ended)):
        seen = table.observation(games)
        actions[games, 0] = actor.act(games, seen.copy(), table.action_mask(games), table.rng)
        hand, sand = hands_in(seen), ticks_left(seen)
        rounds = 1 + batch.reveals
        facing = is_penalty_hand(hand, variant) & (sand > 0)

        new = np.zeros(facing.sum(), DECISION)
        new["game"], new["round"] = games[facing], rounds[games[facing]]
        new["ticks_left"], new["picture_cards"] = sand[facing], hand[facing, 0]
        new["action"] = actions[games[facing], 0]
        new["dumped"] = is_dump(hand[facing], offers_made(seen[facing], new["action"]))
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
