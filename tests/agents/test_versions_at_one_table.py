"""Each policy gets the observations of the version that it reads."""

import numpy as np
import pytest

import kaos_agents
import kaos_train
from every_game import gym_env, rows_of, started

SIZES = {"super_kaos_v0": 192, "super_kaos_v1": 220}
every_version = pytest.mark.parametrize("game", list(SIZES))


class Spy:
    def __init__(self, **attributes):
        vars(self).update(attributes, sizes=set())

    def act(self, observation, action_mask, rng):
        self.sizes.add(observation.shape[1])
        return action_mask.argmax(axis=1)


@every_version
def test_a_table_serves_every_version(game):
    spies = [Spy(), Spy(game_version=0), Spy(game_version=1)]
    env = gym_env(game, opponents=[*spies, "champion_v1", "champion_v2"])
    assert env.reset(seed=0)[0].shape == (SIZES[game],)
    env.step(0)
    assert [spy.sizes for spy in spies] == [{SIZES[game]}, {192}, {220}]


@pytest.mark.slow
def test_the_version_of_the_table_changes_no_game():
    rivals = [["champion_v1", "champion_v2", "timed", "champion"]]
    results = [
        rows_of(kaos_train.evaluate(policy, game, against=rivals, games=20, num_players=5))
        for policy in ("champion_v1", "champion_v2")
        for game in SIZES
    ]
    assert results[0] == results[1] != results[2] == results[3]


@pytest.mark.slow
@pytest.mark.usefixtures("small_suite")
def test_both_versions_take_the_same_suite():
    old, new = (kaos_train.suite("champion_v2", game, quick=True, workers=1) for game in SIZES)
    assert old.rows == new.rows


def first_action(view, action_mask, rng):
    return int(action_mask.argmax())


@pytest.mark.parametrize(
    ("make", "needed"),
    [
        (lambda: kaos_agents.load("champion_v1", "super_kaos_v1"), "super_kaos_v0"),
        (lambda: kaos_agents.load("champion_v2", "super_kaos"), "super_kaos_v1"),
        (lambda: kaos_agents.load("search,base=champion_v2", "super_kaos"), "super_kaos_v1"),
        (lambda: kaos_agents.from_function(first_action, "super_kaos_v1"), "super_kaos_v1"),
        (lambda: kaos_agents.from_text(str, "super_kaos"), "super_kaos_v0"),
    ],
)
def test_given_the_wrong_rows_a_policy_names_its_game(make, needed):
    policy, batch = make(), started(next(game for game in SIZES if game != needed))
    state = [policy.initial_state(6)] if hasattr(policy, "initial_state") else []
    with pytest.raises(ValueError, match=f"needs observations of {needed}"):
        policy.act(batch.observation[0], batch.action_mask[0], np.random.default_rng(0), *state)


def test_a_version_that_the_game_lacks_is_refused():
    with pytest.raises(
        ValueError, match=r"game_version=1, but the versions of .* are spin_race_v0"
    ):
        kaos_train.evaluate(Spy(game_version=1), "spin_race", games=1)


@pytest.mark.slow
@pytest.mark.usefixtures("no_curves")
@pytest.mark.parametrize(
    ("game", "options"),
    [("kaos_v1", {"config": "kaos"}), ("kaos", {"start_from": "champion_v2"})],
)
def test_an_exploiter_trains_in_version_1_if_anything_asks_for_it(game, options, tmp_path):
    options = options | {"out": tmp_path, "overrides": ["ppo.games=4"], "progress": False}
    kaos_train.exploit("champion_v2", game, steps=1, games=2, max_cycles=20, **options)
    assert kaos_agents.load(tmp_path, "kaos").game == "kaos_v1"
