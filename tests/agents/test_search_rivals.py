"""`kaos_agents.search` with policy objects as its base and as its model of the rivals."""

import pickle

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from every_game import play, same, started

GAME = "super_kaos"
pytestmark = pytest.mark.slow


class Spy:
    """Notes the picture motif of each seat that it plays."""

    def __init__(self):
        self.pictures = []

    def act(self, observation, action_mask, rng):
        self.pictures += kaos_env.decode(GAME, observation).picture_motif.tolist()
        return action_mask.argmax(axis=1)


def decide(policy, batch=None, *state):
    batch = batch or started(GAME)
    rows = batch.observation[:, 0], batch.action_mask[:, 0]
    return policy.act(*rows, np.random.default_rng(0), *state)


def test_a_list_seats_one_policy_for_each_rival():
    spies = [Spy() for _ in range(5)]
    decide(kaos_agents.search("champion", GAME, rivals=spies, rollouts=3))
    pictures = kaos_env.decode(GAME, started(GAME).observation[0, 0]).rival_pictures
    assert [spy.pictures for spy in spies] == [[picture] * 3 for picture in pictures]


def test_a_pool_is_sampled_by_its_current_weights():
    pool = kaos_agents.Pool([Spy(), Spy()], [3, 1])
    search = kaos_agents.search("champion", GAME, rivals=pool, rollouts=200)
    decide(search)
    first, second = (len(spy.pictures) for spy in pool.policies)
    assert first + second == 1000
    assert 200 < second < 300
    pool.weights = [0, 1]
    decide(search)
    assert len(pool.policies[0].pictures) == first


def test_objects_and_names_give_the_same_search():
    batch, names = play(started(GAME, 16), 9), ["timed", "miser", "timed", "champion", "timed"]
    named = kaos_agents.load(f"search,base=champion,rollouts=8,rivals={'+'.join(names)}", GAME)
    loaded = {name: kaos_agents.load(name, GAME) for name in names}
    made = kaos_agents.search(
        loaded["champion"], GAME, rivals=[*map(loaded.get, names)], rollouts=8
    )
    assert same(decide(named, batch), decide(made, batch))
    assert same(decide(pickle.loads(pickle.dumps(made)), batch), decide(made, batch))


def test_a_base_with_a_nested_state_keeps_it():
    class Counter:
        def initial_state(self, count):
            return {"steps": np.zeros(count), "pair": (np.zeros((count, 2)), np.ones(count))}

        def act(self, observation, action_mask, rng, state):
            return action_mask.argmax(axis=1), state | {"steps": state["steps"] + 1}

    search = kaos_agents.search(Counter(), GAME, rivals="timed", rollouts=2)
    _, state = decide(search, started(GAME, 3), search.initial_state(3))
    assert state["steps"].tolist() == [1, 1, 1]


def test_a_network_with_memory_searches_with_its_critic():
    search, batch = kaos_agents.search("champion_v2", GAME, rollouts=2), started(f"{GAME}_v1", 2)
    assert search.options()["until"] == "turn"
    state = search.initial_state(2)
    assert same(decide(search, batch, state)[1], decide(search.base, batch, state)[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rivals": ["timed"] * 3}, "rivals lists 3 policies, but a game with 6 players needs 5"),
        ({"rivals": []}, "rivals is empty"),
        ({"rivals": 3}, "is not a policy"),
        ({"rivals": "search"}, "a search inside a search"),
        ({"rollouts": 0}, "rollouts"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        decide(kaos_agents.search("timed", GAME, **options))


def test_a_list_may_have_a_pool_for_one_rival():
    pool, others = kaos_agents.Pool([Spy(), Spy()]), Spy()
    decide(kaos_agents.search("champion", GAME, rivals=[pool, *[others] * 4], rollouts=40))
    first, second = (len(spy.pictures) for spy in pool.policies)
    assert (first + second, len(others.pictures)) == (40, 160)
    assert 10 <= first <= 30


def test_search_and_advice_take_the_rules_from_a_row_of_version_1():
    batch = started("super_kaos_v1", penalty_steps=6, redeal="each_round")
    [action] = decide(kaos_agents.search("timed", "super_kaos_v1", rollouts=2), batch)
    assert batch.action_mask[0, 0, action]
    advice = kaos_train.advise(
        "timed", batch.observation[0, 0], "super_kaos", rollouts=2, max_cycles=20
    )
    assert advice.metadata.settings["penalty_steps"] == 6
