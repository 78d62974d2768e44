"""The parts of a position of the race, and which positions are possible."""

import numpy as np

from kaos_env._core import Part, Records

from ._settings import RaceSettings
from ._terms import PLAIN
from ._track import COLOURS


def parts(settings: RaceSettings) -> dict[str, Part]:
    by_seat, last_seat = (settings.num_players,), settings.num_players - 1
    return {
        "squares": Part(by_seat, 0, len(settings.track) + 1, "progress"),
        "holder": Part((), 0, last_seat),
        "passes": Part((), 0, last_seat),
        "age_rank": Part(by_seat, 0, last_seat),
        "last_scores": Part(by_seat, 0, settings.highest_score),
    }


def check(games: Records, players: int, track: str) -> None:
    seats, squares, ages = np.arange(players), games["progress"], games["age_rank"]
    squares, ages = squares[:, :players], ages[:, :players]
    past_the_line = squares > len(track)
    if len(found := np.argwhere(past_the_line != (seats == games["winner"][:, None]))):
        _, seat = found[0]
        raise ValueError(
            f"squares does not fit the game at seat {seat}: {len(track) + 1} is past the line, "
            f"which ends it, so a game in progress has 0 to {len(track)}"
        )
    coloured = np.array([False, *(mark != PLAIN for mark in track), False])
    if len(found := np.argwhere(coloured[squares])):
        game, seat = found[0]
        square = squares[game, seat]
        raise ValueError(
            f"squares puts seat {seat} on square {square}, which is {COLOURS[track[square - 1]]}; "
            "no pawn rests on a coloured square"
        )
    rising = np.sort(squares)
    if len(found := rising[:, 1:][(rising[:, 1:] == rising[:, :-1]) & (rising[:, 1:] > 0)]):
        square = found[0]
        raise ValueError(f"squares puts two pawns on square {square}; only the start holds several")
    if len(found := ages[(np.sort(ages) != seats).any(axis=1)]):
        ranks = found[0]
        raise ValueError(f"age_rank is {ranks.tolist()}; give each of 0 to {players - 1} once")
