"""The public `watch()` function, and the helpers that it shares with the commands."""

import html
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

from kaos_agents._core import STRONGEST
from kaos_env._base import (
    AnyPath,
    format_count,
    resolve_seed,
    short_repr,
    user_path,
    whole_number,
    write_atomically,
)
from kaos_env._core import GAMES, Game, default_game
from kaos_env._play import Policy, Recorder, Replay, read_replay
from kaos_env._web import FASTEST, SLOWEST, replay_page
from kaos_train._config import StartPosition, as_start_position, choose_setup, keyword_assignments
from kaos_train._eval import PolicyLike, as_policy
from kaos_train._reports import check_output, printable, progress_bar, warn_if_rules_differ

DEFAULT_GAME = "super_kaos"
CHAMPION = STRONGEST
HTML_SUFFIXES = (".html", ".htm")

Source = TypeVar("Source")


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
    """Play one game, and return a web page that plays it back.

    No display is needed. A notebook shows the page if it is the last expression in a cell.

    Args:
        policies: One policy, or a list of policies in seat order from seat 0. The last policy also
            fills the remaining seats. Each is an object with an `act` method, the name of a
            built-in policy, a run folder or a weights file. None means the strongest champion:
            `champion_v2` in Kaos and Super Kaos, and `champion_v1` in the race.
        game: The name of the game, such as `"super_kaos"`. None means the game of the first run
            folder or weights file in `policies`. If there is none, the game is Super Kaos unless
            `position` describes a race.
        seed: The random seed. A seed gives the same game as in `kaos watch`. None picks a random
            seed. If you give `seat`, the page hides the seed, because it would reveal all hands.
        position: The starting position, as a dict or as the path of a JSON or YAML file. It has the
            format of `env.snapshot()`, and whatever it leaves out is sampled. The length of its
            per-seat lists is the default number of players.
        replay: The path of a file from `kaos watch --record` or `kaos play`, to show
            instead of a new game. It cannot be combined with `policies`, `seed`, `position` or
            settings.
        seat: Show only what the player in this seat knows. None shows everything, unless the
            `render_seat` setting names a seat.
        start: The first step to show. A negative number counts back from the end of the game.
        steps: The maximum number of steps to show. None shows all the remaining steps.
        speed: The initial playback speed, from 0.125 to 16.
        progress: Whether to show a progress bar while the page is written.
        **settings: Game settings, such as `num_players=4`. They override the settings from a run
            folder or weights file.

    Returns:
        The page. Its method `save_html(path)` writes it to a self-contained HTML file.

    Raises:
        ValueError: If an argument or a setting is invalid, or if there are more policies than
            seats.
    """
    check_playback_args(start, steps, speed)
    if replay is not None:
        if settings or any(value is not None for value in (policies, seed, position)):
            raise ValueError(
                "the replay file already defines the game; "
                "do not pass policies, seed, position or settings with replay"
            )
        if not isinstance(replay, str | os.PathLike):
            raise ValueError(
                f"replay must be the path of a recorded game; got {short_repr(replay)}"
            )
        recording = read_replay(user_path(replay), game)
        viewer = viewer_seat(recording.get_game(), seat)
    else:
        sources: Any = CHAMPION if policies is None else policies
        sources = sources if isinstance(sources, list | tuple) else [sources]
        if not sources:
            raise ValueError(
                f"policies is empty; give at least one, or pass None to use {CHAMPION}"
            )
        initial = as_start_position(position)
        assignments = [*(initial.assignments() if initial else ()), *keyword_assignments(settings)]
        setup = choose_setup(game, sources, assignments, fallback=infer_game(initial))
        viewer = viewer_seat(setup.game, seat)
        lineup = assign_seats(setup.game, sources, setup.game.num_players, as_policy, "num_players")
        checked_position = initial.checked(setup.game) if initial else None
        recording = record_game(setup.game, lineup, seed, checked_position, viewer)
    return Page(recording, viewer, steps_to_show(recording, start, steps), speed, progress)


class Page:
    """A recorded game as a web page with playback controls, as `watch` returns it.

    A notebook displays the page. Its `repr` says who won, and after how many steps.
    """

    def __init__(
        self,
        replay: Replay,
        viewer: int | None,
        step_range: tuple[int, int],
        speed: float,
        progress: bool,
    ) -> None:
        with progress_bar("Writing", step_range[1] - step_range[0] + 1, progress) as advance:
            self._html = replay_page(replay, viewer, step_range, float(speed), advance)
        self._summary = describe_outcome(replay, viewer)

    def save_html(self, path: AnyPath) -> None:
        """Write the page to a self-contained HTML file, which needs no server or network.

        Args:
            path: The file to write. Its name must end in `.html` or `.htm`.
        """
        write_atomically(check_output(path, HTML_SUFFIXES), self._html.encode())

    def __repr__(self) -> str:
        return self._summary

    def _repr_html_(self) -> str:
        """Return the page in an iframe, to isolate its key bindings and styles from a notebook.

        The page adjusts the height of the iframe itself.
        """
        style = "display: block; width: 100%; height: 900px; border: 0"
        source = html.escape(self._html)
        return f'<iframe title="A game to play back" style="{style}" srcdoc="{source}"></iframe>'


