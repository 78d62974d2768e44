"""The `Game` classes of Kaos and Super Kaos, and their compiled kernels."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_env._core import Actions, BatchArrays, Flags, Game, Kernels, Records, engine
from kaos_env._jit import Record, Span, kernel
from kaos_env.stored import picklable

from . import _cards as constants
from . import _dialogue as dialogue
from ._cards import MOTIFS, RECORD, RULES, Variant
from ._narrator import KaosNarrator
from ._observation import LAYOUT, Observations, decode, decode_rows, observe
from ._observation_v1 import observed_rules
from ._position import check_position, deal_missing_hands, position_parts
from ._resample import resample
from ._rules import Rules, clear_events, deal, play, potential, resolve, set_call, update_derived
from ._seat_state import SEAT_STATE, write_seat_states
from ._selection import KaosSelection
from ._settings import BONUS_SETTINGS, DEFAULT_BOARD, KaosSettings, SuperKaosSettings
from ._stall import StallDetector
from ._text import describe_action, describe_observation, render_ansi

if TYPE_CHECKING:
    from kaos_env._visual import Artist, ViewOptions

ROUNDS_BEFORE_TRUNCATION = 200
"""The default `max_cycles` is this many times `ticks_per_round`."""
SMALL_TABLE = 5
"""The largest number of players at which strong agents often block each other for ever."""


@kernel
def _deal(games: Records, rules: Rules) -> None:
    engine.deal_games(deal, games, rules)


@kernel
def _update_derived(games: Records, rules: Rules) -> None:
    """Recompute the fields that are derived from each game's position.

    This kernel also replaces each seat's call (its unmatched offer) with the canonical offer.
    Several offers can give away the same cards from different slots, and the canonical offer is the
    only one of them that the action mask allows.
    """
    for index in range(len(games)):
        game: Record = games[index]
        update_derived(game, rules[0])
        for seat in range(game.players):
            set_call(game, seat, constants.CANONICAL_OFFERS[game.shapes[seat], game.calls[seat]])


@kernel
def _resample(
    games: Records, rules: Rules, observations: Observations, scratch: Any
) -> tuple[int, int]:
    return engine.resample_games(resample, observe, games, rules, observations, scratch)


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
class Kaos(Game):
    """The game Kaos with validated settings. See `Game` for the meaning of each member."""

    name = "kaos_v0"
    versions: ClassVar[tuple[str, ...]] = "kaos_v0", "kaos_v1"
    title = "Kaos"
    settings_type: ClassVar[type[KaosSettings]] = KaosSettings
    layout = LAYOUT
    seat_state_layout = SEAT_STATE
    num_actions = constants.NUM_ACTIONS
    verbs, nouns = dialogue.VERBS, dialogue.NOUNS
    parse_action = staticmethod(dialogue.parse_action)
    record = RECORD
    kernels = Kernels(
        _deal,
        _update_derived,
        _resample,
        _observe_games,
        _first_illegal_action,
        _step,
        write_seat_states,
    )
    bonus_rules: ClassVar[bool] = False
    settings: KaosSettings

    def __init__(self, settings: KaosSettings) -> None:
        super().__init__(settings)
        board = [[MOTIFS.index(motif) for motif in lane] for lane in settings.board]
        lanes, squares = len(board), len(board[0])
        # `variant` has the rule options as a named tuple. `rules` has the same options, plus the
        # board and the round's length, as a record for the kernels.
        self.variant = Variant(
            self.bonus_rules,
            sand_spread=settings.sand_spread,
            redeal=constants.REDEALS.index(settings.redeal),
            **{key: value for key, value in settings if key in BONUS_SETTINGS},
        )
        self.rules = np.zeros(1, RULES)
        rules = self.rules[0]
        for key, value in self.variant._asdict().items():
            rules[key] = value
        rules["ticks_per_round"] = settings.ticks_per_round
        rules["num_lanes"], rules["ring"], rules["home"] = lanes, squares - 1, 2 * squares - 2
        rules["board"][:lanes, :squares] = board
        rules["observed"] = observed_rules(rules)
        # The shape and the value range of each key of a position.
        self.parts = position_parts(self.num_players, rules)
        self.default_max_cycles = ROUNDS_BEFORE_TRUNCATION * settings.ticks_per_round
        self.board_scale = (squares - 1) / (len(DEFAULT_BOARD[0]) - 1)
        self.shaping = settings.card_reward, settings.shaping_gamma

    def complete_position(self, position: Mapping[str, Any], record: Records) -> Mapping[str, Any]:
        return deal_missing_hands(position, record)

    def check(self, games: Records) -> None:
        check_position(games, self.num_players, self.rules[0], self.variant)

    def decode(self, observation: NDArray[np.float32]) -> View:
        view, settings = decode(observation), self.settings
        rule_settings = View(
            ticks_per_round=settings.ticks_per_round,
            sand_spread=settings.sand_spread,
            redeal=settings.redeal,
        )
        if view.bonus_rules:
            rule_settings.update((key, getattr(self.variant, key)) for key in BONUS_SETTINGS)
        vars(view)["rules"] = rule_settings
        return view

    def decode_rows(self, observations: NDArray[np.float32]) -> View:
        return decode_rows(observations, self.layout)

    def describe_action(self, action: int, view: View | None) -> str:
        return describe_action(action, view, self._variant_for(view))

    def describe_observation(self, view: View) -> str:
        return describe_observation(view, self._variant_for(view))

    def describe_rules(self) -> str:
        return dialogue.describe_rules(self.title, self.settings, self.variant)

    def describe_turn(self, view: View) -> str:
        return dialogue.describe_turn(view, self._variant_for(view))

    def _variant_for(self, view: View | None) -> Variant:
        """Return the rules by which to describe the decoded observation `view`.

        They are this game's rules, except that `bonus_rules` comes from the observation. Kaos and
        Super Kaos share one observation layout, so either game can describe both.
        """
        return self.variant._replace(bonus_rules=bool(view.bonus_rules)) if view else self.variant

    def text(self, game: np.void) -> str:
        return render_ansi(self.title, game, self.rules[0])

    def stall_detector(self) -> Callable[[np.void], str]:
        return (
            StallDetector() if self.variant.redeal == constants.NEVER else super().stall_detector()
        )

    def artist(self, options: "ViewOptions") -> "Artist[Any]":
        from ._visual import KaosArtist

        return KaosArtist(self.title, self.rules[0], self.variant, options)

    def narrator(self, viewer: int | None) -> KaosNarrator:
        return KaosNarrator(self.rules[0], self.variant, viewer)

    def selection(self, seat: int) -> KaosSelection:
        return KaosSelection(seat, self.settings.ticks_per_round)

    def house_rules(self) -> dict[str, Any]:
        can_stall = self.num_players <= SMALL_TABLE and self.variant.redeal == constants.NEVER
        return {"redeal": "when_stuck"} if can_stall else {}


@picklable
class SuperKaos(Kaos):
    """The game Super Kaos, which adds bonus sets, pushes and penalties to Kaos."""

    name = "super_kaos_v0"
    versions = "super_kaos_v0", "super_kaos_v1"
    title = "Super Kaos"
    settings_type = SuperKaosSettings
    bonus_rules = True
