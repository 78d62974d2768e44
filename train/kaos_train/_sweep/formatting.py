"""Formatting of the config values that a sweep varies."""

import json
from collections.abc import Mapping
from typing import Any


def format_value(value: object) -> str:
    """Return a string unchanged, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def format_combination(varied: Mapping[str, Any]) -> str:
    """Format one run's values of the varied keys, as in "ppo.epochs=2, ppo.gamma=0.9"."""
    return (
        ", ".join(f"{key}={format_value(value)}" for key, value in varied.items()) or "base config"
    )
