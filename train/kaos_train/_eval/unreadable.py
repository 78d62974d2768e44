"""Keeps the moves that stand in for a text policy's unreadable answers out of its results."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import counted
from kaos_env._core import NOBODY
from kaos_env._play import Actor, Table

Result = TypeVar("Result")
Counts: TypeAlias = dict[str, dict[str, int]]
"""By a policy's name: its `decisions`, `retried` and `unreadable`, and any `forfeited` wins."""
_KEYS = "decisions", "retried", "unreadable", "forfeited"


def winners_after_forfeits(table: Table, actor: Actor) -> NDArray[Any]:
    """The winner of each game, in which `actor` played the one seat that is no opponent's.

    A seat that fell back on a move not its own cannot win. Its win goes to the furthest pawn
    among the seats that did not, and to nobody if there is none.
    """
    winners = table.field("winner")
    fell_back = {row: each.policy for each in table.actors for row in each.fell_back}
    fell_back |= {table.rows[game, 0]: actor.policy for game in actor.fell_back}
    if fell_back:
        progress = table.field("progress")
        for game in np.flatnonzero(winners != NOBODY):
            first = table.first_row[game]
            if (policy := fell_back.get(first + winners[game])) is not None:
                policy.forfeited += 1
                clean = [s for s in range(table.players[game]) if first + s not in fell_back]
                winners[game] = max(clean, key=progress[game].item, default=NOBODY)
    return winners


@contextlib.contextmanager
def refusing_unreadable(*policies: Any) -> Iterator[None]:
    """For a measurement of decisions, which has no game to forfeit: see `TextPolicy.strict`."""
    with contextlib.ExitStack() as stack:
        for policy in filter(_counts_answers, policies):
            stack.enter_context(policy.strict())
        yield


def counting_answers(
    policies: Mapping[str, Any], play: Callable[[], Result]
) -> tuple[Result, Counts]:
    """Play, and give what the policies counted meanwhile. It runs where they do, as in a worker."""
    counting = dict({id(p): (n, p) for n, p in policies.items() if _counts_answers(p)}.values())
    before = {(n, key): getattr(p, key) for n, p in counting.items() for key in _KEYS}
    result = play()
    counts = {n: {k: getattr(p, k) - before[n, k] for k in _KEYS} for n, p in counting.items()}
    for own in counts.values():
        if not own["forfeited"]:
            del own["forfeited"]
    return result, counts


def _counts_answers(policy: object) -> bool:
    return all(isinstance(getattr(policy, key, None), int) for key in _KEYS)


def answer_notes(matches: Iterable[Counts]) -> list[str]:
    """A sentence for each policy that counted anything."""
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for counts in matches:
        for name, own in counts.items():
            totals[name].update(own)
    return [_note(name, **totals[name]) for name in sorted(totals)]


def _note(name: str, decisions: int, retried: int, unreadable: int, forfeited: int = 0) -> str:
    fallback = ", and got the lowest legal action in those" if unreadable else ""
    lost = f" That cost it {counted(forfeited, 'win')}." if forfeited else ""
    return (
        f"{name} gave no readable answer in {unreadable:,} of {decisions:,} decisions{fallback}."
        f"{lost} Prompts that asked again: {retried:,}."
    )
