"""The timing test, which changes only the time in the policy's observation.

To pass the test, a policy must show both of these effects:

1. Given the same hand, it dumps more often when shown the last tick than when shown an early tick.
2. It wins fewer games if it is shown a wrong time whenever it has a penalty hand.

This module measures both effects. The module `verdict` has the thresholds and some further checks.
A *decision* is a tick at which the policy has a penalty hand.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_agents.kaos import is_trading_with_penalty_hand, ticks_left, with_ticks_left
from kaos_env._base import View
from kaos_env._play import Actions, Actor, Indices, Observations, Opponents, Policy
from kaos_env.kaos import Kaos
from kaos_train._eval import match_summary, won
from kaos_train._reports import paired_interval

from .cells import early_and_late_rates, early_and_late_thresholds, gain_view, share, ticks_shown
from .kinds import penalty_hand_kinds, select_kind
from .played import Decisions, play_games, shown_time_field
from .verdict import LEARNED, decide_verdict


class WrongTimeActor(Actor):
    """An actor that shows its policy a wrong time whenever the policy has a penalty hand.

    The wrong time is uniformly random from 1 to `ticks_per_round`, leaving out the true time.
    """

    def __init__(self, seed: int, policy: Policy, rows: int, game: Any) -> None:
        super().__init__(policy, rows, game)
        self._time_rng, self._game = np.random.default_rng([seed, 1]), game

    def act(self, rows: Indices, observation: Observations, *rest: Any, **options: Any) -> Actions:
        has_penalty_hand = is_trading_with_penalty_hand(observation, self._game.variant)
        penalty_obs, ticks = observation[has_penalty_hand], self._game.settings.ticks_per_round
        shift = self._time_rng.integers(max(ticks - 1, 1), size=len(penalty_obs))
        observation = observation.copy()
        observation[has_penalty_hand] = with_ticks_left(
            penalty_obs, (ticks_left(penalty_obs) + shift) % ticks + 1, self._game
        )
        return super().act(rows, observation, *rest, **options)


def timing_test(
    policy: Policy,
    game: Kaos,
    opponents: Opponents,
    games: int,
    seed: int,
    advance: Callable[[int], object],
    default_opponents: bool = True,
) -> tuple[Decisions, View]:
    """Run the timing test.

    The policy plays `games` games with the true time, and as many with a wrong time. Both sets use
    the same deals and seats, so the gain in win rate has a paired t interval over games (see
    `paired_interval`). `default_opponents` says whether the opponents are the default `timed` bots.
    `advance` updates a progress bar, and is called with the number of games in each finished batch.

    Returns the decisions that were recorded in the games with the true time, and the test's
    statistics and verdict. `DumpReport.timing_test` stores the latter, and documents every key.
    """
    ticks = ticks_shown(game.settings.ticks_per_round)
    play = partial(play_games, policy, game, opponents, games, seed, advance)
    decisions, true_outcomes = play(shown_ticks=ticks)
    _, wrong_outcomes = play(make_actor=WrongTimeActor)

    thresholds = early_and_late_thresholds(ticks[-1], game.variant.sand_spread)
    early_from = min(thresholds["early_from"], ticks[-1])
    # There are two kinds of penalty hand: the penalty moves the pawn back, or the pawn stays.
    # `tested` names the kind on which the verdict is based.
    by_kind = {kind: select_kind(decisions, kind) for kind in penalty_hand_kinds(game)}
    results = View(
        games=games, tested=penalty_hand_kinds(game)[0], early_from=early_from, early_to=ticks[-1]
    )
    results |= _dump_rates(by_kind[results.tested], [t for t in ticks if t >= early_from])
    # `played_early` and `played_late` are the dump rates in normal play, with the true time.
    played_rates = early_and_late_rates(
        by_kind[results.tested], "game", early_from, thresholds["late_from"]
    )
    results |= {"played_early": played_rates["early"], "played_late": played_rates["late"]}
    results["true_time"] = View(match_summary(true_outcomes, game.num_players))
    results["wrong_time"] = View(match_summary(wrong_outcomes, game.num_players))
    results["win_gain"] = gain_view(paired_interval(won(true_outcomes) - won(wrong_outcomes)))
    results["curves"] = {kind: _curve(rows, ticks) for kind, rows in by_kind.items()}
    is_recurrent = hasattr(policy, "initial_state")
    results["verdict"], results["reason"] = decide_verdict(results, is_recurrent, default_opponents)
    results["learned_when"] = results.verdict == LEARNED  # whether the policy passed
    return decisions, results


def _dump_rates(rows: Decisions, early_ticks: Sequence[int]) -> dict[str, Any]:
    """Return the early and the late dump rate, and the rise from one to the other.

    The early rate is the mean over `early_ticks`. The late rate is for the last tick.
    """
    early = np.stack([rows[shown_time_field(tick)] for tick in early_ticks], axis=1)
    late, result = rows[shown_time_field(1)], dict[str, Any](decisions=len(rows))
    for name, rate in (
        ("dump_rate_early", share(early.ravel(), rows["game"].repeat(len(early_ticks)))),
        ("dump_rate_late", share(late, rows["game"])),
    ):
        result |= {name: rate.rate, f"{name}_ci_low": rate.ci_low, f"{name}_ci_high": rate.ci_high}
    return result | {"dump_rise": _mean_by_game(late - early.mean(axis=1), rows["game"])}


def _mean_by_game(differences: NDArray[np.float64], games: NDArray[np.int64]) -> View:
    """Return the mean of per-decision differences, with a cluster jackknife interval.

    Decisions in one game are correlated, so only games are independent. The mean is a ratio of two
    sums over games, which calls for a leave-one-game-out jackknife. The interval comes from
    applying `paired_interval` to the jackknife pseudo-values.

    The mean is stored under the key `gain`, like every difference in the report.
    """
    if not len(differences):
        return gain_view((np.nan, np.nan, np.nan))
    game_index, mean = np.unique(games, return_inverse=True)[1], differences.mean()
    residuals, sizes = np.bincount(game_index, differences - mean), np.bincount(game_index)
    pseudo_values = mean + (len(sizes) - 1) * residuals / np.maximum(sizes.sum() - sizes, 1)
    return gain_view((float(mean), *paired_interval(pseudo_values)[1:]))


def _curve(rows: Decisions, ticks: Sequence[int]) -> list[View]:
    """Return the dump rate over all `rows`, for each number of ticks left that was shown."""
    return [View(share(rows[shown_time_field(t)], rows["game"]), ticks_left=t) for t in ticks]
