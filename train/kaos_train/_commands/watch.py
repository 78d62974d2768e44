"""`kaos watch`."""

import io
from pathlib import Path
from typing import Any

import typer

from kaos_env._base import fixed_seed, whole_number, write_atomically
from kaos_env._core import Game
from kaos_env._play import Recorder, Replay, read_replay
from kaos_train._reports import check_output, progress_bar

from . import options, seating
from .options import argument, count, option, path


def watch(
    policies: list[str] | None = argument(
        "[POLICY ...]",
        f"From seat 0 on, each {options.POLICY_FORMS}. The last takes the seats that "
        f"are left. By default {seating.CHAMPION}.",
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
    board: Path | None = path("--board FILE.png", "Draw the whole board alone, and play no game."),
    record: Path | None = options.RECORD,
    replay: Path | None = path("--replay FILE.json", "Show a recorded game."),
    start: int = count("--start N", "The first step shown; -N is N before the end.", 0),
    steps: int | None = count("--steps N", "Show at most this many steps."),
    speed: float = option("--speed X", "2 is twice as fast.", 1.0),
) -> None:
    """Show policies playing a game, in a window or as a GIF. By default Super Kaos."""
    from kaos_env import _viewer

    if not _viewer.SLOWEST <= speed <= _viewer.FASTEST:
        raise ValueError(f"--speed is {speed:g}; give {_viewer.SLOWEST} to {_viewer.FASTEST}")
    if board and (gif or record):
        raise ValueError("--board plays no game, so it goes with neither --gif nor --record")
    if position and (board or replay):
        cause = "--board plays no game" if board else "a replay brings its own start"
        raise ValueError(f"{cause}, so give no --position")
    gif, record = gif and check_output(gif, (".gif",)), record and check_output(record, (".json",))
    names = [*(policies or [seating.CHAMPION]), *(against or ())]
    if replay:
        if policies or against or settings or overrides or (players, seed) != (None, None):
            raise ValueError("a replay brings its own policies, settings and seed; give none")
        shown = read_replay(replay, game)
        chosen = shown.get_game()
    else:
        setup, at = seating.setup_and_position(game, players, settings, overrides, names, position)
        chosen = setup.game
    if board:
        _draw_board(chosen, check_output(board, (".png",)))
        return
    viewer = chosen.settings.render_seat
    if seat is not None:
        viewer = whole_number("--seat", seat, 0, chosen.num_players - 1)
    if not (gif or record):
        seating.require_display()
    if not replay:
        shown = _play(chosen, names, fixed_seed(seed), at)
    part = _part(len(shown.actions), start, steps)
    if record:
        shown.save(record)
    if gif:
        with progress_bar("Drawing", part[1] - part[0] + 1) as advance:
            write_atomically(gif, _viewer.as_gif(shown, viewer, part, speed, advance))
    elif not record:
        _viewer.in_window(shown, viewer, part, speed)
    typer.echo(seating.summary(shown))


def _play(game: Game, names: list[str], seed: int, position: dict[str, Any] | None) -> Replay:
    recorder = Recorder(game, seating.seated(game, names, game.num_players), seed, position)
    while not recorder.over:
        recorder.step()
    return recorder.replay()


def _part(length: int, start: int, steps: int | None) -> tuple[int, int]:
    """The first and the last step to show."""
    if start > length:
        raise ValueError(f"--start is {start}, but the game has only {length} steps")
    if steps is not None and steps < 0:
        raise ValueError(f"--steps is {steps}; give a whole number from 0 up")
    first = max(length + start, 0) if start < 0 else start
    return first, length if steps is None else min(first + steps, length)


def _draw_board(game: Game, file: Path) -> None:
    from PIL import Image

    from kaos_env._visual import ViewOptions

    picture = io.BytesIO()
    pixels = game.artist(ViewOptions([""] * game.num_players)).board().pixels()
    Image.fromarray(pixels).save(picture, "PNG")
    write_atomically(file, picture.getvalue())
