"""One spin of the top, simulated in the plane of the dish. Units are metres and seconds."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import Record, entry, inline, kernel, random_bits, shuffled, uniform

from ._dish import LONGEST_SPIN, MAX_PITS, MAX_PLAYERS, Dish

GRAVITY = 9.81
ROLLING_SHARE = 5 / 7
"""The share of a force that speeds up a rolling ball; the rest turns it."""
TIME_LIMIT = 2 * LONGEST_SPIN
"""A ball that still rolls by then is in no pit."""

ROLLING, SEATED, GONE = 0, 1, 2
NO_PIT = -1

_LENGTHS = "radius", "ball_radius", "top_radius", "pit_radius", "start_distance"
_AS_GIVEN = (
    *("drag", "ball_restitution", "top_restitution", "rim_restitution", "top_mass", "top_damping"),
    *("spin_drag", "spin_friction", "falls_at", "hand_noise", "kick", "weakest_kick"),
    *("outward_kick", "capture_speed", "speed_kept", "knock_out_speed"),
)
DISH = np.dtype(
    [
        *((name, np.float64) for name in (*_LENGTHS, *_AS_GIVEN)),
        ("step", np.float64),
        ("pull", np.float64),  # acceleration towards the centre, for each metre from it
        ("braking", np.float64),  # the speed that rolling resistance takes in a step
        ("jolt", np.float64),  # the width of the top's random change of speed in a step
        ("strengths", np.float64, (4,)),
        ("rim_speeds", np.float64, (2,)),
        ("num_pits", np.int64),
        ("pit_x", np.float64, (MAX_PITS,)),
        ("pit_y", np.float64, (MAX_PITS,)),
        ("pit_values", np.int8, (MAX_PITS,)),
    ],
    align=True,
)

_BY_BALL = (MAX_PLAYERS,)
SPIN = np.dtype(
    [
        ("rng", np.uint64),
        ("balls", np.int64),
        ("steps", np.int64),
        *((name, np.float64) for name in ("top_x", "top_y", "top_vx", "top_vy")),
        ("turn_rate", np.float64),
        ("direction", np.float64),  # 1 counter-clockwise, -1 clockwise
        *((name, np.float64, _BY_BALL) for name in ("x", "y", "vx", "vy")),
        ("clearance", np.float64, _BY_BALL),  # how far it can roll before it meets a pit's edge
        ("state", np.int8, _BY_BALL),
        ("pit", np.int8, _BY_BALL),  # the one that it is in or over
    ],
    align=True,
)
"""A spin in progress."""


def dish_record(dish: Dish) -> NDArray[np.void]:
    """The dish as kernels read it, in an array of one."""
    records = np.zeros(1, DISH)
    record, step = records[0], dish.step_ms / 1000
    for name in _LENGTHS:
        record[name] = getattr(dish, name) / 1000
    for name in (*_AS_GIVEN, "strengths", "rim_speeds"):
        record[name] = getattr(dish, name)
    record["step"] = step
    record["pull"] = ROLLING_SHARE * GRAVITY * 2 * (dish.depth / 1000) / record["radius"] ** 2
    record["braking"] = ROLLING_SHARE * GRAVITY * dish.rolling_resistance * step
    record["jolt"] = dish.top_wander * math.sqrt(12 * step)
    x, y, values = np.transpose(dish.all_pits())
    record["num_pits"] = count = len(values)
    record["pit_x"][:count], record["pit_y"][:count] = x / 1000, y / 1000
    record["pit_values"][:count] = values
    return records


@kernel
def play_spins(
    spins: NDArray[np.void], dishes: NDArray[np.void], kind: int, scores: NDArray[np.int8]
) -> None:
    """Fill each row of `scores` with one spin, all from the random stream of `spins[0]`."""
    spin, dish = spins[0], dishes[0]
    for row in range(len(scores)):
        launch(spin, dish, kind, scores.shape[1])
        run(spin, dish, 2**62)
        for ball in range(scores.shape[1]):
            scores[row, ball] = score(spin, dish, ball)


@kernel
def launch(spin: Record, dish: Record, kind: int, balls: int) -> None:
    """Place the balls round the top in a random order, and give the top its spin."""
    spin.balls, spin.steps = balls, 0
    spin.top_x = spin.top_y = spin.top_vx = spin.top_vy = 0.0
    normal = math.sqrt(-2 * math.log(1 - uniform(spin))) * math.cos(math.tau * uniform(spin))
    spin.turn_rate = dish.strengths[kind // 2] * math.exp(dish.hand_noise * normal)
    spin.direction = -1.0 if kind % 2 else 1.0
    places = shuffled(spin, balls)
    first = uniform(spin)
    for ball in range(balls):
        angle = math.tau * (first + entry(places, ball) / balls)
        spin.x[ball] = dish.start_distance * math.cos(angle)
        spin.y[ball] = dish.start_distance * math.sin(angle)
        spin.vx[ball] = spin.vy[ball] = spin.clearance[ball] = 0.0
        spin.state[ball], spin.pit[ball] = ROLLING, NO_PIT


@kernel
def run(spin: Record, dish: Record, steps: int) -> bool:
    """Go on for at most `steps` steps. Returns whether the scores can still change."""
    for _ in range(steps):
        top_is_up = spin.turn_rate > dish.falls_at
        if top_is_up:
            move_top(spin, dish)
        lively = False
        for ball in range(spin.balls):
            if spin.state[ball] == ROLLING:
                lively |= roll(spin, dish, ball) or top_is_up
                meet_everything(spin, dish, ball, top_is_up)
        spin.steps += 1
        if not lively or spin.steps * dish.step >= TIME_LIMIT:
            return False
    return True


@inline
def score(spin: Record, dish: Record, ball: int) -> int:
    return int(dish.pit_values[spin.pit[ball]]) if spin.state[ball] == SEATED else 0


@inline
def move_top(spin: Record, dish: Record) -> None:
    """The top slows down, and wanders: random jolts against damping and the bowl's slope."""
    spin.turn_rate -= (dish.spin_drag * spin.turn_rate + dish.spin_friction) * dish.step
    bits = random_bits(spin)
    jolt_x, jolt_y = (bits >> 28) * 2.0**-28 - 0.5, (bits & 2**28 - 1) * 2.0**-28 - 0.5
    kept, pull = 1 - dish.top_damping * dish.step, dish.pull * dish.step
    spin.top_vx = spin.top_vx * kept + (dish.jolt * jolt_x - pull * spin.top_x)
    spin.top_vy = spin.top_vy * kept + (dish.jolt * jolt_y - pull * spin.top_y)
    x, y = spin.top_x + spin.top_vx * dish.step, spin.top_y + spin.top_vy * dish.step
    if x * x + y * y < (dish.radius - dish.top_radius) ** 2:
        spin.top_x, spin.top_y = x, y
    else:
        spin.top_vx *= -dish.rim_restitution
        spin.top_vy *= -dish.rim_restitution


