"""Counts the decisions of text policies in a match, and those with no readable answer."""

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
    totals: dict[str, list[int]] = {}
    for counts in matches:
        for name, own in counts.items():
            so_far = totals.get(name, [0] * len(_KEYS))
            totals[name] = [total + own[key] for total, key in zip(so_far, _KEYS, strict=True)]
    return [
        f"{name} gave no readable answer in {unreadable:,} of {decisions:,} decisions"
        f"{', and got the lowest legal action in those' if unreadable else ''}. "
        f"Prompts that asked again: {retried:,}."
        for name, (decisions, retried, unreadable) in sorted(totals.items())
    ]
