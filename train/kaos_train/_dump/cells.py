"""From raw rows to cells: one for each count of picture cards and number of ticks left."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View, counted
from kaos_env._core import make_game
from kaos_env.kaos import SuperKaos
from kaos_train._reports import Estimate, clustered_interval, mean_interval

from .played import NO_REVEAL
from .rollouts import ARMS, Trials

LATE, EARLY, _OF = 2, 8, 15
"""In the rulebook's hourglass: the last ticks, and the fewest ticks left that are early."""
_RESAMPLES = 1000
_FEW_POSITIONS = 30
"""Fewer can all agree by chance, and are too few to resample."""

MIN_DECISIONS = 1000
"""A cell with fewer decisions is marked as thin."""
_MAX_TICKS_SHOWN = 16
_NEAR_THE_END = 8

Rows = NDArray[np.void]


def share(hit: NDArray[Any], groups: NDArray[Any]) -> View:
    """The rate of hits with its interval, for rows that are independent only between groups."""
    count, hits = len(hit), int(hit.sum())
    if not count:
        return View(count=0, hits=0, rate=np.nan, ci_low=np.nan, ci_high=np.nan)
    rate, group = hits / count, np.unique(groups, return_inverse=True)[1]
    low, high = clustered_interval(np.bincount(group, hit), np.bincount(group))
    return View(count=count, hits=hits, rate=rate, ci_low=low, ci_high=high)


def _cards_in(rows: Rows) -> list[int]:
    return list(map(int, np.unique(rows["picture_cards"])))


def _by_cell(rows: Rows) -> Iterator[tuple[View, Rows]]:
    for cards in _cards_in(rows):
        held = rows[rows["picture_cards"] == cards]
        held = held[np.argsort(held["ticks_left"], kind="stable")]
        ticks, starts = np.unique(held["ticks_left"], return_index=True)
        for sand, cell in zip(ticks.tolist(), np.split(held, starts[1:]), strict=False):
            yield View(picture_cards=cards, ticks_left=sand), cell


def played_cells(decisions: Rows) -> list[View]:
    cells = []
    for cell, rows in _by_cell(decisions):
        revealed = rows[rows["penalty"] != NO_REVEAL]
        dumped = revealed[revealed["dumped"] == 1]
        cell["dump"] = share(rows["dumped"], rows["game"])
        cell["penalty"] = share(revealed["penalty"], revealed["game"])
        cell["penalty_after_dump"] = share(dumped["penalty"], dumped["game"])
        cells.append(cell)
    return cells


def position_cells(trials: Trials) -> list[View]:
    return [
        View(cell, dump=share(rows["dumped"], rows["position"]))
        for cell, rows in _by_cell(trials.ravel())
    ]


def early_and_late(ticks: int, sand_spread: int) -> dict[str, int]:
    """The two ends of a round that the summary compares. No early tick can be the last."""
    late = max(round(ticks * LATE / _OF), 1)
    early = max(math.ceil(ticks * EARLY / _OF), sand_spread + 2, late + 1)
    return {"early_from": early, "late_from": late}


def rates_at_the_ends(rows: Rows, group: str, early_from: int, late_from: int) -> dict[str, View]:
    """The dump rates `early` in a round and `late`."""
    sand = rows["ticks_left"]
    ends = {"early": rows[sand >= early_from], "late": rows[sand <= late_from]}
    return {name: share(end["dumped"], end[group]) for name, end in ends.items()}


def timing(rows: Rows, group: str, picture_cards: range, facts: View) -> list[View]:
    """For each count of picture cards, the dump rate early in a round and late."""
    found = []
    for cards in picture_cards:
        held = rows[rows["picture_cards"] == cards]
        shares = rates_at_the_ends(held, group, facts.early_from, facts.late_from)
        found.append(View(picture_cards=cards, **shares))
    return found


