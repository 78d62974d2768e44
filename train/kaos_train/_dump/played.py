"""Every decision that a policy makes with a penalty hand, in games played from start to end."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Flags, Game, InnerBatch
from kaos_env._play import Actor, Opponents, Policy, Table

from .hands import hands, is_dump, is_penalty_hand, offers_made, ticks_left

GAMES_AT_ONCE = 2000
NO_REVEAL = -1

_COUNTS = [(name, np.int64) for name in ("game", "round", "ticks_left", "picture_cards", "action")]
DECISION = np.dtype([*_COUNTS, ("dumped", np.int8), ("penalty", np.int8)])
"""`penalty` tells how the round ended: 1, 0, or `NO_REVEAL` if the step limit cut it short."""

Decisions = NDArray[np.void]


def play_games(
    policy: Policy,
    game: Game,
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
        batch = InnerBatch(game, min(GAMES_AT_ONCE, count - first), autoreset=False)
        table = Table([batch], opponents)
        table.reset(seed + (first << 64))
        found.append(_play_out(policy, table))
        found[-1]["game"] += first
        truncated += int(table.truncated.sum())
        advance(batch.num_games)
    return np.concatenate(found), truncated


def _play_out(policy: Policy, table: Table) -> Decisions:
    actor = Actor(policy, table.num_games)
    actions = np.zeros((table.num_games, 1), np.int64)
    rounds = np.ones(table.num_games, np.int64)
    penalties: list[NDArray[Any]] = []  # by round, then by game
    found = []
    while len(games := np.flatnonzero(~table.ended)):
        seen = table.observation(games)
        actions[games, 0] = actor.act(games, seen.copy(), table.action_mask(games), table.rng)
        hand, sand = hands(seen), ticks_left(seen)
        facing = is_penalty_hand(hand) & (sand > 0)

        new = np.zeros(facing.sum(), DECISION)
        new["game"], new["round"] = games[facing], rounds[games[facing]]
        new["ticks_left"], new["picture_cards"] = sand[facing], hand[facing, 0]
        new["action"] = actions[games[facing], 0]
        new["dumped"] = is_dump(hand[facing], offers_made(seen[facing], new["action"]))
        found.append(new)

        if len(penalties) < rounds.max():
            penalties.append(np.full(table.num_games, NO_REVEAL))
        table.step(actions)
        revealed = games[sand == 1]
        shown = showed_penalty_hand(table)
        for number in np.unique(rounds[revealed]):
            now = revealed[rounds[revealed] == number]
            penalties[number - 1][now] = shown[now]
        rounds[revealed] += 1

    decisions = np.concatenate(found)
    decisions["penalty"] = np.array(penalties)[decisions["round"] - 1, decisions["game"]]
    return decisions[np.argsort(decisions["game"], kind="stable")]


def showed_penalty_hand(table: Table) -> Flags:
    """Whether the policy showed a penalty hand at the last reveal, even if it never moved."""
    own = np.arange(table.num_games), table.seats[:, 0]
    hand = table.field("revealed_hands")[own].astype(np.int64)
    picture = table.field("revealed_pictures")[own]
    picture_first = (picture[:, None] + np.arange(hand.shape[1])) % hand.shape[1]
    return is_penalty_hand(np.take_along_axis(hand, picture_first, axis=1))
