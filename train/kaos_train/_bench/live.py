"""Measurements of the server of `kaos play`, which runs in a process of its own on loopback."""

import asyncio
import functools
import json
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import psutil
from numpy.typing import NDArray
from websockets.asyncio.client import ClientConnection, connect

from kaos_agents._core import STRONGEST, Shipped, load_policy
from kaos_env._core import Game
from kaos_env.kaos import HOURGLASS_SECONDS, TAKE_BONUS
from kaos_train._config import Setup
from kaos_train._live import Server, TableConfig
from kaos_train._parallel import Processes

CLIENTS = 8
_TICK_SECONDS = 0.1
"""The length of a tick in the measurement, which is shortened so that there are many ticks."""
_WARM_UP_TICKS = 5
_Update = dict[str, Any]


class _ServerLog(NamedTuple):
    deadlines: dict[int, float]
    """When each tick was due to end, by the number of its prompt."""
    memory: list[int]
    """The process's resident memory after each game, in bytes."""


def tick_delays(game: Game, ticks: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the seconds from the end of each tick until the last of eight clients has its result.

    The first array is for ticks without hints, and the second for ticks at whose end a hint was
    being computed. Each has `ticks` values. The clients change their offers in every tick.
    """
    game = game.with_settings({"num_players": CLIENTS})
    speed = HOURGLASS_SECONDS / game.dump_settings()["ticks_per_round"] / _TICK_SECONDS
    arrivals: defaultdict[int, list[float]] = defaultdict(list)
    idle: dict[int, None] = {}
    busy: dict[int, None] = {}
    pending, has_answered = set[str](), asyncio.Event()

    async def play(link: str) -> None:
        async with _connected(link) as socket:
            prompt = None
            async for text in socket:
                now, update = time.monotonic(), json.loads(text)
                if update["type"] != "update":
                    continue
                if update["prompt"] != prompt:
                    prompt = update["prompt"]
                    arrivals[prompt - 1].append(now)
                    if len(busy) > ticks:
                        return
                    await _answer(socket, update)
                    await note_tick(link, socket, update)
                if update["hint"] and update["hint"]["text"] and link in pending:
                    pending.remove(link)
                    has_answered.set()

    async def note_tick(link: str, socket: ClientConnection, update: _Update) -> None:
        """Sort a tick by whether hints are queued. The first hint shows that the worker is up."""
        if update["kind"] != "tick":
            return
        wants_hints = not has_answered.is_set() or len(idle) > ticks + _WARM_UP_TICKS
        if wants_hints and link not in pending and (has_answered.is_set() or not pending):
            pending.add(link)
            await socket.send('{"type": "hint"}')
        elif has_answered.is_set() and not pending:
            idle[update["prompt"]] = None
        elif has_answered.is_set() and len(pending) == CLIENTS:
            busy[update["prompt"]] = None

    log = _with_server(game, CLIENTS, speed, play)

    def delays(prompts: list[int]) -> NDArray[np.float64]:
        # A tick that the server was too busy to log is timed from when its first client saw it.
        due = (log.deadlines.get(p, min(arrivals[p - 1]) + _TICK_SECONDS) for p in prompts)
        return np.subtract([max(arrivals[p]) for p in prompts], list(due))

    return delays(list(idle)[_WARM_UP_TICKS:][:ticks]), delays(list(busy)[:ticks])


def memory_after_games(game: Game, games: int) -> list[int]:
    """Return the server's resident memory in bytes after each of some games.

    Two clients play against the strongest champion, and connect again after each game.
    """

    async def play(link: str) -> None:
        for _ in range(games):
            async with _connected(link) as socket:
                prompt, has_started = None, False
                async for text in socket:
                    update = json.loads(text)
                    if update.get("prompt", prompt) == prompt:
                        continue
                    if update["kind"] == "lobby" and has_started:
                        break
                    prompt, has_started = update["prompt"], update["kind"] != "lobby"
                    await _answer(socket, update)

    return _with_server(game, 2, 10_000, play).memory


def _connected(link: str) -> connect:
    origin: Any = link.rpartition("/")[0]
    return connect(f"{link.replace('http', 'ws', 1)}/socket", origin=origin, proxy=None)


async def _answer(socket: ClientConnection, update: _Update) -> None:
    """Offer some of the last four cards in a tick, take any bonus, and otherwise be ready."""
    message = {"type": "ready", "prompt": update["prompt"]}
    if update["kind"] in ("tick", "choose"):
        action = random.randrange(16) << 4 if update["kind"] == "tick" else TAKE_BONUS
        message = {"type": "select", "turn": update["turn"], "action": action}
    await socket.send(json.dumps(message))


def _with_server(
    game: Game, people: int, speed: float, play: Callable[[str], Awaitable[None]]
) -> _ServerLog:
    """Start a server, run `play` on each person's link until all return, and stop the server."""

    async def play_all(links: list[str]) -> None:
        await asyncio.gather(*map(play, links))

    worker = Processes(1)
    with tempfile.TemporaryDirectory() as name:
        try:
            job = functools.partial(_serve, game, people, speed, folder := Path(name))
            served = worker.submit(cloudpickle.dumps(job), False, 0)
            while not ((folder / "ready").exists() or served.done()):
                time.sleep(0.02)
            if not served.done():
                asyncio.run(play_all((folder / "links").read_text().split()))
            (folder / "stop").touch()
            log: _ServerLog = worker.result(served)
            return log
        finally:
            worker.close()


def _serve(game: Game, people: int, speed: float, folder: Path) -> _ServerLog:
    """Serve a table until `folder` has a file named `stop`."""
    log, process = _ServerLog({}, []), psutil.Process()
    agents = [load_policy(Shipped(STRONGEST), game)] * (game.num_players - people)
    config = TableConfig(Setup(game), [*[None] * people, *agents], folder, speed=speed)
    server = Server(config, "127.0.0.1", 0, lambda *_: log.memory.append(process.memory_info().rss))
    (folder / "links").write_text("\n".join(server.links.values()))
    (folder / "ready").touch()

    def should_stop() -> bool:
        prompt = server.table.prompt
        if prompt.kind == "tick" and prompt.deadline and people == CLIENTS:
            log.deadlines.setdefault(prompt.number, prompt.deadline)
        return (folder / "stop").exists()

    server.run(should_stop)
    return log
