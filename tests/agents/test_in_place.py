"""Our own policies read a table's arrays in place, and play just as they do through `act`."""

import copy
import pickle

import numpy as np
import pytest

import kaos_agents
from every_game import every_game, legal, same
from kaos_agents.kaos._bots import Timed
from kaos_env._core import make_game
from kaos_env._play import Pool, Table
from kaos_train._vec_env import split_into_batches


class Wrapper:
    def __init__(self, policy):
        self.policy = policy

    def __getattr__(self, name):
        return getattr(self.policy, name)

    def act(self, observation, action_mask, rng):
        return self.policy.act(observation, action_mask, rng)


def table_of(game, opponents):
    games = [make_game(game, {"num_players": n, "max_cycles": 40}) for n in (4, 6)]
    table = Table(split_into_batches(games, 24), opponents)
    table.reset(0)
    return table


def played(table, steps):
    rng = np.random.default_rng(0)
    for _ in range(steps):
        table.step(legal(table.action_mask(), rng)[:, None])
        table.reset(where=table.ended)
    return table.state_dict(), table.observation(), table.rng.random()


@every_game
def test_a_pool_plays_in_place_as_it_does_through_act(game):
    bots = kaos_agents.training_pool(game).policies
    if game == "super_kaos_v0":
        bots += [kaos_agents.load(name, game) for name in ("sniper", "spoiler", "spoiler,most=2")]
    direct, wrapped = table_of(game, Pool(bots)), table_of(game, Pool(map(Wrapper, bots)))
    assert same(played(direct, 50), played(wrapped, 50))
    direct.pool.replace(1, bots[0])
    wrapped.pool.replace(1, Wrapper(bots[0]))
    assert same(played(direct, 20), played(wrapped, 20))


class Cheat(Timed):
    def act(self, observation, action_mask, rng):
        return action_mask.argmin(axis=1)


@pytest.mark.parametrize("how", ["subclass", "attribute", "wrapper"])
def test_an_act_that_a_user_put_over_a_bots_is_called_and_checked(how):
    honest, bot = (kaos_agents.load("timed", "super_kaos") for _ in range(2))
    cheat = Cheat(make_game("super_kaos", {}), bot.parameters)
    bot.act = cheat.act
    policy = {"subclass": cheat, "attribute": bot, "wrapper": Wrapper(cheat)}[how]
    with pytest.raises(ValueError, match="returned the masked action"):
        played(table_of("super_kaos", Pool([honest, policy, honest])), 1)


def test_a_policy_with_act_on_rows_gets_the_live_arrays():
    class Trusted:
        def act(self, observation, action_mask, rng):
            raise AssertionError

        def act_on_rows(self, observations, masks, rows, rng):
            self.seen = observations
            return masks[rows].argmax(axis=1)

    table = table_of("kaos", policy := Trusted())
    played(table, 1)
    assert all(np.shares_memory(policy.seen, batch.observation) for batch in table.batches)


@pytest.mark.parametrize(
    ("name", "own", "other"),
    [("collector", "kaos", "spin_race"), ("lookahead", "spin_race", "kaos")],
)
def test_a_bot_refuses_the_table_of_another_game(name, own, other):
    with pytest.raises(ValueError, match=f"is not a bot for {other}"):
        played(table_of(other, kaos_agents.load(name, own)), 2)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda table: pickle.loads(pickle.dumps(table))])
def test_a_copy_of_a_table_with_several_batches_plays_on_by_itself(clone):
    table = table_of("super_kaos", kaos_agents.training_pool("super_kaos"))
    played(table, 5)
    other = clone(table)
    assert same(played(other, 45), played(table, 45))
