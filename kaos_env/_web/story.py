"""A game as the web page gets it: the narrator's frames as JSON values."""

import dataclasses
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from kaos_env._core import NOBODY, Event, Game, mention

Json = dict[str, Any]


class Story:
    """One game, told step by step to the seat `viewer`, or with None to a spectator."""

    def __init__(self, game: Game, viewer: int | None) -> None:
        self.narrator = game.narrator(viewer)
        self._detect_stall, self._absent = game.stall_detector(), set[int]()

    def frames(self, record: np.void, defaults: Collection[int] = ()) -> list[Json]:
        """Return the frames of the step that led to `record`.

        Call this method at the start and after each step. `defaults` are the seats for which a
        default was played in the step. Of several steps in a row, only the first says so.
        """
        frames = [_to_json(frame) for frame in self.narrator.tell(record)]
        for seat in sorted(set(defaults) - self._absent, reverse=True):
            text = f"{mention(seat)} is away or did not answer, so the seat plays its default."
            frames[0]["events"].insert(0, _to_json(Event("default", text, seat)))
        self._absent = set(defaults)
        if record["over"] and record["winner"] == NOBODY:
            text = "The game has reached its step limit, with no winner."
            frames[-1]["events"].append(_to_json(Event("end", text)))
        context = {"step": int(record["step_count"]), "notice": self._detect_stall(record)}
        return [frame | context for frame in frames]


def describe_game(game: Game) -> Json:
    """Return what the page says about a game before it starts."""
    return {"title": game.title, "introduction": game.narrator(None).introduction()}


def with_mentions(description: str, seat: int, players: int) -> str:
    """Rewrite a text for `seat` so that it names its rivals as an event's text does."""
    return re.sub(r"[Rr]ival (\d)", lambda k: mention((seat + int(k[1])) % players), description)


def _to_json(value: Any) -> Any:
    """Convert the dataclasses inside a value to dicts, many times faster than `asdict` does."""
    if isinstance(value, tuple):
        is_nested = value and dataclasses.is_dataclass(value[0])
        return list(map(_to_json, value)) if is_nested else list(value)
    if dataclasses.is_dataclass(value):
        return {name: _to_json(field) for name, field in vars(value).items()}
    return value
