"""`kaos watch`."""

import io
from collections.abc import Mapping
from pathlib import Path

import typer

from kaos_env._base import write_atomically
from kaos_env._core import Game
from kaos_env._play import read_replay
from kaos_train import _watch
from kaos_train._reports import check_output, progress_bar

from . import options, seating
from .options import argument, count, option, path


def watch(
    policies: list[str] | None = argument(
        "[POLICY ...]",
        f"From seat 0 on, each {options.POLICY_FORMS}. The last takes the seats that "
        f"are left. By default {_watch.CHAMPION}.",
        None,
    ),
    game: str | None = options.GAME,
    players: int | None = options.PLAYERS,
    against: list[str] | None = options.AGAINST,
    seed: int | None = options.FRESH_SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    position: Path | None = options.POSITION,
    seat: int | None = count("--seat N", "Show only what this seat knows."),
    gif: Path | None = path("--gif FILE.gif", "Write a GIF, and open no window."),
    html: Path | None = path("--html FILE.html", "Write a page with a player, and open no window."),
    board: Path | None = path("--board FILE.png", "Draw the whole board alone, and play no game."),
    record: Path | None = options.RECORD,
    replay: Path | None = path("--replay FILE.json", "Show a recorded game."),
    start: int = count("--start N", "The first step shown; -N is N before the end.", 0),
    steps: int | None = count("--steps N", "Show at most this many steps."),
    speed: float = option("--speed X", "2 is twice as fast.", 1.0),
) -> None:
    """Show policies playing a game, in a window, a GIF or a web page. By default Super Kaos."""
    from kaos_env import _viewer

    _watch.check_showing(start, steps, speed, "--")
    shows: dict[str, object] = {"--seat": seat, "--start": start or None, "--steps": steps}
    shows["--speed"] = None if speed == 1 else speed
    plays = {"--against": against, "--seed": seed, "--position": position}
    if board:
        files = {"--gif": gif, "--html": html, "--record": record}
        _refuse("--board plays no game", files | plays | shows)
    if replay:
        brought = {"policies": policies, "--players": players, "--settings": settings}
        _refuse("a replay brings its own game and start", brought | {"--set": overrides} | plays)
    if record and not (gif or html):
        _refuse("--record alone shows nothing, and stores the whole game with every hand", shows)
    gif, record = gif and check_output(gif, (".gif",)), record and check_output(record, (".json",))
    html = html and check_output(html, _watch.PAGE_TYPES)
    names = [*(policies or [_watch.CHAMPION]), *(against or ())]
    if replay:
        shown = read_replay(replay, game)
        chosen = shown.get_game()
    else:
        setup, at = seating.setup_and_position(game, players, settings, overrides, names, position)
        chosen = setup.game
    if board:
        _draw_board(chosen, check_output(board, (".png",)))
        return
    viewer, in_window = _watch.viewer_of(chosen, seat, "--"), not (gif or html or record)
    if in_window:
        seating.require_display()
    if not replay:
        table = seating.seated(chosen, names, chosen.num_players)
        shown = _watch.played(chosen, table, seed, at, viewer)
    part = _watch.part_of(shown, start, steps, "--")
    if record:
        shown.save(record)
    if gif:
        with progress_bar("Drawing", part[1] - part[0] + 1) as advance:
            write_atomically(gif, _viewer.as_gif(shown, viewer, part, speed, advance))
    if html:
        _watch.Page(shown, viewer, part, speed, progress=True).save_html(html)
    if in_window:
        _viewer.in_window(shown, viewer, part, speed)
    typer.echo(_watch.summary(shown, viewer))


def _refuse(cause: str, given: Mapping[str, object]) -> None:
    if names := [name for name, value in given.items() if value not in (None, [])]:
        raise ValueError(f"{cause}, so give no {' or '.join(names)}")


def _draw_board(game: Game, file: Path) -> None:
    from PIL import Image

    from kaos_env._visual import ViewOptions

    picture = io.BytesIO()
    pixels = game.artist(ViewOptions([""] * game.num_players)).board().pixels()
    Image.fromarray(pixels).save(picture, "PNG")
    write_atomically(file, picture.getvalue())
