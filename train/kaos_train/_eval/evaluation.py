"""How often a policy wins against tables of opponents."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from rich.console import RenderableType

from kaos_agents._core import roster_of
from kaos_env._base import View, fixed_seed
from kaos_env._play import Policy, Pool, members, policies_at, policy_name, weights_hash
from kaos_env.stored import picklable
from kaos_train._config import Setup, choose_setup, keyword_assignments
from kaos_train._reports import (
    CsvRows,
    Figure,
    Report,
    headline,
    label,
    percent,
    percent_range,
    plain_table,
    progress_bar,
    provenance,
    setting_notes,
    settings_text,
)

from .match import (
    GAME_COLUMNS,
    Outcomes,
    check_games,
    game_rows,
    match_summary,
    play_match,
    truncation_note,
)
from .policies import Opponent, PolicyLike, as_list, as_policy, seated

EVALUATION_GAMES = 2000
UNTRAINED_SEED = 2**32
"""A run's seed is lower, so none was trained on the deals of this seed or a higher one."""


def evaluate(
    policy: PolicyLike,
    game: str | Setup | None = None,
    *,
    against: PolicyLike | Pool | Sequence[Opponent] | None = None,
    games: int = EVALUATION_GAMES,
    seed: int | None = 0,
    progress: bool = False,
    **settings: Any,
) -> "Evaluation":
    """Play `games` games to their end against each opponent, going round the seats.

    A policy is an object with `act`, a name, a run folder or a weights file; the last two bring
    their game and settings as defaults, all but `max_cycles`. Each entry of `against` fills all the
    other seats: a policy, a `Pool`, or a list of N-1 policies. By default they are the game's bots.
    """
    games, seed = check_games(games), fixed_seed(seed)
    entries = as_list(against)
    setup = choose_setup(game, [policy, *entries], keyword_assignments(settings)).for_measuring()
    player = as_policy(policy, setup.game)
    tables = [
        seated(entry, setup.game) for entry in entries or roster_of(setup.game.name).baselines
    ]
    metadata = provenance(setup, seed, policies_at([player, *tables]))
    with progress_bar("Playing", games * len(tables), progress) as advance:
        outcomes = [play_match(player, table, setup.game, games, seed, advance) for table in tables]
    scores = [
        View(_score(player, table, played, setup.game.num_players) | metadata)
        for table, played in zip(tables, outcomes, strict=True)
    ]
    return Evaluation(scores, outcomes)


def _score(policy: Policy, table: Any, outcomes: Outcomes, players: int) -> dict[str, Any]:
    several = members(table)
    names = " + ".join(map(policy_name, several or [table]))
    return {
        "policy": policy_name(policy),
        "against": f"pool of {len(table)}" if isinstance(table, Pool) else names,
        **match_summary(outcomes, players),
        "mean_steps": float(outcomes["steps"].mean()),
        "weights_sha256": weights_hash(policy),
        "against_sha256": list(map(weights_hash, several)) if several else weights_hash(table),
    }


@picklable
class Evaluation(Report):
    """A score for each opponent, by place or by name: `result[0].win_rate`, `result["timed"]`."""

    def __init__(self, scores: Sequence[View], outcomes: Sequence[Outcomes]) -> None:
        self._scores, self._outcomes = list(scores), list(outcomes)

    def __len__(self) -> int:
        return len(self._scores)

    def __iter__(self) -> Iterator[View]:
        return iter(self._scores)

    def __getitem__(self, which: int | str) -> View:
        if isinstance(which, str):
            return {score.against: score for score in reversed(self._scores)}[which]
        return self._scores[which]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Evaluation) and self._scores == other._scores

    def to_json(self) -> list[dict[str, Any]]:
        return [dict(score) for score in self]

    def records(self) -> CsvRows:
        rows = (
            (score.policy, score.against, *row)
            for score, outcomes in zip(self, self._outcomes, strict=True)
            for row in game_rows(outcomes)
        )
        return ("policy", "against", *GAME_COLUMNS), rows

    def table(self) -> RenderableType:
        columns = "against", "games", "win rate", "95% interval", "fair share", "ratio", "truncated"
        rows = [
            (
                score.against,
                f"{score.games:,}",
                percent(score.win_rate),
                percent_range(score.ci_low, score.ci_high),
                percent(score.fair_share),
                f"{score.win_rate / score.fair_share:.2f}x",
                f"{score.truncated:,}",
            )
            for score in self
        ]
        cut_short = any(score.truncated for score in self)
        notes = ["A truncated game counts as not won."] if cut_short else []
        notes += setting_notes(self[0])
        return plain_table(
            f"{self[0].policy} in {headline(self[0])}", columns, rows, notes, together=3
        )

    def _settings(self) -> str:
        return settings_text(self[0])

    def _caption(self) -> list[str]:
        cut = [f"{score.truncated:,} against {score.against}" for score in self if score.truncated]
        return [*setting_notes(self[0]), truncation_note(", ".join(cut))]

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(8, 1.8 + 0.45 * len(self))
        axes, places = figure.subplots(), np.arange(len(self))
        rate, low, high = (
            100 * np.array([score[key] for score in self])
            for key in ("win_rate", "ci_low", "ci_high")
        )
        bars = axes.barh(places, rate, 0.6, xerr=[rate - low, high - rate], capsize=3)
        axes.bar_label(bars, [f"{value:.1f}%" for value in rate], padding=4)
        fair = axes.axvline(100 * self[0].fair_share, color="black", linestyle="--", linewidth=1)
        figure.legend([fair], ["fair share"], loc="outside lower right", frameon=False)
        axes.set_yticks(places, [label(score.against) for score in self])
        axes.invert_yaxis()
        axes.set(xlim=(0, 1.12 * max(high.max(), 100 * self[0].fair_share)), ylabel="against")
        axes.set_xlabel(f"wins, % of {self[0].games:,} games, with 95% intervals")
        figure.suptitle(f"{label(self[0].policy)} in {headline(self[0])}")
