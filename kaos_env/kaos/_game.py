"""Kaos and Super Kaos as `Game`s: their kernels, the parts of a position, and its checks."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_env._core import NOBODY, Actions, BatchArrays, Flags, Game, Kernels, Part, Records, engine
from kaos_env._jit import Record, Work, all_done, kernel
from kaos_env.stored import picklable

from . import _cards as terms
from ._cards import HAND_SIZE, MOTIFS, NUM_MOTIFS, RECORD, RULES, Variant, score_hand
from ._observation import LAYOUT, Rows, decode, observe
from ._resample import resample
from ._rules import Rules, clear_events, deal, play, potential, resolve, set_call, update_derived
from ._settings import BONUS_SETTINGS, DEFAULT_BOARD, KaosSettings, SuperKaosSettings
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
            set_call(game, seat, terms.SHOWN_TWIN[game.shapes[seat], game.calls[seat]])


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
class Kaos(Game):
    name = "kaos_v0"
    title = "Kaos"
    settings_type: ClassVar[type[KaosSettings]] = KaosSettings
    layout = LAYOUT
    num_actions = terms.NUM_ACTIONS
    record = RECORD
    kernels = Kernels(_deal, _refresh, _resample, _show, _first_refused, _step)
    bonus_rules: ClassVar[bool] = False
    settings: KaosSettings

    def __init__(self, settings: KaosSettings) -> None:
        super().__init__(settings)
        board = [[MOTIFS.index(motif) for motif in lane] for lane in settings.board]
        lanes, squares = len(board), len(board[0])
        self.variant = Variant(
            self.bonus_rules,
            sand_spread=settings.sand_spread,
            redeal=terms.REDEALS.index(settings.redeal),
            **{key: value for key, value in settings if key in BONUS_SETTINGS},
        )
        self.rules = np.zeros(1, RULES)
        rules = self.rules[0]
        for key, value in self.variant._asdict().items():
            rules[key] = value
        rules["ticks_per_round"] = settings.ticks_per_round
        rules["num_lanes"], rules["ring"], rules["home"] = lanes, squares - 1, 2 * squares - 2
        rules["board"][:lanes, :squares] = board
        self.parts = _parts(self.num_players, rules)
        self.default_max_cycles = ROUNDS_BEFORE_TRUNCATION * settings.ticks_per_round
        self.board_scale = (squares - 1) / (len(DEFAULT_BOARD[0]) - 1)
        self.shaping = settings.card_reward, settings.shaping_gamma

    def check(self, games: Records) -> None:
        _check_position(games, self.num_players, self.rules[0], self.variant)

    def decode(self, observation: NDArray[np.float32]) -> View:
        view, settings = decode(observation), self.settings
        rules = View(
            ticks_per_round=settings.ticks_per_round,
            sand_spread=settings.sand_spread,
            redeal=settings.redeal,
        )
        if view.bonus_rules:
            rules.update((key, getattr(self.variant, key)) for key in BONUS_SETTINGS)
        vars(view)["rules"] = rules
        return view

    def describe_action(self, action: int, view: View | None) -> str:
        return describe_action(action, view, self._variant_in(view))

    def describe_observation(self, view: View) -> str:
        return describe_observation(view, self._variant_in(view))

    def _variant_in(self, view: View | None) -> Variant:
        """The two games share a layout, so either describes the observations of both."""
        return self.variant._replace(bonus_rules=bool(view.bonus_rules)) if view else self.variant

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


def _parts(players: int, rules: np.void) -> dict[str, Part]:
    by_seat, cards = (players,), Part((players, NUM_MOTIFS), 0, HAND_SIZE)
    return {
        "hands": cards,
        "lanes": Part(by_seat, 0, int(rules["num_lanes"]) - 1),
        "progress": Part(by_seat, 0, int(rules["home"])),
        "ticks_left": Part((), 0, int(rules["ticks_per_round"])),
        "first_mover": Part((), 0, players - 1),
        "chooser": Part((), NOBODY, players - 1),
        "calls": Part(by_seat, 0, terms.NUM_OFFERS - 1),
        "accepts": Part((players, players), 0, 1),
        "swap_partners": Part(by_seat, NOBODY, players - 1),
        "swap_ages": Part(by_seat, 0, terms.OLDEST_SWAP),
        "swap_gave": cards,
        "swap_got": cards,
        "revealed_hands": cards,
        "revealed_pictures": Part(by_seat, NOBODY, NUM_MOTIFS - 1),
    }


def _check_position(games: Records, players: int, rules: np.void, variant: Variant) -> None:
    _check_deck("hands", games, players)
    has_had_a_reveal = games["revealed_hands"].any(axis=(1, 2))
    _check_deck("revealed_hands", games[has_had_a_reveal], players)
    lanes = np.sort(games["lanes"][:, :players])
    if len(found := lanes[:, 1:][lanes[:, 1:] == lanes[:, :-1]]):
        raise ValueError(f"lanes gives lane {found[0]} to two seats; each needs its own")
    at_home = games["progress"][:, :players] == rules["home"]
    if len(found := np.argwhere(at_home != (np.arange(players) == games["winner"][:, None]))):
        raise ValueError(
            f"the progress of seat {found[0, 1]} does not fit the game: {rules['home']} is home, "
            f"which ends it, so a game in progress has 0 to {rules['home'] - 1}"
        )
    _check_swaps(games, players)
    _check_phase(games, players, variant)


def _check_deck(key: str, games: Records, players: int) -> None:
    hands = games[key][:, :players]
    sizes, copies = hands.sum(axis=2), hands.sum(axis=1)
    if len(found := np.argwhere(sizes != HAND_SIZE)):
        game, seat = found[0]
        raise ValueError(f"{key} gives seat {seat} {sizes[game, seat]} cards; a hand has 8")
    if len(found := np.argwhere(copies != players)):
        game, motif = found[0]
        fault = f"{key} holds {copies[game, motif]} cards of {MOTIFS[motif]}"
        raise ValueError(f"{fault}; with {players} players the deck has {players} of each motif")


def _check_swaps(games: Records, players: int) -> None:
    partners = games["swap_partners"][:, :players]
    gave, got = (games[key][:, :players].sum(axis=2) for key in ("swap_gave", "swap_got"))
    possible = (gave == got) & (gave <= HAND_SIZE) & ((gave > 0) == (partners != NOBODY))
    if len(found := np.argwhere(~possible | (partners == np.arange(players)))):
        game, seat = found[0]
        raise ValueError(
            f"the last swap of seat {seat} gave {gave[game, seat]} cards for {got[game, seat]}, "
            f"with seat {partners[game, seat]}; a swap is of equal counts, 1 to 8, with a rival"
        )


def _check_phase(games: Records, players: int, variant: Variant) -> None:
    stopped, won = games["ticks_left"] == 0, games["winner"] != NOBODY
    if ((games["chooser"] != NOBODY) != (stopped & ~won)).any() or (won & ~stopped).any():
        raise ValueError(
            "ticks_left is 0 during a bonus choice and at no other time in a game, and such a "
            "position needs a whole snapshot, with its chooser; else give ticks_left from 1 up"
        )
    unshown = games["revealed_pictures"][stopped, :players] == NOBODY
    if unshown.any() or (games["revealed_hands"][stopped] != games["hands"][stopped]).any():
        raise ValueError("with ticks_left 0, revealed_hands and revealed_pictures show the hands")
    for game in games[stopped & ~won]:
        hand, picture = (game[key][game["chooser"]] for key in ("hands", "revealed_pictures"))
        if not score_hand(hand[picture], np.delete(hand, picture).max(), variant).bonus:
            raise ValueError(f"chooser is seat {game['chooser']}, whose hand earns no bonus choice")
