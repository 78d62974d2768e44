"""All infos of an episode have one layout, as Minari's `DataCollector` needs to stack them."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from every_game import same

every_id = pytest.mark.parametrize(
    "env_id", ["kaos_env:kaos/Kaos-v0", "kaos_env:kaos/SuperKaos-v0", "kaos_env:kaos/SpinRace-v0"]
)


def layout(info):
    return {k: (type(v), np.shape(v), np.asarray(v).dtype) for k, v in info.items()}


@every_id
@pytest.mark.parametrize("max_cycles", [8, None])
def test_every_info_of_an_episode_has_the_layout_of_the_first(env_id, max_cycles):
    env, rng = gymnasium.make(env_id, max_cycles=max_cycles), np.random.default_rng(0)
    for seed in range(2):
        infos, terminated, truncated = [env.reset(seed=seed)[1]], False, False
        while not (terminated or truncated):
            *_, terminated, truncated, info = env.step(
                rng.choice(infos[-1]["action_mask"].nonzero()[0])
            )
            infos.append(info)
        assert all(layout(info) == layout(infos[0]) for info in infos)
        *earlier, last = ((info["winner"] >= 0, info["TimeLimit.truncated"]) for info in infos)
        assert (set(earlier), last) == ({(False, False)}, (terminated, truncated))
        assert {info["seat"] for info in infos} == {env.unwrapped.seat}


@every_id
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_so_has_every_info_of_the_vector_form(env_id, mode):
    envs = gymnasium.make_vec(env_id, 4, autoreset_mode=mode, max_cycles=8)
    first = envs.reset(seed=0)[1]
    envs.step(envs.action_masks().argmax(1))
    envs.reset(options={"reset_mask": np.arange(4) < 2})  # so that games end at different steps
    ends = 0
    for _ in range(20):
        *_, truncations, infos = envs.step(envs.action_masks().argmax(1))
        last = infos.get("final_info", infos)
        assert layout({k: v for k, v in infos.items() if "final" not in k}) == layout(first)
        assert layout(last) == layout(first)
        assert same(last["TimeLimit.truncated"], truncations)
        ends += 0 < truncations.sum() < 4
    assert ends
