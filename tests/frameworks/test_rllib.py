"""Ray is never started here: on starting, it probes the metadata addresses of cloud providers."""

import os
import sys

os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"

import pytest
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

from kaos_env import kaos_v0, spin_race_v0, super_kaos_v0, super_kaos_v1

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment rllib")
every_game = pytest.mark.parametrize("game", [kaos_v0, super_kaos_v0, super_kaos_v1, spin_race_v0])
attempts = []


def refuse(what):
    """Also recorded, since a library might swallow the error."""
    attempts.append(what)
    pytest.fail(f"{what} was attempted")


def refuse_connections(event, arguments):
    if event in ("socket.connect", "socket.sendto") and "PYTEST_CURRENT_TEST" in os.environ:
        refuse(f"a connection to {arguments[1]}")


sys.addaudithook(refuse_connections)


@pytest.fixture(autouse=True)
def without_ray(monkeypatch):
    attempts.clear()
    monkeypatch.setattr(ray, "init", lambda *_, **__: refuse("ray.init"))
    yield
    assert not attempts
    assert not ray.is_initialized()


def test_ppo_beats_random(run_script):
    assert run_script("train_rllib.py") > 0.5  # the fair share is 0.25


@every_game
def test_both_forms_pass_rllibs_check_and_render(game):
    for env in (
        ParallelPettingZooEnv(game.parallel_env(render_mode="ansi")),
        PettingZooEnv(game.env(render_mode="ansi")),
    ):
        check_multiagent_environments(env)
        assert isinstance(env.render(), str)


def test_rllibs_check_ignores_the_mask():
    env = ParallelPettingZooEnv(spin_race_v0.parallel_env(illegal_actions="raise"))
    env.action_space.seed(0)
    with pytest.raises(ValueError, match="faulty") as raised:
        check_multiagent_environments(env)
    assert "player_" in str(raised.value.__cause__)


def runner_for(game, **settings):
    class Env(ParallelPettingZooEnv):
        def __init__(self, _):
            super().__init__(game.parallel_env(**settings))

    return MultiAgentEnvRunner(
        PPOConfig()
        .environment(Env)
        .env_runners(num_env_runners=0)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .debugging(seed=0)
    )


def test_the_default_module_refuses_the_dict():
    with pytest.raises(ValueError, match="No default encoder config"):
        runner_for(spin_race_v0)


def test_the_default_module_plays_the_flat_form_and_every_seat_gets_its_end_reward():
    [episode] = runner_for(spin_race_v0, flat_observation=True).sample(num_episodes=1)
    returns = [seat.get_return() for seat in episode.agent_episodes.values()]
    assert episode.is_terminated
    assert sorted(returns) == pytest.approx([-1 / 3] * 3 + [1])
