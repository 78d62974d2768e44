"""Replay files.

A replay is a small JSON file with a seed and the actions, from which the engine reproduces a game.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from kaos_env._base import Schema, files, short_repr
from kaos_env._core import MAX_SEATS, Flags, Game, InnerBatch, make_game, versioned_name
from kaos_env._version import __version__

REPLAY_FORMAT = 3
"""The current version of the replay format.

Format 1 has no `position`. Formats 1 and 2 have no `people`, `untimed`, `hints` or `defaults`.
"""
MAX_STEPS = 20_000
MAX_BYTES = 16 * 2**20
NUM_LIKELIEST_ACTIONS = 3

_Action = Annotated[int, pydantic.Field(strict=True, ge=0, le=10_000)]
_Index = Annotated[int, pydantic.Field(strict=True, ge=0)]
_Percent = Annotated[int, pydantic.Field(strict=True, ge=0, le=100)]
_LikeliestActions = Annotated[
    list[tuple[_Action, _Percent]], pydantic.Field(max_length=NUM_LIKELIEST_ACTIONS)
]


class Replay(Schema):
    """The contents of a replay file: everything that is needed to reproduce one game."""

    kind: Literal["replay"] = "replay"
    format: int = REPLAY_FORMAT
    version: str = __version__
    game: str
    settings: dict[str, Any]
    seed: Annotated[int, pydantic.Field(strict=True, ge=0)]
    position: dict[str, Any] | None = None
    """The start position that was passed to `reset`. Any missing keys are sampled from `seed`."""
    players: list[str]
    weights: list[str | None]
    """For each seat, the SHA-256 digest of its policy's weights, or None if there is no digest."""
    people: list[_Index] = pydantic.Field(default_factory=list)
    """The seats that people played."""
    untimed: bool = False
    """Whether each tick waited for the people, instead of running against the hourglass."""
    hints: dict[int, list[_Index]] = pydantic.Field(default_factory=dict)
    """For each seat that used hints, the steps before which it asked for one, counted from 0."""
    defaults: dict[int, list[_Index]] = pydantic.Field(default_factory=dict)
    """By seat, the steps in which a default was played, because the person was away or silent."""
    actions: list[Annotated[list[_Action], pydantic.Field(max_length=MAX_SEATS)]]
    """The actions that were played, indexed by step and then by seat."""
    odds: list[dict[int, _LikeliestActions]]
    """The policies' most probable actions as `(action, percent)`, by step and then by seat."""
    end: dict[str, Any]
    """The final position. Replaying the actions must lead to it."""

    def get_game(self) -> Game:
        return make_game(self.game, self.settings)

    def steps(self, game: Game | None = None) -> Iterator[InnerBatch]:
        """Replay the game in a batch of one, and yield that batch at the start and after each step.

        `game` can be another version of the replay's game. Raises `ValueError` if an action is
        invalid, or if the game does not end as recorded.
        """
        batch = start_batch(game or self.get_game(), self.seed, self.position)
        yield batch
        for step, actions in enumerate(self.actions):
            if batch.records["over"][0]:
                raise ValueError(
                    f"the game ends after {step} steps, but {len(self.actions)} are recorded"
                )
            try:
                batch.step([actions])
            except ValueError as error:
                raise ValueError(f"in step {step}, {error}") from None
            yield batch
        if batch.snapshot() != self.end:
            raise ValueError("the actions do not lead to the recorded final position")

    def records(self) -> Iterator[np.void]:
        """Replay the game, and yield a copy of its record at the start and after each step."""
        return (batch.records[0].copy() for batch in self.steps())

    def flags(self, steps_by_seat: dict[int, list[int]]) -> Flags:
        """Convert `hints` or `defaults` to a bool array `[steps, seats]`."""
        flags = np.zeros((len(self.actions), len(self.players)), np.bool_)
        for seat, steps in steps_by_seat.items():
            flags[[step for step in steps if step < len(flags)], seat] = True
        return flags

    def last_stall_notice(self) -> str:
        """Return the last stall warning of the replayed game, or an empty string if it has none."""
        notices = map(self.get_game().stall_detector(), self.records())
        return ["", *filter(None, notices)][-1]

    def save(self, path: Path) -> None:
        values = files.with_checksum(self.model_dump(mode="json"))
        lines = (f'"{key}": {json.dumps(values[key], separators=(",", ":"))}' for key in values)
        files.write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def start_batch(game: Game, seed: int, position: dict[str, Any] | None) -> InnerBatch:
    batch = InnerBatch(game, 1, autoreset=False)
    batch.reset(seed, positions=None if position is None else [position])
    return batch


def read_replay(path: Path, game: str | None = None) -> Replay:
    """Read a replay file, and verify it by replaying the game.

    If `game` is given, the replay must be of that game. A problem with the replay raises a
    `ValueError` that names the file.
    """
    values = _read_json(path)
    if not isinstance(values, dict) or values.get("kind") != "replay":
        raise ValueError(
            f"{path}: this is not a replay file; record one with `kaos watch --record FILE`"
        )
    files.check_format(path, "replay", values.get("format"), REPLAY_FORMAT)
    expected_game = None if game is None else versioned_name(game)
    try:
        if isinstance(values.get("actions"), list) and len(values["actions"]) > MAX_STEPS:
            raise ValueError(f"it has {len(values['actions']):,} steps; the limit is {MAX_STEPS:,}")
        checksum_ok = files.pop_checksum(values)
        replay = Replay.checked(values)
        if replay.format < 3:  # `kaos play` had one person, who was always named "you"
            people = [seat for seat, name in enumerate(replay.players) if name == "you"]
            replay = replay.model_copy(update={"people": people})
        if expected_game not in (None, versioned_name(replay.game)):
            raise ValueError(f"it is a game of {replay.game}, not of {expected_game}")
        _check_replay(replay)
        if not checksum_ok:
            raise ValueError("it is damaged or was edited; if you edited it, remove its checksum")
    except ValueError as error:
        raise ValueError(f"{path}: cannot use this replay: {error}") from None
    return replay


def _read_json(path: Path) -> Any:
    if path.is_dir():
        raise ValueError(f"{path}: this is a folder; name one of the replay files in it")
    if not path.is_file():
        raise ValueError(f"{path}: there is no such replay file")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path}: too large for a replay; the limit is {MAX_BYTES >> 20} MiB")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path}: the file is truncated, damaged or not a replay ({error})"
        ) from None


def _check_replay(replay: Replay) -> None:
    """Raise `ValueError` if a replay is inconsistent or cannot be played to its recorded end."""
    game = replay.get_game()
    if len(replay.players) != game.num_players:
        raise ValueError(f"it names {len(replay.players)} players for {game.num_players} seats")
    if len(replay.odds) != len(replay.actions):
        raise ValueError(
            f"its 'odds' list has {len(replay.odds)} entries for {len(replay.actions)} steps"
        )
    for by_seat in replay.odds:
        for seat, likeliest_actions in by_seat.items():
            if not 0 <= seat < game.num_players or any(
                a >= game.num_actions for a, _ in likeliest_actions
            ):
                raise ValueError(
                    f"the 'odds' entry {short_repr(by_seat)} has an unknown seat or action"
                )
    if not {*replay.hints, *replay.defaults} <= set(replay.people) <= set(range(game.num_players)):
        raise ValueError("its 'people' must be seats, and only they can have 'hints' or 'defaults'")
    for _ in replay.steps():
        pass
