import numpy as np
import pytest
import torch
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv

from kaos_env import kaos_v0, spin_race_v0, super_kaos_v0


def test_dqn_beats_random(run_script):
    assert run_script("train_tianshou.py") > 0.5  # the fair share is 0.25


@pytest.mark.parametrize("game", [kaos_v0, super_kaos_v0, spin_race_v0])
def test_masks_reach_the_policy(game):
    env = PettingZooEnv(game.env(num_players=4, max_cycles=20, illegal_actions="raise"))
    rng, steps = np.random.default_rng(0), 0
    seen, _ = env.reset(seed=0)
    while not env.env.truncations["player_0"]:
        seen, *_ = env.step(rng.choice(np.flatnonzero(seen["mask"])))
        steps += 1
    assert steps == 20 * 4


def test_the_scripts_return_horizon_carries_the_end_reward_to_every_seat(load_script):
    def make_env():
        return PettingZooEnv(kaos_v0.env(num_players=4, board=[["glass", "teddy"]] * 4))

    np.random.seed(0)
    torch.manual_seed(0)
    algorithm = load_script("train_tianshou.py")["make_algorithm"](make_env())
    envs, buffer = DummyVectorEnv([make_env]), VectorReplayBuffer(12_000, 1)
    envs.seed(0)
    Collector(algorithm, envs, buffer).collect(n_episode=1, reset_before_collect=True)

    last_tick = np.arange(len(buffer) - 4, len(buffer))
    assert not buffer.rew[last_tick[:-1]].any()
    end_rewards = buffer.rew[last_tick[-1]]
    assert sorted(end_rewards) == pytest.approx([-1 / 3] * 3 + [1])

    targets = algorithm._preprocess_batch(buffer[last_tick], buffer, last_tick)
    gamma = algorithm.get_algorithm("player_0").gamma
    for seat, reward in enumerate(end_rewards):
        assert targets[f"player_{seat}"].returns.item() == pytest.approx(
            gamma ** (3 - seat) * reward
        )
