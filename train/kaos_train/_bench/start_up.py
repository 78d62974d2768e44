"""How long a new process takes to its first step."""

import json
import subprocess
import sys
from time import perf_counter

from kaos_env._core import Game

_PROGRAM = """
import json, sys
from kaos_env import {game}
env = {game}.parallel_env(**json.load(sys.stdin))
seen, infos = env.reset(seed=0)
masks = infos if infos["player_0"] else seen
env.step({{agent: masks[agent]["action_mask"].argmax() for agent in env.agents}})
"""


def start_up_seconds(game: Game) -> float:
    """From starting Python until it has imported us, made a step and exited."""
    command = [sys.executable, "-c", _PROGRAM.format(game=game.name)]
    settings = json.dumps(game.given_settings())
    start = perf_counter()
    done = subprocess.run(command, input=settings, capture_output=True, text=True, check=False)
    spent = perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"a new process could not step {game.name}:\n{done.stderr}")
    return spent
