"""Conversion of the `kaos advise` options, such as `--hand` and `--squares`, into observations.

Any value that is not given and has no default is sampled, separately for each observation.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kaos_env._base import format_count, format_list, whole_number
from kaos_env._core import Game, InnerBatch, in_version
from kaos_env._play import Observations
from kaos_env.kaos import HAND_SIZE, MOTIF_NAMES, Kaos, parse_cards, parse_motifs
from kaos_env.spin_race import SpinRace
from kaos_train._advice import Situation

MAX_OBSERVATIONS = 1024
"""The largest number of observations to sample for one situation."""
_RIVAL_RANGE = 3
"""If the rivals' progress is not given, it is sampled within this many squares of the player's."""


def _observe(game: Game, positions: list[dict[str, Any]], seed: int) -> Observations:
    """Start a game from each position, and return the observations of seat 0.

    They belong to version 0 of the game, so that the advice samples the rivals' swaps.
    """
    game = in_version(game, 0)
    # Check one position alone first, so that an error message does not name a game index.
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
    """Return a race situation with `count` observations, for the player who holds the top.

    `squares` starts with that player's square, and continues clockwise. `passes` is the number of
    times in a row that the top has been passed.
    """
    if not isinstance(game, SpinRace):
        raise ValueError(f"{game.title} does not take --squares; give --hand and --on")
    if len(squares) != game.num_players:
        raise ValueError(f"--squares has {len(squares)} squares for {game.num_players} players")
    passes = whole_number("--passes", passes, 0, game.num_players - 1)
    position = {"squares": list(squares), "holder": 0, "passes": passes}
    after = f", after {format_count(passes, 'pass', 'es')}" if passes else ""
    description = f"You hold the top on square {squares[0]}{after}. "
    description += (
        f"Rivals' squares, clockwise: {format_list(map(str, squares[1:]))}. "
        "The players' ages, which break ties, are sampled."
    )
    return Situation(_observe(game, [position] * count, seed), description)


def from_cards(
    game: Game,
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
    """Return a Kaos or Super Kaos situation during trading, with `count` observations.

    The keyword arguments are the options of `kaos advise` that have the same names.
    """
    if not isinstance(game, Kaos):
        raise ValueError(f"{game.title} does not take --hand; give --squares")
    players, ticks = game.num_players, game.settings.ticks_per_round
    max_progress = _winning_progress(game) - 1
    cards = _parse_hand(hand, players)
    progress = whole_number("--progress", progress, 0, max_progress)
    ticks_left = whole_number("--ticks-left", ticks if ticks_left is None else ticks_left, 1, ticks)
    calls = [whole_number("a number in --calls", call, 0, HAND_SIZE) for call in calls]
    rivals = [whole_number("a number in --rivals", value, 0, max_progress) for value in rivals]
    if len(calls) >= players:
        raise ValueError(f"--calls has {len(calls)} numbers, but there are {players - 1} rivals")
    if any(calls) and ticks_left == ticks:
        raise ValueError(
            "there are no calls in the first tick of a round; "
            "use --calls with a --ticks-left that is less than a whole round"
        )
    for flag, values in ("--rivals", rivals), ("--rivals-on", rivals_on):
        if len(values) not in (0, players - 1):
            raise ValueError(
                f"{flag} needs one value per rival, {players - 1} in all; got {len(values)}"
            )
    if len(own_motifs := parse_motifs(on)) != 1:
        raise ValueError(f"--on names {len(own_motifs)} motifs; give only the one under your pawn")
    motifs = [*own_motifs, *rivals_on]
    nearby = [
        *range(max(progress - _RIVAL_RANGE, 0), min(progress + _RIVAL_RANGE, max_progress) + 1)
    ]
    progress_ranges = [[progress], *([[value] for value in rivals] or [nearby] * (players - 1))]
    candidates = [
        _candidate_squares(game, progress_range, motifs[seat] if seat < len(motifs) else None)
        for seat, progress_range in enumerate(progress_ranges)
    ]
    rng, padded_calls = np.random.default_rng(seed), [*calls, *[0] * (players - 1 - len(calls))]
    positions = []
    for _ in range(count):
        rival_calls = (
            padded_calls if len(calls) == players - 1 else rng.permutation(padded_calls).tolist()
        )
        position = {"hands": [cards, *[None] * (players - 1)], "ticks_left": ticks_left}
        # A position stores each call as a bit mask of offered slots. Only the size of a call is
        # known, so a call of n cards is stored as the first n slots.
        position |= {
            "calls": [0, *((1 << call) - 1 for call in rival_calls)],
            **_sample_squares(candidates, rng),
        }
        positions.append(position)
    held = format_list(f"{n} {MOTIF_NAMES[motif]}" for motif, n in enumerate(cards) if n)
    description = f"You hold {held}. Your pawn is on {MOTIF_NAMES[motifs[0]]} at progress "
    description += f"{progress}, with {format_count(ticks_left, 'tick')} left. "
    if len(calls) == players - 1:
        description += f"Calls, clockwise: {format_list(str(call or 'none') for call in calls)}."
    else:
        description += f"Calls heard: {format_list(str(call) for call in calls if call)}."
    sampled = [
        *([] if rivals else [f"their progress, within {_RIVAL_RANGE} squares of yours"]),
        *([] if rivals_on else ["their picture motifs"]),
    ]
    description += "\nSampled for each rollout: " + "; ".join(["the rivals' cards", *sampled]) + "."
    return Situation(_observe(game, positions, seed), description)


def _winning_progress(game: Kaos) -> int:
    """Return the progress at which a pawn is home and wins."""
    return game.parts["progress"].high


def _parse_hand(text: str, players: int) -> list[int]:
    """Parse and check the text of `--hand`, and return the number of cards of each motif."""
    try:
        cards = parse_cards(text)
    except ValueError as error:
        raise ValueError(f"--hand: {error}") from None
    if sum(cards) != HAND_SIZE:
        raise ValueError(
            f"--hand has {format_count(sum(cards), 'card')}; a hand must have {HAND_SIZE}"
        )
    if (largest := max(cards)) > players:
        problem = f"--hand has {largest} cards of {MOTIF_NAMES[cards.index(largest)]}"
        raise ValueError(
            f"{problem}, but the deck for {players} players has only {players} of each motif"
        )
    return cards


def _candidate_squares(
    game: Kaos, progress_range: Sequence[int], picture_motif: int | None
) -> list[tuple[int, int]]:
    """Return every square on which a pawn may stand, as `(lane, progress)`.

    The progress is in `progress_range`. If `picture_motif` is given, the square must show it.
    """
    board, home = game.rules[0]["board"][: len(game.settings.board)], _winning_progress(game)
    squares = [
        (lane, progress)
        for lane, lane_motifs in enumerate(board)
        for progress in progress_range
        if picture_motif in (None, lane_motifs[min(progress, home - progress)])
    ]
    if picture_motif is not None and not squares:
        raise ValueError(
            f"no lane shows {MOTIF_NAMES[picture_motif]} at progress "
            f"{format_list(map(str, progress_range))}; if you play on a custom board, give it "
            "with --settings"
        )
    return squares


def _sample_squares(
    candidates: list[list[tuple[int, int]]], rng: np.random.Generator
) -> dict[str, list[int]]:
    """Sample a lane and a progress for each seat from its candidates, with no lane shared.

    The seats with the fewest candidates are sampled first. If a seat is left without a free lane,
    the sampling starts again, up to 100 times.
    """
    for _ in range(100):
        chosen: dict[int, tuple[int, int]] = {}
        for seat in sorted(range(len(candidates)), key=lambda seat: len(candidates[seat])):
            taken = {lane for lane, _ in chosen.values()}
            if free := [square for square in candidates[seat] if square[0] not in taken]:
                chosen[seat] = free[rng.integers(len(free))]
        if len(chosen) == len(candidates):
            lanes, progress = zip(*(chosen[seat] for seat in range(len(candidates))), strict=True)
            return {"lanes": list(lanes), "progress": list(progress)}
    raise ValueError(
        "these picture motifs would put two pawns in one lane; check --on, --rivals and "
        "--rivals-on. If you play on a custom board, give it with --settings"
    )
