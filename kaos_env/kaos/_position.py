"""A position of Kaos or Super Kaos as users give it: its parts, hands left out, and its checks."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from kaos_env._base import brief, integer_array
from kaos_env._core import NOBODY, Part, Records
from kaos_env._jit import streams

from . import _cards as terms
from ._cards import HAND_SIZE, MOTIFS, NUM_MOTIFS, Variant, score_hand


def parts(players: int, rules: np.void) -> dict[str, Part]:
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


def with_hands_dealt(position: Mapping[str, Any], one: Records) -> Mapping[str, Any]:
    """Deal the cards that the given hands leave to the seats whose hand is None."""
    hands, players = position.get("hands"), int(one["players"][0])
    if not isinstance(hands, list | tuple) or not any(hand is None for hand in hands):
        return position
    if len(hands) != players:
        raise ValueError(f"hands has {len(hands)} entries; give one for each of {players} seats")
    dealt, missing = np.zeros((players, NUM_MOTIFS), np.int64), []
    for seat, hand in enumerate(hands):
        if hand is None:
            missing.append(seat)
            continue
        dealt[seat] = counts = integer_array(f"the hand of seat {seat}", hand, (NUM_MOTIFS,))
        if counts.min() < 0 or counts.max() > HAND_SIZE or counts.sum() != HAND_SIZE:
            advice = f"give its cards of each motif, {HAND_SIZE} in all"
            raise ValueError(f"the hand of seat {seat} is {brief(hand)}; {advice}")
    left = players - dealt.sum(axis=0)
    if left.min() < 0:
        raise _wrong_deck("hands", players - left.min(), left.argmin(), players)
    ticks_left = position.get("ticks_left")
    if isinstance(ticks_left, Integral) and ticks_left == 0 and "revealed_hands" in position:
        shown = integer_array("revealed_hands", position["revealed_hands"], dealt.shape)
        dealt[missing] = shown[missing]  # at a bonus choice all hands lie open
    else:
        lots = streams(int(one["rng"][0]), left.sum())  # unlike a Generator, fixed for replays
        cards = np.repeat(range(NUM_MOTIFS), left)[lots.argsort()]
        np.add.at(dealt, (np.repeat(missing, HAND_SIZE), cards), 1)
    return {**position, "hands": dealt}


def check_position(games: Records, players: int, rules: np.void, variant: Variant) -> None:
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
        raise _wrong_deck(key, copies[game, motif], motif, players)


def _wrong_deck(key: str, count: Any, motif: Any, players: int) -> ValueError:
    fault = f"{key} holds {count} cards of {MOTIFS[motif]}"
    return ValueError(f"{fault}; with {players} players the deck has {players} of each motif")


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
