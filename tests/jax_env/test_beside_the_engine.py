"""The JaxMARL environments play the same games as a `Batch` and a `Table`."""

import jax
import numpy as np
import pytest

import kaos_agents
from every_game import GAMES, legal
from jax_games import by_agent, index, keys, stacked
from kaos_env import jaxmarl
from kaos_env._core import InnerBatch, make_game
from kaos_env._play import JoinedBatches, Table
from kaos_env._pure.kernels import seed_new_games
from kaos_env.kaos._cards import MOTIFS

N = 12
SHORT_BOARD = [["teddy", "glass", "bicycle"]] * 8
KAOS = {"ticks_per_round": 3, "board": SHORT_BOARD, "max_cycles": 14, "card_reward": 0.3}
CASES = [
    ("kaos_v0", KAOS | {"num_players": 2, "redeal": "each_round", "flat_observation": True}),
    ("kaos_v1", KAOS | {"num_players": 5, "sand_spread": 1, "max_cycles": 7}),
    ("super_kaos_v0", KAOS | {"num_players": 8, "bonus_from": 1, "progress_reward": 0.5}),
    ("super_kaos_v1", KAOS | {"num_players": 4, "penalty_steps": 1, "shaping_gamma": 0.5}),
    ("spin_race_v0", {"num_players": 6, "track": "..G....R.", "max_cycles": 4}),
    ("spin_race_v0", {"num_players": 2, "track": "......", "max_cycles": 4, "physics": "live"}),
]


def test_every_game_has_a_case():
    assert {game for game, _ in CASES} == set(GAMES)


def seed_like_a_reset(batch, jax_keys, where=slice(None)):
    seeded = batch.records.copy()
    seed_new_games(seeded, np.array(jax.random.key_data(jax_keys)), np.arange(N), batch.num_players)
    batch.records["rng"][where] = seeded["rng"][where]


def seed_like_a_step(env, batch, jax_keys, states):
    data, games = np.array(states.data), env._games
    views = games._views(data)
    games._unseal(views, np.array(jax.random.key_data(jax_keys)), np.zeros(len(data), bool))
    batch.records["rng"] = views[0]["rng"]


def seat_states(batch):
    rows = np.arange(batch.reward.size)
    return JoinedBatches([batch]).states(rows).reshape(*batch.reward.shape, -1)


@pytest.mark.parametrize(("game", "settings"), CASES)
def test_it_plays_move_by_move_like_a_batch(game, settings):
    """Only the random numbers are passed to the batch. One action in ten may be illegal."""
    env, rng = jaxmarl.make(game, **settings), np.random.default_rng(0)
    batch = InnerBatch(make_game(game, settings), N, autoreset=False)
    step, final_obs = jax.jit(jax.vmap(env.step)), jax.jit(jax.vmap(env.get_final_obs))
    observations, states = jax.vmap(env.reset)(keys(0, N))
    batch.reset(0)
    seed_like_a_reset(batch, keys(0, N))
    batch.reset()
    totals = np.zeros(3, int)
    for step_keys in keys(1, 40, N):
        assert np.array_equal(stacked(env, observations), batch.observation)
        assert np.array_equal(observations["world_state"], seat_states(batch))
        assert np.array_equal(stacked(env, states.action_mask), batch.action_mask)
        assert np.array_equal(states.step, batch.records["step_count"])
        assert env.snapshot(index(states, 3)) == batch.snapshot(3)

        actions = legal(batch.action_mask | (rng.random((*batch.reward.shape, 1)) < 0.1), rng)
        seed_like_a_step(env, batch, step_keys, states)
        batch.step(actions)
        observations, states, rewards, dones, info = step(step_keys, states, by_agent(env, actions))

        ended, final = batch.terminated | batch.truncated, final_obs(states)
        assert np.array_equal(stacked(env, rewards), batch.reward.astype(np.float32))
        assert all(np.array_equal(dones[key], ended) for key in [*env.agents, "__all__"])
        assert np.array_equal(stacked(env, final), batch.observation)
        assert np.array_equal(final["world_state"], seat_states(batch))
        players = batch.num_players
        expected = {name: getattr(batch, name)[:, None] for name in ("terminated", "truncated")}
        expected |= {"winner": batch.winner[:, None], "seat": np.arange(players)}
        expected["progress"] = batch.records["progress"][:, :players]
        expected["illegal_actions"] = batch.records["illegal_count"][:, :players]
        assert info.keys() == expected.keys()
        assert all(v.shape == (N, players) and (v == expected[k]).all() for k, v in info.items())
        totals += batch.terminated.sum(), batch.truncated.sum(), batch.events["illegal"].sum()

        seed_like_a_reset(batch, step_keys, ended)
        batch.reset(where=ended)
    assert totals.all()


