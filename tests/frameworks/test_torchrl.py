import runpy
from pathlib import Path

import gymnasium
import pytest
import torch
from torchrl.envs import GymEnv, GymWrapper, PettingZooWrapper, check_env_specs

import kaos_train
from kaos_env import kaos_v0, spin_race_v0, super_kaos_v0, super_kaos_v1

SCRIPT = Path(__file__).parents[2] / "train" / "train_torchrl.py"

pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested")
every_game = pytest.mark.parametrize("game", [kaos_v0, super_kaos_v0, super_kaos_v1, spin_race_v0])


def test_a_short_run_beats_random_and_ends_with_its_reports(
    check_timing_lines, monkeypatch, capsys
):
    monkeypatch.setattr("torch.distributions.Distribution._validate_args", True)  # to undo its own
    monkeypatch.setattr("sys.argv", [SCRIPT.name, "--steps", "40000", "--games", "6"])
    agent = runpy.run_path(str(SCRIPT), run_name="__main__")["agent"]
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("not held out", "collector"))
    check_timing_lines(printed)
    result = kaos_train.evaluate(agent, "super_kaos", against="random", games=60)[0]
    assert result.ci_low > result.fair_share


def test_the_scripts_env_brings_each_games_own_mask_across_resets(load_script):
    script = load_script(SCRIPT.name)
    env = script["make_env"](card_reward=1.0, games=3, max_cycles=2)
    env.set_seed(0)

    def last_legal(observation, action_mask):  # by a stale mask, the game would raise
        return (action_mask * torch.arange(279)).argmax(-1)

    rollout = env.rollout(6, last_legal, break_when_any_done=False)
    assert rollout["next", "truncated"].squeeze(-1).tolist() == [[False, True] * 3] * 3
    assert not rollout["next", "terminated"].any()
    assert not rollout["action_mask"][:, 2].equal(rollout["next", "action_mask"][:, 1])


@every_game
def test_the_parallel_form_keeps_its_specs_and_masks_to_the_last_step(game):
    torch.manual_seed(0)
    parallel = game.parallel_env(max_cycles=20, illegal_actions="raise")
    env = PettingZooWrapper(parallel, return_state=True, seed=0)
    check_env_specs(env)
    last = env.rollout(20)[-1]["next"]
    assert last["done"]
    assert last["state"].tolist() == parallel.state().tolist()


@every_game
def test_the_aec_form_plays_with_use_mask(game):
    torch.manual_seed(0)
    aec = game.env(num_players=4, max_cycles=3, illegal_actions="raise")
    with pytest.raises(ValueError, match="use_mask=True"):
        PettingZooWrapper(aec)
    rollout = PettingZooWrapper(aec, use_mask=True, seed=0).rollout(100)
    assert len(rollout) == 3 * 4
    assert rollout[-1]["next", "truncated"]


def test_every_seat_gets_its_end_reward():
    torch.manual_seed(0)
    env = PettingZooWrapper(spin_race_v0.parallel_env(illegal_actions="raise"), seed=0)
    last = env.rollout(1000)[-1]["next", "player"]
    assert last["terminated"].all()
    assert sorted(last["reward"].flatten().tolist()) == pytest.approx([-1 / 3] * 3 + [1])


def test_the_flat_form_brings_its_mask_too():
    torch.manual_seed(0)
    flat = kaos_v0.parallel_env(flat_observation=True, max_cycles=3, illegal_actions="raise")
    rollout = PettingZooWrapper(flat, seed=0).rollout(5)
    assert rollout["player", "action_mask"].shape == (3, 6, 279)


@pytest.mark.parametrize("name", ["kaos/Kaos-v0", "kaos/SuperKaos-v0", "kaos/SpinRace-v0"])
def test_gym_env_makes_the_games_by_name(name):
    env = GymEnv(name, categorical_action_encoding=True, max_episode_steps=6, frame_skip=2)
    env.set_seed(0)
    rollout = env.rollout(10)
    assert rollout["next", "truncated"].flatten().tolist() == [False, False, True]
    with pytest.raises(ValueError, match="unknown setting 'player'"):
        GymEnv(name, player=3)


def test_gym_env_gives_pixels():
    env = GymEnv("kaos/SpinRace-v0", categorical_action_encoding=True, from_pixels=True)
    pixels = env.rollout(2)["pixels"]
    assert (len(pixels), pixels.shape[-1], pixels.dtype) == (2, 3, torch.uint8)


def test_gym_wrapper_takes_the_vector_form():
    envs = gymnasium.make_vec("kaos/SpinRace-v0", 3, autoreset_mode="SameStep", max_episode_steps=2)
    env = GymWrapper(envs, categorical_action_encoding=True)
    env.set_seed(0)
    rollout = env.rollout(4, break_when_any_done=False)
    assert rollout["next", "truncated"].squeeze(-1).tolist() == [[False, True, False, True]] * 3
