"""`evaluate` and its result: one policy's win rate against each of several opponents."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from rich.console import RenderableType

from kaos_agents._core import roster_of
from kaos_env._base import AnyPath, View, resolve_seed, whole_number
from kaos_env._core import Game
from kaos_env._play import Policy, Pool, flatten_policies, policy_name
from kaos_env.stored import picklable
from kaos_train import _reports
from kaos_train._config import Setup, StartPosition, as_start_position, evaluation_setup
from kaos_train._reports import CsvRows, Figure, Report

from .match import (
    Outcomes,
    check_games,
    fair_share_stats_of_row,
    game_rows,
    match_summary,
    play_match,
)
from .policies import (
    Opponent,
    PolicyLike,
    as_list,
    as_policy_or_pool,
    distinct_members,
    load_opponent,
    weights_hashes,
)
from .unreadable import answer_notes, play_and_count_answers

EVALUATION_GAMES = 2000
FIRST_EVAL_SEED = 2**32
"""Training seeds are always below this value, so seeds from here up give unseen deals."""


def evaluate(
    policy: PolicyLike | Pool,
    game: str | Setup | None = None,
    *,
    against: PolicyLike | Pool | Sequence[Opponent] | None = None,
    games: int = EVALUATION_GAMES,
    seed: int | None = 0,
    position: Mapping[str, Any] | AnyPath | StartPosition | None = None,
    seat: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> "Evaluation":
    """Measure a policy's win rate against each of several opponents.

    The policy takes one seat, and the opponent fills all the other seats. With N players, the
    policy has seat `i % N` in game `i`, unless a `position` is given. Every game is played until it
    has a winner or reaches the step limit.

    Args:
        policy: The policy to measure: an object with an `act` method, a built-in policy's name, a
            run folder or a weights file. A run folder or weights file also supplies the default
            game and settings. Its `max_cycles` is not used. From a `kaos_agents.Pool`, one policy
            is sampled for each game.
        game: The game's name: `"kaos"`, `"super_kaos"` or `"spin_race"`. If None, the game is taken
            from the first run folder or weights file among the policies.
        against: One opponent, or a list of opponents that are measured separately. An opponent is a
            policy in any form that `policy` accepts, or a `kaos_agents.Pool`. To seat different
            opponents in one game, use a nested list such as `[["timed", "miser", "timed"]]`. It has
            one policy for each rival, clockwise from `policy`. If None, the game's baseline bots
            are used.
        games: The number of games against each opponent.
        seed: The random seed. The same seed gives the same result. If None, a random seed is
            chosen and recorded in the result.
        position: The position from which every game starts: a dict like the one that `snapshot()`
            returns, or the path of a JSON or YAML file. Any fields that you omit are sampled for
            each game. If the position lists a value for each seat, `num_players` defaults to the
            length of that list. If None, the games are dealt as usual.
        seat: The seat that the policy keeps in every game, by default 0. It requires `position`.
        progress: Whether to show a progress bar on standard error, if that is a terminal.
        **settings: The game's settings, such as `num_players=4`. They override the settings that a
            run folder or weights file supplies.

    Returns:
        An `Evaluation` with one row per opponent.

    Raises:
        ValueError: If an argument or setting is invalid, or a policy cannot play the game.
    """
    games, seed = check_games(games), resolve_seed(seed)
    entries, start = as_list(against), as_start_position(position)
    setup = evaluation_setup(
        game, [policy, *flatten_policies(entries)], settings, start.assignments() if start else ()
    )
    start_args = _position_and_seat(start, seat, setup.game)
    measured = as_policy_or_pool(policy, setup.game)
    opponents = [
        load_opponent(entry, setup.game)
        for entry in entries or roster_of(setup.game.name).baselines
    ]
    by_name = distinct_members([measured, *opponents])
    metadata = _reports.provenance(setup, seed, by_name.values())
    if start:
        no_fair_share = dict.fromkeys(["fair_share", "ratio", "ratio_ci_low", "ratio_ci_high"])
        metadata |= {**no_fair_share, **start_args, "position_from": start.file}
    with _reports.progress_bar("Playing", games * len(opponents), progress) as advance:
        rows, outcomes = [], []
        for opponent in opponents:
            play = partial(
                play_match, measured, opponent, setup.game, games, seed, advance, **start_args
            )
            playing = set(map(id, flatten_policies([measured, opponent])))
            players = {name: member for name, member in by_name.items() if id(member) in playing}
            match_outcomes, answer_counts = play_and_count_answers(players, play)
            row = View(
                _result_row(measured, opponent, match_outcomes, setup.game.num_players) | metadata
            )
            if answer_counts:
                row["answers"] = answer_counts
            rows.append(row)
            outcomes.append(match_outcomes)
    return Evaluation(rows, outcomes)


def _position_and_seat(start: StartPosition | None, seat: int | None, game: Game) -> dict[str, Any]:
    """Return the `position` and `seat` keywords for `play_match`, or {} without a position."""
    if start is None:
        if seat is not None:
            raise ValueError(
                "a seat needs a position; without a position, the policy rotates through all seats"
            )
        return {}
    seat = whole_number("seat", 0 if seat is None else seat, 0, game.num_players - 1)
    return {"position": start.checked(game), "seat": seat}


def _result_row(
    policy: Policy | Pool, opponent: Any, outcomes: Outcomes, num_players: int
) -> dict[str, Any]:
    """Return the fields of one opponent's row in an `Evaluation`, except for the metadata."""
    seats = opponent if isinstance(opponent, list) else [opponent]
    return {
        "policy": policy_name(policy),
        "against": " + ".join(map(policy_name, seats)),
        **match_summary(outcomes, num_players),
        "mean_steps": float(outcomes["steps"].mean()),
        "weights_sha256": weights_hashes(policy),
        "against_sha256": weights_hashes(opponent),
    }


