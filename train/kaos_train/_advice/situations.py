"""From what a player knows to observations. What is left unsaid is drawn anew for each of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kaos_env._base import counted, listed, whole_number
from kaos_env._core import Game, InnerBatch
from kaos_env._play import Observations
from kaos_env.kaos import HAND_SIZE, MOTIF_NAMES, Kaos, parse_cards, parse_motifs

MAX_ROWS = 1024
_NEAR = 3
"""A rival whose place is not given stands within so many squares of the player."""


class Situation(NamedTuple):
    rows: Observations
    """Observations of one seat, in all of which an action means the same."""
    words: str
    """What is known, and what is assumed."""


def seen_once(game: Game, observation: Any) -> Situation:
    row = game.layout.checked(observation)
    return Situation(row[None], game.describe_observation(game.decode(row)))


def from_position(
    game: Game, position: Mapping[str, Any], seat: int | None, seed: int
) -> Situation:
    """One game from the position. By default for the first seat that has a choice."""
    batch = InnerBatch(game, 1)
    batch.reset(seed, positions=[position])
    if seat is None:
        seat = int(batch.deciding[0].argmax())
    seat = whole_number("--seat", seat, 0, game.num_players - 1)
    rows, words = seen_once(game, batch.observation[0, seat])
    drawn = "" if game.parts.keys() <= position.keys() else " What the file leaves out was drawn."
    return Situation(rows, f"As seat {seat} sees it.{drawn}\n{words}")


def _rows(game: Game, positions: list[dict[str, Any]], seed: int) -> Observations:
    try:
        InnerBatch(game, 1).reset(seed, positions=positions[:1])
    except ValueError as error:
        raise ValueError(str(error).removeprefix("bad position: ")) from None
    batch = InnerBatch(game, len(positions))
    batch.reset(seed, positions=positions)
    return batch.observation[:, 0].copy()


def from_squares(
    game: Game, squares: Sequence[int], passes: int, count: int, seed: int
) -> Situation:
    """The race, for the holder of the top, whose square is the first."""
    if len(squares) != game.num_players:
        raise ValueError(f"--squares has {len(squares)} squares for {game.num_players} players")
    passes = whole_number("--passes", passes, 0, game.num_players - 1)
    position = {"squares": list(squares), "holder": 0, "passes": passes}
    after = f", after {counted(passes, 'pass', 'es')}" if passes else ""
    words = f"You hold the top on square {squares[0]}{after}. "
    words += f"Rivals, clockwise: {listed(map(str, squares[1:]))}. The ages are drawn."
    return Situation(_rows(game, [position] * count, seed), words)


def from_cards(
    game: Kaos,
    count: int,
    seed: int,
    *,
    hand: str,
    on: str,
    progress: int,
    ticks_left: int | None,
    calls: Sequence[int],
    rivals: Sequence[int],
    rivals_on: Sequence[int],
) -> Situation:
    """Kaos or Super Kaos while the sand runs. The keywords are the options of `kaos advise`."""
    players, ticks, last = game.num_players, game.settings.ticks_per_round, _home(game) - 1
    cards = _hand(hand, players)
    progress = whole_number("--progress", progress, 0, last)
    ticks_left = whole_number("--ticks-left", ticks if ticks_left is None else ticks_left, 1, ticks)
    calls = [whole_number("a count of --calls", call, 0, HAND_SIZE) for call in calls]
    rivals = [whole_number("a progress of --rivals", each, 0, last) for each in rivals]
    if len(calls) >= players:
        raise ValueError(f"--calls has {len(calls)} counts, but there are {players - 1} rivals")
    if any(calls) and ticks_left == ticks:
        raise ValueError("nobody calls before a round's first tick; give --ticks-left with --calls")
    for flag, given in ("--rivals", rivals), ("--rivals-on", rivals_on):
        if len(given) not in (0, players - 1):
            raise ValueError(
                f"{flag} names {len(given)} of {players - 1} rivals; give one for each"
            )
    if len(own := parse_motifs(on)) != 1:
        raise ValueError(f"--on names {len(own)} motifs; give the one under your pawn")
    pictures = [*own, *rivals_on]
    near = [*range(max(progress - _NEAR, 0), min(progress + _NEAR, last) + 1)]
    reaches = [[progress], *([[each] for each in rivals] or [near] * (players - 1))]
    places = [
        _places(game, reach, pictures[seat] if seat < len(pictures) else None)
        for seat, reach in enumerate(reaches)
    ]
    rng, heard = np.random.default_rng(seed), [*calls, *[0] * (players - 1 - len(calls))]
    positions = []
    for _ in range(count):
        order = heard if len(calls) == players - 1 else rng.permutation(heard).tolist()
        position = {"hands": [cards, *[None] * (players - 1)], "ticks_left": ticks_left}
        position |= {"calls": [0, *((1 << call) - 1 for call in order)], **_seated(places, rng)}
        positions.append(position)
    held = listed(f"{n} {MOTIF_NAMES[motif]}" for motif, n in enumerate(cards) if n)
    words = f"You hold {held}, on {MOTIF_NAMES[pictures[0]]} at progress {progress}, with "
    words += f"{counted(ticks_left, 'tick')} left. "
    if len(calls) == players - 1:
        words += f"Calls, clockwise: {listed(str(call or 'none') for call in calls)}."
    else:
        words += f"Calls heard: {listed(str(call) for call in calls if call)}."
    drawn = [
        *([] if rivals else [f"their places, within {_NEAR} squares of yours"]),
        *([] if rivals_on else ["their pictures"]),
    ]
    words += "\nDrawn anew for each rollout: " + "; ".join(["the rivals' cards", *drawn]) + "."
    return Situation(_rows(game, positions, seed), words)


def _home(game: Kaos) -> int:
    return game.parts["progress"].high


def _hand(text: str, players: int) -> list[int]:
    try:
        cards = parse_cards(text)
    except ValueError as error:
        raise ValueError(f"--hand: {error}") from None
    if sum(cards) != HAND_SIZE:
        raise ValueError(f"--hand has {counted(sum(cards), 'card')}; a hand has {HAND_SIZE}")
    if (most := max(cards)) > players:
        fault = f"--hand has {most} cards of {MOTIF_NAMES[cards.index(most)]}"
        raise ValueError(f"{fault}, but the deck of {players} players has {players}")
    return cards


def _places(game: Kaos, reach: Sequence[int], picture: int | None) -> list[tuple[int, int]]:
    """Each lane and progress at which a pawn may stand."""
    board, home = game.rules[0]["board"][: len(game.settings.board)], _home(game)
    found = [
        (lane, progress)
        for lane, motifs in enumerate(board)
        for progress in reach
        if picture in (None, motifs[min(progress, home - progress)])
    ]
    if picture is not None and not found:
        fault = f"no lane shows {MOTIF_NAMES[picture]} at progress {listed(map(str, reach))}"
        raise ValueError(f"{fault}; give your own board with --settings")
    return found


def _seated(places: list[list[tuple[int, int]]], rng: np.random.Generator) -> dict[str, list[int]]:
    """A place for each seat, in lanes of their own. Those with the least choice draw first."""
    for _ in range(100):
        chosen: dict[int, tuple[int, int]] = {}
        for seat in sorted(range(len(places)), key=lambda seat: len(places[seat])):
            taken = {lane for lane, _ in chosen.values()}
            if free := [place for place in places[seat] if place[0] not in taken]:
                chosen[seat] = free[rng.integers(len(free))]
        if len(chosen) == len(places):
            lanes, progress = zip(*(chosen[seat] for seat in range(len(places))), strict=True)
            return {"lanes": list(lanes), "progress": list(progress)}
    raise ValueError(
        "these pictures put two pawns in one lane of the board; check --on, --rivals and "
        "--rivals-on, or give your own board with --settings"
    )
