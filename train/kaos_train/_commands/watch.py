"""The `kaos watch` command."""

import io
from collections.abc import Mapping
from pathlib import Path

import typer

from kaos_env._base import write_atomically
from kaos_env._core import Game
from kaos_env._play import read_replay
from kaos_train import _watch
from kaos_train._reports import check_output, progress_bar, timestamped_file

from . import options, seating
from .browser import open_in_browser, replay_folder
from .options import argument, integer, option, path
from .output import print_message


def watch(
    policies: list[str] | None = argument(
        "POLICY",
        "The policies that play, in seat order from seat 0. The last policy also fills the "
        f"remaining seats. {options.POLICY_HELP} Default: {_watch.CHAMPION}.",
        None,
    ),
    game: str | None = options.GAME_OR_SUPER_KAOS,
    players: int | None = options.PLAYERS_OR_POSITION,
    against: list[str] | None = options.against(
        "More policies, for the seats after those of the POLICY arguments. The last policy also "
        "fills the remaining seats."
    ),
    seed: int | None = options.FRESH_SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    position: Path | None = options.POSITION,
    seat: int | None = integer(
        "--seat N",
        "Show only what the player in this seat knows. Default: show everything, as a spectator "
        "sees it.",
    ),
    gif: Path | None = path(
        "--gif FILE.gif",
        "Save the game as a GIF of at most 1,000 steps, instead of opening the browser.",
    ),
    html: Path | None = path(
        "--html FILE.html",
        "Save the game as a self-contained web page with playback controls, instead of opening "
        "the browser.",
    ),
    board: Path | None = path(
        "--board FILE.png",
        "Save an image of the whole board with numbered squares, and play no game.",
    ),
    record: Path | None = options.RECORD,
    replay: Path | None = path(
        "--replay FILE.json",
        "Show a game that --record or kaos play saved, instead of playing a new game.",
    ),
    start: int = integer(
        "--start N",
        "The first step to show. A negative number counts back from the end of the game.",
        0,
    ),
    steps: int | None = integer(
        "--steps N", "The maximum number of steps to show. Default: all the remaining steps."
    ),
    speed: float = option(
        "--speed X", "The playback speed, from 0.125 to 16. A speed of 2 is twice as fast.", 1.0
    ),
) -> None:
    """Show a game between policies in the browser, or save it as a GIF or a web page.

    The command plays one game, writes its web page into the folder replays, and opens that page in
    the browser. With --gif, --html, --record or --board it writes those files instead.
    """
    _watch.check_playback_args(start, steps, speed, "--")
    view_options: dict[str, object] = {"--seat": seat, "--start": start or None, "--steps": steps}
    view_options["--speed"] = None if speed == 1 else speed
    play_options = {"--against": against, "--seed": seed, "--position": position}
    if board:
        file_options = {"--gif": gif, "--html": html, "--record": record}
        _reject_options("--board plays no game", file_options | play_options | view_options)
    if replay:
        game_options = {"the policies": policies, "--players": players, "--settings": settings}
        _reject_options(
            "the replay file already defines the game",
            game_options | {"--set": overrides} | play_options,
        )
    if record and not (gif or html):
        _reject_options(
            "--record without --gif or --html only saves a replay, which always contains the whole "
            "game with every hand",
            view_options,
        )
    gif, record = gif and check_output(gif, (".gif",)), record and check_output(record, (".json",))
    html = html and check_output(html, _watch.HTML_SUFFIXES)
    policy_names = [*(policies or [_watch.CHAMPION]), *(against or ())]
    if replay:
        recording = read_replay(replay, game)
        configured_game = recording.get_game()
    else:
        setup, start_position = seating.setup_and_position(
            game, players, settings, overrides, policy_names, position
        )
        configured_game = setup.game
    if board:
        _draw_board(configured_game, check_output(board, (".png",)))
        return
    view_seat = _watch.viewer_seat(configured_game, seat, "--")
    folder = None if gif or html or record else replay_folder()
    if not replay:
        seat_policies = seating.assign_seats(
            configured_game, policy_names, configured_game.num_players
        )
        recording = _watch.record_game(
            configured_game, seat_policies, seed, start_position, view_seat
        )
    step_range = _watch.steps_to_show(recording, start, steps, "--")
    if record:
        recording.save(record)
    if gif:
        from kaos_env._viewer import render_gif

        with progress_bar("Drawing", step_range[1] - step_range[0] + 1) as advance:
            write_atomically(gif, render_gif(recording, view_seat, step_range, speed, advance))
    if folder:
        html = timestamped_file(folder, recording.game, ".html")
    if html:
        _watch.Page(recording, view_seat, step_range, speed, progress=True).save_html(html)
    typer.echo(_watch.describe_outcome(recording, view_seat))
    if folder and html:
        print_message(f"The page is in {html}")
        open_in_browser(html.resolve().as_uri())


def _reject_options(reason: str, values_by_flag: Mapping[str, object]) -> None:
    """Raise `ValueError` with `reason` if any of these options was given."""
    if flags := [flag for flag, value in values_by_flag.items() if value not in (None, [])]:
        raise ValueError(f"{reason}; remove {' and '.join(flags)}")


def _draw_board(game: Game, file: Path) -> None:
    from PIL import Image

    from kaos_env._visual import ViewOptions

    buffer = io.BytesIO()
    pixels = game.artist(ViewOptions([""] * game.num_players)).board().pixels()
    Image.fromarray(pixels).save(buffer, "PNG")
    write_atomically(file, buffer.getvalue())
