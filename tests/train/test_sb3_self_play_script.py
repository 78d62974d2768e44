import runpy
from pathlib import Path

import numpy as np
import pytest

import kaos_agents
import kaos_train
from kaos_env import super_kaos_v0

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "train" / "train_sb3_self_play.py"


def test_a_users_network_learns_in_self_play_and_its_copies_stay_frozen():
    script = runpy.run_path(str(SCRIPT))
    game, players = script["GAME"], script["PLAYERS"]
    pool = script["train"](generations=2, steps=16_384)
    assert len(pool) == len(kaos_agents.training_pool(game)) + 2

    first, second = (
        kaos_train.evaluate(policy, game, against="random", games=60, num_players=players)[0]
        for policy in pool.policies[-2:]
    )
    assert second.ci_low > second.fair_share
    assert second.mean_steps < first.mean_steps


def test_the_residual_network_serves_a_stock_policy_too():
    from sb3_contrib import MaskablePPO

    extractor = {"features_extractor_class": runpy.run_path(str(SCRIPT))["Residual"]}
    envs = kaos_train.make_vec_env("kaos", 2, seed=0)
    model = MaskablePPO("MlpPolicy", envs, policy_kwargs=extractor, device="cpu")
    actions, _ = model.predict(envs.reset(), action_masks=envs.action_masks())
    assert envs.action_masks()[np.arange(2), actions].all()


def test_it_ends_with_win_rates_and_the_timing_test(
    check_timing_lines, script_output, monkeypatch, tmp_path
):
    monkeypatch.setattr("torch.distributions.Distribution._validate_args", True)  # to undo its own
    printed = script_output(SCRIPT.name, "--steps", 1, "--games", 6, "--out", tmp_path / "a.zip")
    assert all(words in printed for words in ("not held out", "collector"))
    check_timing_lines(printed)
    saved = (tmp_path / "a.zip").read_bytes()
    with pytest.raises(SystemExit):
        script_output(SCRIPT.name, "--out", tmp_path / "a.zip")
    assert saved.startswith(b"PK")
    assert (tmp_path / "a.zip").read_bytes() == saved


def test_a_bad_count_is_refused(script_output, capsys):
    with pytest.raises(SystemExit):
        script_output(SCRIPT.name, "--games", 0)
    assert "--games must be at least 1" in capsys.readouterr().err


def test_as_the_manual_warns_only_the_last_seat_has_a_reward_right_after_its_step():
    env, rewarded = super_kaos_v0.env(card_reward=1.0), set()
    env.reset(seed=0)
    for agent in env.agent_iter(120):
        env.step(int(env.observe(agent)["action_mask"].nonzero()[0][-1]))
        if env._cumulative_rewards[agent]:  # what PettingZoo's SB3 tutorial learns from
            rewarded.add(agent)
    assert rewarded == {"player_5"}
