"""The clock test: a policy's wins with its own timing, and when it must follow each fixed clock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from kaos_env._base import View
from kaos_env._play import Actions, Actor, Indices, Masks, Observations, Opponents, Policy
from kaos_env.kaos import Kaos
from kaos_train._eval import match_summary, play_match, won
from kaos_train._reports import least_interval, paired_interval

from .cells import gain_view
from .hands import dumping_actions, hands_in, is_penalty_hand, paired_offers, ticks_left


@dataclass
class Clock:
    """Dump with `ticks` or fewer left, and hold before that."""

    ticks: int
    cards: int
    """It binds the penalty hands with at least this many picture cards."""
    is_enforced: bool = True
    """Else it only counts."""
    decisions: int = 0
    """Those that it bound."""
    broken: int = 0
    """Those of them at which the policy played a forbidden action."""


class ClockedActor(Actor):
    """Hides the actions that a clock forbids, and replaces any that is played all the same."""

    def __init__(self, clock: Clock, policy: Policy, rows: int, game: Any) -> None:
        super().__init__(policy, rows, game)
        self._clock, self._variant = clock, game.variant

    def act_on_rows(
        self,
        observations: Observations,
        masks: Masks,
        rows: Indices,
        rng: Generator,
        seats: Indices | None = None,
    ) -> Actions:
        seen, legal = observations.take(rows, axis=0), masks.take(rows, axis=0)
        hand, sand = hands_in(seen), ticks_left(seen)
        in_reach = (hand[:, 0] >= self._clock.cards) & (sand > 0)
        bound = np.flatnonzero(in_reach & is_penalty_hand(hand, self._variant))
        facing, must_dump = seen[bound], sand[bound] <= self._clock.ticks
        allowed, shown = dumping_actions(facing) == must_dump[:, None], legal.copy()
        shown[bound] &= allowed | (not self._clock.is_enforced)
        actions = self.act(rows if seats is None else seats, seen, legal, rng, shown).copy()
        broke = ~allowed[np.arange(len(bound)), actions[bound]]
        if self._clock.is_enforced and broke.any():
            actions[bound[broke]] = np.where(must_dump[broke], *paired_offers(facing[broke]))
        self._clock.decisions += len(bound)
        self._clock.broken += int(broke.sum())
        return actions


def clock_test(
    policy: Policy,
    game: Kaos,
    opponents: Opponents,
    ticks: Sequence[int],
    cards: int,
    games: int,
    seed: int,
    advance: Callable[[float], None],
) -> View:
    """What `DumpReport.clock_test` holds. All matches start from the same deals."""
    play = partial(play_match, policy, opponents, game, games, seed + (1 << 120), advance)
    free, clocks = Clock(0, cards, is_enforced=False), [Clock(sand, cards) for sand in (0, *ticks)]
    own, *forced = (play(make_actor=partial(ClockedActor, clock)) for clock in (free, *clocks))
    leads = [won(own) - won(outcomes) for outcomes in forced]
    rows = [
        View(
            ticks_left=clock.ticks,
            **match_summary(outcomes, game.num_players),
            own_lead=gain_view(paired_interval(lead)),
            decisions=clock.decisions,
            substituted=clock.broken,
        )
        for clock, outcomes, lead in zip(clocks, forced, leads, strict=True)
    ]
    over_best = least_interval(lambda among: [paired_interval(x, among) for x in leads])
    return View(
        picture_cards=list(range(cards, game.variant.bonus_from)),
        own=View(match_summary(own, game.num_players), decisions=free.decisions, dumps=free.broken),
        clocks=rows,
        best_clock=max(rows, key=lambda row: row.wins).ticks_left,
        over_never=rows[0].own_lead,
        over_at_once=rows[-1].own_lead,
        over_best=gain_view(over_best),
    )
