"""Functions that turn raw decisions and trials into statistics with confidence intervals.

The raw data are structured arrays with two kinds of row:

- A *decision* is a tick of a played game at which the policy had a penalty hand (see `DECISION`).
- A *trial* is the policy's action in one of the *fixed positions*, which are prepared positions
  with a penalty hand. It also has the outcomes of two rollouts from that position, one that starts
  with a dump and one that starts with a hold (see `TRIAL`).

Most statistics are computed per *cell*. A cell is one combination of picture cards and ticks left,
such as 3 cards with 1 tick left.

Rows from the same game or position are correlated, so the intervals treat whole games or positions
as the independent samples. The parameter `group` says which: it is "game" or "position".
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View, format_count
from kaos_env._core import make_game
from kaos_env.kaos import SuperKaos
from kaos_train._reports import Estimate, clustered_interval, mean_interval

from .played import NO_REVEAL
from .rollouts import ARMS, Trials

LATE, EARLY, _DEFAULT_TICKS = 2, 8, 15
"""In a round of 15 ticks, a tick is late with 2 or fewer ticks left, and early with 8 or more."""
_RESAMPLES = 1000
_MIN_SAMPLES = 30
"""The smallest number of games or positions for which we trust a confidence interval."""

MIN_DECISIONS = 1000
"""A cell with fewer decisions gets a star in the tables and a hollow dot in the plot."""
_MAX_TICKS_SHOWN = 16
_CONSECUTIVE_TICKS = 8
"""Even in a long round, `ticks_shown` includes every number of ticks left from 1 up to this one."""

Rows = NDArray[np.void]


def share(is_hit: NDArray[Any], groups: NDArray[Any]) -> View:
    """Return the fraction of true values in `is_hit`, with its counts and its confidence interval.

    `groups` gives the game or position of each value. Values in a group are correlated, so the
    interval is a Wilson interval with an effective sample size (see `clustered_interval`).
    """
    count, hits = len(is_hit), int(is_hit.sum())
    if not count:
        return View(count=0, hits=0, rate=np.nan, ci_low=np.nan, ci_high=np.nan)
    rate, cluster = hits / count, np.unique(groups, return_inverse=True)[1]
    low, high = clustered_interval(np.bincount(cluster, is_hit), np.bincount(cluster))
    return View(count=count, hits=hits, rate=rate, ci_low=low, ci_high=high)


def _card_counts_in(rows: Rows) -> list[int]:
    return list(map(int, np.unique(rows["picture_cards"])))


def _by_cell(rows: Rows) -> Iterator[tuple[View, Rows]]:
    """Yield `View(picture_cards, ticks_left)` and the cell's rows, for each non-empty cell."""
    for cards in _card_counts_in(rows):
        subset = rows[rows["picture_cards"] == cards]
        subset = subset[np.argsort(subset["ticks_left"], kind="stable")]
        ticks, starts = np.unique(subset["ticks_left"], return_index=True)
        for ticks_left, cell_rows in zip(
            ticks.tolist(), np.split(subset, starts[1:]), strict=False
        ):
            yield View(picture_cards=cards, ticks_left=ticks_left), cell_rows


def played_cells(decisions: Rows) -> list[View]:
    """Return the dump rate and two penalty rates for each cell of the played games.

    `penalty` is the share of decisions whose round ended with a penalty hand. `penalty_after_dump`
    counts only the dumps. Both leave out rounds that were truncated before their reveal.
    """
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
    """Return the dump rate of each cell in the fixed positions."""
    return [
        View(cell, dump=share(rows["dumped"], rows["position"]))
        for cell, rows in _by_cell(trials.ravel())
    ]


def early_and_late_thresholds(ticks: int, sand_spread: int) -> dict[str, int]:
    """Return which ticks count as early and as late in a round of `ticks` ticks.

    A tick is early with `early_from` or more ticks left, and late with `late_from` or fewer. Both
    thresholds scale with the round's length. The time may run out as many as `sand_spread` ticks
    sooner. A tick that could be the last one never counts as early.
    """
    late = max(round(ticks * LATE / _DEFAULT_TICKS), 1)
    early = max(math.ceil(ticks * EARLY / _DEFAULT_TICKS), sand_spread + 2, late + 1)
    return {"early_from": early, "late_from": late}


def early_and_late_rates(
    rows: Rows, group: str, early_from: int, late_from: int
) -> dict[str, View]:
    """Return the dump rates at the `early` ticks and at the `late` ticks of a round."""
    ticks_left = rows["ticks_left"]
    periods = {"early": rows[ticks_left >= early_from], "late": rows[ticks_left <= late_from]}
    return {name: share(subset["dumped"], subset[group]) for name, subset in periods.items()}


def early_and_late_cells(rows: Rows, group: str, picture_cards: range, facts: View) -> list[View]:
    """Return the early and the late dump rate for each number of picture cards.

    `facts` is the report's metadata, which has the thresholds `early_from` and `late_from`.
    """
    entries = []
    for cards in picture_cards:
        subset = rows[rows["picture_cards"] == cards]
        rates = early_and_late_rates(subset, group, facts.early_from, facts.late_from)
        entries.append(View(picture_cards=cards, **rates))
    return entries


