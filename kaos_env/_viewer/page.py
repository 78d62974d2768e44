"""Export of a replay as a self-contained web page, built from the template `page.html`."""

import base64
import json
import warnings
import zlib
from collections.abc import Callable
from importlib import resources

from kaos_env._play import Replay
from kaos_env._visual import style

from .captions import Captioner
from .tiles import TILE, Tiler
from .watching import ReplayView, StepRange

MAX_COMPRESSED_BYTES = 7_200_000
"""The limit on a page's compressed data, which keeps the page under 10 MB.

The rest of the 10 MB is for the growth from base64 encoding, the HTML template, the step that
crosses the limit, and the data that is still in zlib's buffer.
"""
_MAX_NAME_LENGTH = 200
_STEP_SECONDS, _HEADLINE_STEP_SECONDS = 1.0, 2.5
"""How long the page shows a step at normal speed, without and with a headline."""


class _Compressor:
    """An incremental zlib compressor. `data` is its output so far."""

    def __init__(self) -> None:
        self._zlib, self.data = zlib.compressobj(), bytearray()

    def add(self, data: bytes) -> None:
        self.data += self._zlib.compress(data)

    def finish(self) -> str:
        """Flush the compressor, and return all of its output in base64."""
        return base64.b64encode(self.data + self._zlib.flush()).decode()


def render_page(
    replay: Replay,
    viewer: int | None,
    steps: StepRange,
    speed: float,
    on_progress: Callable[[float], None],
) -> str:
    """Return the HTML of a web page that plays back a replay.

    If the steps do not all fit in 10 MB, the page ends early. The page then shows a notice, and the
    same notice is issued as a warning.

    Args:
        replay: The game to show.
        viewer: The seat whose view is shown, or None for a spectator's view.
        steps: The first and the last step to show.
        speed: The initial playback speed, where 1 is normal.
        on_progress: A progress callback, which is called with 1 after each step.
    """
    first, last = steps
    view = ReplayView(replay, viewer, first, last)
    tiler, captioner, tile_stream, step_stream, truncation_notice = (
        Tiler(),
        Captioner(view),
        _Compressor(),
        _Compressor(),
        "",
    )
    for step in range(first, last + 1):
        if step > first and len(tile_stream.data) + len(step_stream.data) > MAX_COMPRESSED_BYTES:
            truncation_notice = (
                f"To stay under 10 MB, the page ends at step {step - 1:,} of "
                f"{len(replay.actions):,}. For the rest, watch the same game with --start {step}, "
                f"or in Python start={step}."
            )
            warnings.warn(truncation_notice, stacklevel=4)
            break
        scene, likeliest_actions = view.summary_frame(step)
        new_tiles, cells, tile_ids = tiler.add(view.artist.paint(scene, likeliest_actions).pixels())
        seconds = _HEADLINE_STEP_SECONDS if scene.headline else _STEP_SECONDS
        caption = {**captioner.caption(step, scene.headline), "seconds": seconds}
        line = json.dumps({**caption, "cells": cells, "tiles": tile_ids}, separators=(",", ":"))
        tile_stream.add(new_tiles)
        step_stream.add(f"{line}\n".encode())
        on_progress(1)
    # The seed determines every hand, so a page that shows one seat's view must not contain it.
    viewer_label = f"seed {replay.seed}, a spectator" if viewer is None else f"player {viewer}"
    game = {
        "title": view.game.title,
        "about": f"{view.game.num_players} players, {viewer_label}'s view",
        "names": [name[:_MAX_NAME_LENGTH] for name in replay.players],
        "colours": style.SEATS,
        "first": first,
        "length": len(replay.actions),
        "cut": truncation_notice,
        "speed": speed,
        "size": view.artist.size,
        "tile": TILE,
        "tiles": tile_stream.finish(),
        "steps": step_stream.finish(),
    }
    template = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return template.replace("{{game}}", json.dumps(game).replace("<", "\\u003c"))
