"""One game to look at: `watch()`, and the steps of it that the commands share."""

import html
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

from kaos_agents._core import Shipped
from kaos_env._base import (
    AnyPath,
    brief,
    counted,
    fixed_seed,
    user_path,
    whole_number,
    write_atomically,
)
from kaos_env._core import GAMES, Game, default_game
from kaos_env._play import Policy, Recorder, Replay, read_replay
from kaos_train._config import Start, as_start, choose_setup, keyword_assignments
from kaos_train._eval import PolicyLike, as_policy
from kaos_train._reports import check_output, printable, progress_bar, warn_of_mixed_runs

GAME = "super_kaos"
CHAMPION = Shipped("champion_v1")
PAGE_TYPES = (".html", ".htm")

Named = TypeVar("Named")


def watch(
    policies: PolicyLike | Sequence[PolicyLike] | None = None,
    game: str | None = None,
    *,
    seed: int | None = None,
    position: Mapping[str, Any] | AnyPath | None = None,
    replay: AnyPath | None = None,
    seat: int | None = None,
    start: int = 0,
    steps: int | None = None,
    speed: float = 1.0,
    progress: bool = False,
    **settings: Any,
) -> "Page":
    """Play one game, and return a page that plays it back. It needs no screen.

    Left last in a notebook's cell, the page shows there. Its `save_html(path)` writes it to a file.

    Args:
        policies: One policy, or a list from seat 0 on, whose last takes the seats that are left.
            Each is an object with `act`, a name, a run folder or a weights file. By default
            `champion_v1`.
        game: The game's name. By default that of the first run folder or weights file, or else
            Super Kaos.
        seed: One seed, one game, the same as in `kaos watch`. None draws one. Only a
            spectator's page shows it.
        position: Where the game starts: a `snapshot()` or a part of one, or a JSON or YAML file
            of it. It gives the default player count.
        replay: A file from `kaos watch --record` or `kaos play --record`, to show in the place of
            a new game.
        seat: Show only what this seat knows.
        start: The first step shown; -N is N before the end.
        steps: Show at most this many steps.
        speed: The speed at which the page starts, from 0.125 to 16.
        progress: Whether to show a progress bar.
        **settings: The game's settings. They overrule those that a run brings.
    """
    check_showing(start, steps, speed)
    if replay is not None:
        if settings or any(given is not None for given in (policies, seed, position)):
            raise ValueError(
                "a replay brings its own policies, settings, seed and position; give none"
            )
        if not isinstance(replay, str | os.PathLike):
            raise ValueError(f"replay is {brief(replay)}; give the path of a recorded game")
        shown = read_replay(user_path(replay), game)
        viewer = viewer_of(shown.get_game(), seat)
    else:
        named: Any = CHAMPION if policies is None else policies
        named = named if isinstance(named, list | tuple) else [named]
        if not named:
            raise ValueError(f"policies is empty; name one, or leave it out for {CHAMPION}")
        begin = as_start(position)
        given = [*(begin.assignments() if begin else ()), *keyword_assignments(settings)]
        chosen = choose_setup(game, named, given, fallback=likely_game(begin)).game
        viewer = viewer_of(chosen, seat)
        table = seated(chosen, named, chosen.num_players, as_policy, "a higher num_players")
        shown = played(chosen, table, seed, begin.checked(chosen) if begin else None, viewer)
    return Page(shown, viewer, part_of(shown, start, steps), speed, progress)


class Page:
    """A game as a web page, with a player for it."""

    def __init__(
        self,
        replay: Replay,
        viewer: int | None,
        part: tuple[int, int],
        speed: float,
        progress: bool,
    ) -> None:
        from kaos_env._viewer import as_page

        with progress_bar("Drawing", part[1] - part[0] + 1, progress) as advance:
            self._html = as_page(replay, viewer, part, float(speed), advance)
        self._summary = summary(replay, viewer)

    def save_html(self, path: AnyPath) -> None:
        """Write the page to `path`, whose name ends in `.html`. It needs no other file."""
        write_atomically(check_output(path, PAGE_TYPES), self._html.encode())

    def __repr__(self) -> str:
        return self._summary

    def _repr_html_(self) -> str:
        """A frame keeps the page's keys and styles from the notebook's. It sets its own height."""
        look = "display: block; width: 100%; height: 900px; border: 0"
        source = html.escape(self._html)
        return f'<iframe title="A game to play back" style="{look}" srcdoc="{source}"></iframe>'


