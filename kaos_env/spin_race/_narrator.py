"""The `Narrator` of the race, which tells each spin and then the moves in their order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import NOBODY, Event, Frame, Narrator, mention, win_event

from ._constants import BLACK, FIRST_SPIN, GREEN, JUMP, PASS, PLAIN, RED, WAIT
from ._dish import STRENGTHS
from ._dish_layout import DishLayout, Point, animation_seconds
from ._physics import SpinPaths
from ._settings import RaceSettings
from ._text import DIRECTIONS, decode_spin
from ._track import COLOURS

SpinTracer = Callable[[np.void], SpinPaths | None]
"""A function that returns the paths in a record's latest spin, or None if none was simulated."""
_NOTES = {GREEN: f"green +{JUMP}", RED: f"red \N{EN DASH}{JUMP}", BLACK: "black square", PLAIN: ""}
_SAMPLES_PER_SECOND = 15


@dataclass(frozen=True)
class RaceView:
    """The position in a frame. The race hides nothing, so it is the same for every viewer."""

    squares: tuple[int, ...]
    holder: int
    may_pass: bool
    winner: int
    scores: tuple[int, ...]
    """Each ball's score in the latest spin. Empty before the first spin."""
    dish: tuple[Point, ...]
    """Where the top lies, and then each ball."""
    direction: int = 0
    """The direction of this frame's spin: 1 is counter-clockwise, -1 clockwise, and 0 no spin."""
    motion: tuple[tuple[Point, ...], ...] = ()
    """For a simulated spin, `dish` at evenly spaced moments of its animation."""