@pytest.mark.parametrize(
    ("game", "names", "settings"),
    [
        ("super_kaos_v0", ["champion_v2", "champion_v1", "champion_v2"], {"bonus_from": 2}),
        ("spin_race_v0", ["champion", "champion_v1", "champion"], {"track": "." * 30}),
    ],
)
def test_opponents_play_as_at_a_table_with_their_memory(game, names, settings):
    """The opponents are greedy, so that they need no random numbers."""
    settings |= {"num_players": 4, "progress_reward": 0.1}
    opponents = [kaos_agents.load(f"{name},greedy=true", game) for name in names]
    env, rng = jaxmarl.make(game, opponents=opponents, **settings), np.random.default_rng(0)
    table = Table([batch := InnerBatch(make_game(game, settings), N, autoreset=False)], opponents)
    step = jax.jit(jax.vmap(env.step_env))
    observations, states = jax.vmap(env.reset)(keys(0, N))
    seats = np.frombuffer(np.array(states.data), env._games.state_type)["seat"]
    table.reset(
        0, seats=seats[:, None], positions=[env.snapshot(index(states, i)) for i in range(N)]
    )
    assert len(set(seats)) > 1
    for number, step_keys in enumerate(keys(1, 60, N)):
        assert np.array_equal(observations["agent_0"], table.observation())
        assert np.array_equal(observations["world_state"][:, 0], table.state())
        assert np.array_equal(states.action_mask["agent_0"], table.action_mask())
        actions = legal(table.action_mask(), rng)[:, None]
        seed_like_a_step(env, batch, step_keys, states)
        expected = table.step(actions)
        observations, states, rewards, dones, info = step(step_keys, states, by_agent(env, actions))
        if number:  # the first reward includes the rivals' moves before the table's position
            assert np.allclose(rewards["agent_0"], expected[:, 0])
        assert np.array_equal(dones["__all__"], table.ended)
        assert np.array_equal(info["seat"], table.seats)
        assert np.array_equal(info["progress"][:, 0], table.last_infos(range(N))["progress"])


def test_a_bot_wins_its_fair_share_against_its_own_kind():
    """The agent is `timed`. Against random play, as a control, it wins far more often."""
    settings = {"num_players": 4, "board": [MOTIFS[:5]] * 4, "max_cycles": 150}
    bot, rng, games = kaos_agents.load("timed", "super_kaos"), np.random.default_rng(0), 2000

    def win_rate(opponents):
        env = jaxmarl.make("super_kaos", opponents=opponents, **settings)
        step = jax.jit(jax.vmap(env.step_env))
        observations, states = jax.vmap(env.reset)(keys(0, games))
        for step_keys in keys(1, 150, games):
            rows = np.array(observations["agent_0"]), np.array(states.action_mask["agent_0"])
            actions = {"agent_0": bot.act(*rows, rng)}
            observations, states, _, _, info = step(step_keys, states, actions)
        return (info["winner"] == info["seat"]).sum() / info["terminated"].sum()

    assert win_rate("timed") == pytest.approx(1 / 4, abs=0.03)
    assert win_rate("random") > 0.6