def likely_game(start: Start | None) -> str:
    """The game where nothing names one: the first that has the position's keys."""
    keys = {*start.position} - {"winner"} if start else set()
    return next((name for name in (GAME, *GAMES) if keys <= default_game(name).parts.keys()), GAME)


def seated(
    game: Game, named: Sequence[Named], seats: int, load: Callable[[Named, Game], Policy], more: str
) -> list[Policy]:
    """A policy for each seat, in order. The last one named also takes the seats that are left.

    A name is loaded once. `more` tells a user how to get more seats.
    """
    if len(named) > seats:
        fault = f"{len(named)} policies are named for {counted(seats, 'seat')}"
        raise ValueError(f"{fault}; name fewer, or give {more}")
    keys = [entry if isinstance(entry, str) else id(entry) for entry in named]
    loaded = {key: load(entry, game) for key, entry in dict(zip(keys, named, strict=True)).items()}
    warn_of_mixed_runs(loaded.values())
    return [loaded[keys[min(seat, len(keys) - 1)]] for seat in range(seats)]


def played(
    game: Game,
    policies: Sequence[Policy],
    seed: int | None,
    position: dict[str, Any] | None,
    viewer: int | None,
) -> Replay:
    if seed is None and viewer is not None:
        seed = secrets.randbits(128)  # too many to search for the one that deals the seat's hand
    recorder = Recorder(game, policies, fixed_seed(seed), position)
    while not recorder.over:
        recorder.step()
    return recorder.replay()


def check_showing(start: object, steps: object, speed: Any, dashes: str = "") -> None:
    """What can be checked before the game is played. A command's options have `dashes`."""
    from kaos_env._viewer import FASTEST, SLOWEST

    if not (isinstance(speed, Real) and SLOWEST <= float(speed) <= FASTEST):
        raise ValueError(f"{dashes}speed is {brief(speed)}; give {SLOWEST} to {FASTEST}")
    if not isinstance(start, Integral):
        raise ValueError(f"{dashes}start is {brief(start)}; give a whole number")
    if steps is not None and not (isinstance(steps, Integral) and int(steps) >= 0):
        raise ValueError(f"{dashes}steps is {brief(steps)}; give a whole number from 0 up")


def viewer_of(game: Game, seat: int | None, dashes: str = "") -> int | None:
    if seat is None:
        return game.settings.render_seat
    if game.settings.render_seat not in (None, seat):
        other = game.settings.render_seat
        raise ValueError(f"{dashes}seat is {seat!r}, but render_seat is {other}; give one of them")
    return whole_number(f"{dashes}seat", seat, 0, game.num_players - 1)


def part_of(replay: Replay, start: int, steps: int | None, dashes: str = "") -> tuple[int, int]:
    """The first and the last step to show."""
    length = len(replay.actions)
    if start > length:
        raise ValueError(f"{dashes}start is {start}, but the game has only {length} steps")
    first = max(length + int(start), 0) if start < 0 else int(start)
    return first, length if steps is None else min(first + int(steps), length)


def summary(replay: Replay, viewer: int | None = None) -> str:
    """How the game ended. A seat is not told the seed, which deals its rivals' cards."""
    winner, steps = replay.end["winner"], counted(len(replay.actions), "step")
    result = (
        "No one has won" if winner is None else f"Player {winner} ({replay.players[winner]}) won"
    )
    seed = f", with seed {replay.seed}" if viewer is None else ""
    line = printable(f"{result} after {steps}{seed}.")
    return f"{line}\n{replay.last_stall()}".strip()