@inline
def roll(spin: Record, dish: Record, ball: int) -> bool:
    """Move a ball under the slope, rolling resistance and drag. Returns whether it goes on."""
    vx = spin.vx[ball] - dish.pull * dish.step * spin.x[ball]
    vy = spin.vy[ball] - dish.pull * dish.step * spin.y[ball]
    speed = math.sqrt(vx * vx + vy * vy)
    kept = max(1 - dish.drag * dish.step - dish.braking / max(speed, 1e-12), 0.0)
    spin.vx[ball], spin.vy[ball] = vx * kept, vy * kept
    spin.x[ball] += vx * kept * dish.step
    spin.y[ball] += vy * kept * dish.step
    spin.clearance[ball] -= speed * dish.step
    if kept > 0:
        return True
    return bool(dish.pull * dish.step * towards(spin.x[ball], spin.y[ball])[2] > dish.braking)


@inline
def meet_everything(spin: Record, dish: Record, ball: int, top_is_up: bool) -> None:
    x, y = spin.x[ball], spin.y[ball]
    from_top = (x - spin.top_x) ** 2 + (y - spin.top_y) ** 2
    if top_is_up and from_top < (dish.top_radius + dish.ball_radius) ** 2:
        meet_top(spin, dish, ball)
    for other in range(spin.balls):
        apart = (x - spin.x[other]) ** 2 + (y - spin.y[other]) ** 2
        if apart < 4 * dish.ball_radius**2 and other != ball and spin.state[other] != GONE:
            meet_ball(spin, dish, ball, other)
    if x * x + y * y > (dish.radius - dish.ball_radius) ** 2:
        meet_rim(spin, dish, ball)
    if spin.clearance[ball] <= 0 and spin.state[ball] == ROLLING:
        meet_pits(spin, dish, ball)


