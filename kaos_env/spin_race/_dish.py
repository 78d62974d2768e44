"""The dish as a setting: its physical values, and which dishes are possible."""

import itertools
import math
from typing import Annotated, Any, Self

import pydantic

from kaos_env._base import BadValue, Number, Schema, Whole

MAX_PLAYERS = 6
MAX_SCORE = 100
MAX_PITS = 128
MAX_SAMPLES = 1_000_000
LONGEST_SPIN = 120
"""Seconds that the top may stay up."""

STRENGTHS = "gentle", "medium", "strong", "wild"
SPINS = tuple(f"{strength}_{turn}" for strength in STRENGTHS for turn in ("ccw", "cw"))
"""In the order of their actions."""
NUM_SPINS = len(SPINS)

START_GAP = 1.0
"""Millimetres between the top and the balls that are placed round it."""

Length = Annotated[Number, pydantic.Field(ge=1, le=1000)]
Share = Annotated[Number, pydantic.Field(ge=0, le=1)]
Speed = Annotated[Number, pydantic.Field(ge=0, le=100)]
Rate = Annotated[Number, pydantic.Field(ge=0, le=100)]
TurnRate = Annotated[Number, pydantic.Field(ge=1, le=5000)]


class Pit(Schema):
    distance: Annotated[Number, pydantic.Field(ge=0, le=1000)]
    angle: Annotated[Number, pydantic.Field(ge=-360, le=360)]
    value: Annotated[Whole, pydantic.Field(ge=1, le=MAX_SCORE)]


_PATTERN = (48, 0, 1), (48, 16, 2), (68, 17, 3), (68, 28.5, 4), (88, 34, 5), (88, 43, 6)


