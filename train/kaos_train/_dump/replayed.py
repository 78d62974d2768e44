"""Dump reports on the people and the agents in replays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kaos_agents.kaos import is_trading_with_penalty_hand
from kaos_env._base import View
from kaos_env._play import Replay
from kaos_env.kaos import Kaos
from kaos_train._config import ReplaySet
from kaos_train._eval import numbered_names

from .played import DECISION, NO_REVEAL, Decisions, describe_decisions
from .report import DumpReport
from .reveals import RevealBatch
from .rollouts import TRIAL

_DECISION = np.dtype([*DECISION.descr, ("seat", np.int64)])
_Group = tuple[str, str | None]
"""The name of some players in replays, and the digest of their weights."""
_NOT_MEASURED = {
    "against": "the other players in the replays",
    "against_sha256": [],
    "positions": 0,
    "rollouts": 0,
    "win_rates": False,
    "clock_games": 0,
    "truncated": 0,
    "truncated_rollouts": 0,
}


def replay_reports(replays: ReplaySet, common_facts: Mapping[str, Any]) -> list[DumpReport]:
    """Return reports on the people, split by hints and untimed play, and one on each agent."""
    groups: dict[_Group, list[Decisions]] = {}
    for index, replay in enumerate(replays.replays.values()):
        game: Any = replays.game_of(replay)
        decisions = _decisions(replay, game)
        decisions["game"] = index
        by_seat = [_group(replay, seat) for seat in range(game.num_players)]
        for group in dict.fromkeys(by_seat):
            is_member = np.array([each == group for each in by_seat])
            groups.setdefault(group, []).append(decisions[is_member[decisions["seat"]]])
    order = sorted(groups, key=lambda group: (group[0].endswith("replays"), group[0]))
    reports = []
    for name, group in zip(numbered_names([name for name, _ in order]), order, strict=True):
        facts = View(policy=name, weights_sha256=group[1], **{**common_facts, **_NOT_MEASURED})
        facts |= {"games": len(groups[group]), "replays": list(map(str, replays.replays))}
        no_trials = np.zeros((0, 1, 0), TRIAL)
        reports.append(DumpReport(facts, np.concatenate(groups[group]), no_trials, None, None))
    return reports


def _group(replay: Replay, seat: int) -> _Group:
    if seat in replay.people:
        name = "people with hints" if seat in replay.hints else "people"
        return f"{name} (untimed)" if replay.untimed else name, None
    weights = replay.weights[seat] if seat < len(replay.weights) else None
    return f"{replay.players[seat]} in the replays", weights


def _decisions(replay: Replay, game: Kaos) -> Decisions:
    """Return every seat's decisions in a replay, except the defaults for absent people.

    If a default was played later in the same round, the round's outcome counts as unknown.
    """
    batch, defaults = RevealBatch(game, 1), replay.flags(replay.defaults)
    batch.reset(replay.seed, positions=None if replay.position is None else [replay.position])
    chunks: list[Decisions] = []
    round_start = 0
    for actions, is_default in zip(np.array(replay.actions), defaults, strict=True):
        observations, reveals = batch.observation[0], int(batch.reveals[0])
        has_penalty_hand = is_trading_with_penalty_hand(observations, game.variant)
        seats = np.flatnonzero(has_penalty_hand & ~is_default)
        rows = np.zeros(len(seats), _DECISION)
        describe_decisions(rows, observations[seats], actions[seats], game)
        rows["seat"], rows["round"], rows["penalty"] = seats, 1 + reveals, NO_REVEAL
        chunks.append(rows)
        batch.play(actions[None])
        if batch.reveals[0] > reveals:
            for step, rows in enumerate(chunks[round_start:], round_start):
                left = defaults[step : len(chunks)].any(axis=0)
                rows["penalty"] = np.where(left, NO_REVEAL, batch.showed_penalty[0])[rows["seat"]]
            round_start = len(chunks)
    return np.concatenate(chunks)
