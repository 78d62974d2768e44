"""Assembly of the web page. It is one HTML file that contains its styles, pictures and scripts."""

import base64
import functools
import json
import zlib
from collections.abc import Callable, Iterator
from importlib import resources
from string import Template

import numpy as np

from kaos_env._core import InnerBatch
from kaos_env._play import Replay

from .story import Json, Story, describe_game, with_mentions

SLOWEST, FASTEST = 1 / 8, 16
"""The limits of the playback speed, where 1 is normal."""
_MAX_NAME_LENGTH = 200


def replay_page(
    replay: Replay,
    viewer: int | None,
    steps: tuple[int, int],
    speed: float,
    on_progress: Callable[[float], None] = lambda _: None,
) -> str:
    """Return the HTML of a page that plays back a replay.

    Args:
        replay: The game to show.
        viewer: The seat whose view is shown, or None for a spectator's view.
        steps: The first and the last step to show.
        speed: The initial playback speed, where 1 is normal.
        on_progress: A progress callback, which is called with 1 after each step.
    """
    game, compressor = replay.get_game(), zlib.compressobj()
    story = Story(game, viewer)
    lines = _frame_lines(replay, story, *steps, on_progress)
    frames = b"".join(map(compressor.compress, lines)) + compressor.flush()
    data = describe_game(game) | {
        "board": story.narrator.board(next(replay.records())),
        "names": [name[:_MAX_NAME_LENGTH] for name in replay.players],
        "people": replay.people,
        "hinted": [seat for seat in replay.hints if viewer in (None, seat)],
        "viewer": viewer,
        # The seed determines every hand, so a page that shows one seat's view must not contain it.
        "seed": str(replay.seed) if viewer is None else None,
        "length": len(replay.actions),
        "speed": speed,
        "frames": base64.b64encode(frames).decode(),
    }
    return _page("replay", data)


def live_page(entry: str, data: Json) -> str:
    """Return the HTML of a page of `kaos play`. `entry` is `live` or `invitations`."""
    return _page(entry, data, connect="'self' ws: wss:")


def _frame_lines(
    replay: Replay, story: Story, first: int, last: int, on_progress: Callable[[float], None]
) -> Iterator[bytes]:
    """Yield the frames of the steps `first` to `last`, each as a line of JSON."""
    defaults = replay.flags(replay.defaults)
    for step, batch in zip(range(last + 1), replay.steps(), strict=False):
        absent = np.flatnonzero(defaults[step - 1]).tolist() if step else []
        frames = story.frames(batch.records[0].copy(), absent)
        if step >= first:
            frames[-1]["next"] = _likeliest_actions(replay, step, batch, story.narrator.viewer)
            yield from (
                f"{json.dumps(frame, separators=(',', ':'))}\n".encode() for frame in frames
            )
            on_progress(1)


def _likeliest_actions(replay: Replay, step: int, batch: InnerBatch, viewer: int | None) -> Json:
    """Return the most probable next actions as `(percent, description)` pairs, by seat."""
    game, described = batch.get_game(), {}
    for seat, actions in (replay.odds[step] if step < len(replay.odds) else {}).items():
        if viewer in (None, seat):
            view = game.decode(batch.observation[0, seat])
            texts = ((percent, game.describe_action(action, view)) for action, percent in actions)
            described[str(seat)] = [(p, with_mentions(t, seat, game.num_players)) for p, t in texts]
    return described


def _page(entry: str, data: Json, connect: str = "'none'") -> str:
    """Return the page that runs the module `entry` on `data`, and may connect to `connect`."""
    text = json.dumps(data).replace("<", "\\u003c")  # so that no name can end the script element
    template, parts = _static_parts()
    return template.substitute(parts, entry=entry, data=text, connect=connect)


@functools.cache
def _static_parts() -> tuple[Template, dict[str, str]]:
    """Return the page's template, and the parts that every page has.

    Browsers load no modules beside a local file, so an import map gives each as a `data:` URL.
    """
    folder = resources.files(__package__) / "static"
    files = sorted((file for file in folder.iterdir() if file.is_file()), key=lambda f: f.name)
    texts = {file.name: file.read_text("utf-8") for file in files if file.name[0] != "."}
    modules = {
        f"kaos/{name}": f"data:text/javascript;base64,{base64.b64encode(text.encode()).decode()}"
        for name, text in texts.items()
        if name.endswith(".js")
    }
    parts = {
        "styles": "\n".join(text for name, text in texts.items() if name.endswith(".css")),
        "pictures": texts["pictures.svg"],
        "modules": json.dumps({"imports": modules}),
    }
    return Template(texts["page.html"]), parts
