"""The `dish` setting: the physical parameters of the dish, and the checks on them."""

import itertools
import math
from typing import Annotated, Any, Self

import pydantic

from kaos_env._base import BadValue, Number, Schema, WholeNumber

MAX_PLAYERS = 6
MAX_SCORE = 100
MAX_PITS = 128
MAX_SAMPLES = 1_000_000
MAX_SPIN_SECONDS = 120
"""The limit on how long the top may spin. A dish in which it stays up for longer is rejected."""

STRENGTHS = "gentle", "medium", "strong", "wild"
SPINS = tuple(f"{strength}_{direction}" for strength in STRENGTHS for direction in ("ccw", "cw"))
"""The names of the eight spins, in the order of their actions."""
NUM_SPINS = len(SPINS)

START_GAP = 1.0
"""The gap in millimetres between the top and the balls at the start of a spin."""

Length = Annotated[Number, pydantic.Field(ge=1, le=1000)]
Fraction = Annotated[Number, pydantic.Field(ge=0, le=1)]
Speed = Annotated[Number, pydantic.Field(ge=0, le=100)]
Rate = Annotated[Number, pydantic.Field(ge=0, le=100)]
TurnRate = Annotated[Number, pydantic.Field(ge=1, le=5000)]


class Pit(Schema):
    """A pit: its distance from the centre in mm, its angle in degrees, and the score it gives."""

    distance: Annotated[Number, pydantic.Field(ge=0, le=1000)]
    angle: Annotated[Number, pydantic.Field(ge=-360, le=360)]
    value: Annotated[WholeNumber, pydantic.Field(ge=1, le=MAX_SCORE)]


_DEFAULT_PITS = (48, 0, 1), (48, 16, 2), (68, 17, 3), (68, 28.5, 4), (88, 34, 5), (88, 43, 6)