class RaceNarrator(Narrator[RaceView]):
    """The narrator of the race. See `Narrator` for the meaning of its methods.

    `score_probs` returns the probability of each score of one ball, `[spin, score]`.
    """

    def __init__(
        self,
        settings: RaceSettings,
        trace_spin: SpinTracer,
        score_probs: Callable[[], NDArray[np.float64]],
    ) -> None:
        super().__init__(None)
        self._track, self._players = settings.track, settings.num_players
        self._trace_spin, self._score_probs = trace_spin, score_probs
        self._layout = DishLayout(settings.dish, self._players)
        self._spins = 0

    def tell(self, record: np.void) -> list[Frame[RaceView]]:
        # After an automatic reset, the record still has the previous game's events.
        actor = int(record["event_action"].argmax())
        action = max(int(record["event_action"][actor]), WAIT) if record["step_count"] else WAIT
        round_number, paths = self._spins + 1, self._trace_spin(record)
        events, direction, motion = [], 0, []
        if action == PASS:
            events = [Event("pass", f"{mention(actor)} passes the top on.", actor, seconds=0.9)]
        elif action != WAIT:
            self._spins += 1
            strength, clockwise = decode_spin(action)
            text = f"{mention(actor)} spins {strength}, {DIRECTIONS[clockwise]}."
            seconds, direction = animation_seconds(paths) if paths else 1.6, 1 - 2 * clockwise
            events = [Event("spin", text, actor, seconds=seconds), *self._moves(record)]
            if paths:
                moments = np.linspace(0, 1, 2 + round(seconds * _SAMPLES_PER_SECOND))
                states = (self._layout.state_at(paths, moment) for moment in moments)
                motion = [_rounded((state.top, *state.balls), 1) for state in states]
        holder, winner = int(record["holder"]), int(record["winner"])
        may_pass = bool(record["passes"] < self._players - 1)
        if winner == NOBODY:
            text = "holds the top, and may spin or pass" if may_pass else "must spin"
            events.append(Event("turn", f"{mention(holder)} {text}.", holder))
        squares = tuple(record["progress"][: self._players].tolist())
        dish = self._resting_dish(record, paths)
        position = RaceView(squares, holder, may_pass, winner, *dish, direction, tuple(motion))
        title = "The start" if action == WAIT else "A pass" if action == PASS else "A spin"
        return [Frame(round_number, title, position, tuple(events))]

    def _resting_dish(
        self, record: np.void, paths: SpinPaths | None
    ) -> tuple[tuple[int, ...], tuple[Point, ...]]:
        """Return the scores of the latest spin, and where it left the top and the balls."""
        scores = tuple(record["last_scores"][: self._players].tolist())
        step_of_spin = max(int(record["step_count"] - record["passes"]), 0)
        if paths:
            state = self._layout.state_at(paths, 1)
        elif step_of_spin or any(scores):
            state = self._layout.state_from_scores(scores, step_of_spin)
        else:
            state, scores = self._layout.initial_state(), ()
        return scores, _rounded((state.top, *state.balls), 3)

    def _moves(self, record: np.void) -> Iterator[Event]:
        """Yield the moves and the bumps after a spin in their order, and any win."""
        order = np.argsort(record["event_turn"][: self._players]).tolist()
        scores = record["event_score"].tolist()
        at_spin = (record["progress"] - record["event_steps"]).tolist()
        for turn, seat in enumerate(order):
            who, later = mention(seat), [s for s in order[turn + 1 :] if scores[s]]
            if not scores[seat]:
                square = int(record["progress"][seat])
                text = f"{who} scores 0, because the ball is in no pit, and stays on {square}."
                yield Event(
                    "move", text, seat, NOBODY, seat, (square,) * 2, "in no pit", seconds=0.9
                )
                continue
            tie = ""
            if later and scores[later[0]] == scores[seat]:
                reason = "was ahead" if at_spin[seat] > at_spin[later[0]] else "is older"
                tie = f" {mention(later[0])} has the same score, but {who} {reason}."
            yield self._move(record, seat, tie)
            if (rival := int(record["event_bumped"][seat])) != NOBODY:
                start, end = (int(record[f"event_{n}_to"][seat]) for n in ("moved", "bumped"))
                target = f"{end}, the nearest free plain square" if end else "the start"
                text = f"{who} bumps {mention(rival)} from {start} back to {target}."
                yield Event("bump", text, seat, rival, rival, (start, end), "bumped", seconds=1.5)
            if record["winner"] == seat:
                yield win_event(seat, "crosses the line", later)
                return

    def _move(self, record: np.void, seat: int, remark: str) -> Event:
        score, start, end = (
            int(record[f"event_{name}"][seat]) for name in ("score", "moved_from", "moved_to")
        )
        reached = min(start + score, len(self._track) + 1)
        kind = self._track[reached - 1 : reached] or PLAIN
        target = "the finish" if reached > len(self._track) else reached
        text = f"{mention(seat)} scores {score}, and goes from {start} to {target}."
        if kind == BLACK:
            text = f"{mention(seat)} scores {score}, but square {reached} is black, so the pawn "
            text += f"stays on {start}."
        elif kind != PLAIN:
            direction = "further" if kind == GREEN else "back"
            text += f" That square is {COLOURS[kind]}: {JUMP} {direction}, to {end}."
        path, seconds = (start, reached, end), 1.2 if kind == PLAIN else 1.9
        return Event("move", text + remark, seat, NOBODY, seat, path, _NOTES[kind], seconds=seconds)

    def board(self, record: np.void) -> dict[str, Any]:
        dish, probs = self._layout.dish, self._score_probs()
        means = probs @ np.arange(probs.shape[1])
        return {
            "view": "race",
            "track": self._track,
            "jump": JUMP,
            "radii": [dish.radius, dish.top_radius, dish.ball_radius, dish.pit_radius],
            "pits": self._layout.pits(),
            "start": [(0, 0), *self._layout.initial_state().balls],
            "spins": [
                {"strength": strength, "clockwise": clockwise, "mean": round(float(mean), 1)}
                for action, mean in enumerate(means, FIRST_SPIN)
                for strength, clockwise in [decode_spin(action)]
            ],
            "findable": {"Bumps": ["bump"], "Passes": ["pass"], "Spins": ["spin"]},
        }

    def introduction(self) -> list[str]:
        return [
            f"The first pawn to pass square {len(self._track)} wins. On your turn, spin the top or "
            "pass it on. One spin knocks everyone's ball around the dish, and each pawn moves by "
            "the number in its ball's pit. The highest score moves first.",
            f"Choose a spin from {STRENGTHS[0]} to {STRENGTHS[-1]} that suits your pawn, and not "
            f"the others. A green square sends a pawn {JUMP} further, a red one sends it {JUMP} "
            "back, and a black one cancels its move. Land on a rival to bump it back.",
        ]


def _rounded(points: tuple[Point, ...], digits: int) -> tuple[Point, ...]:
    return tuple((round(x, digits), round(y, digits)) for x, y in points)
