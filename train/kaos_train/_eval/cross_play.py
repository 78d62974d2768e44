"""The cross-play tournament, in which each policy plays against each other policy."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Group, RenderableType

from kaos_agents._core import Shipped, roster_of
from kaos_env._base import View, resolve_seed, short_repr
from kaos_env._play import Pool, flatten_policies
from kaos_env.stored import picklable
from kaos_train import _reports
from kaos_train._config import Setup, evaluation_setup
from kaos_train._parallel import Workers
from kaos_train._reports import CsvRows, Figure, Report, progress_bar

from .match import Outcomes, check_games, game_rows, match_summary, play_match, truncations, wins
from .policies import (
    PolicyLike,
    as_policy_or_pool,
    distinct_members,
    distinct_names,
    weights_hashes,
)
from .ratings import find_cycles, fit_ratings
from .unreadable import answer_notes, play_and_count_answers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TOURNAMENT_GAMES = 1000
MAX_POLICIES = 64


def tournament(
    policies: Sequence[PolicyLike | Pool] | Mapping[str, PolicyLike | Pool] | None = None,
    game: str | Setup | None = None,
    *,
    games: int = TOURNAMENT_GAMES,
    seed: int | None = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> "Tournament":
    """Play a cross-play tournament between policies, and fit Elo ratings to the results.

    Every ordered pair of policies (A, B) is a pairing: A takes one seat, and copies of B fill all
    the other seats. A's seat rotates from game to game.

    Args:
        policies: A list of 2 to 64 policies, or a mapping from display names to policies. Each
            policy is an object with an `act` method, a built-in policy's name, a run folder, a
            weights file or a `kaos_agents.Pool`. If None, the game's baseline bots and `champion`
            play.
        game: The game's name: `"kaos"`, `"super_kaos"` or `"spin_race"`. If None, the game is taken
            from the first run folder or weights file among the policies.
        games: The number of games in each pairing.
        seed: The random seed. The same seed gives the same result. If None, a random seed is
            chosen and recorded in the result.
        workers: The number of local worker processes. If None, it is chosen from the available
            cores.
        scheduler: The address of a Dask scheduler. If given, the work runs on that cluster instead
            of in local processes, with the same result. It cannot be combined with `workers`.
        progress: Whether to show a progress bar on standard error, if that is a terminal.
        **settings: The game's settings, such as `num_players=4`. They override the settings that a
            run folder or weights file supplies.

    Returns:
        A `Tournament` with the matrix of win rates and the ratings.

    Raises:
        ValueError: If an argument or setting is invalid, or a policy cannot play the game.
    """
    games, seed = check_games(games), resolve_seed(seed)
    if not isinstance(policies, list | tuple | Mapping | None):
        raise ValueError(
            f"policies must be a list or mapping of policies; got {short_repr(policies)}"
        )
    entries = list(policies.values() if isinstance(policies, Mapping) else policies or ())
    setup = evaluation_setup(game, entries, settings)
    if policies is None:
        entries = list(dict.fromkeys([*roster_of(setup.game.name).baselines, Shipped("champion")]))
    if not 2 <= len(entries) <= MAX_POLICIES:
        raise ValueError(f"a tournament needs 2 to {MAX_POLICIES} policies; got {len(entries)}")
    loaded = [as_policy_or_pool(entry, setup.game) for entry in entries]
    metadata = _reports.provenance(setup, seed, flatten_policies(loaded))
    names = list(map(str, policies)) if isinstance(policies, Mapping) else distinct_names(loaded)
    pairings = list(permutations(range(len(loaded)), 2))
    players = [_players(name, entry) for name, entry in zip(names, loaded, strict=True)]
    # Each job plays one pairing. If a text agent plays, the job also counts its unreadable answers.
    jobs = [
        partial(
            play_and_count_answers,
            players[i] | players[j],
            partial(play_match, loaded[i], loaded[j], setup.game, games, _pairing_seed(seed, i, j)),
        )
        for i, j in pairings
    ]
    with (
        Workers(workers, scheduler) as pool,
        progress_bar("Playing", len(jobs), progress) as advance,
    ):
        pool.check(loaded, len(jobs))
        outcomes, answer_counts = zip(*pool.map(jobs, advance), strict=True)
    metadata["warnings"] += answer_notes(answer_counts)
    hashes = list(map(weights_hashes, loaded))
    return Tournament(names, hashes, dict(zip(pairings, outcomes, strict=True)), metadata)


def _players(name: str, entry: object) -> dict[str, Any]:
    """Return the policies of one of the tournament's entries, by their names in the notes."""
    if not isinstance(entry, Pool):
        return {name: entry}
    return {f"{member} in {name}": policy for member, policy in distinct_members([entry]).items()}


