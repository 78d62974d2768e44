"""The race as the shared code sees it."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._engine import Games
from kaos_env._game import Game
from kaos_env._layout import View
from kaos_env.spin_race._dish import NUM_SPINS, Dish
from kaos_env.spin_race._kernels import KERNELS
from kaos_env.spin_race._observation import LAYOUT, decode
from kaos_env.spin_race._paths import Paths, trace
from kaos_env.spin_race._physics import dish_record
from kaos_env.spin_race._position import check, parts
from kaos_env.spin_race._scores import alias_table
from kaos_env.spin_race._settings import RaceSettings
from kaos_env.spin_race._spin_table import GAME as NAME
from kaos_env.spin_race._spin_table import Outcomes, outcomes_of
from kaos_env.spin_race._tallies import Tallies
from kaos_env.spin_race._terms import COLUMN, GAME, NUM_ACTIONS, SETUP, WAIT
from kaos_env.spin_race._text import text
from kaos_env.spin_race._track import DEFAULT_TRACK, write_track
from kaos_env.spin_race._words import describe_action, describe_observation

if TYPE_CHECKING:
    from kaos_env._visual._artist import Artist, Cast
    from kaos_env._visual._controls import Controls


class SpinRace(Game):
    name = NAME
    title = "The spinning-top race"
    settings_type = RaceSettings
    layout = LAYOUT
    num_actions = NUM_ACTIONS
    record = GAME
    kernels = KERNELS
    default_max_cycles = 3000

    def __init__(self, settings: RaceSettings) -> None:
        super().__init__(settings)
        self.track, self.dish = settings.track, settings.dish
        self.board_scale = len(self.track) / len(DEFAULT_TRACK)
        setups = np.zeros(1, SETUP)
        self.setup: np.void = setups[0]
        write_track(self.setup, self.track)
        if isinstance(self.dish, Dish):
            setups["dish"], setups["joint"] = dish_record(self.dish), True
        if settings.physics == "live":
            setups["live"], columns = True, np.zeros((NUM_SPINS, 1), COLUMN)
        else:
            columns = _columns(self.dish, self.num_players)
        self.rules = setups, columns
        self.parts = parts(settings)

    def outcomes(self, players: int) -> Outcomes:
        """How the spins of this dish turn out at any table, also under live physics."""
        return _outcomes(self.dish, players)

    def last_spin(self, game: np.void, interval: float = 0.02) -> Paths | None:
        """The paths of a game's latest spin, if it has had one with live physics."""
        if game["live_action"] == WAIT:
            return None
        action, seed = int(game["live_action"]), int(game["live_seed"])
        return trace(self.setup["dish"], action, self.num_players, seed, interval)

    def check(self, games: Games) -> None:
        check(games, self.num_players, self.track)

    @classmethod
    def decode(cls, observation: NDArray[np.float32]) -> View:
        return decode(observation)

    def text(self, game: np.void) -> str:
        return text(self.title, game, self.track)

    @classmethod
    def describe_action(cls, action: int, view: View | None) -> str:
        return describe_action(action)

    @classmethod
    def describe_observation(cls, view: View) -> str:
        return describe_observation(view)

    def artist(self, cast: "Cast") -> "Artist[Any]":
        from kaos_env.spin_race._visual._artist import RaceArtist

        return RaceArtist(self, cast)

    def controls(self, seat: int, timed: bool) -> "Controls":
        from kaos_env.spin_race._visual._controls import RaceControls

        return RaceControls(seat)


def _outcomes(dish: Dish | Tallies, players: int) -> Outcomes:
    return outcomes_of(dish, players) if isinstance(dish, Dish) else dish.outcomes()


@functools.lru_cache(maxsize=64)
def _columns(dish: Dish | Tallies, players: int) -> NDArray[np.void]:
    return alias_table(_outcomes(dish, players))
