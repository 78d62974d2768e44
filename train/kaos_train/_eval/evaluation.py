"""How often a policy wins against tables of opponents."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from rich.console import RenderableType

from kaos_agents._core import roster_of
from kaos_env._base import AnyPath, View, fixed_seed, whole_number
from kaos_env._core import Game
from kaos_env._play import Policy, Pool, members, policies_at, policy_name, weights_hash
from kaos_env.stored import picklable
from kaos_train import _reports
from kaos_train._config import Setup, Start, as_start, measuring_setup
from kaos_train._reports import CsvRows, Figure, Report

from .match import Outcomes, check_games, game_rows, match_summary, play_match, shares_of
from .policies import Opponent, PolicyLike, as_list, as_policy, distinct_names, seated
from .unreadable import answer_notes, counting_answers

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
    position: Mapping[str, Any] | AnyPath | Start | None = None,
    seat: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> "Evaluation":
    """Measure a policy's win rate against each opponent. The policy takes each seat in turn.

    Args:
        policy: An object with `act`, a name, a run folder or a weights file. The last two bring
            their game and settings as defaults, all but `max_cycles`.
        game: The game's name. By default that of the first run folder or weights file given.
        against: One opponent or a list of them, by default the game's bots. Each fills all the
            other seats, and is a policy, a `Pool` or a list of N-1 policies.
        games: Games against each opponent.
        seed: One seed, one result. None draws one, which the result records.
        position: Where every game starts: a `snapshot()` or a part of one, or a JSON or YAML file
            of it. What it leaves out is drawn anew for each game. It gives the default player
            count, and the policy then keeps one seat.
        seat: That seat, by default 0. It needs a `position`.
        progress: Whether to show a progress bar.
        **settings: The game's settings. They overrule those that a run brings.
    """
    games, seed = check_games(games), fixed_seed(seed)
    entries, start = as_list(against), as_start(position)
    setup = measuring_setup(
        game, [policy, *entries], settings, start.assignments() if start else ()
    )
    fixed = _position_and_seat(start, seat, setup.game)
    player = as_policy(policy, setup.game)
    tables = [
        seated(entry, setup.game) for entry in entries or roster_of(setup.game.name).baselines
    ]
    everyone = {id(each): each for each in policies_at([player, *tables])}
    names = dict(zip(everyone, distinct_names(list(everyone.values())), strict=True))
    metadata = _reports.provenance(setup, seed, everyone.values())
    if start:
        no_share = dict.fromkeys(["fair_share", "ratio", "ratio_ci_low", "ratio_ci_high"])
        metadata |= {**no_share, **fixed, "position_from": start.file}
    with _reports.progress_bar("Playing", games * len(tables), progress) as advance:
        scores, outcomes = [], []
        for table in tables:
            match = partial(play_match, player, table, setup.game, games, seed, advance, **fixed)
            named = {names[id(each)]: each for each in policies_at([player, table])}
            played, answers = counting_answers(named, match)
            score = View(_score(player, table, played, setup.game.num_players) | metadata)
            if answers:
                score["answers"] = answers
            scores.append(score)
            outcomes.append(played)
    return Evaluation(scores, outcomes)


def _position_and_seat(start: Start | None, seat: int | None, game: Game) -> dict[str, Any]:
    """Both checked, or neither."""
    if start is None:
        if seat is not None:
            raise ValueError("a seat needs a position; without one the policy takes each in turn")
        return {}
    seat = whole_number("seat", 0 if seat is None else seat, 0, game.num_players - 1)
    return {"position": start.checked(game), "seat": seat}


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


def _against_the_fair_share(score: View) -> tuple[str, str]:
    shares = shares_of(score)
    return _reports.percent(shares["fair_share"]), _reports.times(shares["ratio"])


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
        matches = zip(self, self._outcomes, strict=True)
        columns, rows = game_rows("policy", ((s.policy, s.against, games) for s, games in matches))
        if start := self._start():
            return (*columns, "start"), ((*row, start) for row in rows)
        return columns, rows

    def _start(self) -> str:
        """The position that the games started from, in words. Empty if there was none."""
        if "position" not in self[0]:
            return ""
        return f"the position in {file}" if (file := self[0].position_from) else "a given position"

    def _title(self, policy: str) -> str:
        where = f", as seat {self[0].seat} of a position" if self._start() else ""
        return f"{policy} in {self._headline()}{where}"

    def _setting_notes(self) -> list[str]:
        notes = [*super()._setting_notes(), *answer_notes(s.get("answers", {}) for s in self)]
        if start := self._start():
            seat = self[0].seat
            notes.insert(0, f"Every game starts from {start}, with the policy in seat {seat}.")
        return notes

    def table(self) -> RenderableType:
        compared = () if self._start() else ("fair share", "ratio")
        columns = "against", "games", "win rate", "95% interval", *compared, "truncated"
        rows = [
            (
                score.against,
                f"{score.games:,}",
                _reports.percent(score.win_rate),
                _reports.percent_range(score.ci_low, score.ci_high),
                *(_against_the_fair_share(score) if compared else ()),
                f"{score.truncated:,}",
            )
            for score in self
        ]
        note = _reports.UNDECIDED if compared else "Nobody wins a truncated game."
        notes = [note] * any(score.truncated for score in self) + self._setting_notes()
        return _reports.plain_table(self._title(self[0].policy), columns, rows, notes, together=3)

    def _provenance(self) -> Mapping[str, Any]:
        return self[0]

    def _caption(self) -> list[str]:
        cut = [f"{score.truncated:,} against {score.against}" for score in self if score.truncated]
        return self._caption_with(", ".join(cut))

    def draw(self, figure: Figure) -> None:
        figure.set_size_inches(8, 1.8 + 0.45 * len(self))
        axes, places = figure.subplots(), np.arange(len(self))
        rate, low, high = (
            100 * np.array([score[key] for score in self])
            for key in ("win_rate", "ci_low", "ci_high")
        )
        bars = axes.barh(places, rate, 0.6, xerr=[rate - low, high - rate], capsize=3)
        axes.bar_label(bars, [f"{value:.1f}%" for value in rate], padding=4)
        shares = [] if self._start() else [100 * shares_of(score)["fair_share"] for score in self]
        if shares:
            fair = axes.vlines(shares, places - 0.5, places + 0.5, "black", "dashed", linewidth=1)
            figure.legend([fair], ["fair share"], loc="outside lower right", frameon=False)
        axes.set_yticks(places, [_reports.label(score.against) for score in self])
        axes.invert_yaxis()
        axes.set(xlim=(0, 1.12 * max([*high, *shares])), ylabel="against")
        axes.set_xlabel(f"wins, % of {self[0].games:,} games, with 95% intervals")
        figure.suptitle(self._title(_reports.label(self[0].policy)))
