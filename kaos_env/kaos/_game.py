"""Kaos and Super Kaos as `Game`s, with their rules put into the engine's kernels."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import BatchArrays, Flags, Game, Kernels, Records, engine
from kaos_env._jit import Record, Work, all_done, kernel
from kaos_env.stored import picklable

from ._cards import MOTIFS, NUM_ACTIONS, RECORD, RULES, SHOWN_TWIN
from ._observation import LAYOUT, decode, observe
from ._position import check, parts
from ._rules import Rules, clear_events, deal, play, potential, resolve, set_call, update_derived
from ._settings import DEFAULT_BOARD, KaosSettings, SuperKaosSettings
from ._words import describe_action, describe_observation, text

if TYPE_CHECKING:
    from kaos_env._visual import Artist, Controls, ViewOptions

ROUNDS_BEFORE_TRUNCATION = 200


@kernel
def _deal(games: Records, rules: Rules) -> None:
    engine.deal_games(deal, games, rules)


@kernel
def _refresh(games: Records, rules: Rules) -> None:
    for index in range(len(games)):
        game: Record = games[index]
        update_derived(game, rules[0])
        for seat in range(game.players):
            set_call(game, seat, SHOWN_TWIN[game.shapes[seat], game.calls[seat]])


@kernel
def _show(arrays: BatchArrays, where: Flags) -> None:
    engine.show_games(clear_events, observe, arrays, where)


@kernel
def _first_refused(games: Records, actions: NDArray[np.int64], active: Flags) -> int:
    return engine.first_refused(resolve, games, actions, active)


@kernel
def _step(
    arrays: BatchArrays, actions: NDArray[np.int64], active: Flags, work: Work, thread: int
) -> bool:
    engine.step_games(
        deal, clear_events, resolve, play, potential, observe, arrays, actions, active, work, thread
    )
    return all_done(work, thread)


@picklable
class Kaos(Game):
    name = "kaos_v0"
    title = "Kaos"
    settings_type: ClassVar[type[KaosSettings]] = KaosSettings
    layout = LAYOUT
    num_actions = NUM_ACTIONS
    record = RECORD
    kernels = Kernels(_deal, _refresh, _show, _first_refused, _step)
    decode = staticmethod(decode)
    describe_action = staticmethod(describe_action)
    describe_observation = staticmethod(describe_observation)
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

    def check(self, games: Records) -> None:
        check(games, self.num_players, self.rules[0])

    def text(self, game: np.void) -> str:
        return text(self.title, game, self.rules[0])

    def artist(self, options: "ViewOptions") -> "Artist[Any]":
        from ._visual import KaosArtist

        return KaosArtist(self.title, self.rules[0], options)

    def controls(self, seat: int, timed: bool) -> "Controls":
        from ._visual import KaosControls

        return KaosControls(seat, int(self.rules[0]["ticks_per_round"]), timed)


@picklable
class SuperKaos(Kaos):
    name = "super_kaos_v0"
    title = "Super Kaos"
    settings_type = SuperKaosSettings
    bonus_rules = True
