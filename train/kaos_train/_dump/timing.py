"""The timing test, which changes only the time that a policy is shown.

A policy has learned when to dump if both of these hold:

1. In the same hands, it dumps more when shown the last tick than when shown much time.
2. It wins fewer games when the time that it is shown in penalty hands is wrong.

This module measures both, and `verdict` judges the figures.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_env._play import Actions, Actor, Indices, Observations, Opponents, Policy
from kaos_env.kaos import Kaos
from kaos_train._eval import match_summary, won
from kaos_train._reports import paired_interval

from .cells import early_and_late, gain_view, rates_at_the_ends, share, ticks_shown
from .hands import faces_the_penalty, ticks_left, with_time
from .kinds import kinds_in, of_kind
from .played import Decisions, play_games, shown_column
from .verdict import LEARNED, verdict_of


class WrongTimeActor(Actor):
    """In each penalty hand, shows the policy a time drawn uniformly from all but the true one."""

    def __init__(self, seed: int, policy: Policy, rows: int, game: Any) -> None:
        super().__init__(policy, rows, game)
        self._times, self._game = np.random.default_rng([seed, 1]), game

    def act(self, rows: Indices, observation: Observations, *rest: Any, **options: Any) -> Actions:
        facing = faces_the_penalty(observation, self._game.variant)
        seen, ticks = observation[facing], self._game.settings.ticks_per_round
        shift = self._times.integers(max(ticks - 1, 1), size=len(seen))
        observation = observation.copy()
        observation[facing] = with_time(seen, (ticks_left(seen) + shift) % ticks + 1, self._game)
        return super().act(rows, observation, *rest, **options)


def timing_test(
    policy: Policy,
    game: Kaos,
    opponents: Opponents,
    games: int,
    seed: int,
    advance: Callable[[int], object],
    usual_opponents: bool = True,
) -> tuple[Decisions, View]:
    """The decisions in the policy's own games, and what `DumpReport.timing_test` holds.

    It plays `games` games twice, from the same deals and seats.
    """
    ticks = ticks_shown(game.settings.ticks_per_round)
    play = partial(play_games, policy, game, opponents, games, seed, advance)
    decisions, own = play(shown=ticks)
    _, misled = play(make_actor=WrongTimeActor)

    ends = early_and_late(ticks[-1], game.variant.sand_spread)
    early_from = min(ends["early_from"], ticks[-1])
    by_kind = {kind: of_kind(decisions, kind) for kind in kinds_in(game)}
    test = View(games=games, tested=kinds_in(game)[0], early_from=early_from, early_to=ticks[-1])
    test |= _dump_rates(by_kind[test.tested], [tick for tick in ticks if tick >= early_from])
    played = rates_at_the_ends(by_kind[test.tested], "game", early_from, ends["late_from"])
    test |= {"played_early": played["early"], "played_late": played["late"]}
    test["true_time"] = View(match_summary(own, game.num_players))
    test["wrong_time"] = View(match_summary(misled, game.num_players))
    test["win_gain"] = gain_view(paired_interval(won(own) - won(misled)))
    test["curves"] = {kind: _curve(rows, ticks) for kind, rows in by_kind.items()}
    has_memory = hasattr(policy, "initial_state")
    test["verdict"], test["reason"] = verdict_of(test, has_memory, usual_opponents)
    test["learned_when"] = test.verdict == LEARNED
    return decisions, test


def _dump_rates(rows: Decisions, early_ticks: Sequence[int]) -> dict[str, Any]:
    early = np.stack([rows[shown_column(ticks)] for ticks in early_ticks], axis=1)
    late, found = rows[shown_column(1)], dict[str, Any](decisions=len(rows))
    for name, rate in (
        ("dump_rate_early", share(early.ravel(), rows["game"].repeat(len(early_ticks)))),
        ("dump_rate_late", share(late, rows["game"])),
    ):
        found |= {name: rate.rate, f"{name}_ci_low": rate.ci_low, f"{name}_ci_high": rate.ci_high}
    return found | {"dump_rise": _mean_by_game(late - early.mean(axis=1), rows["game"])}


def _mean_by_game(differences: NDArray[np.float64], games: NDArray[np.int64]) -> View:
    """The mean over decisions, with an interval that treats only games as independent.

    The mean is a ratio of two sums over games, so the interval is the jackknife's over games.
    """
    if not len(differences):
        return gain_view((np.nan, np.nan, np.nan))
    game, mean = np.unique(games, return_inverse=True)[1], differences.mean()
    residuals, sizes = np.bincount(game, differences - mean), np.bincount(game)
    pseudo_values = mean + (len(sizes) - 1) * residuals / np.maximum(sizes.sum() - sizes, 1)
    return gain_view((float(mean), *paired_interval(pseudo_values)[1:]))


def _curve(rows: Decisions, ticks: Sequence[int]) -> list[View]:
    return [View(share(rows[shown_column(t)], rows["game"]), ticks_left=t) for t in ticks]