class Dish(Schema):
    """Lengths are in mm, speeds in m/s, turn rates in rad/s and angles in degrees."""

    radius: Length = 100.0
    depth: Annotated[Number, pydantic.Field(ge=0, le=1000)] = 8.0
    rolling_resistance: Annotated[Number, pydantic.Field(ge=0.001, le=1)] = 0.010
    drag: Rate = 0.05
    step_ms: Annotated[Number, pydantic.Field(ge=0.5, le=10)] = 2.0

    ball_radius: Length = 6.0
    ball_restitution: Share = 0.8
    top_restitution: Share = 0.5
    rim_restitution: Share = 0.45

    top_radius: Length = 18.0
    top_mass: Annotated[Number, pydantic.Field(ge=1, le=10_000)] = 14.0
    top_wander: Share = 0.05
    top_damping: Rate = 2.0
    spin_drag: Rate = 0.04
    spin_friction: Annotated[Number, pydantic.Field(ge=0, le=1000)] = 2.0
    falls_at: TurnRate = 50.0
    strengths: tuple[TurnRate, TurnRate, TurnRate, TurnRate] = (85.0, 125.0, 185.0, 250.0)
    hand_noise: Annotated[Number, pydantic.Field(ge=0, le=0.5)] = 0.08

    kick: Share = 0.14
    weakest_kick: Share = 0.7
    outward_kick: Share = 0.15

    pits: tuple[Pit, ...] = tuple(Pit(distance=d, angle=a, value=v) for d, a, v in _PATTERN)
    pit_repeats: Annotated[Whole, pydantic.Field(ge=1, le=MAX_PITS)] = 4
    pit_radius: Length = 6.0
    capture_speed: Annotated[Speed, pydantic.Field(gt=0)] = 0.21
    speed_kept: Share = 0.88
    knock_out_speed: Speed = 0.18
    rim_speeds: tuple[Speed, Speed] = (0.42, 0.77)

    samples: Annotated[Whole, pydantic.Field(ge=100, le=MAX_SAMPLES)] | None = None
    """Simulated spins of each kind in this dish's table."""

    def all_pits(self) -> list[tuple[float, float, int]]:
        """The x, y and value of every pit, with the pattern repeated round the centre."""
        return [
            (pit.distance * math.cos(angle), pit.distance * math.sin(angle), pit.value)
            for turn in range(self.pit_repeats)
            for pit in self.pits
            for angle in [math.radians(pit.angle + 360 * turn / self.pit_repeats)]
        ]

    @property
    def highest_score(self) -> int:
        return max(pit.value for pit in self.pits)

    @property
    def start_distance(self) -> float:
        """From the centre to a ball that is placed by the top."""
        return self.top_radius + self.ball_radius + START_GAP

    @pydantic.field_validator("pits", "strengths", "rim_speeds", mode="before")
    @classmethod
    def _is_a_short_list(cls, values: Any, field: pydantic.ValidationInfo) -> Any:
        lengths = {"pits": (1, MAX_PITS), "strengths": (4, 4), "rim_speeds": (2, 2)}
        low, high = lengths[str(field.field_name)]
        if not isinstance(values, list | tuple) or not low <= len(values) <= high:
            raise ValueError(f"give a list of {low if low == high else f'{low} to {high}'}")
        return values

    @pydantic.model_validator(mode="after")
    def _can_be_built(self) -> Self:
        self._check_bowl()
        self._check_pits()
        self._check_speeds()
        return self

    def _check_bowl(self) -> None:
        if self.depth > self.radius / 2:
            raise _error("depth", f"over half the radius of {self.radius:g} mm is too steep")
        if self.start_distance + self.ball_radius >= self.radius:
            top = f"a top of radius {self.top_radius:g} mm"
            balls = f"balls of radius {self.ball_radius:g} mm"
            cause = f"{self.radius:g} mm leaves no room for {top} with {balls} round it"
            raise _error("radius", cause)
        if self.ball_radius > self.top_radius:
            raise _error("ball_radius", "six balls larger than the top do not fit round it")

    def _check_pits(self) -> None:
        count = len(self.pits) * self.pit_repeats
        if count > MAX_PITS:
            raise _error("pits", f"with pit_repeats there are {count}; the limit is {MAX_PITS}")
        for number, pit in enumerate(self.pits):
            if pit.distance + max(self.pit_radius, self.ball_radius) > self.radius:
                raise _error("pits", f"pit {number} reaches past the radius of {self.radius:g} mm")
            if pit.distance - self.pit_radius < self.start_distance:
                cause = f"pit {number} lies under the top or the balls round it"
                least = self.start_distance + self.pit_radius
                raise _error("pits", f"{cause}; its distance must be at least {least:g} mm")
        for (i, one), (j, other) in itertools.combinations(enumerate(self.all_pits()), 2):
            if math.dist(one[:2], other[:2]) < 2 * self.pit_radius - 1e-9:
                first, second = i % len(self.pits), j % len(self.pits)
                raise _error("pits", f"pits {first} and {second} overlap, at this pit_radius")

    def _check_speeds(self) -> None:
        if self.rim_speeds[0] >= self.rim_speeds[1]:
            raise _error("rim_speeds", "the first must be below the second")
        if min(self.strengths) <= self.falls_at:
            raise _error("strengths", f"each must be above falls_at, {self.falls_at:g} rad/s")
        if self._seconds_up() > LONGEST_SPIN:
            cause = f"with this and spin_drag the top stays up for over {LONGEST_SPIN} s, the limit"
            raise _error("spin_friction", cause)
        stride = self.kick * max(self.strengths) * self.top_radius * self.step_ms / 1000
        if stride > min(self.pit_radius, self.ball_radius):
            cause = f"a kicked ball rolls {stride:.3g} mm in a step, and would skip pits and balls"
            raise _error("step_ms", f"{cause}; give a shorter step, or a lower kick or strengths")

    def _seconds_up(self) -> float:
        """How long the strongest spin lasts, without the hand's noise."""
        loss = max(self.strengths) - self.falls_at
        slowest = self.spin_drag * self.falls_at + self.spin_friction
        if slowest == 0:
            return math.inf
        if self.spin_drag == 0:
            return loss / slowest
        return math.log1p(self.spin_drag * loss / slowest) / self.spin_drag


def _error(key: str, cause: str) -> BadValue:
    return BadValue(f"{key}: {cause}", (key,))
