import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import kaos_train

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "train" / "train_cleanrl.py"


@pytest.fixture(scope="module")
def script():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.fixture
def played(script):
    """An agent, and its second rollout in 4 games that are truncated after every 3 steps."""
    import torch

    torch.manual_seed(0)
    envs, rng = script.make_envs(card_reward=1.0, games=4, max_cycles=3), np.random.default_rng(0)
    agent = script.Agent(envs.state_space.shape[0])
    torch.nn.init.normal_(agent.head.prices.weight)  # so that the memory sways the actions
    start = torch.tensor(envs.reset(seed=0)[0]), torch.tensor(agent.initial_state(4))
    first, *start = script.collect_rollout(agent, envs, *start, rng)
    return agent, first, script.collect_rollout(agent, envs, *start, rng)[0]


def test_the_memory_lasts_for_one_game_and_is_replayed_in_the_update(played):
    agent, first, rollout = played
    wiped = (rollout.hidden == 0).all(-1)
    assert wiped.any()
    assert wiped.tolist() == [first.ended[-1].tolist(), *rollout.ended[:-1].tolist()]

    log_probs, _ = agent(rollout.observation, rollout.mask, rollout.hidden[0], rollout.ended)
    replayed = log_probs.detach().gather(-1, rollout.action[..., None])[..., 0]
    np.testing.assert_allclose(replayed, rollout.log_prob, atol=1e-4)


def test_as_a_policy_it_remembers_what_it_did_in_training(played):
    agent, rollout, _ = played
    memory = agent.initial_state(4)
    for seen, mask in zip(rollout.observation[:2].numpy(), rollout.mask.numpy(), strict=False):
        _, memory = agent.act(seen, mask, np.random.default_rng(0), memory)
    np.testing.assert_allclose(memory, rollout.hidden[2], atol=1e-6)


def test_a_truncated_game_is_worth_the_value_of_its_last_position(script, played):
    import torch

    agent, rollout, _ = played
    envs = script.make_envs(card_reward=1.0, games=4, max_cycles=3)
    envs.reset(seed=0)
    for actions in rollout.action[:3].numpy():
        seen, rewards, _, truncated, _ = envs.step(actions)
    assert truncated.all()
    value = agent.value(torch.tensor(seen), torch.tensor(envs.state())).detach().numpy()
    target = (script.compute_gae(rollout, torch.ones(4)) + rollout.value)[2]
    np.testing.assert_allclose(target, rewards + script.GAMMA * value, atol=1e-5)


def test_advantages_sum_the_errors_up_to_the_end_of_a_game(script):
    import torch

    rollout = SimpleNamespace(
        reward=torch.tensor([[1.0], [2.0], [3.0]]),
        value=torch.tensor([[0.5], [0.25], [4.0]]),
        ended=torch.tensor([[False], [True], [False]]),
    )
    gamma, decay = script.GAMMA, script.GAMMA * script.LAMBDA
    expected = [1 + gamma * 0.25 - 0.5 + decay * 1.75, 1.75, 3 + gamma * 10 - 4]
    advantages = script.compute_gae(rollout, torch.tensor([10.0]))
    assert advantages.flatten().tolist() == pytest.approx(expected)


def test_sampling_follows_the_probabilities(script):
    import torch

    probs = torch.tensor([0.0, 0.2, 0.0, 0.8, 0.0])
    actions = script.sample(probs.log().expand(10_000, 5), np.random.default_rng(0))
    assert set(actions.tolist()) == {1, 3}
    assert (actions == 1).float().mean().item() == pytest.approx(0.2, abs=0.02)


def test_a_short_run_beats_random_and_ends_with_its_reports(
    check_timing_lines, monkeypatch, capsys
):
    monkeypatch.setattr("sys.argv", [SCRIPT.name, "--steps", "1", "--games", "6"])
    agent = runpy.run_path(str(SCRIPT), run_name="__main__")["agent"]
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("not held out", "collector"))
    check_timing_lines(printed)
    result = kaos_train.evaluate(agent, "super_kaos", against="random", games=60)[0]
    assert result.ci_low > result.fair_share
