"""Kaos and Super Kaos as the shared code sees them."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from kaos_env._engine import Games
from kaos_env._game import Game
from kaos_env._layout import View
from kaos_env.kaos._kernels import KERNELS
from kaos_env.kaos._observation import LAYOUT
from kaos_env.kaos._position import check, parts
from kaos_env.kaos._reading import decode
from kaos_env.kaos._settings import DEFAULT_BOARD, KaosSettings, SuperKaosSettings
from kaos_env.kaos._terms import GAME, MOTIFS, NUM_ACTIONS, RULES
from kaos_env.kaos._text import text
from kaos_env.kaos._words import describe_action, describe_observation

if TYPE_CHECKING:
    from kaos_env._visual._artist import Artist, Cast
    from kaos_env._visual._controls import Controls

ROUNDS_BEFORE_TRUNCATION = 200


class Kaos(Game):
    name = "kaos_v0"
    title = "Kaos"
    settings_type: ClassVar[type[KaosSettings]] = KaosSettings
    layout = LAYOUT
    num_actions = NUM_ACTIONS
    record = GAME
    kernels = KERNELS
    bonus_rules: ClassVar[bool] = False

    def __init__(self, settings: KaosSettings) -> None:
        super().__init__(settings)
        board = [[MOTIFS.index(motif) for motif in lane] for lane in settings.board]
        lanes, squares = len(board), len(board[0])
        self.rules = np.zeros(1, RULES)
        rules = self.rules[0]
        rules["ticks_per_round"], rules["bonus_rules"] = settings.ticks_per_round, self.bonus_rules
        rules["num_lanes"], rules["ring"], rules["home"] = lanes, squares - 1, 2 * squares - 2
        rules["board"][:lanes, :squares] = board
        self.parts = parts(self.num_players, rules)
        self.default_max_cycles = ROUNDS_BEFORE_TRUNCATION * settings.ticks_per_round
        self.board_scale = (squares - 1) / (len(DEFAULT_BOARD[0]) - 1)
        self.shaping = settings.card_reward, settings.shaping_gamma

    def check(self, games: Games) -> None:
        check(games, self.num_players, self.rules[0])

    @classmethod
    def decode(cls, observation: NDArray[np.float32]) -> View:
        return decode(observation)

    def text(self, game: np.void) -> str:
        return text(self.title, game, self.rules[0])

    @classmethod
    def describe_action(cls, action: int, view: View | None) -> str:
        return describe_action(action, view)

    @classmethod
    def describe_observation(cls, view: View) -> str:
        return describe_observation(view)

    def artist(self, cast: "Cast") -> "Artist[Any]":
        from kaos_env.kaos._visual._artist import KaosArtist

        return KaosArtist(self.title, self.rules[0], cast)

    def controls(self, seat: int, timed: bool) -> "Controls":
        from kaos_env.kaos._visual._controls import KaosControls

        return KaosControls(seat, int(self.rules[0]["ticks_per_round"]), timed)


class SuperKaos(Kaos):
    name = "super_kaos_v0"
    title = "Super Kaos"
    settings_type = SuperKaosSettings
    bonus_rules = True