def dump_times(rows: Rows, group: str, picture_cards: range, ticks: int) -> list[View]:
    """For each count of picture cards, the clock that agrees with the most decisions.

    The interval is a bootstrap over groups, and takes in all clocks that agree equally well.
    """
    from scipy.sparse import csr_array

    found = []
    for cards in picture_cards:
        held = rows[rows["picture_cards"] == cards]
        groups, member = np.unique(held[group], return_inverse=True)
        votes = 2.0 * held["dumped"] - 1
        by_tick = csr_array((votes, (held["ticks_left"], member)), (ticks + 1, len(groups)))
        best, low, high = int(np.cumsum(by_tick.sum(axis=1)).argmax()), 0, ticks
        if len(groups) >= _FEW_POSITIONS:
            sums = np.cumsum([by_tick @ times for times in _resamples(len(groups))], axis=1)
            low = min(best, int(np.quantile(sums.argmax(axis=1), 0.025, method="nearest")))
            last = ticks - sums[:, ::-1].argmax(axis=1)
            high = max(best, int(np.quantile(last, 0.975, method="nearest")))
        fits = (held["ticks_left"] <= best) == held["dumped"]
        time, agreement = (best, float(fits.mean())) if len(held) else (np.nan, np.nan)
        entry = View(picture_cards=cards, ticks_left=time, ci_low=low, ci_high=high)
        found.append(View(entry, count=len(held), agreement=agreement))
    return found


def _resamples(count: int) -> Iterator[NDArray[np.intp]]:
    """For each draw of a bootstrap, how often it takes each of `count` groups."""
    rng = np.random.default_rng(0)
    for _ in range(_RESAMPLES):
        yield np.bincount(rng.integers(count, size=count), minlength=count)


def rollout_cells(trials: Trials, outcomes: tuple[str, ...]) -> list[View]:
    """Each outcome's mean after a dump and after a hold, and the `gain` of the first."""
    cells = []
    for cards in _cards_in(trials):
        for level in _holding(trials, cards):
            cell = View(picture_cards=cards, ticks_left=int(level["ticks_left"][0, 0]))
            cell["pairs"] = level.size
            for outcome in outcomes:
                dump, hold = (level[f"{arm}_{outcome}"].mean(axis=0) for arm in ARMS)
                gain, low, high = mean_interval(dump - hold)
                if low == high and len(dump) < _FEW_POSITIONS:
                    low = high = np.nan
                means = {"dump": float(dump.mean()), "hold": float(hold.mean())}
                cell[outcome] = View(means, gain=gain, ci_low=low, ci_high=high)
            cells.append(cell)
    return cells


def crossovers(trials: Trials) -> list[View]:
    """For each count of picture cards, the ticks left from which a dump gains more squares.

    That is the d for which the gains at 1 to d ticks add up to the most, and 0 if every such sum
    is a loss. The interval is a bootstrap over positions. The trials' ticks must rise.
    """
    thresholds = np.array([0, *trials["ticks_left"][:, 0, 0]])
    found = []
    for cards in _cards_in(trials):
        held = _holding(trials, cards)
        gains = (held["dump_squares"] - held["hold_squares"]).mean(axis=1)
        sums = np.pad(gains.cumsum(axis=0), ((1, 0), (0, 0)))
        count = sums.shape[1]
        again = [(sums @ times).argmax() for times in _resamples(count)]
        low, high = np.quantile(thresholds[again], [0.025, 0.975], method="nearest").tolist()
        if count < _FEW_POSITIONS:
            low, high = 0, int(thresholds[-1])
        best = int(thresholds[sums.sum(axis=1).argmax()])
        found.append(View(picture_cards=cards, ticks_left=best, ci_low=low, ci_high=high))
    return found


def _holding(trials: Trials, cards: int) -> Trials:
    return trials[:, :, trials["picture_cards"][0, 0] == cards]


def ticks_shown(ticks_per_round: int) -> list[int]:
    """Every number of ticks left. Of a long round: the last ones, and then ever wider steps."""
    if ticks_per_round <= _MAX_TICKS_SHOWN:
        return list(range(1, ticks_per_round + 1))
    wider = np.geomspace(_NEAR_THE_END, ticks_per_round, _MAX_TICKS_SHOWN - _NEAR_THE_END + 1)
    return sorted({*range(1, _NEAR_THE_END), *map(round, wider.tolist())})


def game_of(facts: Mapping[str, Any]) -> SuperKaos:
    """The rules of a report. An old one lacks the newer settings, which had their defaults."""
    return cast(SuperKaos, make_game(facts["game"], facts["settings"]))


def cards_words(cards: int) -> str:
    return counted(cards, "picture card")


def gain_view(estimate: Estimate) -> View:
    return View(zip(("gain", "ci_low", "ci_high"), estimate, strict=True))
