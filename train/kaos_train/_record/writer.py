"""Writing the files of a `Recording`, one game at a time."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from kaos_env._core import Game, InnerBatch, Records, event_views, part_values

from .recording import FORMAT, GROUPS, METADATA_FILE

_STEPS_PER_CHUNK = 128


class RecordedGame(NamedTuple):
    """One game to write."""

    records: Records
    """The game's record at the start and after each step. The observations come from these."""
    rewards: NDArray[Any]
    """The rewards, `[steps, seats]`."""
    seated: NDArray[np.int64]
    people: Mapping[str, NDArray[np.bool_]] = {}
    """For a replay, the game's rows of the arrays in `PEOPLE_ARRAYS`."""


class RecordingWriter(contextlib.ExitStack):
    """A context that appends games to the `.npy` files in a folder. Call `finish` at its end."""

    def __init__(self, folder: Path, game: Game) -> None:
        super().__init__()
        self._folder, self._game, self._games, self._steps = folder, game, 0, 0
        self._files: dict[str, tuple[BinaryIO, dict[str, Any]]] = {}
        """Each array's open file and its `.npy` header."""
        self._batch = InnerBatch(game, _STEPS_PER_CHUNK)
        self._batch.reset(0)

    def add_game(self, game: RecordedGame) -> None:
        records, rewards, seated, people = game
        players, steps = self._game.num_players, len(rewards)
        for first in range(0, steps, _STEPS_PER_CHUNK):
            chunk = records[first : min(first + _STEPS_PER_CHUNK, steps)]
            batch = self._observed(chunk)
            for name in "observation", "action_mask":
                self._append(name, getattr(batch, name)[: len(chunk)])
            is_own = ~people["defaulted"][first : first + len(chunk)] if people else True
            self._append("deciding", batch.deciding[: len(chunk)] & is_own)
        for name, flags in people.items():
            self._append(name, flags)
        events = event_views(records[1:], players)
        self._append("action", events["action"])
        self._append("reward", rewards.astype(np.float32))
        self._append("game_index", np.full(steps, self._games, np.int64))
        for key, values in events.items():
            self._append(f"events.{key}", values)
        for key, part in self._game.parts.items():
            self._append(f"position.{key}", part_values(records[:-1], key, part))
        self._append("seated", np.array([seated], np.int64))
        self._append("winner", records["winner"][-1:].astype(np.int64))
        self._append("length", np.array([steps], np.int64))
        self._append("final_observation", self._observed(records[-1:]).observation[:1])
        self._games, self._steps = self._games + 1, self._steps + steps

    def _observed(self, records: Records) -> InnerBatch:
        """Return a batch whose first games are these records."""
        self._batch.records[: len(records)] = records
        self._batch.observe()
        return self._batch

    def _append(self, name: str, rows: NDArray[Any]) -> None:
        rows = np.ascontiguousarray(rows)
        if name not in self._files:
            file: BinaryIO = self.enter_context((self._folder / f"{name}.npy").open("wb"))
            self._files[name] = (
                file,
                npy.header_data_from_array_1_0(rows[:0]) | {"fortran_order": False},
            )
            npy.write_array_header_1_0(*self._files[name])
        file, header = self._files[name]
        file.write(rows.data)
        header["shape"] = header["shape"][0] + len(rows), *rows.shape[1:]

    def finish(self, metadata: Mapping[str, Any]) -> None:
        """Write each array's final length, and the metadata."""
        for file, header in self._files.values():
            file.seek(0)  # NumPy pads a header so that its first axis can grow in place
            npy.write_array_header_1_0(file, header)
        keys = {
            group: [n.removeprefix(f"{group}.") for n in self._files if n.startswith(f"{group}.")]
            for group in GROUPS
        }
        facts = {"format": FORMAT, **metadata, "games": self._games, "steps": self._steps, **keys}
        (self._folder / METADATA_FILE).write_text(json.dumps(facts, indent=1), "utf-8")
