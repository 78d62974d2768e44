"""How evaluations handle a text agent's unreadable answers.

If no action can be parsed from the model's answer, even after retries, the text agent plays a
fallback action: the legal action with the lowest number. The model did not choose that action, so
an evaluation must not give it credit for the result.
"""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import format_count
from kaos_env._core import NOBODY
from kaos_env._play import Actor, Table

Result = TypeVar("Result")
AnswerCounts: TypeAlias = dict[str, dict[str, int]]
"""The counters of each text agent, by the agent's name. `forfeited` is omitted if it is 0."""
_COUNTERS = "decisions", "retried", "unreadable", "forfeited"


def winners_after_forfeits(table: Table, *actors: Actor) -> NDArray[Any]:
    """Return the winning seat of each game, after applying forfeits.

    `table` contains the finished games and their opponents. `actors` ran the measured policy,
    which had one seat in each game.

    A winner that played a fallback action forfeits the win, and its policy's `forfeited` counter is
    incremented. The win goes to the furthest pawn among the seats that played no fallback action.
    If every seat played one, nobody wins.
    """
    winners = table.field("winner")
    # The table's arrays have one row for each seat of each game. `fell_back` maps the row of each
    # seat that played a fallback action to that seat's policy.
    fell_back = {row: other.policy for other in table.actors for row in other.fell_back}
    fell_back |= {table.rows[game, 0]: actor.policy for actor in actors for game in actor.fell_back}
    if fell_back:
        progress = table.field("progress")
        for game in np.flatnonzero(winners != NOBODY):
            first_row = table.first_row[game]
            if (policy := fell_back.get(first_row + winners[game])) is not None:
                policy.forfeited += 1
                eligible = [s for s in range(table.players[game]) if first_row + s not in fell_back]
                winners[game] = max(eligible, key=progress[game].item, default=NOBODY)
    return winners


@contextlib.contextmanager
def reject_unreadable(*policies: Any) -> Iterator[None]:
    """Make text agents raise an error if too many of their answers are unreadable.

    Use this context manager for measurements of single decisions, where there is no game to
    forfeit. `TextPolicy.strict` defines the limit.
    """
    with contextlib.ExitStack() as stack:
        for policy in filter(_has_counters, policies):
            stack.enter_context(policy.strict())
        yield


def play_and_count_answers(
    policies: Mapping[str, Any], play: Callable[[], Result]
) -> tuple[Result, AnswerCounts]:
    """Call `play`, and return its result with the increase in each text agent's counters.

    If the games run in a worker process, call this function there. The worker has separate copies
    of the policies, so the counters in the main process do not change.
    """
    tracked = dict({id(p): (n, p) for n, p in policies.items() if _has_counters(p)}.values())
    before = {(n, key): getattr(p, key) for n, p in tracked.items() for key in _COUNTERS}
    result = play()
    counts = {n: {k: getattr(p, k) - before[n, k] for k in _COUNTERS} for n, p in tracked.items()}
    for counters in counts.values():
        if not counters["forfeited"]:
            del counters["forfeited"]
    return result, counts


def _has_counters(policy: object) -> bool:
    return all(isinstance(getattr(policy, key, None), int) for key in _COUNTERS)


def answer_notes(matches: Iterable[AnswerCounts]) -> list[str]:
    """Return a note for each text agent, with its counters summed over the matches."""
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for counts in matches:
        for name, counters in counts.items():
            totals[name].update(counters)
    return [_format_note(name, **totals[name]) for name in sorted(totals)]


def _format_note(
    name: str, decisions: int, retried: int, unreadable: int, forfeited: int = 0
) -> str:
    fallback = ", and played the lowest-numbered legal action instead" if unreadable else ""
    lost = f" That cost it {format_count(forfeited, 'win')}." if forfeited else ""
    return (
        f"{name} gave no readable answer in {unreadable:,} of {decisions:,} decisions{fallback}."
        f"{lost} Retries: {retried:,}."
    )
