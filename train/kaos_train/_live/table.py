"""`LiveTable`, which runs one game after another for the people who are connected."""

import asyncio
import math
import secrets
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kaos_env._play import Choices, Recorder, Replay, policy_name
from kaos_env._web import replay_page, with_mentions

from . import prompts
from .archive import Archive
from .config import TableConfig
from .hints import QUICK_ROLLOUTS, ROLLOUTS, Adviser
from .messages import Message, Ready, Select
from .people import Connection, Json, Person
from .prompts import Kind, Prompt

GameListener = Callable[[Replay, Path | None], None]
"""A function that is told of each game that ends or is stopped, and of the file that has it."""
_AGENT_SECONDS = 0.6
"""How long an agent seems to think about a choice, so that people can follow whose turn it is."""


class LiveTable:
    """A table of people and agents. All its methods run in one event loop.

    Attributes:
        people: The people, by seat.
        prompt: What the table is waiting for.
        last_game_page: The page that plays back the last finished game, or None.
    """

    def __init__(self, config: TableConfig, on_game_end: GameListener) -> None:
        self._config, self._game, self._on_game_end = config, config.setup.game, on_game_end
        self.people = {
            seat: Person(seat, self._game, config.speed)
            for seat, policy in enumerate(config.policies)
            if policy is None
        }
        self.prompt = Prompt(0, "lobby", self.people, 0)
        self.last_game_page: str | None = None
        self.choice_seconds = (
            prompts.CHOICE_SECONDS if config.timed else prompts.UNTIMED_CHOICE_SECONDS
        )
        self._result: Json | None = None
        self._games, self._paused, self._changed = 1, False, asyncio.Event()
        self._agents, self._archive = ThreadPoolExecutor(1), Archive(config.replay_path)
        self._adviser = Adviser(config.setup) if config.hints else None
        self._hint_tasks: dict[int, asyncio.Task[tuple[str, int]]] = {}
        self._recorder = self._new_game(config.seed)
        self._recorder.batch.step([[0] * self._game.num_players], [False])  # loads the kernel

    def _new_game(self, seed: int | None) -> Recorder:
        # The seed gives away every hand, so it must be too long to find by trying.
        seed = secrets.randbits(128) if seed is None else seed
        recorder = Recorder(self._game, self._config.policies, seed, self._config.position)
        recorder.untimed = not self._config.timed
        if self._adviser:
            self._adviser.start_game(recorder)
        return recorder

    # The course of the games

    async def run(self) -> None:
        """Play games until this is cancelled, or a policy fails. Then save the game in progress."""
        warm_up = asyncio.create_task(self._adviser.warm_up()) if self._adviser else None
        try:
            while True:
                await self._wait("lobby", self.people, 0)
                await self._play_game()
        finally:
            self._finish_game()
            for task in filter(None, [warm_up, *self._hint_tasks.values()]):
                task.cancel()
            self._archive.close()
            self._agents.shutdown(wait=False, cancel_futures=True)
            if self._adviser:
                self._adviser.close()

    async def _play_game(self) -> None:
        recorder, batch = self._recorder, self._recorder.batch
        self._result, recorder.names = None, self._names()
        for person in self.people.values():
            person.start_game(batch.records[0].copy(), batch)
        animation, starts_round = 0.0, True
        while not recorder.over:
            deciding = [seat for seat in self.people if batch.deciding[0, seat]]
            if self._adviser:
                self._adviser.look(deciding)
            thinking = asyncio.create_task(self._let_agents_choose())
            try:
                if animation:
                    await self._wait("watch", self.people, animation)
                absent = await self._wait_for_people(deciding, starts_round, thinking)
                selections = {seat: self.people[seat].selection for seat in deciding}
                actions = {
                    seat: selection.default_action() if seat in absent else selection.next_action()
                    for seat, selection in selections.items()
                }
                recorder.step(actions, absent, await thinking)
            finally:
                thinking.cancel()
            record = batch.records[0].copy()
            animation = max(person.follow(record, batch, absent) for person in self.people.values())
            if (starts_round := animation > 0) or recorder.steps == 1:
                self._archive.save(self._games, recorder.replay())
        await self._show_result(animation)

    async def _let_agents_choose(self) -> Choices:
        def choose() -> Choices:
            if self._adviser:
                self._adviser.remember()
            return self._recorder.choose()

        await asyncio.sleep(0)  # send the last step before a thread competes for the interpreter
        return await asyncio.get_running_loop().run_in_executor(self._agents, choose)

    async def _wait_for_people(
        self, deciding: list[int], starts_round: bool, thinking: "asyncio.Task[Choices]"
    ) -> set[int]:
        """Give the people their time for a step. Return the seats that must play a default."""
        tick_seconds = next(iter(self.people.values())).selection.tick_seconds
        if tick_seconds is None and not deciding:
            await self._wait("watch", self.people, _AGENT_SECONDS)
            return set()
        if tick_seconds is None or not self._config.timed:
            kind: Kind = "choose" if tick_seconds is None else "confirm"
            await self._wait(kind, deciding, self.choice_seconds)
            return set(self.prompt.waiting)
        if starts_round:
            await self._wait("countdown", self.people, prompts.COUNTDOWN_SECONDS)
        await self._wait("tick", (), tick_seconds)
        await thinking  # people can still change their offers while a slow agent decides
        return set(deciding) - self._present()

    async def _show_result(self, animation: float) -> None:
        replay, self.last_game_page = self._recorder.replay(), None
        steps = 0, len(replay.actions)
        page = asyncio.create_task(asyncio.to_thread(replay_page, replay, None, steps, 1.0))
        await self._wait("watch", self.people, animation)
        self.last_game_page = await page
        is_saved = self._finish_game()
        self._result = {"winner": replay.end["winner"], "seed": str(replay.seed), "saved": is_saved}
        self._games, self._recorder = self._games + 1, self._new_game(None)

    def _finish_game(self) -> bool:
        """Save the game and report it. Return whether it was saved."""
        replay = self._recorder.replay()
        file = self._archive.save(self._games, replay).result()
        if replay.actions or file:
            self._on_game_end(replay, file)
        return file is not None

    async def _wait(self, kind: Kind, seats: Collection[int], seconds: float) -> None:
        """Wait until the seats have answered or the time is up, and keep the browsers informed."""
        speed = self._config.speed
        prompt = self.prompt = Prompt(self.prompt.number + 1, kind, seats, seconds / speed)
        self._paused = False
        while not prompt.is_answered(self._present()):
            self._changed.clear()
            prompt.set_clock(self._present(), self._paused, speed)
            self._publish()
            try:
                limit = None if prompt.deadline is None else prompt.deadline - time.monotonic()
                async with asyncio.timeout(limit):
                    await self._changed.wait()
            except TimeoutError:
                if self._present() and not self._paused:
                    return

    # What the browsers are told

    def _present(self) -> set[int]:
        return {seat for seat, person in self.people.items() if person.connection}

    def _names(self) -> list[str]:
        policies = enumerate(self._config.policies)
        return [self.people[s].name if p is None else policy_name(p) for s, p in policies]

    def _publish(self) -> None:
        prompt = self.prompt
        status = {
            "prompt": prompt.number,
            "kind": prompt.kind,
            "waiting": sorted(prompt.waiting),
            "away": sorted(self.people.keys() - self._present()),
            "running": prompt.deadline is not None,
            "paused": self._paused,
            "names": self._names(),
            "result": self._result,
        }
        for person in self.people.values():
            person.publish(status, math.ceil(prompt.seconds_left * 1000) / 1000)

    # What the browsers say

    def join(self, person: Person, connection: Connection) -> None:
        person.connect(connection, self.prompt.kind == "lobby")
        self._update()

    def leave(self, person: Person, connection: Connection) -> None:
        if person.connection is connection:
            person.connection = None
            self._update()

    def _update(self) -> None:
        """Tell the browsers of a change, and have `_wait` look at it."""
        self.prompt.set_clock(self._present(), self._paused, self._config.speed)
        self._publish()
        self._changed.set()

    def receive(self, person: Person, message: Message) -> None:
        """Act on a person's message. Raise `ValueError` if it is not allowed now."""
        prompt = self.prompt
        if isinstance(message, Select):
            self._select(person, message)
        elif isinstance(message, Ready):
            self._ready(person, message)
        elif message.type == "hint":
            self._start_hint(person)
        elif message.type == "start":
            if prompt.kind != "lobby" or prompt.waiting & self._present():
                raise ValueError("a game can start only when everyone who is here is ready")
            prompt.waiting.clear()
        elif len(self.people) > 1:
            raise ValueError("the clock cannot be stopped when several people are playing")
        else:
            self._paused = message.type == "pause" and prompt.kind in ("countdown", "tick")
        self._update()

    def _ready(self, person: Person, message: Ready) -> None:
        prompt = self.prompt
        if message.prompt != prompt.number:
            return  # that wait is already over
        if prompt.kind in ("tick", "choose"):
            raise ValueError("the table is not waiting for you to be ready")
        if prompt.kind == "lobby" and message.name:
            person.name = "".join(filter(str.isprintable, message.name)).strip() or person.name
        prompt.waiting.discard(person.seat)

    def _require_decision(self, person: Person) -> None:
        kind, seat = self.prompt.kind, person.seat
        if kind not in ("countdown", "tick", "confirm") and not (
            kind == "choose" and seat in self.prompt.waiting
        ):
            raise ValueError("you have nothing to decide just now")

    def _select(self, person: Person, message: Select) -> None:
        if message.turn != person.selection.turn:
            raise ValueError("too late: the game moved on before your choice arrived")
        self._require_decision(person)
        person.selection.select(message.action, message.refused)
        if self.prompt.kind == "choose":
            self.prompt.waiting.discard(person.seat)

    def _start_hint(self, person: Person) -> None:
        if self._adviser is None:
            raise ValueError("hints are turned off at this table")
        self._require_decision(person)
        if person.seat in self._hint_tasks:
            raise ValueError("your last hint is still being computed")
        has_clock = self.prompt.kind in ("countdown", "tick")
        self._paused = has_clock and len(self.people) == 1
        rollouts = QUICK_ROLLOUTS if has_clock and not self._paused else ROLLOUTS
        task = self._hint_tasks[person.seat] = self._adviser.hint(person.seat, rollouts)
        task.add_done_callback(lambda _: self._deliver_hint(person))
        self._recorder.note_hint(person.seat)
        person.hint = {"text": ""}

    def _deliver_hint(self, person: Person) -> None:
        task = self._hint_tasks.pop(person.seat)
        if task.cancelled():
            return
        if task.exception() or person.hint is None:  # a change of the hand has cleared the hint
            problem = "The hint failed." if task.exception() else "The hint came too late."
            person.hint = {"text": problem, "action": None}
        else:
            text, action = task.result()
            text = with_mentions(text, person.seat, self._game.num_players)
            person.hint = {"text": text, "action": action}
        person.hint["step"] = self._recorder.steps
        self._update()