def _format_fair_share_and_ratio(score: View) -> tuple[str, str]:
    stats = fair_share_stats_of_row(score)
    return _reports.percent(stats["fair_share"]), _reports.format_ratio(stats["ratio"])


@picklable
class Evaluation(Report):
    """The result of `evaluate`: a sequence with one row per opponent.

    Select a row by its index or by the opponent's name, as in `result[0]` or `result["timed"]`.
    Read a row's fields as attributes or by key, as in `result[0].win_rate`. Print the result to see
    a table. Save it with `save_json`, `save_records` (a CSV file with one row per game) or
    `save_picture`.

    Each row has these fields:

    - `policy`, `against`: The names of the measured policy and of the opponent.
    - `games`, `wins`: The number of games played, and the number that the policy won.
    - `truncated`: The number of games without a winner. This happens when a game reaches the step
      limit, or when all seats are text agents and all of them forfeit (see `answers`).
    - `win_rate`, `ci_low`, `ci_high`: `wins / games`, and its 95% Wilson interval.
    - `fair_share`: The win rate of an average player, which is 1/N of the games that had a winner.
      It is None if the games started from a `position`.
    - `ratio`, `ratio_ci_low`, `ratio_ci_high`: `win_rate / fair_share`, and its 95% confidence
      interval. They are None if no game had a winner, or if the games started from a `position`.
    - `mean_steps`: The mean length of a game, in environment steps.
    - `weights_sha256`, `against_sha256`: The hashes of the policy's and the opponent's weights, or
      None for a policy without weights. For a pool or a list of policies, it is a list of hashes.
    - `game`, `settings`: The game's name, and a dict of all its settings.
    - `settings_from`: For each setting that differs from its default, where the value came from.
    - `warnings`: A list of warnings, such as that the networks were trained under different rules.
    - `seed`, `version`: The random seed, and the version of kaos-env.
    - `position`, `position_from`, `seat`: The starting position, its file (or None) and the
      policy's seat. They are present only if the games started from a `position`.
    - `answers`: A dict of counts for each text agent, present only if a text agent played.
      `decisions` counts the agent's decisions, and `retried` counts the repeated prompts.
      `unreadable` counts the decisions in which no answer could be parsed. A seat with such a
      decision forfeits the game. `forfeited` counts the forfeited wins, and is omitted if it is 0.
    """

    def __init__(self, scores: Sequence[View], outcomes: Sequence[Outcomes]) -> None:
        # A score is one row of the result. Pickles store the name `_scores`, so it cannot change.
        self._scores, self._outcomes = list(scores), list(outcomes)

    def __len__(self) -> int:
        return len(self._scores)

    def __iter__(self) -> Iterator[View]:
        return iter(self._scores)

    def __getitem__(self, key: int | str) -> View:
        if isinstance(key, str):
            return {score.against: score for score in reversed(self._scores)}[key]
        return self._scores[key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Evaluation) and self._scores == other._scores

    def to_json(self) -> list[dict[str, Any]]:
        """Return a list with one dict per opponent, which contains the fields of that row."""
        return [dict(score) for score in self]

    def records(self) -> CsvRows:
        """Return the column names and the rows of the CSV file, with one row per game."""
        matches = zip(self, self._outcomes, strict=True)
        columns, rows = game_rows("policy", ((s.policy, s.against, games) for s, games in matches))
        if start := self._describe_start():
            return (*columns, "start"), ((*row, start) for row in rows)
        return columns, rows

    def _describe_start(self) -> str:
        """Describe the starting position, or return "" if the games were dealt as usual."""
        if "position" not in self[0]:
            return ""
        return f"the position in {file}" if (file := self[0].position_from) else "a given position"

    def _title(self, policy: str) -> str:
        where = f", as seat {self[0].seat} of a position" if self._describe_start() else ""
        return f"{policy} in {self._headline()}{where}"

    def _setting_notes(self) -> list[str]:
        notes = [*super()._setting_notes(), *answer_notes(s.get("answers", {}) for s in self)]
        if start := self._describe_start():
            seat = self[0].seat
            notes.insert(0, f"Every game starts from {start}, with the policy in seat {seat}.")
        return notes

    def table(self) -> RenderableType:
        share_columns = () if self._describe_start() else ("fair share", "ratio")
        columns = "against", "games", "win rate", "95% interval", *share_columns, "truncated"
        rows = [
            (
                score.against,
                f"{score.games:,}",
                _reports.percent(score.win_rate),
                _reports.percent_range(score.ci_low, score.ci_high),
                *(_format_fair_share_and_ratio(score) if share_columns else ()),
                f"{score.truncated:,}",
            )
            for score in self
        ]
        note = _reports.TRUNCATION_NOTE if share_columns else "Nobody wins a truncated game."
        notes = [note] * any(score.truncated for score in self) + self._setting_notes()
        return _reports.plain_table(self._title(self[0].policy), columns, rows, notes, group_size=3)

    def _provenance(self) -> Mapping[str, Any]:
        return self[0]

    def _caption(self) -> list[str]:
        counts = [
            f"{score.truncated:,} against {score.against}" for score in self if score.truncated
        ]
        return self._caption_with_truncations(", ".join(counts))

    def draw(self, figure: Figure) -> None:
        """Draw a bar chart of the win rates, with confidence intervals and fair shares.

        Args:
            figure: An empty Matplotlib figure. This method sets its size.
        """
        figure.set_size_inches(8, 1.8 + 0.45 * len(self))
        axes, y = figure.subplots(), np.arange(len(self))
        rate, low, high = (
            100 * np.array([score[key] for score in self])
            for key in ("win_rate", "ci_low", "ci_high")
        )
        bars = axes.barh(y, rate, 0.6, xerr=[rate - low, high - rate], capsize=3)
        axes.bar_label(bars, [f"{value:.1f}%" for value in rate], padding=4)
        shares = (
            []
            if self._describe_start()
            else [100 * fair_share_stats_of_row(score)["fair_share"] for score in self]
        )
        if shares:
            fair_lines = axes.vlines(shares, y - 0.5, y + 0.5, "black", "dashed", linewidth=1)
            figure.legend([fair_lines], ["fair share"], loc="outside lower right", frameon=False)
        axes.set_yticks(y, [_reports.label(score.against) for score in self])
        axes.invert_yaxis()
        axes.set(xlim=(0, 1.12 * max([*high, *shares])), ylabel="against")
        axes.set_xlabel(f"win rate (%) in {self[0].games:,} games, with 95% confidence intervals")
        figure.suptitle(self._title(_reports.label(self[0].policy)))
