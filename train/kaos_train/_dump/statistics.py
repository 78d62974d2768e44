"""The figures of one policy's dump report, for all penalty hands and for each kind."""

from collections.abc import Iterator, Mapping
from typing import Any

from kaos_env._base import View

from . import cells
from .hands import penalty_cards
from .kinds import ALL, GOES_BACK, STAYS, kinds_in, of_kind
from .played import Decisions
from .rollouts import OUTCOMES, Trials


def _keyed_by_cell(found: list[View]) -> dict[tuple[int, int], View]:
    return {(cell.picture_cards, cell.ticks_left): cell for cell in found}


def _keyed_by_cards(entries: list[View]) -> dict[int, View]:
    return {entry.picture_cards: entry for entry in entries}


class DumpStatistics:
    """The cells of one measurement, which `DumpReport` describes."""

    def __init__(
        self,
        facts: Mapping[str, Any],
        decisions: Decisions,
        trials: Trials,
        timing_test: View | None,
        clock_test: View | None,
    ) -> None:
        self.facts, self._decisions, self._trials = View(facts), decisions, trials
        self.timing_test, self.clock_test = timing_test, clock_test
        game = cells.game_of(facts)
        self.ticks = cells.ticks_shown(game.settings.ticks_per_round)
        self._outcomes = OUTCOMES[: 2 + facts["win_rates"]] if facts["rollouts"] else ()
        pooled = self._curves(decisions, trials)
        self.played, self.timing = pooled.played, pooled.timing
        self.positions, self.position_timing = pooled.positions, pooled.position_timing
        self.rollouts, self.crossover = pooled.rollouts, pooled.crossover
        self.goes_back: View | None = self._of_kind(GOES_BACK)
        self.stays: View | None = self._of_kind(STAYS)
        self.dump_time: dict[int, View] = getattr(self, kinds_in(game)[0]).dump_time

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An older report lacks the tests and the kinds. The oldest also lacks the dump time."""
        lacking = dict.fromkeys(["timing_test", "clock_test", GOES_BACK, STAYS])
        vars(self).update(lacking | state)
        if "dump_time" not in state:
            self.facts.update(early_from=cells.EARLY, late_from=cells.LATE, clock_games=0)
            self.dump_time = self._dump_time(self._decisions, self._trials)

    def by_kind(self) -> dict[str, Any]:
        """The curves and dump times to show, for each kind of penalty hand."""
        if self.stays is None:
            return {ALL: self}
        return {kind: getattr(self, kind) for kind in kinds_in(cells.game_of(self.facts))}

    def card_counts(self) -> range:
        """The numbers of picture cards in a penalty hand."""
        return penalty_cards(cells.game_of(self.facts).variant)

    def _of_kind(self, kind: str) -> View:
        rows = of_kind(self._decisions, kind), of_kind(self._trials, kind)
        return View(self._curves(*rows), dump_time=self._dump_time(*rows))

    def _curves(self, decisions: Decisions, trials: Trials) -> View:
        facts, cards, rolled = self.facts, self.card_counts(), self._outcomes and trials.size
        in_games = cells.timing(decisions, "game", cards, facts) if facts.games else []
        tried = cells.timing(trials.ravel(), "position", cards, facts) if facts.positions else []
        return View(
            played=_keyed_by_cell(cells.played_cells(decisions)),
            timing=_keyed_by_cards(in_games),
            positions=_keyed_by_cell(cells.position_cells(trials)),
            position_timing=_keyed_by_cards(tried),
            rollouts=_keyed_by_cell(cells.rollout_cells(trials, self._outcomes) if rolled else []),
            crossover=_keyed_by_cards(cells.crossovers(trials) if rolled else []),
        )

    def _dump_time(self, decisions: Decisions, trials: Trials) -> dict[int, View]:
        rows, group = (decisions, "game") if self.facts.games else (trials.ravel(), "position")
        return _keyed_by_cards(cells.dump_times(rows, group, self.card_counts(), self.ticks[-1]))

    def sand_notes(self) -> Iterator[str]:
        if spread := cells.game_of(self.facts).variant.sand_spread:
            yield (
                "Ticks left are the most that may be left: the sand can run out after any tick "
                f"with {spread + 1} or fewer."
            )

    def truncation_notes(self) -> Iterator[str]:
        if cut := self.facts.get("truncated"):
            yield f"{cut:,} of the {self.facts.games:,} played games were truncated."
        if self.timing_test and (cut := self.timing_test.wrong_time.truncated):
            yield f"{cut:,} games with a wrong time were truncated. No truncated game is a win."
        if cut := self.facts.get("truncated_rollouts"):
            yield f"{cut:,} rollouts were truncated, and count as not won."
        test = self.clock_test
        if test and (cut := sum(match.truncated for match in (test.own, *test.clocks))):
            yield f"{cut:,} games of the clock test were truncated, and count as not won."