@inline
def towards(dx: float, dy: float) -> tuple[float, float, float]:
    """A vector's direction, and its length."""
    length = math.sqrt(dx * dx + dy * dy)
    return (dx / length, dy / length, length) if length > 0 else (1.0, 0.0, 0.0)


@inline
def shift(spin: Record, ball: int, nx: float, ny: float, distance: float) -> None:
    spin.x[ball] += nx * distance
    spin.y[ball] += ny * distance
    spin.clearance[ball] -= abs(distance)


@inline
def push(spin: Record, ball: int, nx: float, ny: float, speed: float) -> None:
    spin.vx[ball] += nx * speed
    spin.vy[ball] += ny * speed


@inline
def meet_top(spin: Record, dish: Record, ball: int) -> None:
    """The ball bounces off, and the top's edge kicks it along, by a share of their slip."""
    nx, ny, distance = towards(spin.x[ball] - spin.top_x, spin.y[ball] - spin.top_y)
    shift(spin, ball, nx, ny, dish.top_radius + dish.ball_radius - distance)
    vx, vy = spin.vx[ball] - spin.top_vx, spin.vy[ball] - spin.top_vy
    closing = -(vx * nx + vy * ny)
    if closing <= 0:
        return
    slip = spin.direction * spin.turn_rate * dish.top_radius - (vy * nx - vx * ny)
    along = dish.kick * slip * (dish.weakest_kick + (1 - dish.weakest_kick) * uniform(spin))
    bounce = (1 + dish.top_restitution) * closing * dish.top_mass / (dish.top_mass + 1)
    outward = bounce + dish.outward_kick * abs(along)
    kick_x, kick_y = outward * nx - along * ny, outward * ny + along * nx
    push(spin, ball, kick_x, kick_y, 1.0)
    spin.top_vx -= kick_x / dish.top_mass
    spin.top_vy -= kick_y / dish.top_mass


@inline
def meet_ball(spin: Record, dish: Record, ball: int, other: int) -> None:
    """A seated ball stands like a wall, unless it is handed enough speed to leave its pit."""
    nx, ny, distance = towards(spin.x[ball] - spin.x[other], spin.y[ball] - spin.y[other])
    shift(spin, ball, nx, ny, max(2 * dish.ball_radius - distance, 0.0))
    closing = (spin.vx[other] - spin.vx[ball]) * nx + (spin.vy[other] - spin.vy[ball]) * ny
    if closing <= 0:
        return
    handed = (1 + dish.ball_restitution) / 2 * closing
    if spin.state[other] == SEATED and handed <= dish.knock_out_speed:
        push(spin, ball, nx, ny, 2 * handed)
    else:
        spin.state[other] = ROLLING
        push(spin, ball, nx, ny, handed)
        push(spin, other, nx, ny, -handed)


