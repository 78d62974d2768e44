"""The parts of a position of Kaos or Super Kaos, and which positions are possible."""

import numpy as np

from kaos_env._core import NOBODY, Part, Records

from ._cards import HAND_SIZE, MOTIFS, NUM_MOTIFS, NUM_OFFERS, OLDEST_SWAP, score_hand


def parts(players: int, rules: np.void) -> dict[str, Part]:
    by_seat, cards = (players,), Part((players, NUM_MOTIFS), 0, HAND_SIZE)
    return {
        "hands": cards,
        "lanes": Part(by_seat, 0, int(rules["num_lanes"]) - 1),
        "progress": Part(by_seat, 0, int(rules["home"])),
        "ticks_left": Part((), 0, int(rules["ticks_per_round"])),
        "first_mover": Part((), 0, players - 1),
        "chooser": Part((), NOBODY, players - 1),
        "calls": Part(by_seat, 0, NUM_OFFERS - 1),
        "accepts": Part((players, players), 0, 1),
        "swap_partners": Part(by_seat, NOBODY, players - 1),
        "swap_ages": Part(by_seat, 0, OLDEST_SWAP),
        "swap_gave": cards,
        "swap_got": cards,
        "revealed_hands": cards,
        "revealed_pictures": Part(by_seat, NOBODY, NUM_MOTIFS - 1),
    }


def check(games: Records, players: int, rules: np.void) -> None:
    _check_deck("hands", games, players)
    has_had_a_reveal = games["revealed_hands"].any(axis=(1, 2))
    _check_deck("revealed_hands", games[has_had_a_reveal], players)
    lanes = np.sort(games["lanes"][:, :players])
    if len(found := lanes[:, 1:][lanes[:, 1:] == lanes[:, :-1]]):
        lane = found[0]
        raise ValueError(f"lanes gives lane {lane} to two seats; each needs its own")
    at_home = games["progress"][:, :players] == rules["home"]
    if len(found := np.argwhere(at_home != (np.arange(players) == games["winner"][:, None]))):
        _, seat = found[0]
        raise ValueError(
            f"the progress of seat {seat} does not fit the game: {rules['home']} is home, which "
            f"ends it, so a game in progress has 0 to {rules['home'] - 1}"
        )
    _check_swaps(games, players)
    _check_phase(games, players, bool(rules["bonus_rules"]))


def _check_deck(key: str, games: Records, players: int) -> None:
    hands = games[key][:, :players]
    sizes, copies = hands.sum(axis=2), hands.sum(axis=1)
    if len(found := np.argwhere(sizes != HAND_SIZE)):
        game, seat = found[0]
        raise ValueError(f"{key} gives seat {seat} {sizes[game, seat]} cards; a hand has 8")
    if len(found := np.argwhere(copies != players)):
        game, motif = found[0]
        raise ValueError(
            f"{key} holds {copies[game, motif]} cards of {MOTIFS[motif]}; "
            f"with {players} players the deck has {players} of each motif"
        )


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


def _check_phase(games: Records, players: int, bonus_rules: bool) -> None:
    stopped, won = games["ticks_left"] == 0, games["winner"] != NOBODY
    if ((games["chooser"] != NOBODY) != (stopped & ~won)).any() or (won & ~stopped).any():
        raise ValueError(
            "ticks_left is 0 during a bonus choice and at no other time in a game, and such a "
            "position needs a whole snapshot, with its chooser; else give ticks_left from 1 up"
        )
    stopped_games = games[stopped]
    if (stopped_games["revealed_pictures"][:, :players] == NOBODY).any() or (
        stopped_games["revealed_hands"] != stopped_games["hands"]
    ).any():
        raise ValueError("with ticks_left 0, revealed_hands and revealed_pictures show the hands")
    for game in games[stopped & ~won]:
        hand, picture = (game[key][game["chooser"]] for key in ("hands", "revealed_pictures"))
        if not score_hand(hand[picture], np.delete(hand, picture).max(), bonus_rules).bonus:
            raise ValueError(f"chooser is seat {game['chooser']}, whose hand earns no bonus choice")
