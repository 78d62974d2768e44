"""`Server`, which serves a live table with Uvicorn."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

import uvicorn

from kaos_env._web import describe_game, live_page

from . import prompts
from .addresses import Listener, qr_image
from .app import make_app
from .config import TableConfig
from .messages import MAX_MESSAGE_BYTES, MAX_NAME_LENGTH
from .people import TABLE_CLOSED, new_token
from .protocol import LimitedProtocol
from .table import GameListener, LiveTable

_PING_SECONDS = 4
"""The time between pings, and the time to answer one. A silent connection then counts as away."""
_POLL_SECONDS = 0.05


class _Uvicorn(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the caller of `Server.run` handles signals


class Server:
    """A live table, and the socket at which people join it. Nobody is answered until `run`.

    Attributes:
        table: The table.
        listener: The socket and its addresses.
        links: Each person's secret link, by seat.
        invitations: The secret link of a page that shows all the links, with their QR codes.
    """

    def __init__(
        self, config: TableConfig, host: str, port: int, on_game_end: GameListener
    ) -> None:
        self.listener, self.table = Listener(host, port), LiveTable(config, on_game_end)
        origin, people = self.listener.origin, self.table.people
        self.links = {seat: f"{origin}/{person.token}" for seat, person in people.items()}
        game = describe_game(config.setup.game) | {
            "notes": config.notes,
            "people": list(people),
            "timed": config.timed,
            "hints": config.hints,
            "choiceSeconds": self.table.choice_seconds,
            "awaySeconds": prompts.AWAY_SECONDS,
            "maxName": MAX_NAME_LENGTH,
        }
        pages = {p.token: live_page("live", game | {"seat": seat}) for seat, p in people.items()}
        seats = [{"seat": s, "link": link, "qr": qr_image(link)} for s, link in self.links.items()]
        invitations = {"title": game["title"], "seats": seats, "local": self.listener.is_loopback}
        pages[token := new_token()] = live_page("invitations", invitations)
        self.invitations = f"{origin}/{token}"
        self._options = uvicorn.Config(
            make_app(self.table, self.listener, pages),
            interface="asgi3",
            http="h11",
            ws=type("Protocol", (LimitedProtocol,), {"speed": config.speed}),
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_ping_interval=_PING_SECONDS,
            ws_ping_timeout=_PING_SECONDS,
            ws_per_message_deflate=False,
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            log_config=None,
            log_level="error",  # lower levels would print the secret links
            timeout_graceful_shutdown=2,
        )

    def run(self, should_stop: Callable[[], object]) -> None:
        """Serve until `should_stop` returns a true value. If a policy fails, raise its error."""
        asyncio.run(self._serve(should_stop))

    async def _serve(self, should_stop: Callable[[], object]) -> None:
        server = _Uvicorn(self._options)
        playing = asyncio.create_task(self.table.run())
        serving = asyncio.create_task(server.serve([self.listener.socket]))
        await asyncio.sleep(0)  # the table must have started, so that it saves when it is cancelled
        while not (should_stop() or playing.done() or serving.done()):
            await asyncio.sleep(_POLL_SECONDS)
        reason = "An error stopped the game." if playing.done() else "The table was closed."
        playing.cancel()
        await asyncio.wait([playing])
        for person in self.table.people.values():
            if person.connection:
                person.connection.close(TABLE_CLOSED, reason)
        await asyncio.sleep(_POLL_SECONDS)  # or Uvicorn could close the sockets with its own reason
        server.should_exit = True
        await serving
        if not playing.cancelled():
            playing.result()