def dump_times(rows: Rows, group: str, picture_cards: range, ticks: int) -> list[View]:
    """Return the dump time for each number of picture cards.

    The dump time is the threshold d for which the rule "dump with d or fewer ticks left" agrees
    with the most decisions. The smallest d wins a tie.

    The interval is a percentile bootstrap over games or positions. If several thresholds tie in a
    resample, the smallest counts towards the lower bound and the largest towards the upper bound.
    With too few games or positions, the interval is 0 to `ticks`.
    """
    from scipy.sparse import csr_array

    entries = []
    for cards in picture_cards:
        subset = rows[rows["picture_cards"] == cards]
        groups, group_index = np.unique(subset[group], return_inverse=True)
        # A dump votes +1 and a hold -1, so the best d has the largest sum of votes at ticks 1 to d.
        votes = 2.0 * subset["dumped"] - 1
        by_tick = csr_array((votes, (subset["ticks_left"], group_index)), (ticks + 1, len(groups)))
        best, low, high = int(np.cumsum(by_tick.sum(axis=1)).argmax()), 0, ticks
        if len(groups) >= _MIN_SAMPLES:
            scores = np.cumsum(
                [by_tick @ weights for weights in _bootstrap_weights(len(groups))], axis=1
            )
            low = min(best, int(np.quantile(scores.argmax(axis=1), 0.025, method="nearest")))
            largest_tied = ticks - scores[:, ::-1].argmax(axis=1)
            high = max(best, int(np.quantile(largest_tied, 0.975, method="nearest")))
        agrees = (subset["ticks_left"] <= best) == subset["dumped"]
        dump_time, agreement = (best, float(agrees.mean())) if len(subset) else (np.nan, np.nan)
        entry = View(picture_cards=cards, ticks_left=dump_time, ci_low=low, ci_high=high)
        entries.append(View(entry, count=len(subset), agreement=agreement))
    return entries


def _bootstrap_weights(count: int) -> Iterator[NDArray[np.intp]]:
    """Yield one array per bootstrap resample, which counts how often each item was sampled."""
    rng = np.random.default_rng(0)
    for _ in range(_RESAMPLES):
        yield np.bincount(rng.integers(count, size=count), minlength=count)


def rollout_cells(trials: Trials, outcomes: tuple[str, ...]) -> list[View]:
    """Return, for each cell, the mean outcomes after a dump and after a hold, and their difference.

    The difference, dump minus hold, is stored as `gain`. Its interval is a paired t interval over
    positions, after averaging over each position's rollouts. If there are few positions and all
    have the same gain, the interval would have zero width, so its bounds are set to NaN.
    """
    cells = []
    for cards in _card_counts_in(trials):
        for cell_trials in _trials_with_cards(trials, cards):
            cell = View(picture_cards=cards, ticks_left=int(cell_trials["ticks_left"][0, 0]))
            cell["pairs"] = cell_trials.size
            for outcome in outcomes:
                dump, hold = (cell_trials[f"{arm}_{outcome}"].mean(axis=0) for arm in ARMS)
                gain, low, high = mean_interval(dump - hold)
                if low == high and len(dump) < _MIN_SAMPLES:
                    low = high = np.nan
                means = {"dump": float(dump.mean()), "hold": float(hold.mean())}
                cell[outcome] = View(means, gain=gain, ci_low=low, ci_high=high)
            cells.append(cell)
    return cells


def crossovers(trials: Trials) -> list[View]:
    """Return, for each number of picture cards, the time from which a dump beats a hold.

    The gain at a tick is the squares moved after a dump minus the squares moved after a hold. The
    *crossover* is the number d for which the sum of the gains at 1, 2, ..., d ticks left is
    largest. It is 0 if no such sum is positive.

    `trials` has shape `[ticks, repeat, position]`, with the fewest ticks left first. The `repeat`
    axis has one entry for each pair of rollouts.

    The interval is a percentile bootstrap over positions. With too few positions to bootstrap, the
    interval is the whole round.
    """
    thresholds = np.array([0, *trials["ticks_left"][:, 0, 0]])
    entries = []
    for cards in _card_counts_in(trials):
        subset = _trials_with_cards(trials, cards)
        gains = (subset["dump_squares"] - subset["hold_squares"]).mean(axis=1)
        gain_sums = np.pad(gains.cumsum(axis=0), ((1, 0), (0, 0)))  # [threshold, position]
        positions = gain_sums.shape[1]
        resampled = [(gain_sums @ weights).argmax() for weights in _bootstrap_weights(positions)]
        low, high = np.quantile(thresholds[resampled], [0.025, 0.975], method="nearest").tolist()
        if positions < _MIN_SAMPLES:
            low, high = 0, int(thresholds[-1])
        best = int(thresholds[gain_sums.sum(axis=1).argmax()])
        entries.append(View(picture_cards=cards, ticks_left=best, ci_low=low, ci_high=high))
    return entries


def _trials_with_cards(trials: Trials, cards: int) -> Trials:
    return trials[:, :, trials["picture_cards"][0, 0] == cards]


def ticks_shown(ticks_per_round: int) -> list[int]:
    """Return the numbers of ticks left at which a policy is queried, in rising order.

    A round of up to 16 ticks uses every number. A longer round uses 1 to 8, and then up to 8 more
    numbers that are spaced geometrically up to `ticks_per_round`.
    """
    if ticks_per_round <= _MAX_TICKS_SHOWN:
        return list(range(1, ticks_per_round + 1))
    spaced_out = np.geomspace(
        _CONSECUTIVE_TICKS, ticks_per_round, _MAX_TICKS_SHOWN - _CONSECUTIVE_TICKS + 1
    )
    return sorted({*range(1, _CONSECUTIVE_TICKS), *map(round, spaced_out.tolist())})


def game_from_facts(facts: Mapping[str, Any]) -> SuperKaos:
    """Rebuild a report's game from its metadata. Missing settings take their default values."""
    return cast(SuperKaos, make_game(facts["game"], facts["settings"]))


def format_cards(cards: int) -> str:
    return format_count(cards, "picture card")


def gain_view(estimate: Estimate) -> View:
    """Return an estimate as a `View` with the keys `gain`, `ci_low` and `ci_high`."""
    return View(zip(("gain", "ci_low", "ci_high"), estimate, strict=True))