def _pairing_seed(seed: int, row: int, column: int) -> int:
    """Return the seed of one pairing.

    Each pairing gets different deals, because the confidence intervals of the ratings assume that
    the pairings are independent.
    """
    # The shift puts the pairing's number above the bits that `play_match` uses for its batches.
    return seed + ((row * MAX_POLICIES + column) << 192)


def _rounded(value: float, digits: int) -> float | None:
    """Round a value, or return None if it is NaN."""
    return None if np.isnan(value) else round(float(value), digits)


@picklable
class Tournament(Report):
    """The result of `tournament`: a matrix of cross-play win rates, and Elo ratings.

    Print the result to see both as tables. Save it with `save_json`, `save_records` (a CSV file
    with one row per game) or `save_picture`.

    Attributes:
        names: The policies' names, in the order in which the policies were given.
        win_rate: A float array of shape `[len(names), len(names)]`. Entry `[i, j]` is the win rate
            of `names[i]` when `names[j]` fills all the other seats. The diagonal is NaN.
        ci_low: The lower bounds of the 95% Wilson intervals of `win_rate`, in the same shape.
        ci_high: The upper bounds of those intervals.
        ratings: A list with one row per policy, best first. A row has the fields `policy` (the
            name), `rating` (on the Elo scale, with a mean of 0), `ci_low` and `ci_high` (its 95%
            confidence interval), and `weights_sha256` (None for a policy without weights, and a
            list for a pool). Games
            without a winner say nothing about strength. If such games split the policies into
            groups that cannot be compared, only the largest group is rated. For the other policies,
            the rating and its interval are None.
        circles: Non-transitive cycles in the results, each as a list of names. Each policy in a
            cycle beats the next, and the last beats the first. Here, A beats B if A's win rate
            against B is clearly higher than B's win rate against A: their confidence intervals do
            not overlap. This comparison ignores truncated games. If several cycles are connected
            through shared policies, only the shortest is listed.
    """

    def __init__(
        self,
        names: list[str],
        hashes: Sequence[object],
        outcomes: Mapping[tuple[int, int], Outcomes],
        metadata: dict[str, Any],
    ) -> None:
        # Pickles store the attributes' names, so they cannot change. `_facts` is the metadata,
        # `_players` is the number of players, and `_misfit` is `largest_misfit` in `to_json`.
        self.names, self._outcomes, self._facts = names, outcomes, metadata
        self._players = metadata["settings"]["num_players"]
        self._games = len(outcomes[0, 1])
        self._wins, self._truncated = np.zeros((2, len(names), len(names)), np.int64)
        for cell, match in outcomes.items():
            self._wins[cell], self._truncated[cell] = wins(match), truncations(match)
        rates = self._wins / self._games, *_reports.wilson_interval(self._wins, self._games)
        self.win_rate, self.ci_low, self.ci_high = np.where(np.eye(len(names)), np.nan, rates)
        decided = self._games - self._truncated
        points, half_width, expected = fit_ratings(self._wins, decided, self._players)
        self._order = np.argsort(-points, kind="stable").tolist()
        self.ratings = [
            View(
                policy=names[i],
                rating=_rounded(points[i], 1),
                ci_low=_rounded(points[i] - half_width[i], 1),
                ci_high=_rounded(points[i] + half_width[i], 1),
                weights_sha256=hashes[i],
            )
            for i in self._order
        ]
        residuals = abs(self.win_rate - expected * decided / self._games)
        self._misfit = _rounded(np.fmax.reduce(residuals, axis=None), 4)
        low, high = _reports.wilson_interval(self._wins, decided)
        self.circles = [[names[i] for i in cycle] for cycle in find_cycles(low > high.T)]

    def _fair_shares(self) -> Any:
        """Return a matrix of each pairing's fair share, which is lower if games were truncated."""
        return 1 / self._players * ((self._games - self._truncated) / self._games)

    def to_json(self) -> dict[str, Any]:
        """Return the result as a dict that can be written as JSON.

        Returns:
            A dict with the keys `policies`, `fair_share` (None if any game was truncated),
            `pairings`, `ratings`, `largest_misfit` and `circles`, plus the game, its settings, the
            warnings, the seed and the version. `largest_misfit` is the largest difference between a
            measured win rate and the win rate that the ratings predict.
        """
        pairings = [
            {
                "policy": self.names[cell[0]],
                "against": self.names[cell[1]],
                **match_summary(match, self._players),
            }
            for cell, match in self._outcomes.items()
        ]
        return {
            "policies": self.names,
            "fair_share": None if self._truncated.any() else 1 / self._players,
            "pairings": pairings,
            "ratings": [dict(rating) for rating in self.ratings],
            "largest_misfit": self._misfit,
            "circles": self.circles,
            **self._facts,
        }

    def records(self) -> CsvRows:
        """Return the column names and the rows of the CSV file, with one row per game."""
        names, matches = self.names, self._outcomes.items()
        return game_rows("policy", ((names[i], names[j], match) for (i, j), match in matches))

    def _cross_play_table(self) -> RenderableType:
        """Return the matrix of win rates as a table, with the best-rated policy first."""
        rows: list[list[str]] = []
        for rank, i in enumerate(self._order, 1):
            cells = [(i, j) for j in self._order]
            rates = map(_reports.percent, self.win_rate[i, self._order])
            rows.append([f"{rank} {self.names[i]}", *rates])
            intervals = (_reports.percent_range(self.ci_low[c], self.ci_high[c]) for c in cells)
            rows.append(["", *(text.strip("-%") for text in intervals)])
            if self._truncated[i].any():
                rows += [
                    ["", *line] for line in zip(*map(self._truncation_labels, cells), strict=True)
                ]
        notes = [
            "The row's policy has one seat, and the column's policy has all the others.",
            f"Win rates and 95% confidence intervals are from {self._games:,} games per pairing. "
            f"The fair share is {_reports.percent(1 / self._players)} of the games with a winner.",
        ]
        if truncated := self._truncated.sum():
            notes.append(
                f"{_reports.format_truncated(truncated)} without a winner. "
                "This lowers a pairing's fair share to the value marked 'fair'."
            )
        notes += self._setting_notes()
        columns = ["policy", *(f"against {rank + 1}" for rank in range(len(self.names)))]
        return _reports.plain_table(f"Tournament in {self._headline()}", columns, rows, notes)

    def _provenance(self) -> Mapping[str, Any]:
        return self._facts

    def _caption(self) -> list[str]:
        truncated = self._truncated.sum()
        count_text = (
            f"{truncated:,} of {self._games * len(self._outcomes):,}, as marked in the cells"
            if truncated
            else ""
        )
        return self._caption_with_truncations(count_text)

    def _truncation_labels(self, cell: tuple[int, int]) -> tuple[str, str]:
        """Return labels like ("12 truncated", "fair 16.5%"), or ("", "") without truncation."""
        truncated, fair_share = self._truncated[cell], _reports.percent(self._fair_shares()[cell])
        return (f"{truncated:,} truncated", f"fair {fair_share}") if truncated else ("", "")

    def table(self) -> RenderableType:
        rated = [r for r in self.ratings if r.rating is not None]
        if not rated:
            return Group(
                self._cross_play_table(), "", "No game had a winner, so there are no ratings."
            )
        rows = [
            (r.policy, f"{r.rating:+.0f}", f"{r.ci_low:+.0f} to {r.ci_high:+.0f}") for r in rated
        ]
        notes = [
            f"The results contain a cycle, which ratings cannot express: {cycle[0]} beats "
            + ", which beats ".join([*cycle[1:], cycle[0]])
            + "."
            for cycle in self.circles
        ] or ["The results contain no clear cycle, such as A beats B, B beats C and C beats A."]
        notes.append(
            "The win rates that the ratings predict differ from the measured ones by at most "
            f"{100 * (self._misfit or 0):.1f} percentage points."
        )
        if unrated := [r.policy for r in self.ratings if r.rating is None]:
            notes.append(
                "These policies have no rating, because none of their games with a rated policy "
                f"had a winner: {', '.join(unrated)}."
            )
        ratings = _reports.plain_table("Ratings", ("policy", "Elo", "95% interval"), rows, notes)
        return Group(self._cross_play_table(), "", ratings)

    def draw(self, figure: Figure) -> None:
        """Draw the win rates as a heatmap, with the ratings beside it.

        Args:
            figure: An empty Matplotlib figure. This method sets its size.
        """
        count = len(self.names)
        row_height = 0.8 if self._truncated.any() else 0.6
        figure.set_size_inches(5.5 + 0.9 * count, 2.4 + row_height * count)
        heatmap, elo_axes = figure.subplots(1, 2, sharey=True, width_ratios=[0.9 * count, 2.5])
        self._draw_heatmap(heatmap)
        ratings = [(r.rating, r.ci_low, r.ci_high) for r in self.ratings]
        points, low, high = np.array(ratings, np.float64).T
        for rank in np.flatnonzero(np.isnan(points)):
            elo_axes.text(
                0.5, rank, "no rating", ha="center", transform=elo_axes.get_yaxis_transform()
            )
        if np.isnan(points).all():
            elo_axes.set_xticks([])
        elo_axes.errorbar(
            points, range(count), xerr=[points - low, high - points], fmt="o", capsize=3
        )
        elo_axes.set_xlabel("Elo rating, with 95% interval")
        elo_axes.grid(axis="x")
        cycle_note = "\nThe results contain a cycle" if self.circles else ""
        figure.suptitle(f"Tournament in {self._headline()}{cycle_note}")

    def _draw_heatmap(self, axes: "Axes") -> None:
        """Draw the matrix of win rates, coloured by the ratio of win rate to fair share."""
        from matplotlib.colors import TwoSlopeNorm

        ranked, fair_shares = np.ix_(self._order, self._order), self._fair_shares()
        rates, norm = self.win_rate[ranked], TwoSlopeNorm(1, 0, self._players)
        ratios = rates / np.where(fair_shares, fair_shares, np.nan)[ranked]
        axes.imshow(ratios, cmap="RdBu", norm=norm, aspect="auto")
        for row, column in np.argwhere(~np.isnan(rates)):
            rate, cell = rates[row, column], (self._order[row], self._order[column])
            colour = "white" if abs(norm(ratios[row, column]) - 0.5) > 0.3 else "black"
            interval = _reports.percent_range(self.ci_low[cell], self.ci_high[cell]).rstrip("%")
            interval = "\n".join([interval, *self._truncation_labels(cell)]).strip()
            axes.text(column, row, _reports.percent(rate), color=colour, ha="center", va="bottom")
            axes.text(column, row + 0.08, interval, color=colour, ha="center", va="top", size=7)
        names = [_reports.label(self.names[i], 28) for i in self._order]
        axes.set_yticks(range(len(names)), names)
        axes.set_xticks(range(len(names)), names, rotation=25, ha="right", rotation_mode="anchor")
        share_text = f"fair share {_reports.percent(1 / self._players)} of the games with a winner"
        axes.set(ylabel="policy in one seat", xlabel=f"policy in the other seats\n({share_text})")
