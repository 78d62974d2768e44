"""Saving the games of a live table as replay files."""

import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from kaos_env._play import Replay
from kaos_train._reports import timestamped_file, unused_file


class Archive:
    """A writer of replays, which works in a thread so that a slow disk does not delay the game.

    `target` is a folder, or the name to give the files. No file that exists is ever replaced.
    """

    def __init__(self, target: Path) -> None:
        self._target, self._is_folder = target, target.is_dir()
        self._writer = ThreadPoolExecutor(1)
        self._files: dict[int, Path] = {}

    def save(self, number: int, replay: Replay) -> "Future[Path | None]":
        """Save the game with this number, counted from 1, over any earlier state of the same game.

        The future gives the file. If the file cannot be written, it gives None after a warning.
        """
        return self._writer.submit(self._write, number, replay)

    def _write(self, number: int, replay: Replay) -> Path | None:
        try:
            if not replay.actions and self._target.exists():
                return None  # a game without a step is worth no new name
            if number not in self._files:
                self._files = {number: self._new_file(replay)}
            replay.save(self._files[number])
        except OSError as error:
            problem = f"cannot save the replay in {self._target}: {error.strerror}"
            warnings.warn(f"{problem}. The game goes on, and tries again", stacklevel=1)
            return None
        return self._files[number]

    def _new_file(self, replay: Replay) -> Path:
        if self._is_folder:
            return timestamped_file(self._target, replay.game, ".json")
        return unused_file(self._target)

    def close(self) -> None:
        self._writer.shutdown()
