"""A 2-D physics simulation of one spin of the top. Units are metres and seconds.

The class `Dish` describes the parameters. The turn rate is the top's angular speed in rad/s.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import Record, entry, inline, kernel, random_bits, shuffled, uniform

from ._dish import MAX_PITS, MAX_PLAYERS, MAX_SPIN_SECONDS, Dish

GRAVITY = 9.81
ROLLING_FACTOR = 5 / 7
"""The fraction of a force that accelerates a rolling ball. The rest goes into its rotation."""
TIME_LIMIT = 2 * MAX_SPIN_SECONDS
"""The time in seconds at which a simulation stops. A ball that is still rolling scores 0."""

# The states of a ball: free to roll, resting in a pit, or out of the dish.
ROLLING, IN_PIT, OUT_OF_DISH = 0, 1, 2
NO_PIT = -1

# The attributes of `Dish` that are converted from mm to metres, and those that are copied as is.
_LENGTHS = "radius", "ball_radius", "top_radius", "pit_radius", "start_distance"
_UNSCALED = (
    *("drag", "ball_restitution", "top_restitution", "rim_restitution", "top_mass", "top_damping"),
    *("spin_drag", "spin_friction", "falls_at", "hand_noise", "kick", "weakest_kick"),
    *("outward_kick", "capture_speed", "speed_kept", "knock_out_speed"),
)
DISH = np.dtype(
    [
        *((name, np.float64) for name in (*_LENGTHS, *_UNSCALED)),
        ("step", np.float64),  # the time step in seconds
        ("pull", np.float64),  # the slope accelerates a ball inwards by `pull * distance`
        ("braking", np.float64),  # the speed lost to rolling resistance in one step
        ("jolt", np.float64),  # each step, `top_vx` and `top_vy` get noise of up to `jolt / 2`
        ("strengths", np.float64, (4,)),
        ("rim_speeds", np.float64, (2,)),
        ("num_pits", np.int64),
        ("pit_x", np.float64, (MAX_PITS,)),
        ("pit_y", np.float64, (MAX_PITS,)),
        ("pit_values", np.int8, (MAX_PITS,)),
    ],
    align=True,
)
"""The record type of a dish's parameters, as the kernels read them."""

_BY_BALL = (MAX_PLAYERS,)
SPIN = np.dtype(
    [
        ("rng", np.uint64),
        ("balls", np.int64),  # the number of balls
        ("steps", np.int64),  # the number of time steps so far
        *((name, np.float64) for name in ("top_x", "top_y", "top_vx", "top_vy")),
        ("turn_rate", np.float64),
        ("direction", np.float64),  # 1 counter-clockwise, -1 clockwise
        *((name, np.float64, _BY_BALL) for name in ("x", "y", "vx", "vy")),
        # How far a ball can safely move before the pits need to be checked again.
        ("clearance", np.float64, _BY_BALL),
        ("state", np.int8, _BY_BALL),
        ("pit", np.int8, _BY_BALL),  # the pit that the ball is in or above, or NO_PIT
    ],
    align=True,
)
"""The record type of a spin in progress: the state of the top and the balls."""


def dish_record(dish: Dish) -> NDArray[np.void]:
    """Convert a `Dish` into an array with one `DISH` record."""
    records = np.zeros(1, DISH)
    record, step = records[0], dish.step_ms / 1000
    for name in _LENGTHS:
        record[name] = getattr(dish, name) / 1000
    for name in (*_UNSCALED, "strengths", "rim_speeds"):
        record[name] = getattr(dish, name)
    record["step"] = step
    record["pull"] = ROLLING_FACTOR * GRAVITY * 2 * (dish.depth / 1000) / record["radius"] ** 2
    record["braking"] = ROLLING_FACTOR * GRAVITY * dish.rolling_resistance * step
    # Uniform noise of width w has variance w**2 / 12, so the variance per second is top_wander**2.
    record["jolt"] = dish.top_wander * math.sqrt(12 * step)
    x, y, values = np.transpose(dish.all_pits())
    record["num_pits"] = count = len(values)
    record["pit_x"][:count], record["pit_y"][:count] = x / 1000, y / 1000
    record["pit_values"][:count] = values
    return records


@kernel
def simulate_spins(
    spins: NDArray[np.void], dishes: NDArray[np.void], spin_index: int, scores: NDArray[np.int8]
) -> None:
    """Simulate one spin for each row of `scores`, and write the balls' scores into that row.

    `spins` is an array with one `SPIN` record. Every simulation reuses that record, and continues
    its random stream. `dishes` is an array with one `DISH` record.
    """
    spin, dish = spins[0], dishes[0]
    for row in range(len(scores)):
        launch(spin, dish, spin_index, scores.shape[1])
        run(spin, dish, 2**62)  # no step limit
        for ball in range(scores.shape[1]):
            scores[row, ball] = ball_score(spin, dish, ball)


