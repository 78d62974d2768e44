"""Helpers that format counts and lists as English text."""

from collections.abc import Iterable


def format_count(count: int, noun: str, plural_suffix: str = "s") -> str:
    """Format a count with its noun, as in "1 game" or "3 games"."""
    return f"{count} {noun}{'' if count == 1 else plural_suffix}"


def format_list(items: Iterable[str]) -> str:
    """Join items as in "a, b and c". Return "nothing" if there are no items."""
    *others, last = list(items) or ["nothing"]
    return f"{', '.join(others)} and {last}" if others else last
