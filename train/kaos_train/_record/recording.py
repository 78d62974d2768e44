"""`Recording`: a folder of `.npy` files that contains whole games."""

import json
import operator
import shutil
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import AnyPath, View, files, user_path

from .folders import new_folder

FORMAT = 1
METADATA_FILE = "recording.json"
STEP_ARRAYS = (
    "observation",
    "action_mask",
    "deciding",
    "action",
    "reward",
    "game_index",
    "defaulted",
    "hinted",
)
GAME_ARRAYS = "seated", "winner", "length", "final_observation", "is_person"
PEOPLE_ARRAYS = "defaulted", "hinted", "is_person"
"""The arrays that have files only in a recording of replays, and are otherwise all False."""
GROUPS = "events", "position"
"""The dicts of arrays. Their files are named like `events.swapped.npy`."""


class Recording:
    """Whole games as arrays, as `record` returns them.

    The arrays are read-only memory maps of `.npy` files, so they take no memory until you read
    them. Most have a row for each step. A game's steps are consecutive, and the games are in order.
    `len(recording)` is the number of games, and `recording[i]` has the same arrays for game `i`
    alone.

    Args:
        folder: A folder that `record(out=...)` or `save` wrote.

    Raises:
        ValueError: If the folder does not contain a complete recording.

    Attributes:
        observation: Every seat's observation before the step, float32 `[steps, seats, features]`.
        action_mask: Every seat's legal actions, int8 `[steps, seats, actions]`.
        deciding: Whether the seat made a decision, bool `[steps, seats]`. It is False while a seat
            only waits, and where `defaulted` is True.
        action: The action that the seat played, int16 `[steps, seats]`. Waiting is 0.
        reward: The seat's reward for the step, float32 `[steps, seats]`.
        events: What happened in the step, as a dict of arrays `[steps, seats]`. It has the keys of
            `Batch.events`.
        position: The whole position before the step, including what is hidden, as a dict of arrays
            `[steps, ...]`. It has the keys of `Batch.snapshot`, except `winner`. In Kaos and Super
            Kaos, `position["hands"]` is the cards of each motif in each hand, `[steps, seats, 8]`.
        game_index: The game that the step belongs to, int64 `[steps]`.
        defaulted: Whether the action was a default for a person who was away or did not answer,
            bool `[steps, seats]`.
        hinted: Whether a person asked for a hint just before the step, bool `[steps, seats]`.
        is_person: Whether a person played the seat, bool `[games, seats]`.
        seated: Who sat where, as indices into `policies`, int64 `[games, seats]`.
        winner: The winning seat, or -1 if the game was truncated, int64 `[games]`.
        length: The number of steps in each game, int64 `[games]`.
        final_observation: The observations after the last step, float32 `[games, seats, features]`.
        policies: The names of the policies that could be seated, or of the players in the replays.
        metadata: The game, its settings, the seed, the policies and the version of kaos-env.
        folder: The folder that contains the files.
    """

    observation: NDArray[np.float32]
    action_mask: NDArray[np.int8]
    deciding: NDArray[np.bool_]
    action: NDArray[np.int16]
    reward: NDArray[np.float32]
    game_index: NDArray[np.int64]
    defaulted: NDArray[np.bool_]
    hinted: NDArray[np.bool_]
    is_person: NDArray[np.bool_]
    seated: NDArray[np.int64]
    winner: NDArray[np.int64]
    length: NDArray[np.int64]
    final_observation: NDArray[np.float32]
    events: View
    position: View
    _cleanup: Any = None

    def __init__(self, folder: AnyPath) -> None:
        self.folder = user_path(folder).absolute()
        self.metadata = View(_read_metadata(self.folder))
        self.policies: list[str] = self.metadata.policies
        for name in STEP_ARRAYS + GAME_ARRAYS:
            setattr(self, name, self._open(name, "games" if name in GAME_ARRAYS else "steps"))
        for group in GROUPS:
            arrays = {key: self._open(f"{group}.{key}", "steps") for key in self.metadata[group]}
            setattr(self, group, View(arrays))

    def _open(self, name: str, rows: str) -> NDArray[Any]:
        if name in PEOPLE_ARRAYS and "replays" not in self.metadata:
            return np.broadcast_to(False, (self.metadata[rows], self.deciding.shape[1]))
        path = self.folder / f"{name}.npy"
        try:
            array: NDArray[Any] = np.load(path, mmap_mode="r")
        except (OSError, ValueError, EOFError) as error:
            raise ValueError(f"{path}: the file is missing or damaged ({error})") from None
        if array.shape[:1] != (self.metadata[rows],):
            raise ValueError(
                f"{path}: it should have {self.metadata[rows]} rows, one for each of the {rows}"
            )
        return array

    def __len__(self) -> int:
        return len(self.length)

    def __getitem__(self, index: int) -> View:
        """Return one game's part of each array, by the same names.

        Args:
            index: The game's index. A negative index counts back from the end.

        Returns:
            A dict whose keys can also be read as attributes. It also has `players`, which is the
            name of the policy in each seat.
        """
        if not -len(self) <= (index := operator.index(index)) < len(self):
            raise IndexError(f"there is no game {index}; the recording has {len(self)} games")
        index %= len(self)
        first = int(np.searchsorted(self.game_index, index))
        steps = slice(first, first + int(self.length[index]))
        game = View({name: getattr(self, name)[steps] for name in STEP_ARRAYS})
        game |= {name: getattr(self, name)[index] for name in GAME_ARRAYS}
        for group in GROUPS:
            game[group] = View({key: a[steps] for key, a in getattr(self, group).items()})
        game["players"] = [self.policies[policy] for policy in game.seated]
        return game

    def __iter__(self) -> Iterator[View]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        if self._cleanup is not None:
            raise TypeError(
                "this recording is temporary, so a pickle of it would not last; pass out= to "
                "record, or call save"
            )
        return Recording, (self.folder,)

    def __copy__(self) -> Self:
        return self  # it is read-only

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @classmethod
    def _temporary(cls, folder: Path) -> Self:
        """Open a recording whose folder is deleted when nothing refers to the object any more."""
        recording = cls(folder)
        recording._cleanup = weakref.finalize(recording, shutil.rmtree, folder, ignore_errors=True)
        return recording

    def __repr__(self) -> str:
        facts = self.metadata
        return f"<Recording of {facts.game}: {facts.games:,} games, {facts.steps:,} steps>"

    def save(self, folder: AnyPath) -> Path:
        """Copy the recording to a folder, from which `Recording(folder)` opens it again.

        Args:
            folder: A folder that does not exist yet, or is empty.

        Returns:
            The path of the folder.
        """
        with new_folder(folder) as partial:
            shutil.copytree(self.folder, partial, dirs_exist_ok=True)
        return user_path(folder)


def _read_metadata(folder: Path) -> dict[str, Any]:
    path = folder / METADATA_FILE
    if not path.is_file():
        raise ValueError(f"{folder} is not a recording: it has no {METADATA_FILE}")
    try:
        metadata = dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError):
        raise ValueError(f"{path}: the file is damaged; it is not a JSON object") from None
    files.check_format(path, "recording", metadata.get("format"), FORMAT)
    if missing := {"game", "policies", "games", "steps", *GROUPS} - metadata.keys():
        raise ValueError(f"{path}: the file is damaged; it lacks {min(missing)!r}")
    return metadata
