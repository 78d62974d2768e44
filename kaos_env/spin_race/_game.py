"""`SpinRace`, the race's `Game` class, and its Numba kernels."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import (
    Actions,
    BatchArrays,
    Flags,
    Game,
    Kernels,
    Part,
    Records,
    Selection,
    engine,
)
from kaos_env._jit import Span, kernel
from kaos_env.stored import picklable

from . import _dialogue as dialogue
from ._constants import COLUMN, FIRST_SPIN, NUM_ACTIONS, PARAMS, PASS, PLAIN, RECORD, WAIT, Rules
from ._dish import NUM_SPINS, Dish
from ._dish_table import GAME_NAME, Outcomes, dish_outcomes
from ._narrator import RaceNarrator
from ._observation import LAYOUT, Rows, decode, decode_rows, observe, resample
from ._physics import SpinPaths, dish_record, trace_spin
from ._rules import clear_events, deal, play, potential, resolve
from ._scores import alias_table
from ._settings import RaceSettings
from ._tallies import Tallies
from ._text import describe_action, describe_observation, render_ansi
from ._track import COLOURS, DEFAULT_TRACK, write_track

if TYPE_CHECKING:
    from kaos_env._visual import Artist, ViewOptions


@kernel
def _deal(games: Records, rules: Rules) -> None:
    engine.deal_games(deal, games, rules)


def _update_derived(games: Records, rules: Rules) -> None:
    """Do nothing, because the race's record has no derived fields."""


@kernel
def _resample(games: Records, rules: Rules, rows: Rows, scratch: Any) -> tuple[int, int]:
    return engine.resample_games(resample, observe, games, rules, rows, scratch)


@kernel
def _observe_games(arrays: BatchArrays, where: Flags) -> None:
    engine.observe_games(clear_events, observe, arrays, where)


@kernel
def _first_illegal_action(games: Records, actions: Actions, active: Flags) -> int:
    return engine.first_illegal_action(resolve, games, actions, active)


@kernel
def _step(arrays: BatchArrays, actions: Actions, active: Flags, span: Span) -> None:
    engine.step_games(
        deal, clear_events, resolve, play, potential, observe, arrays, actions, active, span
    )


