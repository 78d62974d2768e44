"""The `kaos play` command."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from kaos_env._base import check_seed, format_count, whole_number
from kaos_env._play import Policy, Replay
from kaos_train import _watch
from kaos_train._config import Setup
from kaos_train._parallel import stop_signals
from kaos_train._reports import check_output, printable

from . import options, seating
from .browser import REPLAY_FOLDER, open_in_browser, replay_folder
from .options import integer, option, path
from .output import print_message

if TYPE_CHECKING:
    from kaos_train._live import Server


def play(
    game: str | None = options.GAME_OR_SUPER_KAOS,
    players: int | None = options.PLAYERS_OR_POSITION,
    humans: int = integer(
        "--humans N",
        "The number of people. Each gets a link of their own, and agents fill the other seats. If "
        "nothing sets the number of players, the table grows to fit the people.",
        1,
    ),
    against: list[str] | None = options.against(
        "The agents, clockwise from the seat after the last person's. The last agent also fills "
        f"the remaining seats. {options.POLICY_HELP} Default: {_watch.CHAMPION}."
    ),
    seat: int = integer(
        "--seat N", "The first person's seat, counted from 0. Other people sit after it.", 0
    ),
    untimed: bool = option(
        "--untimed",
        "In Kaos and Super Kaos, wait for the people at every tick instead of running the "
        "hourglass in real time.",
        False,
    ),
    no_hints: bool = option("--no-hints", "Do not offer hints from the strongest champion.", False),
    host: str = option(
        "--host ADDRESS",
        "The address to listen on. The default admits only this computer. To let phones on your "
        "network join, give 0.0.0.0 or this computer's address there.",
        "127.0.0.1",
    ),
    port: int = integer("--port N", "The port to listen on. The default, 0, picks a free one.", 0),
    no_browser: bool = option("--no-browser", "Only print the links, and open no browser.", False),
    seed: int | None = integer(
        "--seed S",
        "The random seed of the first game. Whoever knows it can work out every hand. Default: a "
        "secret seed, which later games always get.",
    ),
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    position: Path | None = options.POSITION,
    record: Path | None = path(
        "--record FILE.json",
        "Save each game's replay in this file or, if that exists, in FILE-2.json and so on. "
        f"Default: a new file for each game, in the folder {REPLAY_FOLDER}.",
    ),
) -> None:
    """Play against agents in a browser, alone or with friends.

    The command starts a web server, prints a link for each person, and opens the browser. The page
    explains the game. Every game is saved as a replay. Press Ctrl-C to stop the server.
    """
    from kaos_train._live import Server, TableConfig

    policy_names = against or [_watch.CHAMPION]
    setup, start = seating.setup_and_position(
        game, players, settings, overrides, policy_names, position
    )
    if "num_players" not in setup.origins:
        whole_number("--humans", humans, 1, setup.game.settings.player_counts[-1])
        if humans > setup.game.num_players:
            setup = _changed(setup, {"num_players": humans})
    setup, notes = _with_house_rules(setup)
    num_players = setup.game.num_players
    humans = whole_number("--humans", humans, 1, num_players)
    seat = whole_number("--seat", seat, 0, num_players - 1)
    port, seed = whole_number("--port", port, 0, 65535), check_seed(seed)
    clockwise: list[Policy | None] = [None] * humans
    if against or humans < num_players:
        clockwise += seating.assign_seats(setup.game, policy_names, num_players - humans)
    if seed is not None and humans > 1:
        notes.append("The host chose the first game's seed, from which the game can be predicted.")
    config = TableConfig(
        setup,
        [clockwise[other - seat] for other in range(num_players)],
        check_output(record, (".json",)) if record else replay_folder(),
        seed,
        start,
        timed=not untimed,
        hints=not no_hints,
        notes=notes,
    )
    server = Server(config, host, port, _report_game)
    with stop_signals("saving the game", defer=True) as should_stop, _stop_on_hang_up():
        _announce(server, notes, open_browser=not no_browser)
        server.run(should_stop)


def _changed(setup: Setup, changes: dict[str, object]) -> Setup:
    return replace(setup, game=setup.game.with_settings(changes))


def _with_house_rules(setup: Setup) -> tuple[Setup, list[str]]:
    """Apply the game's house rules that the user did not set, and return a note on each."""
    chosen = setup.origins.keys() - setup.inherited
    changes = {key: value for key, value in setup.game.house_rules().items() if key not in chosen}
    notes = [
        f"A table of {setup.game.num_players} can get stuck, so it plays with {key}={value}. To "
        f"play without that, add --set game.{key}={getattr(setup.game.settings, key)}."
        for key, value in changes.items()
    ]
    return _changed(setup, changes), notes


def _announce(server: "Server", notes: list[str], open_browser: bool) -> None:
    """Print the links on standard output, and everything else on standard error."""
    from kaos_train._live import qr_text

    listener, is_party = server.listener, len(server.links) > 1
    for seat, link in server.links.items():
        typer.echo(f"Seat {seat}:\n{link}")
        if is_party or not listener.is_loopback:
            typer.echo(qr_text(link))
    for note in notes:
        print_message(note)
    if is_party:
        people = format_count(len(server.links), "link")
        print_message(f"To show the {people} as large QR codes, open {server.invitations}")
    if not listener.is_loopback:
        print_message(
            "The connection is not encrypted, so use it only on a network that you trust."
        )
    elif is_party:
        print_message("Only this computer can connect. For phones, add --host 0.0.0.0.")
    first_page = server.invitations if is_party else next(iter(server.links.values()))
    if not (open_browser and open_in_browser(first_page)) and listener.is_loopback:
        forward = f"ssh -L {listener.port}:localhost:{listener.port} SERVER"
        print_message(f"If this is a remote server, first run this on your computer: {forward}")
    print_message("Press Ctrl-C to stop.")


def _report_game(replay: Replay, file: Path | None) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone, but the people can play on
        typer.echo(_watch.describe_outcome(replay))
        if file:
            typer.echo(f"The replay is in {printable(file)}")


@contextlib.contextmanager
def _stop_on_hang_up() -> Iterator[None]:
    """Treat a closed terminal like SIGTERM, unless the command runs under `nohup`."""
    with contextlib.ExitStack() as restore:
        hang_up = getattr(signal, "SIGHUP", None)
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and hang_up and signal.getsignal(hang_up) == signal.SIG_DFL:
            signal.signal(hang_up, lambda *_: signal.raise_signal(signal.SIGTERM))
            restore.callback(signal.signal, hang_up, signal.SIG_DFL)
        yield