class Dish(Schema):
    """The physical parameters of the dish, the top, the balls and the pits.

    Lengths are in mm, speeds in m/s and angles in degrees. The turn rate is the top's angular speed
    in rad/s. docs/reference/spin_race.md gives the formulas.
    """

    radius: Length = 100.0
    depth: Annotated[Number, pydantic.Field(ge=0, le=1000)] = 8.0
    rolling_resistance: Annotated[Number, pydantic.Field(ge=0.001, le=1)] = 0.010
    drag: Rate = 0.05  # the fraction of its speed that a ball loses per second
    step_ms: Annotated[Number, pydantic.Field(ge=0.5, le=10)] = 2.0  # the simulation's time step

    ball_radius: Length = 6.0
    # The coefficients of restitution when a ball hits another ball, the top or the rim.
    ball_restitution: Fraction = 0.8
    top_restitution: Fraction = 0.5
    rim_restitution: Fraction = 0.45

    top_radius: Length = 18.0
    top_mass: Annotated[Number, pydantic.Field(ge=1, le=10_000)] = 14.0  # a ball's mass is 1
    top_wander: Fraction = 0.05  # the size of the random changes in the top's velocity
    top_damping: Rate = 2.0  # the fraction of its velocity that the top loses per second
    # Each second, the turn rate drops by `spin_drag * turn_rate + spin_friction`.
    spin_drag: Rate = 0.04
    spin_friction: Annotated[Number, pydantic.Field(ge=0, le=1000)] = 2.0
    falls_at: TurnRate = 50.0  # the turn rate at which the top falls over
    # The initial turn rate for each strength, and the scale of the log-normal noise on that rate.
    strengths: tuple[TurnRate, TurnRate, TurnRate, TurnRate] = (85.0, 125.0, 185.0, 250.0)
    hand_noise: Annotated[Number, pydantic.Field(ge=0, le=0.5)] = 0.08

    # When a ball hits the top, it gains speed along the top's edge. This is called a kick.
    kick: Fraction = 0.14  # the full kick, as a fraction of the edge's speed relative to the ball
    weakest_kick: Fraction = 0.7  # each kick is scaled by a random factor between this value and 1
    outward_kick: Fraction = 0.15  # extra speed away from the top, as a fraction of the kick

    pits: tuple[Pit, ...] = tuple(Pit(distance=d, angle=a, value=v) for d, a, v in _DEFAULT_PITS)
    # The number of times that the pattern in `pits` appears around the dish.
    pit_repeats: Annotated[WholeNumber, pydantic.Field(ge=1, le=MAX_PITS)] = 4
    pit_radius: Length = 6.0
    # The highest speed at which a ball can fall into a pit. A faster ball rolls across it.
    capture_speed: Annotated[Speed, pydantic.Field(gt=0)] = 0.21
    speed_kept: Fraction = 0.88  # the fraction of its speed that a ball keeps when it crosses a pit
    knock_out_speed: Speed = 0.18  # a ball leaves its pit if a collision gives it a higher speed
    # A ball that hits the rim stays in if its outward speed is below the first value, and jumps out
    # if it is above the second. In between, the probability of jumping out rises linearly.
    rim_speeds: tuple[Speed, Speed] = (0.42, 0.77)

    samples: Annotated[WholeNumber, pydantic.Field(ge=100, le=MAX_SAMPLES)] | None = None
    """How many times each of the eight spins is simulated to estimate its score distribution.

    None means 60,000 for the default dish, and 10,000 for any other dish.
    """

    def all_pits(self) -> list[tuple[float, float, int]]:
        """Return `(x, y, value)` for every pit, repeating `pits` around the centre of the dish."""
        return [
            (pit.distance * math.cos(angle), pit.distance * math.sin(angle), pit.value)
            for repeat in range(self.pit_repeats)
            for pit in self.pits
            for angle in [math.radians(pit.angle + 360 * repeat / self.pit_repeats)]
        ]

    @property
    def highest_score(self) -> int:
        return max(pit.value for pit in self.pits)

    @property
    def start_distance(self) -> float:
        """The distance in mm from the centre of the dish to each ball at the start of a spin."""
        return self.top_radius + self.ball_radius + START_GAP

    @pydantic.field_validator("pits", "strengths", "rim_speeds", mode="before")
    @classmethod
    def _check_list_length(cls, values: Any, field: pydantic.ValidationInfo) -> Any:
        lengths = {"pits": (1, MAX_PITS), "strengths": (4, 4), "rim_speeds": (2, 2)}
        low, high = lengths[str(field.field_name)]
        if not isinstance(values, list | tuple) or not low <= len(values) <= high:
            raise ValueError(f"give a list of {low if low == high else f'{low} to {high}'} entries")
        return values

    @pydantic.model_validator(mode="after")
    def _check_physically_possible(self) -> Self:
        self._check_sizes()
        self._check_pits()
        self._check_speeds()
        return self

    def _check_sizes(self) -> None:
        if self.depth > self.radius / 2:
            raise _error(
                "depth",
                f"the dish is too steep; give at most {self.radius / 2:g} mm, half of its radius",
            )
        if self.start_distance + self.ball_radius >= self.radius:
            top = f"a top of radius {self.top_radius:g} mm"
            balls = f"balls of radius {self.ball_radius:g} mm"
            cause = f"{self.radius:g} mm leaves no room for {top} with {balls} around it"
            raise _error("radius", cause)
        if self.ball_radius > self.top_radius:
            raise _error(
                "ball_radius",
                f"give at most top_radius ({self.top_radius:g} mm), so that the balls of up to "
                "six players fit around the top",
            )

    def _check_pits(self) -> None:
        count = len(self.pits) * self.pit_repeats
        if count > MAX_PITS:
            raise _error(
                "pits",
                f"counting the copies from pit_repeats, there are {count} pits; "
                f"the limit is {MAX_PITS}",
            )
        for index, pit in enumerate(self.pits):
            if pit.distance + max(self.pit_radius, self.ball_radius) > self.radius:
                raise _error(
                    "pits", f"pit {index} reaches past the dish's radius of {self.radius:g} mm"
                )
            if pit.distance - self.pit_radius < self.start_distance:
                cause = f"pit {index} lies under the top or the balls' start positions"
                min_distance = self.start_distance + self.pit_radius
                raise _error("pits", f"{cause}; its distance must be at least {min_distance:g} mm")
        for (i, pit_i), (j, pit_j) in itertools.combinations(enumerate(self.all_pits()), 2):
            if math.dist(pit_i[:2], pit_j[:2]) < 2 * self.pit_radius - 1e-9:
                first, second = i % len(self.pits), j % len(self.pits)
                cause = (
                    f"pits {first} and {second} overlap; move them apart or reduce pit_radius"
                    if i // len(self.pits) == j // len(self.pits)
                    else f"pit {first} overlaps a repeated copy of pit {second}; "
                    "reduce pit_repeats or pit_radius"
                )
                raise _error("pits", cause)

    def _check_speeds(self) -> None:
        if self.rim_speeds[0] >= self.rim_speeds[1]:
            raise _error("rim_speeds", "the first speed must be below the second")
        if min(self.strengths) <= self.falls_at:
            raise _error(
                "strengths", f"each strength must be above falls_at ({self.falls_at:g} rad/s)"
            )
        if self._longest_spin_seconds() > MAX_SPIN_SECONDS:
            cause = (
                f"the top stays up for over {MAX_SPIN_SECONDS} s; raise spin_friction or spin_drag"
            )
            raise _error("spin_friction", cause)
        # The distance in mm that a ball rolls in one time step, after a full kick from the
        # strongest spin.
        stride = self.kick * max(self.strengths) * self.top_radius * self.step_ms / 1000
        if stride > min(self.pit_radius, self.ball_radius):
            cause = (
                f"a kicked ball rolls {stride:.3g} mm in one time step, "
                "and would skip pits and balls"
            )
            raise _error("step_ms", f"{cause}; reduce step_ms, kick or strengths")

    def _longest_spin_seconds(self) -> float:
        """Return how long the strongest spin lasts, ignoring `hand_noise`."""
        rate_to_lose = max(self.strengths) - self.falls_at
        min_deceleration = self.spin_drag * self.falls_at + self.spin_friction
        if min_deceleration == 0:
            return math.inf
        if self.spin_drag == 0:
            return rate_to_lose / min_deceleration
        return math.log1p(self.spin_drag * rate_to_lose / min_deceleration) / self.spin_drag


def _error(key: str, cause: str) -> BadValue:
    return BadValue(f"{key}: {cause}", (key,))