@picklable
class SpinRace(Game):
    """The spinning-top race, with one particular set of validated settings."""

    name = GAME_NAME
    title = "The spinning-top race"
    settings_type = RaceSettings
    versions = (name,)
    layout = seat_state_layout = LAYOUT
    num_actions = NUM_ACTIONS
    record = RECORD
    kernels = Kernels(
        _deal, _update_derived, _resample, _observe_games, _first_illegal_action, _step
    )
    decode = staticmethod(decode)
    decode_rows = staticmethod(decode_rows)
    describe_action = staticmethod(describe_action)
    describe_observation = staticmethod(describe_observation)
    describe_turn = staticmethod(dialogue.describe_turn)
    parse_action = staticmethod(dialogue.parse_action)
    verbs, nouns = dialogue.VERBS, dialogue.NOUNS
    default_max_cycles = 3000
    render_only_fields = "live_action", "live_seed"
    settings: RaceSettings

    def __init__(self, settings: RaceSettings) -> None:
        super().__init__(settings)
        self.track, self.dish = settings.track, settings.dish
        self.board_scale = len(self.track) / len(DEFAULT_TRACK)
        self._params_array = params_array = np.zeros(1, PARAMS)
        self.params: np.void = params_array[0]
        """The `PARAMS` record, which describes the track, the dish and the physics mode."""
        write_track(self.params, self.track)
        if isinstance(self.dish, Dish):
            # The balls in a physical dish collide, so their scores must be sampled jointly.
            params_array["dish"], params_array["joint"] = dish_record(self.dish), True
        params_array["live"] = settings.physics == "live"
        by_seat, last_seat = (settings.num_players,), settings.num_players - 1
        # The keys of a position, each with its shape and its lowest and highest value.
        self.parts = {
            "squares": Part(by_seat, 0, len(settings.track) + 1, "progress"),
            "holder": Part((), 0, last_seat),
            "passes": Part((), 0, last_seat),
            "age_rank": Part(by_seat, 0, last_seat),
            "last_scores": Part(by_seat, 0, settings.highest_score),
        }

    @functools.cached_property
    def rules(self) -> Rules:
        """The arrays that the kernels read: the `PARAMS` record, and a table for sampling scores.

        They are created on first use, because building the table for a custom dish is slow.
        """
        if self.params["live"]:
            return self._params_array, np.zeros((NUM_SPINS, 1), COLUMN)
        return self._params_array, _cached_alias_table(self.dish, self.num_players)

    def outcomes(self, players: int) -> Outcomes:
        """Return the distribution of the balls' scores for a player count.

        It is also available with `physics="live"`, although the game does not sample from it then.
        """
        return _outcomes(self.dish, players)

    def last_spin(self, game: np.void, interval: float = 0.02) -> SpinPaths | None:
        """Return the paths of the top and the balls in a game's latest spin.

        The paths have a point about every `interval` seconds. Returns None before the first spin,
        and always if `physics` is not "live".
        """
        if game["live_action"] == WAIT:
            return None
        spin_index, seed = int(game["live_action"]) - FIRST_SPIN, int(game["live_seed"])
        return trace_spin(self.params["dish"], spin_index, self.num_players, seed, interval)

    def check(self, games: Records) -> None:
        players, seats, track = self.num_players, np.arange(self.num_players), self.track
        squares, ages = games["progress"][:, :players], games["age_rank"][:, :players]
        past_the_line = squares > len(track)
        if len(invalid := np.argwhere(past_the_line != (seats == games["winner"][:, None]))):
            raise ValueError(
                f"squares[{invalid[0, 1]}] is invalid: square {len(track) + 1} is past the finish "
                "line. The winner's pawn must be on that square, and every other pawn must be on "
                f"a square from 0 to {len(track)}"
            )
        coloured = np.array([False, *(kind != PLAIN for kind in track), False])
        if len(invalid := np.argwhere(coloured[squares])):
            game, seat = invalid[0]
            square = squares[game, seat]
            problem = f"seat {seat} on square {square}, which is {COLOURS[track[square - 1]]}"
            raise ValueError(f"the position has {problem}; a pawn cannot rest on a coloured square")
        sorted_squares = np.sort(squares)
        if len(
            invalid := sorted_squares[:, 1:][
                (sorted_squares[:, 1:] == sorted_squares[:, :-1]) & (sorted_squares[:, 1:] > 0)
            ]
        ):
            problem = f"two pawns on square {invalid[0]}"
            raise ValueError(f"the position has {problem}; only the start square can be shared")
        if len(invalid := ages[(np.sort(ages) != seats).any(axis=1)]):
            ranks = invalid[0]
            raise ValueError(
                f"age_rank must contain each of 0 to {players - 1} once; got {ranks.tolist()}"
            )

    def _score_probs(self) -> NDArray[np.float64]:
        return self.outcomes(self.num_players).score_probs()

    def describe_rules(self) -> str:
        return dialogue.describe_rules(
            self.title, self.num_players, self.track, self._score_probs()
        )

    def text(self, game: np.void) -> str:
        return render_ansi(self.title, game, self.track)

    def artist(self, options: "ViewOptions") -> "Artist[Any]":
        from ._visual import RaceArtist

        return RaceArtist(self.title, self.settings, self.narrator(None), self.last_spin, options)

    def narrator(self, viewer: int | None) -> RaceNarrator:
        return RaceNarrator(self.settings, self.last_spin, self._score_probs)

    def selection(self, seat: int) -> Selection:
        return _RaceSelection(seat)


class _RaceSelection(Selection):
    def default_action(self) -> int:
        """Return a pass, or the first spin if the holder must spin."""
        return PASS if self._mask[PASS] else FIRST_SPIN


def _outcomes(dish: Dish | Tallies, players: int) -> Outcomes:
    return dish_outcomes(dish, players) if isinstance(dish, Dish) else dish.outcomes()


@functools.lru_cache(maxsize=64)
def _cached_alias_table(dish: Dish | Tallies, players: int) -> NDArray[np.void]:
    """Return the cached alias table for sampling a dish's scores."""
    return alias_table(_outcomes(dish, players))
