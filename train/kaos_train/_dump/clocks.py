"""The clock test, which measures a policy's win rate when it must dump at a fixed time.

A *clock* forces the policy to hold until a fixed number of ticks are left, and then to dump. In
*free play*, nothing is forced. The *lead* over a clock is the win rate in free play minus the win
rate under that clock.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from kaos_agents.kaos import (
    dumping_actions,
    hand_counts,
    is_penalty_hand,
    paired_offers,
    ticks_left,
)
from kaos_env._base import View
from kaos_env._play import (
    Actions,
    Actor,
    Indices,
    JoinedBatches,
    Opponents,
    Policy,
)
from kaos_env.kaos import Kaos
from kaos_train._eval import match_summary, play_match, won
from kaos_train._reports import minimum_interval, paired_interval

from .cells import gain_view


@dataclass
class Clock:
    """The rule "dump with `ticks` or fewer ticks left, and hold before that", with counters."""

    ticks: int
    min_cards: int
    """The clock applies to penalty hands with at least this many picture cards."""
    is_enforced: bool = True
    """If false, the policy plays freely and the clock only updates its counters."""
    decisions: int = 0
    """The number of ticks at which the policy had a hand that the clock applies to."""
    violations: int = 0
    """The number of those decisions at which the policy chose an action that the clock forbids."""


class ClockedActor(Actor):
    """An actor that runs a policy, and masks out the actions that a clock forbids.

    If the policy ignores the mask, its action is replaced by a scripted dump or hold, whichever the
    clock requires.
    """

    def __init__(self, clock: Clock, policy: Policy, rows: int, game: Any) -> None:
        super().__init__(policy, rows, game)
        self._clock, self._variant = clock, game.variant

    def act_on_rows(
        self,
        joined: JoinedBatches,
        rows: Indices,
        rng: Generator,
        seats: Indices | None = None,
        update_state: bool = True,
    ) -> Actions:
        observation, legal = joined.observe(rows, self.game), joined.masks.take(rows, axis=0)
        hand, ticks = hand_counts(observation), ticks_left(observation)
        is_eligible = (hand[:, 0] >= self._clock.min_cards) & (ticks > 0)
        clocked = np.flatnonzero(is_eligible & is_penalty_hand(hand, self._variant))
        clocked_obs, must_dump = observation[clocked], ticks[clocked] <= self._clock.ticks
        allowed, shown_mask = dumping_actions(clocked_obs) == must_dump[:, None], legal.copy()
        # In free play the mask is left as it is, and violations are only counted.
        shown_mask[clocked] &= allowed | (not self._clock.is_enforced)
        actions = self.act(
            rows if seats is None else seats, observation, legal, rng, shown_mask, update_state
        ).copy()
        violated = ~allowed[np.arange(len(clocked)), actions[clocked]]
        if self._clock.is_enforced and violated.any():
            actions[clocked[violated]] = np.where(
                must_dump[violated], *paired_offers(clocked_obs[violated])
            )
        self._clock.decisions += len(clocked)
        self._clock.violations += int(violated.sum())
        return actions


def clock_test(
    policy: Policy,
    game: Kaos,
    opponents: Opponents,
    ticks: Sequence[int],
    min_cards: int,
    games: int,
    seed: int,
    advance: Callable[[float], None],
) -> View:
    """Run the clock test, and return the value of `DumpReport.clock_test`.

    The policy plays `games` games freely, and again under clock 0 (never dump) and under each clock
    in `ticks`. The deals are the same every time, so each lead has a paired t interval over games.
    The best clock is the one with the most wins. The interval of the lead over that clock accounts
    for picking the best of several (see `minimum_interval`).

    The clocks apply to penalty hands with at least `min_cards` picture cards. `advance` updates the
    progress bar.
    """
    # The seed's offset gives this test different deals from the rest of the report.
    play = partial(play_match, policy, opponents, game, games, seed + (1 << 120), advance)
    free_clock = Clock(0, min_cards, is_enforced=False)
    clocks = [Clock(tick, min_cards) for tick in (0, *ticks)]
    free_outcomes, *clock_outcomes = (
        play(make_actor=partial(ClockedActor, clock)) for clock in (free_clock, *clocks)
    )
    leads = [won(free_outcomes) - won(outcomes) for outcomes in clock_outcomes]
    rows = [
        View(
            ticks_left=clock.ticks,
            **match_summary(outcomes, game.num_players),
            own_lead=gain_view(paired_interval(lead)),
            decisions=clock.decisions,
            substituted=clock.violations,
        )
        for clock, outcomes, lead in zip(clocks, clock_outcomes, leads, strict=True)
    ]
    over_best = minimum_interval(
        lambda comparisons: [paired_interval(x, comparisons) for x in leads]
    )
    return View(
        picture_cards=list(range(min_cards, game.variant.bonus_from)),
        own=View(
            match_summary(free_outcomes, game.num_players),
            decisions=free_clock.decisions,
            dumps=free_clock.violations,  # clock 0 forbids every dump
        ),
        clocks=rows,
        best_clock=max(rows, key=lambda row: row.wins).ticks_left,
        over_never=rows[0].own_lead,
        over_at_once=rows[-1].own_lead,
        over_best=gain_view(over_best),
    )
