"""The messages that a browser may send, and the limits on them."""

import time
from typing import Annotated, Literal

import pydantic

from kaos_env._base import short_repr
from kaos_env._core import MAX_SEATS

MAX_MESSAGE_BYTES = 512
MAX_NAME_LENGTH = 24
MESSAGES_PER_SECOND = 30
BYTES_PER_SECOND = 4096
TOO_FREQUENT = (
    f"too many messages; the limits are {MESSAGES_PER_SECOND} messages and {BYTES_PER_SECOND} "
    "bytes a second"
)
_BURST_SECONDS = 2


class _Message(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, extra="forbid")


class Ready(_Message):
    """The person has nothing more to do in the prompt with this number."""

    type: Literal["ready"]
    prompt: int
    name: Annotated[str, pydantic.Field(max_length=MAX_NAME_LENGTH)] | None = None
    """A new name for the person, which counts only between games."""


class Select(_Message):
    """The person has selected an action and trading partners. See `Selection` for the fields."""

    type: Literal["select"]
    turn: int
    action: int
    refused: Annotated[list[int], pydantic.Field(max_length=MAX_SEATS)] = []


class Request(_Message):
    """The person asks for a hint, to stop or restart the clock, or to start without the absent."""

    type: Literal["hint", "pause", "resume", "start"]


Message = Ready | Select | Request
_PARSER: pydantic.TypeAdapter[Message] = pydantic.TypeAdapter(
    Annotated[Message, pydantic.Field(discriminator="type")]
)


def parse_message(text: str | None) -> Message:
    """Parse a message, which is None if it was binary. Raise `ValueError` if it is malformed."""
    if text is None:
        raise ValueError("malformed message: send JSON as text, not as binary data")
    try:
        return _PARSER.validate_json(text)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        field = f"{short_repr(first['loc'][1])}: " if first["loc"][1:] else ""
        raise ValueError(f"malformed message: {field}{first['msg']}") from None


class RateLimit:
    """A token bucket, which allows `rate` units a second and saves up two seconds' worth."""

    def __init__(self, rate: float) -> None:
        self._rate, self._available, self._time = rate, rate * _BURST_SECONDS, time.monotonic()

    def take(self, wanted: int) -> int:
        """Use up to `wanted` units, and return how many were allowed."""
        now = time.monotonic()
        saved = self._available + (now - self._time) * self._rate
        self._available, self._time = min(saved, self._rate * _BURST_SECONDS), now
        allowed = min(wanted, int(self._available))
        self._available -= allowed
        return allowed
