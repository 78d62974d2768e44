"""Positions of Kaos and Super Kaos: their keys, the dealing of missing hands, and validation.

A *bonus choice* is a step of Super Kaos in which one seat, the *chooser*, decides how to use its
bonus. It comes after the reveal, so `ticks_left` is 0.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from kaos_env._base import integer_array, short_repr
from kaos_env._core import NOBODY, Part, Records
from kaos_env._jit import rng_states

from . import _cards as constants
from ._cards import HAND_SIZE, MOTIFS, NUM_MOTIFS, Variant, score_hand


def position_parts(players: int, rules: np.void) -> dict[str, Part]:
    """Return the shape and the value range of each key of a position."""
    by_seat, cards = (players,), Part((players, NUM_MOTIFS), 0, HAND_SIZE)
    return {
        "hands": cards,
        "lanes": Part(by_seat, 0, int(rules["num_lanes"]) - 1),
        "progress": Part(by_seat, 0, int(rules["home"])),
        "ticks_left": Part((), 0, int(rules["ticks_per_round"])),
        "first_mover": Part((), 0, players - 1),
        "chooser": Part((), NOBODY, players - 1),
        "calls": Part(by_seat, 0, constants.NUM_OFFERS - 1),
        "accepts": Part((players, players), 0, 1),
        "swap_partners": Part(by_seat, NOBODY, players - 1),
        "swap_ages": Part(by_seat, 0, constants.MAX_SWAP_AGE),
        "swap_gave": cards,
        "swap_got": cards,
        "revealed_hands": cards,
        "revealed_pictures": Part(by_seat, NOBODY, NUM_MOTIFS - 1),
    }


def deal_missing_hands(position: Mapping[str, Any], new_game: Records) -> Mapping[str, Any]:
    """Return the position with a hand dealt to each seat whose entry in `hands` is None.

    The missing hands are dealt at random from the cards that are not in the given hands. If the
    position is at a bonus choice, all hands are known, so they are copied from `revealed_hands`.

    `new_game` is an array with one game record, which supplies the player count and the random
    state.
    """
    hands, players = position.get("hands"), int(new_game["players"][0])
    if not isinstance(hands, list | tuple) or not any(hand is None for hand in hands):
        return position
    if len(hands) != players:
        raise ValueError(
            f"hands must have an entry for each of the {players} seats; got {len(hands)}"
        )
    dealt, missing = np.zeros((players, NUM_MOTIFS), np.int64), []
    for seat, hand in enumerate(hands):
        if hand is None:
            missing.append(seat)
            continue
        dealt[seat] = counts = integer_array(f"the hand of seat {seat}", hand, (NUM_MOTIFS,))
        if counts.min() < 0 or counts.max() > HAND_SIZE or counts.sum() != HAND_SIZE:
            raise ValueError(
                f"the hand of seat {seat} must be a count of cards for each motif, with a total "
                f"of {HAND_SIZE}; got {short_repr(hand)}"
            )
    remaining = players - dealt.sum(axis=0)
    if remaining.min() < 0:
        raise _deck_error("hands", players - remaining.min(), remaining.argmin(), players)
    ticks_left = position.get("ticks_left")
    if isinstance(ticks_left, Integral) and ticks_left == 0 and "revealed_hands" in position:
        revealed = integer_array("revealed_hands", position["revealed_hands"], dealt.shape)
        dealt[missing] = revealed[missing]
    else:
        # Shuffle with our own generator, because a replay must always get the same deal. The output
        # of a NumPy Generator may change between NumPy versions.
        sort_keys = rng_states(int(new_game["rng"][0]), remaining.sum())
        cards = np.repeat(range(NUM_MOTIFS), remaining)[sort_keys.argsort()]
        np.add.at(dealt, (np.repeat(missing, HAND_SIZE), cards), 1)
    return {**position, "hands": dealt}


def check_position(games: Records, players: int, rules: np.void, variant: Variant) -> None:
    """Raise `ValueError` if any of the games is in a position that the rules do not allow."""
    _check_deck("hands", games, players)
    has_had_a_reveal = games["revealed_hands"].any(axis=(1, 2))
    _check_deck("revealed_hands", games[has_had_a_reveal], players)
    lanes = np.sort(games["lanes"][:, :players])
    if len(invalid := lanes[:, 1:][lanes[:, 1:] == lanes[:, :-1]]):
        raise ValueError(
            f"lanes gives lane {invalid[0]} to two seats; each seat needs its own lane"
        )
    at_home = games["progress"][:, :players] == rules["home"]
    if len(invalid := np.argwhere(at_home != (np.arange(players) == games["winner"][:, None]))):
        raise ValueError(
            f"the progress of seat {invalid[0, 1]} must be 0 to {rules['home'] - 1}, or "
            f"{rules['home']} if that seat is the winner, because {rules['home']} is home"
        )
    _check_swaps(games, players)
    _check_phase(games, players, variant)


def _check_deck(key: str, games: Records, players: int) -> None:
    """Check that each hand in the field `key` has 8 cards, and that the hands make up the deck."""
    hands = games[key][:, :players]
    sizes, copies = hands.sum(axis=2), hands.sum(axis=1)
    if len(invalid := np.argwhere(sizes != HAND_SIZE)):
        game, seat = invalid[0]
        raise ValueError(f"in {key}, seat {seat} has {sizes[game, seat]} cards; a hand must have 8")
    if len(invalid := np.argwhere(copies != players)):
        game, motif = invalid[0]
        raise _deck_error(key, copies[game, motif], motif, players)


def _deck_error(key: str, count: Any, motif: Any, players: int) -> ValueError:
    """Return the error for hands that contain the wrong number of cards of a motif."""
    problem = f"{key} contains {count} cards of {MOTIFS[motif]}"
    return ValueError(f"{problem}; with {players} players the deck has {players} of each motif")


def _check_swaps(games: Records, players: int) -> None:
    """Check that each seat's last swap, if any, exchanged equal counts with another seat."""
    partners = games["swap_partners"][:, :players]
    gave, got = (games[key][:, :players].sum(axis=2) for key in ("swap_gave", "swap_got"))
    possible = (gave == got) & (gave <= HAND_SIZE) & ((gave > 0) == (partners != NOBODY))
    if len(invalid := np.argwhere(~possible | (partners == np.arange(players)))):
        game, seat = invalid[0]
        raise ValueError(
            f"in its last swap, seat {seat} gave {gave[game, seat]} cards to seat "
            f"{partners[game, seat]} and received {got[game, seat]}; a swap must exchange equal "
            "numbers of cards (1 to 8) with another seat"
        )


def _check_phase(games: Records, players: int, variant: Variant) -> None:
    """Check that `ticks_left`, `chooser`, `winner` and the last reveal agree with each other."""
    time_is_up, won = games["ticks_left"] == 0, games["winner"] != NOBODY
    if ((games["chooser"] != NOBODY) != (time_is_up & ~won)).any() or (won & ~time_is_up).any():
        raise ValueError(
            "ticks_left must be 0 during a bonus choice, and at least 1 during trading. A position "
            "at a bonus choice must have every key that snapshot() returns, including chooser"
        )
    unrevealed = games["revealed_pictures"][time_is_up, :players] == NOBODY
    if (
        unrevealed.any()
        or (games["revealed_hands"][time_is_up] != games["hands"][time_is_up]).any()
    ):
        raise ValueError(
            "when ticks_left is 0, revealed_hands must equal hands, and revealed_pictures must "
            "give a motif for every seat"
        )
    for game in games[time_is_up & ~won]:
        hand, picture = (game[key][game["chooser"]] for key in ("hands", "revealed_pictures"))
        if not score_hand(hand[picture], np.delete(hand, picture).max(), variant).bonus:
            raise ValueError(
                f"chooser must be a seat whose hand earns a bonus choice; got {game['chooser']}"
            )
