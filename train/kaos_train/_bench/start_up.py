"""Timing of a new Python process up to its first environment step."""

import json
import subprocess
import sys
from time import perf_counter

from kaos_env._core import Game

_PROGRAM = """
import json, sys
from kaos_env import {game}
env = {game}.parallel_env(**json.load(sys.stdin))
observations, infos = env.reset(seed=0)
masks = infos if infos["player_0"] else observations
env.step({{agent: masks[agent]["action_mask"].argmax() for agent in env.agents}})
"""


def start_up_seconds(game: Game) -> float:
    """Return the seconds that a new process needs to import kaos-env, take one step and exit."""
    command = [sys.executable, "-c", _PROGRAM.format(game=game.name)]
    settings = json.dumps(game.explicit_settings())
    start = perf_counter()
    process = subprocess.run(command, input=settings, capture_output=True, text=True, check=False)
    elapsed = perf_counter() - start
    if process.returncode:
        raise RuntimeError(f"a new process could not step {game.name}:\n{process.stderr}")
    return elapsed
