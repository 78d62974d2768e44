"""Tables of `kaos play` for tests, in a thread or as a command, and a client without a browser."""

import contextlib
import json
import os
import re
import signal
import subprocess
import threading
from pathlib import Path

from websockets.sync.client import connect

import kaos_agents
from command_line import KAOS
from kaos_env._core import make_game
from kaos_env._play import Recorder, read_replay
from kaos_train._config import Setup
from kaos_train._live import Server, TableConfig

PATIENCE = 300
"""This limit only keeps a broken test from hanging."""
BONUS = {
    "hands": [[4, 3, 1, 0, 0, 0, 0, 0], None, None, None],
    "lanes": [0, 1, 2, 3],
    "progress": [8, 8, 8, 8],
    "ticks_left": 1,
    "first_mover": 0,
}
"""A position of Super Kaos in which seat 0 is about to have the bonus."""


@contextlib.contextmanager
def serving(game, players, settings=(), **options):
    """A server whose replays go into the working folder. None in `players` is a person."""
    settings = {"num_players": len(players), **dict(settings)}
    seated = [kaos_agents.load(p, game, **settings) if isinstance(p, str) else p for p in players]
    options = {"hints": False, "timed": False, "seed": 0, "replay_path": Path.cwd()} | options
    config = TableConfig(Setup(make_game(game, settings)), seated, **options)
    server, stop = Server(config, "127.0.0.1", 0, lambda *_: None), threading.Event()
    server.errors = []

    def run():
        try:
            server.run(stop.is_set)
        except Exception as error:
            server.errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield server
    finally:
        stop.set()
        thread.join(PATIENCE)
    assert not thread.is_alive()
    assert server.errors == []


@contextlib.contextmanager
def kaos_play(*words, command=KAOS, stop=signal.SIGINT, **options):
    """The command in a process of its own. After the block, `said` is the rest of its output."""
    words = [*command, "play", "--no-browser", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    with subprocess.Popen(words, **pipes, **options) as process:
        process.greeting = ""
        while "Ctrl-C" not in process.greeting:
            process.greeting += (line := process.stdout.readline())
            assert line, process.greeting
        process.links = re.findall(r"^http://\S+$", process.greeting, re.M)
        try:
            yield process
        finally:
            process.send_signal(stop)
            process.said = process.communicate(timeout=PATIENCE)[0]


def with_our_modules():
    """The variables with which another process can import the tests' policies."""
    return os.environ | {"PYTHONPATH": str(Path(__file__).parent)}


def saved_replays(folder="."):
    return [read_replay(file) for file in sorted(Path(folder).glob("*.json"), key=by_age)]


def by_age(file):
    return file.stat().st_mtime_ns


def address_and_origin(link):
    """Where the page at this link opens its WebSocket, and the origin that it sends."""
    return f"{link.replace('http', 'ws', 1)}/socket", link.rpartition("/")[0]


def socket_at(link, **options):
    address, origin = address_and_origin(link)
    options = {"origin": origin, "proxy": None, "max_queue": None} | options
    return connect(address, open_timeout=PATIENCE, **options).__enter__()  # the server closes it


class Client:
    """A person without a browser. `messages` has all that was read, and `last` the last update."""

    def __init__(self, link):
        self.socket, self.messages, self.frames = socket_at(link), [], []
        self.until(lambda message: True)

    def send(self, kind, **fields):
        self.socket.send(json.dumps({"type": kind, **fields}))

    def until(self, condition):
        while True:
            self.messages.append(message := json.loads(self.socket.recv(PATIENCE)))
            if message["type"] == "update":
                self.last = message
                self.frames += message.get("frames", [])
            if condition(message):
                return message

    def refusal(self):
        return self.until(lambda message: message["type"] == "refused")["reason"]

    def ready(self, **fields):
        self.send("ready", prompt=self.last["prompt"], **fields)

    def select(self, action, refused=()):
        self.send("select", turn=self.last["turn"], action=action, refused=refused)

    def next_prompt(self):
        prompt = self.last["prompt"]
        return self.until(lambda message: message.get("prompt", prompt) != prompt)

    def skip_to(self, *kinds):
        """Be ready for everything until the next prompt of one of these kinds."""
        while True:
            if self.last["kind"] not in ("tick", "choose"):
                self.ready()
            if self.next_prompt()["kind"] in kinds:
                return self.last

    def play_game(self, choice):
        while self.skip_to("choose", "lobby")["kind"] == "choose":
            self.select(choice)
        return self.last["result"]


def replay_with_people(file, seed, players, choose, away=(), hints=(), **settings):
    """Save a game of Super Kaos whose people play `choose(observation, mask)`.

    In the steps `away`, seat 0 plays its default. The seats `hints` ask for one hint.
    """
    settings = {"num_players": len(players), **settings}
    seated = [p and kaos_agents.load(p, "super_kaos", **settings) for p in players]
    recorder = Recorder(make_game("super_kaos", settings), seated, seed)
    batch = recorder.batch
    for seat in hints:
        recorder.note_hint(seat)
    while not recorder.over:
        people = [s for s, policy in enumerate(seated) if not policy and batch.deciding[0, s]]
        actions = {s: int(choose(batch.observation[0, s], batch.action_mask[0, s])) for s in people}
        absent = [0] if recorder.steps in away and 0 in people else []
        recorder.step(
            actions | dict.fromkeys(absent, int(batch.action_mask[0, 0].argmax())), absent
        )
    recorder.replay().save(Path(file))
    return recorder.replay()
