"""Counts the decisions of text policies in a match, and those with no readable answer."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

Result = TypeVar("Result")
Counts: TypeAlias = dict[str, dict[str, int]]
"""By a policy's name: its `decisions`, `retried` and `unreadable`."""
_KEYS = "decisions", "retried", "unreadable"


def counting_answers(
    policies: Mapping[str, Any], play: Callable[[], Result]
) -> tuple[Result, Counts]:
    """Play, and give what the policies counted meanwhile. It runs where they do, as in a worker."""
    counting = dict({id(p): (n, p) for n, p in policies.items() if _counts_answers(p)}.values())
    before = {(n, key): getattr(p, key) for n, p in counting.items() for key in _KEYS}
    result = play()
    return result, {
        n: {key: getattr(p, key) - before[n, key] for key in _KEYS} for n, p in counting.items()
    }


def _counts_answers(policy: object) -> bool:
    return all(isinstance(getattr(policy, key, None), int) for key in _KEYS)


def answer_notes(matches: Iterable[Counts]) -> list[str]:
    """A sentence for each policy that counted anything."""
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for counts in matches:
        for name, own in counts.items():
            totals[name].update(own)
    return [_note(name, **totals[name]) for name in sorted(totals)]


def _note(name: str, decisions: int, retried: int, unreadable: int) -> str:
    fallback = ", and got the lowest legal action in those" if unreadable else ""
    return (
        f"{name} gave no readable answer in {unreadable:,} of {decisions:,} decisions{fallback}. "
        f"Prompts that asked again: {retried:,}."
    )
