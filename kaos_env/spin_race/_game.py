"""The race as a `Game`: its kernels, the parts of a position, and its checks."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Actions, BatchArrays, Flags, Game, Kernels, Part, Records, engine
from kaos_env._jit import Work, all_done, kernel
from kaos_env.stored import picklable

from . import _dialogue as dialogue
from ._dish import NUM_SPINS, Dish
from ._observation import LAYOUT, Rows, decode, observe, resample
from ._physics import Paths, dish_record, trace
from ._rules import clear_events, deal, play, potential, resolve
from ._scores import alias_table
from ._settings import RaceSettings
from ._spin_table import GAME_NAME, Outcomes, outcomes_of
from ._tallies import Tallies
from ._terms import COLUMN, FIRST_SPIN, NUM_ACTIONS, PLAIN, RECORD, SETUP, WAIT, Rules
from ._track import COLOURS, DEFAULT_TRACK, write_track
from ._words import describe_action, describe_observation, text

if TYPE_CHECKING:
    from kaos_env._visual import Artist, Controls, ViewOptions


@kernel
def _deal(games: Records, rules: Rules) -> None:
    engine.deal_games(deal, games, rules)


def _refresh(games: Records, rules: Rules) -> None:
    """Nothing to do: the race's record has no derived fields."""


@kernel
def _resample(games: Records, rules: Rules, rows: Rows, scratch: Any) -> tuple[int, int]:
    return engine.resample_games(resample, observe, games, rules, rows, scratch)


@kernel
def _show(arrays: BatchArrays, where: Flags) -> None:
    engine.show_games(clear_events, observe, arrays, where)


@kernel
def _first_refused(games: Records, actions: Actions, active: Flags) -> int:
    return engine.first_refused(resolve, games, actions, active)


@kernel
def _step(arrays: BatchArrays, actions: Actions, active: Flags, work: Work, thread: int) -> bool:
    engine.step_games(
        deal, clear_events, resolve, play, potential, observe, arrays, actions, active, work, thread
    )
    return all_done(work, thread)


@picklable
class SpinRace(Game):
    name = GAME_NAME
    title = "The spinning-top race"
    settings_type = RaceSettings
    layout = seat_state_layout = LAYOUT
    num_actions = NUM_ACTIONS
    record = RECORD
    kernels = Kernels(_deal, _refresh, _resample, _show, _first_refused, _step)
    decode = staticmethod(decode)
    describe_action = staticmethod(describe_action)
    describe_observation = staticmethod(describe_observation)
    describe_turn = staticmethod(dialogue.describe_turn)
    parse_action = staticmethod(dialogue.parse_action)
    verbs, nouns = dialogue.VERBS, dialogue.NOUNS
    default_max_cycles = 3000
    drawn_fields = "live_action", "live_seed"
    settings: RaceSettings

    def __init__(self, settings: RaceSettings) -> None:
        super().__init__(settings)
        self.track, self.dish = settings.track, settings.dish
        self.board_scale = len(self.track) / len(DEFAULT_TRACK)
        self._setups = setups = np.zeros(1, SETUP)
        self.setup: np.void = setups[0]
        write_track(self.setup, self.track)
        if isinstance(self.dish, Dish):
            setups["dish"], setups["joint"] = dish_record(self.dish), True
        setups["live"] = settings.physics == "live"
        by_seat, last_seat = (settings.num_players,), settings.num_players - 1
        self.parts = {
            "squares": Part(by_seat, 0, len(settings.track) + 1, "progress"),
            "holder": Part((), 0, last_seat),
            "passes": Part((), 0, last_seat),
            "age_rank": Part(by_seat, 0, last_seat),
            "last_scores": Part(by_seat, 0, settings.highest_score),
        }

    @functools.cached_property
    def rules(self) -> Rules:
        """Made on first use, since the table of a new dish takes a simulation."""
        if self.setup["live"]:
            return self._setups, np.zeros((NUM_SPINS, 1), COLUMN)
        return self._setups, _columns(self.dish, self.num_players)

    def outcomes(self, players: int) -> Outcomes:
        """The distribution of this dish's scores for a player count, also under live physics."""
        return _outcomes(self.dish, players)

    def last_spin(self, game: np.void, interval: float = 0.02) -> Paths | None:
        """The paths of a game's latest spin, if it has had one with live physics."""
        if game["live_action"] == WAIT:
            return None
        kind, seed = int(game["live_action"]) - FIRST_SPIN, int(game["live_seed"])
        return trace(self.setup["dish"], kind, self.num_players, seed, interval)

    def check(self, games: Records) -> None:
        players, seats, track = self.num_players, np.arange(self.num_players), self.track
        squares, ages = games["progress"][:, :players], games["age_rank"][:, :players]
        past_the_line = squares > len(track)
        if len(found := np.argwhere(past_the_line != (seats == games["winner"][:, None]))):
            raise ValueError(
                f"squares does not fit the game at seat {found[0, 1]}: {len(track) + 1} is past "
                f"the line, which ends it, so a game in progress has 0 to {len(track)}"
            )
        coloured = np.array([False, *(mark != PLAIN for mark in track), False])
        if len(found := np.argwhere(coloured[squares])):
            game, seat = found[0]
            square = squares[game, seat]
            fault = f"seat {seat} on square {square}, which is {COLOURS[track[square - 1]]}"
            raise ValueError(f"squares puts {fault}; no pawn rests on a coloured square")
        rising = np.sort(squares)
        if len(found := rising[:, 1:][(rising[:, 1:] == rising[:, :-1]) & (rising[:, 1:] > 0)]):
            fault = f"two pawns on square {found[0]}"
            raise ValueError(f"squares puts {fault}; only the start holds several")
        if len(found := ages[(np.sort(ages) != seats).any(axis=1)]):
            ranks = found[0]
            raise ValueError(f"age_rank is {ranks.tolist()}; give each of 0 to {players - 1} once")

    def describe_rules(self) -> str:
        probs = self.outcomes(self.num_players).score_probs()
        return dialogue.describe_rules(self.title, self.num_players, self.track, probs)

    def text(self, game: np.void) -> str:
        return text(self.title, game, self.track)

    def artist(self, options: "ViewOptions") -> "Artist[Any]":
        from ._visual import RaceArtist

        return RaceArtist(self.title, self.settings, self.last_spin, options)

    def controls(self, seat: int, timed: bool) -> "Controls":
        from ._visual import RaceControls

        return RaceControls(seat)


def _outcomes(dish: Dish | Tallies, players: int) -> Outcomes:
    return outcomes_of(dish, players) if isinstance(dish, Dish) else dish.outcomes()


@functools.lru_cache(maxsize=64)
def _columns(dish: Dish | Tallies, players: int) -> NDArray[np.void]:
    return alias_table(_outcomes(dish, players))
