"""The ASGI application: the checks on each request, the pages and the WebSocket of a seat."""

import asyncio
import secrets
from contextlib import suppress

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect

from .addresses import Listener
from .messages import TOO_FREQUENT, parse_message
from .people import POLICY_VIOLATION, Connection, Person
from .table import LiveTable

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_NO_SUCH_LINK = "This is not a link to a seat. Each run of `kaos play` prints new links."
_CONNECTION_COST = 5
"""A new connection counts as this many messages."""
_FLUSH_SECONDS = 1


def make_app(table: LiveTable, listener: Listener, pages: dict[str, str]) -> ASGIApp:
    """Return the application. `pages` has the HTML for each token."""
    people = {person.token: person for person in table.people.values()}

    def known_token(request: HTTPConnection) -> str | None:
        given = request.path_params.get("token", "").encode()
        return next((t for t in pages if secrets.compare_digest(t.encode(), given)), None)

    async def page(request: Request) -> Response:
        if token := known_token(request):
            return HTMLResponse(pages[token], headers=_HEADERS)
        return PlainTextResponse(_NO_SUCH_LINK, 404, _HEADERS)

    async def last_game(request: Request) -> Response:
        if not known_token(request):
            return PlainTextResponse(_NO_SUCH_LINK, 404, _HEADERS)
        if table.last_game_page is None:
            return PlainTextResponse("No game has finished yet.", 404, _HEADERS)
        return HTMLResponse(table.last_game_page, headers=_HEADERS)

    async def seat(socket: WebSocket) -> None:
        person = people.get(known_token(socket) or "")
        if person is None or "origin" not in socket.headers:
            return await socket.close(POLICY_VIOLATION)
        await socket.accept()
        if person.rate_limit.take(_CONNECTION_COST) < _CONNECTION_COST:
            return await socket.close(POLICY_VIOLATION, TOO_FREQUENT)
        with suppress(asyncio.CancelledError):  # or Uvicorn would log a forced stop as an error
            await _serve_seat(table, person, socket)

    routes = Starlette(
        routes=[
            Route("/", page),
            Route("/{token}", page),
            Route("/{token}/replay", last_game),
            WebSocketRoute("/{token}/socket", seat),
        ]
    )

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if not (reason := listener.refusal(headers.get("host", ""), headers.get("origin"))):
            await routes(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocket(scope, receive, send).close(POLICY_VIOLATION)  # answers with 403
        else:
            await PlainTextResponse(reason, 403, _HEADERS)(scope, receive, send)

    return app


async def _serve_seat(table: LiveTable, person: Person, socket: WebSocket) -> None:
    """Pass messages between a browser and the table, until either side closes the connection."""
    connection = Connection()

    async def read() -> None:
        while (received := await socket.receive())["type"] == "websocket.receive":
            if connection.closed.is_set() or not person.rate_limit.take(1):
                return connection.close(POLICY_VIOLATION, TOO_FREQUENT)
            try:
                table.receive(person, parse_message(received.get("text")))
            except ValueError as error:
                connection.send({"type": "refused", "reason": str(error)})

    async def write() -> None:
        # Starlette and Uvicorn raise these errors if the browser has gone.
        with suppress(WebSocketDisconnect, OSError, RuntimeError):
            while (text := await connection.outbox.get()) is not None:
                await socket.send_text(text)
            await socket.close(*connection.farewell)

    reader, writer = asyncio.create_task(read()), asyncio.create_task(write())
    for task in reader, writer:
        task.add_done_callback(lambda _: connection.close(1000, ""))
    table.join(person, connection)
    try:
        await connection.closed.wait()
    finally:
        table.leave(person, connection)
        reader.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(writer, _FLUSH_SECONDS)
