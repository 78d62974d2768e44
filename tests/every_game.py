"""What the tests that run on every registered game share."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import kaos_env
from kaos_env._core import InnerBatch, game_type, make_game, registry
from kaos_env._envs.registration import gymnasium_id

FIXTURES = Path(__file__).parent / "fixtures"
GAMES = list(registry.GAMES)
V0_GAMES = [game for game in GAMES if game.endswith("_v0")]
TABLES = [(g, n) for g in V0_GAMES for n in game_type(g).settings_type.player_counts]
TABLES += [("kaos_v1", 2), ("kaos_v1", 7), ("super_kaos_v1", 4), ("super_kaos_v1", 8)]
VIEWS = "observation", "action_mask", "deciding"
RESULTS = "reward", "terminated", "truncated", "winner"

every_game = pytest.mark.parametrize("game", GAMES)
every_v0_game = pytest.mark.parametrize("game", V0_GAMES)
"""For what all the versions of a game share, such as bots and presets."""
every_table = pytest.mark.parametrize(("game", "players"), TABLES)


def parallel_env(game, **settings):
    return getattr(kaos_env, game).parallel_env(**settings)


def aec_env(game, **settings):
    return getattr(kaos_env, game).env(**settings)


def gym_env(game, **settings):
    return gymnasium.make(f"kaos_env:{gymnasium_id(game)}", **settings)


def vector_env(game, num_envs, **settings):
    return gymnasium.make_vec(f"kaos_env:{gymnasium_id(game)}", num_envs, **settings)


def started(game, num_games=1, seed=0, **settings):
    batch = kaos_env.make_batch(game, num_games, **settings)
    batch.reset(seed=seed)
    return batch


def started_inner(game, num_games=1, seed=0, autoreset=True, **settings):
    """The batch that the environments run on, which shows its game, records and lock."""
    batch = InnerBatch(make_game(game, settings), num_games, autoreset=autoreset)
    batch.reset(seed=seed)
    return batch


def legal(mask, rng):
    """A uniformly random legal action for each row of masks."""
    return (mask * (1 + rng.random(mask.shape))).argmax(axis=-1)


def legal_by_agent(observations, rng):
    return {agent: int(legal(seen["action_mask"], rng)) for agent, seen in observations.items()}


def play(batch, steps, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(steps):
        batch.step(legal(batch.action_mask, rng))
    return batch


def outputs(batch, games=slice(None), names=VIEWS + RESULTS):
    return {name: getattr(batch, name)[games].copy() for name in names}


def same(a, b):
    """Whether two nests of dicts, lists and arrays are exactly equal."""
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return np.array_equal(a, b)


@functools.cache
def waiting_position(game):
    """A position from random play in which some seats can only wait, or None if there is none."""
    batch, rng = started(game, 64), np.random.default_rng(0)
    for _ in range(300):
        for index in np.flatnonzero(~batch.deciding.all(axis=1)):
            return batch.snapshot(index)
        batch.step(legal(batch.action_mask, rng))
    return None


def run_python(*arguments, cwd=None, **variables):
    """Run a new interpreter, which must succeed. A variable that is None is unset."""
    environment = {k: str(v) for k, v in (os.environ | variables).items() if v is not None}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


class Idle:
    def act(self, observation, action_mask, rng):
        return action_mask.argmax(axis=1)


def rows_of(report):
    columns, rows = report.records()
    return [dict(zip(columns, row, strict=True)) for row in rows]


def ticks_left(observations):
    return [kaos_env.decode("kaos", row).ticks_left for row in observations]
