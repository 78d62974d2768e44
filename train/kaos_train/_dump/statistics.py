"""The statistics of one policy's dump report.

They are computed for all penalty hands together, and for each kind of hand in `kinds.py`. The
module `cells` does the arithmetic, and defines *decision*, *trial* and *cell*.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from kaos_agents.kaos import penalty_card_counts
from kaos_env._base import View

from . import cells
from .kinds import ALL, GOES_BACK, STAYS, penalty_hand_kinds, select_kind
from .played import Decisions
from .rollouts import OUTCOMES, Trials


def _keyed_by_cell(entries: list[View]) -> dict[tuple[int, int], View]:
    return {(cell.picture_cards, cell.ticks_left): cell for cell in entries}


def _keyed_by_cards(entries: list[View]) -> dict[int, View]:
    return {entry.picture_cards: entry for entry in entries}


def _truncation_note(count: int, noun: str, qualifier: str = "") -> str:
    if count == 1:
        return f"1 {noun}{qualifier} was truncated, and counts as not won."
    return f"{count:,} {noun}s{qualifier} were truncated, and count as not won."


class DumpStatistics:
    """The statistics computed from one policy's raw data. `DumpReport` documents the attributes."""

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
        game = cells.game_from_facts(facts)
        self.ticks = cells.ticks_shown(game.settings.ticks_per_round)
        # Rollouts measure "squares" and "penalty". With `win_rates`, they also measure "won".
        self._outcomes = OUTCOMES[: 2 + facts["win_rates"]] if facts["rollouts"] else ()
        pooled = self._compute_statistics(decisions, trials)
        self.played, self.timing = pooled.played, pooled.timing
        self.positions, self.position_timing = pooled.positions, pooled.position_timing
        self.rollouts, self.crossover = pooled.rollouts, pooled.crossover
        self.goes_back: View | None = self._statistics_for_kind(GOES_BACK)
        self.stays: View | None = self._statistics_for_kind(STAYS)
        self.dump_time: dict[int, View] = getattr(self, penalty_hand_kinds(game)[0]).dump_time

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled report, and fill in the attributes that older versions did not store.

        Older reports lack `timing_test`, `clock_test`, `goes_back` and `stays`, which become None.
        The oldest reports also lack `dump_time`, which is computed from their raw data.
        """
        defaults = dict.fromkeys(["timing_test", "clock_test", GOES_BACK, STAYS])
        vars(self).update(defaults | state)
        if "dump_time" not in state:
            self.facts.update(early_from=cells.EARLY, late_from=cells.LATE, clock_games=0)
            self.dump_time = self._dump_time(self._decisions, self._trials)

    def by_kind(self) -> dict[str, Any]:
        """Return a dict from each possible kind of penalty hand to its statistics."""
        if self.stays is None:  # an older stored report, which did not separate the kinds
            return {ALL: self}
        return {
            kind: getattr(self, kind)
            for kind in penalty_hand_kinds(cells.game_from_facts(self.facts))
        }

    @property
    def is_from_replays(self) -> bool:
        """Whether the decisions come from replays, and not from games that the report played."""
        return "replays" in self.facts

    def early_and_late(self, kind: str = ALL) -> dict[str, View]:
        """Return the `early` and `late` dump rates in the played games, as proportions.

        Args:
            kind: The penalty hands to count: `"goes_back"`, `"stays"` or `"all"`.
        """
        rows = self._decisions if kind == ALL else select_kind(self._decisions, kind)
        return cells.early_and_late_rates(rows, "game", self.facts.early_from, self.facts.late_from)

    def card_counts(self) -> range:
        """Return the numbers of picture cards that a penalty hand can have."""
        return penalty_card_counts(cells.game_from_facts(self.facts).variant)

    def _statistics_for_kind(self, kind: str) -> View:
        rows = select_kind(self._decisions, kind), select_kind(self._trials, kind)
        return View(self._compute_statistics(*rows), dump_time=self._dump_time(*rows))

    def _compute_statistics(self, decisions: Decisions, trials: Trials) -> View:
        """Compute the statistics of these rows. Each key is the name of a `DumpReport` attribute.

        The dump time is not included, because `_dump_time` computes it.
        """
        facts, cards, has_rollouts = self.facts, self.card_counts(), self._outcomes and trials.size
        in_games = (
            cells.early_and_late_cells(decisions, "game", cards, facts) if facts.games else []
        )
        in_positions = (
            cells.early_and_late_cells(trials.ravel(), "position", cards, facts)
            if facts.positions
            else []
        )
        return View(
            played=_keyed_by_cell(cells.played_cells(decisions)),
            timing=_keyed_by_cards(in_games),
            positions=_keyed_by_cell(cells.position_cells(trials)),
            position_timing=_keyed_by_cards(in_positions),
            rollouts=_keyed_by_cell(
                cells.rollout_cells(trials, self._outcomes) if has_rollouts else []
            ),
            crossover=_keyed_by_cards(cells.crossovers(trials) if has_rollouts else []),
        )

    def _dump_time(self, decisions: Decisions, trials: Trials) -> dict[int, View]:
        """Fit the dump times to the played games, or to the positions if no games were played."""
        rows, group = (decisions, "game") if self.facts.games else (trials.ravel(), "position")
        return _keyed_by_cards(cells.dump_times(rows, group, self.card_counts(), self.ticks[-1]))

    def hourglass_notes(self) -> Iterator[str]:
        """Yield a note on "ticks left", if the setting `sand_spread` can end a round early."""
        if spread := cells.game_from_facts(self.facts).variant.sand_spread:
            yield (
                "The number of ticks left is an upper bound. The time can run out after any tick "
                f"with {spread + 1} or fewer left."
            )

    def truncation_notes(self) -> Iterator[str]:
        """Yield a note for each part of the report that had truncated games or rollouts."""
        if count := self.facts.get("truncated"):
            verb = "was" if count == 1 else "were"
            yield f"{count:,} of the {self.facts.games:,} played games {verb} truncated."
        if self.timing_test and (count := self.timing_test.wrong_time.truncated):
            yield _truncation_note(count, "wrong-time game", " of the timing test")
        if count := self.facts.get("truncated_rollouts"):
            yield _truncation_note(count, "rollout")
        test = self.clock_test
        if test and (count := sum(match.truncated for match in (test.own, *test.clocks))):
            yield _truncation_note(count, "game", " of the clock test")
