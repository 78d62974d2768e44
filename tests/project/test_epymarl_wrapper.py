"""The wrapper that the manual gives to users of EPyMARL."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest


@pytest.mark.parametrize(("max_cycles", "paid"), [(None, [-1, 1]), (3, [0, 0])])
def test_it_passes_on_the_final_reward_and_how_the_game_ended(max_cycles, paid, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/guides/frameworks.md").read_text("utf-8")
    monkeypatch.setattr(gymnasium.envs.registration, "registry", dict(gymnasium.registry))
    exec(re.search(r"## EPyMARL.*?```python\n(.*?)```", page, re.S)[1], {})
    rules = {"num_players": 2, "board": [["glass", "teddy", "bicycle", "computer"]] * 4}
    env = gymnasium.make(
        "kaos-all-seats-v0", illegal_actions="raise", max_cycles=max_cycles, **rules
    )
    seen, _ = env.reset(seed=0)
    rng, terminated, truncated = np.random.default_rng(0), False, False
    while not (terminated or truncated):
        assert env.observation_space.contains(seen)
        actions = [rng.choice(mask.nonzero()[0]) for mask in env.unwrapped.masks]
        seen, rewards, terminated, truncated, _ = env.step(actions)
    assert (sorted(rewards), truncated) == (paid, max_cycles == 3)
