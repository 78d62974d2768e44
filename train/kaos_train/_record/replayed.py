"""The games of a recording that is made from replays."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kaos_env._play import Replay
from kaos_train._config import ReplaySet
from kaos_train._eval import numbered_names
from kaos_train._reports import provenance

from .writer import RecordedGame

_Player = tuple[str, bool, str | None]
"""A name, whether it is a person's, and the digest of an agent's weights."""


def replayed_games(replays: ReplaySet) -> tuple[Iterator[RecordedGame], dict[str, Any]]:
    """Return the games in the replays, and the recording's metadata."""
    players = list(dict.fromkeys(p for each in replays.replays.values() for p in _players(each)))
    metadata = provenance(replays.setup, 0) | {
        "seed": None,
        "warnings": replays.notes,
        "policies": numbered_names([name for name, _, _ in players]),
        "weights_sha256": [weights for _, _, weights in players],
        "replays": list(map(str, replays.replays)),
    }
    return (_replayed(replay, replays, players) for replay in replays.replays.values()), metadata


def _players(replay: Replay) -> list[_Player]:
    weights = dict(enumerate(replay.weights))
    return [(name, s in replay.people, weights.get(s)) for s, name in enumerate(replay.players)]


def _replayed(replay: Replay, replays: ReplaySet, players: list[_Player]) -> RecordedGame:
    game, seated = replays.game_of(replay), _players(replay)
    steps = [(batch.records.copy(), batch.reward.copy()) for batch in replay.steps(game)]
    records = np.concatenate([record for record, _ in steps], dtype=game.record)
    rewards = np.concatenate([reward for _, reward in steps[1:]])
    people = {
        "defaulted": replay.flags(replay.defaults),
        "hinted": replay.flags(replay.hints),
        "is_person": np.array([[is_person for _, is_person, _ in seated]]),
    }
    return RecordedGame(records, rewards, np.array(list(map(players.index, seated))), people)