def infer_game(initial: StartPosition | None) -> str:
    """Return the name of the game to use when the user names none.

    This is Super Kaos, unless the starting position has keys that only another game has.
    """
    keys = {*initial.position} - {"winner"} if initial else set()
    return next(
        (name for name in (DEFAULT_GAME, *GAMES) if keys <= default_game(name).parts.keys()),
        DEFAULT_GAME,
    )


def assign_seats(
    game: Game,
    sources: Sequence[Source],
    num_seats: int,
    load: Callable[[Source, Game], Policy],
    players_option: str,
) -> list[Policy]:
    """Load a policy for each seat, in order. The last source also fills the remaining seats.

    A source is anything that `load` accepts, such as a bot's name. A repeated source is loaded only
    once. `players_option` names the option that the user should increase if there are too few
    seats.
    """
    if len(sources) > num_seats:
        given = f"{len(sources)} policies were" if sources[1:] else "a policy was"
        problem = f"{given} given for only {format_count(num_seats, 'seat')}"
        raise ValueError(f"{problem}; give fewer policies, or increase {players_option}")
    keys = [entry if isinstance(entry, str) else id(entry) for entry in sources]
    loaded = {
        key: load(entry, game) for key, entry in dict(zip(keys, sources, strict=True)).items()
    }
    warn_if_rules_differ(loaded.values())
    return [loaded[keys[min(seat, len(keys) - 1)]] for seat in range(num_seats)]


def record_game(
    game: Game,
    policies: Sequence[Policy],
    seed: int | None,
    position: dict[str, Any] | None,
    viewer: int | None,
) -> Replay:
    """Play one game to its end, and return its replay.

    `viewer` is the seat whose view will be shown, or None for a spectator who sees everything.
    """
    if seed is None and viewer is not None:
        # The seed reveals all hands, so it must be too long to guess. Otherwise, the viewer could
        # try seeds until one of them deals the viewer's hand.
        seed = secrets.randbits(128)
    recorder = Recorder(game, policies, resolve_seed(seed), position)
    while not recorder.over:
        recorder.step()
    return recorder.replay()


def check_playback_args(start: object, steps: object, speed: Any, prefix: str = "") -> None:
    """Check the playback arguments before the game is played, when its length is still unknown.

    `prefix` goes before an argument's name in error messages. A command passes `"--"`.
    """
    if not (isinstance(speed, Real) and SLOWEST <= float(speed) <= FASTEST):
        raise ValueError(
            f"{prefix}speed must be from {SLOWEST} to {FASTEST}; got {short_repr(speed)}"
        )
    if not isinstance(start, Integral):
        raise ValueError(f"{prefix}start must be a whole number; got {short_repr(start)}")
    if steps is not None and not (isinstance(steps, Integral) and int(steps) >= 0):
        raise ValueError(f"{prefix}steps must be a whole number from 0 up; got {short_repr(steps)}")


def viewer_seat(game: Game, seat: int | None, prefix: str = "") -> int | None:
    """Return the seat whose view is shown: `seat`, or else the setting `render_seat`.

    None means a spectator, who sees everything.
    """
    if seat is None:
        return game.settings.render_seat
    if game.settings.render_seat not in (None, seat):
        other = game.settings.render_seat
        raise ValueError(f"{prefix}seat is {seat!r}, but render_seat is {other}; give only one")
    return whole_number(f"{prefix}seat", seat, 0, game.num_players - 1)


def steps_to_show(
    replay: Replay, start: int, steps: int | None, prefix: str = ""
) -> tuple[int, int]:
    """Return the first and the last step to show."""
    length = len(replay.actions)
    if start > length:
        raise ValueError(f"{prefix}start is {start}, but the game has only {length} steps")
    first = max(length + int(start), 0) if start < 0 else int(start)
    return first, length if steps is None else min(first + int(steps), length)


def describe_outcome(replay: Replay, viewer: int | None = None) -> str:
    """Describe how the game ended, and whether it stalled.

    The seed is shown only to a spectator, because it would reveal the rivals' cards to a player.
    """
    winner, steps = replay.end["winner"], format_count(len(replay.actions), "step")
    result = (
        "No one has won" if winner is None else f"Player {winner} ({replay.players[winner]}) won"
    )
    seed = f", with seed {replay.seed}" if viewer is None else ""
    line = printable(f"{result} after {steps}{seed}.")
    return f"{line}\n{replay.last_stall_notice()}".strip()
