"""What a sweep varies, as text."""

import json
from collections.abc import Mapping
from typing import Any


def value_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def combination_text(varied: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value_text(value)}" for key, value in varied.items()) or "the config"
