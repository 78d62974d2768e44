"""Each policy alone against a table of each other one."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Group, RenderableType

from kaos_agents._core import Shipped, roster_of
from kaos_env._base import View, brief, fixed_seed
from kaos_env._play import weights_hash
from kaos_env.stored import picklable
from kaos_train import _reports
from kaos_train._config import Setup, measuring_setup
from kaos_train._parallel import Workers
from kaos_train._reports import CsvRows, Figure, Report, progress_bar

from .match import Outcomes, check_games, game_rows, match_summary, play_match, truncations, wins
from .policies import PolicyLike, as_policy, distinct_names
from .ratings import circles, fit_ratings
from .unreadable import answer_notes, counting_answers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TOURNAMENT_GAMES = 1000
MAX_POLICIES = 64


def tournament(
    policies: Sequence[PolicyLike] | Mapping[str, PolicyLike] | None = None,
    game: str | Setup | None = None,
    *,
    games: int = TOURNAMENT_GAMES,
    seed: int | None = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> "Tournament":
    """Play each policy alone against a table of each other one, and rate them.

    Args:
        policies: A list, or a mapping from names of your choice. By default bots and champion.
        game: The game's name. By default that of the first run folder or weights file given.
        games: Games for each pairing.
        seed: One seed, one result. None draws one, which the result records.
        workers: Local processes, by default as many as the cores allow.
        scheduler: The address of a Dask cluster to work on instead. The result is the same.
        progress: Whether to show a progress bar.
        **settings: The game's settings. They overrule those that a run brings.
    """
    games, seed = check_games(games), fixed_seed(seed)
    if not isinstance(policies, list | tuple | Mapping | None):
        raise ValueError(f"policies is {brief(policies)}; give a list of two or more")
    entries = list(policies.values() if isinstance(policies, Mapping) else policies or ())
    setup = measuring_setup(game, entries, settings)
    if policies is None:
        entries = list(dict.fromkeys([*roster_of(setup.game.name).baselines, Shipped("champion")]))
    if not 2 <= len(entries) <= MAX_POLICIES:
        raise ValueError(f"a tournament takes 2 to {MAX_POLICIES} policies, not {len(entries)}")
    players = [as_policy(entry, setup.game) for entry in entries]
    metadata = _reports.provenance(setup, seed, players)
    names = list(map(str, policies)) if isinstance(policies, Mapping) else distinct_names(players)
    pairings = list(permutations(range(len(players)), 2))
    jobs = [
        partial(
            counting_answers,
            {names[i]: players[i], names[j]: players[j]},
            partial(play_match, players[i], players[j], setup.game, games, _own_seed(seed, i, j)),
        )
        for i, j in pairings
    ]
    with Workers(workers, scheduler) as pool, progress_bar("Playing", len(jobs), progress) as done:
        pool.check(players, len(jobs))
        outcomes, answers = zip(*pool.map(jobs, done), strict=True)
    metadata["warnings"] += answer_notes(answers)
    hashes = [weights_hash(player) for player in players]
    return Tournament(names, hashes, dict(zip(pairings, outcomes, strict=True)), metadata)


def _own_seed(seed: int, row: int, column: int) -> int:
    """A pairing's seed. The ratings' intervals need pairings that share no deals."""
    return seed + ((row * MAX_POLICIES + column) << 192)


def _rounded(value: float, digits: int) -> float | None:
    return None if np.isnan(value) else round(float(value), digits)


@picklable
class Tournament(Report):
    """`win_rate[i, j]` is how often `names[i]` won alone among `names[j]`; the diagonal is NaN.

    `ratings` has the best first. A rating is None where no decided game supports one. In each of
    `circles`, each policy beats the next, and the last the first. A beats B if A's interval among
    Bs lies wholly above B's interval among As, counting only the decided games.
    """

    def __init__(
        self,
        names: list[str],
        hashes: list[str | None],
        outcomes: Mapping[tuple[int, int], Outcomes],
        metadata: dict[str, Any],
    ) -> None:
        self.names, self._outcomes, self._facts = names, outcomes, metadata
        self._players = metadata["settings"]["num_players"]
        self._games = len(outcomes[0, 1])
        self._wins, self._truncated = np.zeros((2, len(names), len(names)), np.int64)
        for cell, played in outcomes.items():
            self._wins[cell], self._truncated[cell] = wins(played), truncations(played)
        rates = self._wins / self._games, *_reports.share_interval(self._wins, self._games)
        self.win_rate, self.ci_low, self.ci_high = np.where(np.eye(len(names)), np.nan, rates)
        decided = self._games - self._truncated
        points, spread, expected = fit_ratings(self._wins, decided, self._players)
        self._order = np.argsort(-points, kind="stable").tolist()
        self.ratings = [
            View(
                policy=names[i],
                rating=_rounded(points[i], 1),
                ci_low=_rounded(points[i] - spread[i], 1),
                ci_high=_rounded(points[i] + spread[i], 1),
                weights_sha256=hashes[i],
            )
            for i in self._order
        ]
        misfits = abs(self.win_rate - expected * decided / self._games)
        self._misfit = _rounded(np.fmax.reduce(misfits, axis=None), 4)
        low, high = _reports.share_interval(self._wins, decided)
        self.circles = [[names[i] for i in ring] for ring in circles(low > high.T)]

    def _fair_shares(self) -> Any:
        return 1 / self._players * ((self._games - self._truncated) / self._games)

    def to_json(self) -> dict[str, Any]:
        pairings = [
            {
                "policy": self.names[cell[0]],
                "against": self.names[cell[1]],
                **match_summary(played, self._players),
            }
            for cell, played in self._outcomes.items()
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
        names, matches = self.names, self._outcomes.items()
        return game_rows("policy", ((names[i], names[j], played) for (i, j), played in matches))

    def _cross_play(self) -> RenderableType:
        rows: list[list[str]] = []
        for place, i in enumerate(self._order, 1):
            cells = [(i, j) for j in self._order]
            rates = map(_reports.percent, self.win_rate[i, self._order])
            rows.append([f"{place} {self.names[i]}", *rates])
            ranges = (_reports.percent_range(self.ci_low[c], self.ci_high[c]) for c in cells)
            rows.append(["", *(text.strip("-%") for text in ranges)])
            if self._truncated[i].any():
                rows += [["", *line] for line in zip(*map(self._cut, cells), strict=True)]
        notes = [
            f"Wins and 95% intervals, {self._games:,} games each. "
            f"The fair share is {_reports.percent(1 / self._players)} of the decided games."
        ]
        if self._truncated.any():
            notes.append(f"{self._truncated.sum():,} games were truncated (cut), so undecided.")
        notes += self._setting_notes()
        columns = ["alone", *(f"among {place + 1}" for place in range(len(self.names)))]
        return _reports.plain_table(f"Tournament in {self._headline()}", columns, rows, notes)

    def _provenance(self) -> Mapping[str, Any]:
        return self._facts

    def _caption(self) -> list[str]:
        cut = self._truncated.sum()
        total = f"{cut:,} of {self._games * len(self._outcomes):,}, marked as cut" if cut else ""
        return self._caption_with(total)

    def _cut(self, cell: tuple[int, int]) -> tuple[str, str]:
        """A pairing's truncated games and its own fair share, if it has such games."""
        cut, fair = self._truncated[cell], _reports.percent(self._fair_shares()[cell])
        return (f"{cut:,} cut", f"fair {fair}") if cut else ("", "")

    def table(self) -> RenderableType:
        rated = [r for r in self.ratings if r.rating is not None]
        if not rated:
            return Group(self._cross_play(), "", "No game was decided, so there are no ratings.")
        rows = [
            (r.policy, f"{r.rating:+.0f}", f"{r.ci_low:+.0f} to {r.ci_high:+.0f}") for r in rated
        ]
        notes = [
            f"The results go in a circle, which ratings cannot show: {circle[0]} beats "
            + ", which beats ".join([*circle[1:], circle[0]])
            + "."
            for circle in self.circles
        ] or ["No circle: no policy clearly beats one that leads back to it."]
        notes.append(
            f"The ratings miss a win rate by at most {100 * (self._misfit or 0):.1f} points."
        )
        if unrated := [r.policy for r in self.ratings if r.rating is None]:
            notes.append(f"No decided game links these to the rated ones: {', '.join(unrated)}.")
        ratings = _reports.plain_table("Ratings", ("policy", "Elo", "95% interval"), rows, notes)
        return Group(self._cross_play(), "", ratings)

    def draw(self, figure: Figure) -> None:
        count = len(self.names)
        row_height = 0.8 if self._truncated.any() else 0.6
        figure.set_size_inches(5.5 + 0.9 * count, 2.4 + row_height * count)
        grid, scale = figure.subplots(1, 2, sharey=True, width_ratios=[0.9 * count, 2.5])
        self._draw_grid(grid)
        ratings = [(r.rating, r.ci_low, r.ci_high) for r in self.ratings]
        points, low, high = np.array(ratings, np.float64).T
        for place in np.flatnonzero(np.isnan(points)):
            scale.text(0.5, place, "no rating", ha="center", transform=scale.get_yaxis_transform())
        if np.isnan(points).all():
            scale.set_xticks([])
        scale.errorbar(points, range(count), xerr=[points - low, high - points], fmt="o", capsize=3)
        scale.set_xlabel("Elo, with 95% intervals")
        scale.grid(axis="x")
        circle = "\nThe results go in a circle" if self.circles else ""
        figure.suptitle(f"Tournament in {self._headline()}{circle}")

    def _draw_grid(self, axes: "Axes") -> None:
        from matplotlib.colors import TwoSlopeNorm

        ranked, fair = np.ix_(self._order, self._order), self._fair_shares()
        rates, shade = self.win_rate[ranked], TwoSlopeNorm(1, 0, self._players)
        ratios = rates / np.where(fair, fair, np.nan)[ranked]
        axes.imshow(ratios, cmap="RdBu", norm=shade, aspect="auto")
        for row, column in np.argwhere(~np.isnan(rates)):
            rate, cell = rates[row, column], (self._order[row], self._order[column])
            ink = "white" if abs(shade(ratios[row, column]) - 0.5) > 0.3 else "black"
            interval = _reports.percent_range(self.ci_low[cell], self.ci_high[cell]).rstrip("%")
            interval = "\n".join([interval, *self._cut(cell)]).strip()
            axes.text(column, row, _reports.percent(rate), color=ink, ha="center", va="bottom")
            axes.text(column, row + 0.08, interval, color=ink, ha="center", va="top", size=7)
        names = [_reports.label(self.names[i], 28) for i in self._order]
        axes.set_yticks(range(len(names)), names)
        axes.set_xticks(range(len(names)), names, rotation=25, ha="right", rotation_mode="anchor")
        share = f"fair share {_reports.percent(1 / self._players)} of the decided games"
        axes.set(ylabel="wins alone", xlabel=f"among these ({share})")
