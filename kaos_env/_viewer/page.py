"""A replay as one web page that needs no other file. `page.html` is the player that it fills."""

import base64
import json
import warnings
import zlib
from collections.abc import Callable
from importlib import resources

from kaos_env._play import Replay
from kaos_env._visual import style

from .telling import Teller
from .tiles import TILE, Tiler
from .watching import ReplayView, Steps

MAX_PACKED_BYTES = 7_200_000
"""In base64, with the player and with what zlib still holds back, this stays under 10 MB."""
_LONGEST_NAME = 200
_SECONDS, _SECONDS_WITH_NEWS = 1.0, 2.5


class _Packed:
    """Bytes that are compressed as they come."""

    def __init__(self) -> None:
        self._packer, self.data = zlib.compressobj(), bytearray()

    def add(self, data: bytes) -> None:
        self.data += self._packer.compress(data)

    def finish(self) -> str:
        return base64.b64encode(self.data + self._packer.flush()).decode()


def as_page(
    replay: Replay, viewer: int | None, steps: Steps, speed: float, advance: Callable[[float], None]
) -> str:
    """If the steps do not all fit, the page ends early and says so, and so does a warning."""
    first, last = steps
    view = ReplayView(replay, viewer, first, last)
    tiler, teller, tiles, lines, cut = Tiler(), Teller(view), _Packed(), _Packed(), ""
    for step in range(first, last + 1):
        if step > first and len(tiles.data) + len(lines.data) > MAX_PACKED_BYTES:
            cut = (
                f"To stay under 10 MB, the page ends at step {step - 1:,} of "
                f"{len(replay.actions):,}. For the rest, watch the same game with --start {step}, "
                f"or in Python start={step}."
            )
            warnings.warn(cut, stacklevel=4)
            break
        scene, top_actions = view.still(step)
        new, cells, numbers = tiler.add(view.artist.paint(scene, top_actions).pixels())
        seconds = _SECONDS_WITH_NEWS if scene.news else _SECONDS
        told = {**teller.tell(step, scene.news), "seconds": seconds}
        line = json.dumps({**told, "cells": cells, "tiles": numbers}, separators=(",", ":"))
        tiles.add(new)
        lines.add(f"{line}\n".encode())
        advance(1)
    # The seed deals every hand, so a seat's page leaves it out.
    whose = f"seed {replay.seed}, a spectator" if viewer is None else f"player {viewer}"
    game = {
        "title": view.game.title,
        "about": f"{view.game.num_players} players, {whose}'s view",
        "names": [name[:_LONGEST_NAME] for name in replay.players],
        "colours": style.SEATS,
        "first": first,
        "length": len(replay.actions),
        "cut": cut,
        "speed": speed,
        "size": view.artist.size,
        "tile": TILE,
        "tiles": tiles.finish(),
        "steps": lines.finish(),
    }
    player = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return player.replace("{{game}}", json.dumps(game).replace("<", "\\u003c"))