@kernel
def launch(spin: Record, dish: Record, spin_index: int, num_balls: int) -> None:
    """Place the balls around the top in a random order, and start the top spinning.

    `spin_index` is an index into `SPINS`, and selects the strength and the direction.
    """
    spin.balls, spin.steps = num_balls, 0
    spin.top_x = spin.top_y = spin.top_vx = spin.top_vy = 0.0
    # Sample from the standard normal distribution, with the Box-Muller transform.
    normal = math.sqrt(-2 * math.log(1 - uniform(spin))) * math.cos(math.tau * uniform(spin))
    spin.turn_rate = dish.strengths[spin_index // 2] * math.exp(dish.hand_noise * normal)
    spin.direction = -1.0 if spin_index % 2 else 1.0
    order = shuffled(spin, num_balls)
    offset = uniform(spin)
    for ball in range(num_balls):
        angle = math.tau * (offset + entry(order, ball) / num_balls)
        spin.x[ball] = dish.start_distance * math.cos(angle)
        spin.y[ball] = dish.start_distance * math.sin(angle)
        spin.vx[ball] = spin.vy[ball] = spin.clearance[ball] = 0.0
        spin.state[ball], spin.pit[ball] = ROLLING, NO_PIT


@kernel
def run(spin: Record, dish: Record, steps: int) -> bool:
    """Simulate at most `steps` time steps. Return whether the scores can still change."""
    for _ in range(steps):
        top_is_up = spin.turn_rate > dish.falls_at
        if top_is_up:
            move_top(spin, dish)
        can_change = False
        for ball in range(spin.balls):
            if spin.state[ball] == ROLLING:
                can_change |= roll_ball(spin, dish, ball) or top_is_up
                handle_collisions(spin, dish, ball, top_is_up)
        spin.steps += 1
        if not can_change or spin.steps * dish.step >= TIME_LIMIT:
            return False
    return True


@inline
def ball_score(spin: Record, dish: Record, ball: int) -> int:
    """Return the value of the pit that a ball rests in, or 0 if it is not in a pit."""
    return int(dish.pit_values[spin.pit[ball]]) if spin.state[ball] == IN_PIT else 0


@inline
def move_top(spin: Record, dish: Record) -> None:
    """Advance the top by one time step.

    Its turn rate drops. Its velocity is changed by random jolts, damping and the dish's slope.
    """
    spin.turn_rate -= (dish.spin_drag * spin.turn_rate + dish.spin_friction) * dish.step
    bits = random_bits(spin)  # split below into two uniform numbers from -0.5 to 0.5
    jolt_x, jolt_y = (bits >> 28) * 2.0**-28 - 0.5, (bits & 2**28 - 1) * 2.0**-28 - 0.5
    damping_factor, pull = 1 - dish.top_damping * dish.step, dish.pull * dish.step
    spin.top_vx = spin.top_vx * damping_factor + (dish.jolt * jolt_x - pull * spin.top_x)
    spin.top_vy = spin.top_vy * damping_factor + (dish.jolt * jolt_y - pull * spin.top_y)
    x, y = spin.top_x + spin.top_vx * dish.step, spin.top_y + spin.top_vy * dish.step
    if x * x + y * y < (dish.radius - dish.top_radius) ** 2:
        spin.top_x, spin.top_y = x, y
    else:
        spin.top_vx *= -dish.rim_restitution
        spin.top_vy *= -dish.rim_restitution


@inline
def roll_ball(spin: Record, dish: Record, ball: int) -> bool:
    """Advance a ball by one time step, under the slope, rolling resistance and drag.

    Returns whether the ball is still moving, or is on a slope steep enough to move it again.
    """
    vx = spin.vx[ball] - dish.pull * dish.step * spin.x[ball]
    vy = spin.vy[ball] - dish.pull * dish.step * spin.y[ball]
    speed = math.sqrt(vx * vx + vy * vy)
    speed_factor = max(1 - dish.drag * dish.step - dish.braking / max(speed, 1e-12), 0.0)
    spin.vx[ball], spin.vy[ball] = vx * speed_factor, vy * speed_factor
    spin.x[ball] += vx * speed_factor * dish.step
    spin.y[ball] += vy * speed_factor * dish.step
    spin.clearance[ball] -= speed * dish.step
    if speed_factor > 0:
        return True
    return bool(
        dish.pull * dish.step * direction_and_length(spin.x[ball], spin.y[ball])[2] > dish.braking
    )


@inline
def handle_collisions(spin: Record, dish: Record, ball: int, top_is_up: bool) -> None:
    """Handle a ball's contacts with the top, the other balls, the rim and the pits."""
    x, y = spin.x[ball], spin.y[ball]
    top_dist_sq = (x - spin.top_x) ** 2 + (y - spin.top_y) ** 2
    if top_is_up and top_dist_sq < (dish.top_radius + dish.ball_radius) ** 2:
        collide_with_top(spin, dish, ball)
    for other in range(spin.balls):
        dist_sq = (x - spin.x[other]) ** 2 + (y - spin.y[other]) ** 2
        if dist_sq < 4 * dish.ball_radius**2 and other != ball and spin.state[other] != OUT_OF_DISH:
            collide_with_ball(spin, dish, ball, other)
    if x * x + y * y > (dish.radius - dish.ball_radius) ** 2:
        collide_with_rim(spin, dish, ball)
    if spin.clearance[ball] <= 0 and spin.state[ball] == ROLLING:
        check_pits(spin, dish, ball)


@inline
def direction_and_length(dx: float, dy: float) -> tuple[float, float, float]:
    """Return a vector's unit direction `(x, y)`, followed by its length."""
    length = math.sqrt(dx * dx + dy * dy)
    return (dx / length, dy / length, length) if length > 0 else (1.0, 0.0, 0.0)


@inline
def displace(spin: Record, ball: int, nx: float, ny: float, distance: float) -> None:
    """Move a ball by `distance` in the direction `(nx, ny)`."""
    spin.x[ball] += nx * distance
    spin.y[ball] += ny * distance
    spin.clearance[ball] -= abs(distance)


@inline
def add_velocity(spin: Record, ball: int, nx: float, ny: float, speed: float) -> None:
    """Add `speed` times the vector `(nx, ny)` to a ball's velocity."""
    spin.vx[ball] += nx * speed
    spin.vy[ball] += ny * speed


@inline
def collide_with_top(spin: Record, dish: Record, ball: int) -> None:
    """Bounce a ball off the top, and give it a kick: extra speed along the top's edge.

    The kick is a fraction of `slip`, which is the edge's speed relative to the ball.
    """
    nx, ny, distance = direction_and_length(spin.x[ball] - spin.top_x, spin.y[ball] - spin.top_y)
    displace(spin, ball, nx, ny, dish.top_radius + dish.ball_radius - distance)
    vx, vy = spin.vx[ball] - spin.top_vx, spin.vy[ball] - spin.top_vy
    closing_speed = -(vx * nx + vy * ny)
    if closing_speed <= 0:
        return
    slip = spin.direction * spin.turn_rate * dish.top_radius - (vy * nx - vx * ny)
    tangential = dish.kick * slip * (dish.weakest_kick + (1 - dish.weakest_kick) * uniform(spin))
    bounce = (1 + dish.top_restitution) * closing_speed * dish.top_mass / (dish.top_mass + 1)
    outward = bounce + dish.outward_kick * abs(tangential)
    impulse_x, impulse_y = outward * nx - tangential * ny, outward * ny + tangential * nx
    add_velocity(spin, ball, impulse_x, impulse_y, 1.0)
    spin.top_vx -= impulse_x / dish.top_mass
    spin.top_vy -= impulse_y / dish.top_mass


@inline
def collide_with_ball(spin: Record, dish: Record, ball: int, other: int) -> None:
    """Handle a collision between two balls.

    If `other` is in a pit, `ball` bounces off it as if it were a wall. But a collision that would
    give `other` more than `knock_out_speed` knocks it out of the pit.
    """
    nx, ny, distance = direction_and_length(
        spin.x[ball] - spin.x[other], spin.y[ball] - spin.y[other]
    )
    displace(spin, ball, nx, ny, max(2 * dish.ball_radius - distance, 0.0))
    closing_speed = (spin.vx[other] - spin.vx[ball]) * nx + (spin.vy[other] - spin.vy[ball]) * ny
    if closing_speed <= 0:
        return
    transferred = (1 + dish.ball_restitution) / 2 * closing_speed
    if spin.state[other] == IN_PIT and transferred <= dish.knock_out_speed:
        add_velocity(spin, ball, nx, ny, 2 * transferred)
    else:
        spin.state[other] = ROLLING
        add_velocity(spin, ball, nx, ny, transferred)
        add_velocity(spin, other, nx, ny, -transferred)


@inline
def collide_with_rim(spin: Record, dish: Record, ball: int) -> None:
    """Bounce a ball off the rim, or let it jump out. Faster balls are more likely to jump out."""
    nx, ny, distance = direction_and_length(spin.x[ball], spin.y[ball])
    outward = spin.vx[ball] * nx + spin.vy[ball] * ny
    low, high = dish.rim_speeds[0], dish.rim_speeds[1]
    if outward > low + (high - low) * uniform(spin):
        spin.state[ball] = OUT_OF_DISH
        return
    displace(spin, ball, nx, ny, dish.radius - dish.ball_radius - distance)
    add_velocity(spin, ball, nx, ny, -(1 + dish.rim_restitution) * max(outward, 0.0))


@inline
def check_pits(spin: Record, dish: Record, ball: int) -> None:
    """Find the pit nearest to a ball, and call `enter_pit` if the ball has just crossed its edge.

    A ball can only fall into a pit at the moment when it crosses the edge.
    """
    nearest, min_dist_sq = 0, math.inf
    for pit in range(dish.num_pits):
        dist_sq = (dish.pit_x[pit] - spin.x[ball]) ** 2 + (dish.pit_y[pit] - spin.y[ball]) ** 2
        if dist_sq < min_dist_sq:
            nearest, min_dist_sq = pit, dist_sq
    to_edge = math.sqrt(min_dist_sq) - dish.pit_radius
    spin.clearance[ball] = abs(to_edge)
    if to_edge > 0:
        spin.pit[ball] = NO_PIT
    elif spin.pit[ball] != nearest:
        spin.pit[ball] = nearest
        enter_pit(spin, dish, ball, nearest)


@inline
def enter_pit(spin: Record, dish: Record, ball: int, pit: int) -> None:
    """Handle a ball that has just crossed a pit's edge.

    The ball falls in if it is slow enough and the pit is empty. If not, it only loses some speed.
    """
    nx, ny, speed = direction_and_length(spin.vx[ball], spin.vy[ball])
    dx, dy = dish.pit_x[pit] - spin.x[ball], dish.pit_y[pit] - spin.y[ball]
    # The distance by which the ball's path misses the pit's centre, in pit radii.
    offset = (dx * ny - dy * nx) / dish.pit_radius
    falls_in = speed < dish.capture_speed * math.sqrt(max(1 - offset * offset, 0.0))
    for other in range(spin.balls):
        falls_in &= spin.state[other] != IN_PIT or spin.pit[other] != pit
    if falls_in:
        spin.state[ball] = IN_PIT
        spin.x[ball], spin.y[ball] = dish.pit_x[pit], dish.pit_y[pit]
        spin.vx[ball] = spin.vy[ball] = spin.clearance[ball] = 0.0
    else:
        add_velocity(spin, ball, nx, ny, (dish.speed_kept - 1) * speed)


class SpinPaths(NamedTuple):
    """The paths of the top and the balls in one spin, as a sequence of frames.

    Coordinates are in mm from the centre of the dish, with y pointing up.
    """

    seconds: NDArray[np.float64]
    """The time of each frame, `[frames]`."""
    top: NDArray[np.float64]
    """The top's x and y, `[frames, 2]`."""
    turn_rate: NDArray[np.float64]
    """The top's turn rate in rad/s, `[frames]`.

    It is positive for a counter-clockwise spin, and 0 after the top has fallen.
    """
    balls: NDArray[np.float64]
    """Each ball's x and y, `[frames, seats, 2]`."""
    pits: NDArray[np.int8]
    """The pit in which each ball rests, `[frames, seats]`: an index in `Dish.all_pits()`, or -1."""
    gone: NDArray[np.bool_]
    """Whether each ball has left the dish, `[frames, seats]`. `balls` then gives its exit point."""


def trace_spin(
    dish: np.void, spin_index: int, num_balls: int, seed: int, interval: float
) -> SpinPaths:
    """Simulate a spin again from its seed, and save a frame about every `interval` seconds."""
    spins = np.zeros(1, SPIN)
    spins["rng"] = seed
    launch(spins[0], dish, spin_index, num_balls)
    steps, saved, running = max(round(interval / dish["step"]), 1), [spins.tobytes()], True
    while running:
        running = run(spins[0], dish, steps)
        saved.append(spins.tobytes())
    frames = np.frombuffer(b"".join(saved), SPIN)
    state, turn_rate = frames["state"][:, :num_balls], frames["turn_rate"]
    return SpinPaths(
        seconds=frames["steps"] * dish["step"],
        top=1000 * np.stack([frames["top_x"], frames["top_y"]], axis=-1),
        turn_rate=np.where(turn_rate > dish["falls_at"], turn_rate * frames["direction"], 0.0),
        balls=1000 * np.stack([frames["x"], frames["y"]], axis=-1)[:, :num_balls],
        pits=np.where(state == IN_PIT, frames["pit"][:, :num_balls], NO_PIT),
        gone=state == OUT_OF_DISH,
    )
