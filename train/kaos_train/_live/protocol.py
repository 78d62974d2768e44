"""Uvicorn's WebSocket protocol, with limits that an application cannot set for itself."""

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Close, Frame, Opcode

from .messages import BYTES_PER_SECOND, TOO_FREQUENT, RateLimit
from .people import POLICY_VIOLATION

_LINGER_SECONDS = 1
"""How long a connection stays open after its end, so that the browser can read the reason."""


class LimitedProtocol(WebSocketsSansIOProtocol):
    """A WebSocket that parses only a limited number of bytes a second.

    Uvicorn parses all the data that has arrived before the application sees any of it, and answers
    pings by itself. A flood of tiny frames would therefore hold up the event loop.
    """

    speed = 1.0
    _limit: RateLimit | None = None
    _is_cut_off = False

    def data_received(self, data: bytes) -> None:
        if self._limit is None:  # the first call passes on the handshake
            self._limit = RateLimit(BYTES_PER_SECOND * self.speed)
            super().data_received(data)
        elif not self._is_cut_off:
            allowed = self._limit.take(len(data))
            super().data_received(data[:allowed])
            if allowed < len(data):
                self._cut_off()

    def _cut_off(self) -> None:
        self._is_cut_off = True
        if not self.transport.is_closing():
            farewell = Close(POLICY_VIOLATION, TOO_FREQUENT).serialize()
            self.transport.write(Frame(Opcode.CLOSE, farewell).serialize(mask=False))
        self.loop.call_later(_LINGER_SECONDS, self.transport.abort)

    async def run_asgi(self) -> None:
        await super().run_asgi()
        # An orderly close would wait for ever on a client that does not read.
        self.loop.call_later(_LINGER_SECONDS, self.transport.abort)