@inline
def meet_rim(spin: Record, dish: Record, ball: int) -> None:
    nx, ny, distance = towards(spin.x[ball], spin.y[ball])
    outward = spin.vx[ball] * nx + spin.vy[ball] * ny
    low, high = dish.rim_speeds[0], dish.rim_speeds[1]
    if outward > low + (high - low) * uniform(spin):
        spin.state[ball] = GONE
        return
    shift(spin, ball, nx, ny, dish.radius - dish.ball_radius - distance)
    push(spin, ball, nx, ny, -(1 + dish.rim_restitution) * max(outward, 0.0))


@inline
def meet_pits(spin: Record, dish: Record, ball: int) -> None:
    """Find the nearest pit. A ball has one chance to fall in, as it crosses the edge."""
    nearest, least = 0, math.inf
    for pit in range(dish.num_pits):
        apart = (dish.pit_x[pit] - spin.x[ball]) ** 2 + (dish.pit_y[pit] - spin.y[ball]) ** 2
        if apart < least:
            nearest, least = pit, apart
    to_edge = math.sqrt(least) - dish.pit_radius
    spin.clearance[ball] = abs(to_edge)
    if to_edge > 0:
        spin.pit[ball] = NO_PIT
    elif spin.pit[ball] != nearest:
        spin.pit[ball] = nearest
        cross_pit(spin, dish, ball, nearest)


@inline
def cross_pit(spin: Record, dish: Record, ball: int, pit: int) -> None:
    nx, ny, speed = towards(spin.vx[ball], spin.vy[ball])
    dx, dy = dish.pit_x[pit] - spin.x[ball], dish.pit_y[pit] - spin.y[ball]
    offset = (dx * ny - dy * nx) / dish.pit_radius
    falls_in = speed < dish.capture_speed * math.sqrt(max(1 - offset * offset, 0.0))
    for other in range(spin.balls):
        falls_in &= spin.state[other] != SEATED or spin.pit[other] != pit
    if falls_in:
        spin.state[ball] = SEATED
        spin.x[ball], spin.y[ball] = dish.pit_x[pit], dish.pit_y[pit]
        spin.vx[ball] = spin.vy[ball] = spin.clearance[ball] = 0.0
    else:
        push(spin, ball, nx, ny, (dish.speed_kept - 1) * speed)


class Paths(NamedTuple):
    """Moments of a spin, from the launch to the last. Places are in mm from the centre, y up."""

    seconds: NDArray[np.float64]
    top: NDArray[np.float64]
    """[moment, x and y]"""
    turn_rate: NDArray[np.float64]
    """In rad/s, positive counter-clockwise; 0 once the top has fallen."""
    balls: NDArray[np.float64]
    """[moment, seat, x and y]"""
    pits: NDArray[np.int8]
    """[moment, seat]: the index in `Dish.all_pits()` of the pit that holds the ball, or -1."""
    gone: NDArray[np.bool_]
    """[moment, seat]: whether the ball has jumped the rim. Its place is then where it did."""


def trace(dish: np.void, kind: int, balls: int, seed: int, interval: float) -> Paths:
    """Simulate a spin again from its seed, for drawing, sampled every `interval` seconds or so."""
    spins = np.zeros(1, SPIN)
    spins["rng"] = seed
    launch(spins[0], dish, kind, balls)
    steps, kept, goes_on = max(round(interval / dish["step"]), 1), [spins.tobytes()], True
    while goes_on:
        goes_on = run(spins[0], dish, steps)
        kept.append(spins.tobytes())
    moments = np.frombuffer(b"".join(kept), SPIN)
    state, turn_rate = moments["state"][:, :balls], moments["turn_rate"]
    return Paths(
        seconds=moments["steps"] * dish["step"],
        top=1000 * np.stack([moments["top_x"], moments["top_y"]], axis=-1),
        turn_rate=np.where(turn_rate > dish["falls_at"], turn_rate * moments["direction"], 0.0),
        balls=1000 * np.stack([moments["x"], moments["y"]], axis=-1)[:, :balls],
        pits=np.where(state == SEATED, moments["pit"][:, :balls], NO_PIT),
        gone=state == GONE,
    )
