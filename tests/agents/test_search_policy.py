"""The policy `search`: what it may know, when it departs from its base, and what it gains."""

import pickle

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from command_line import TINY_RUN, as_json
from every_game import every_game
from kaos_agents._core import Rollouts, select_candidate
from kaos_env._core import make_game
from kaos_env._play import Recorder

PENALTY_HAND = [3, 3, 1, 1, 0, 0, 0, 0]


def seen(game, positions, seed=0, **settings):
    batch = kaos_env.make_batch(game, len(positions), **settings)
    batch.reset(seed, positions=positions)
    return batch.observation[:, 0], batch.action_mask[:, 0]


def last_tick(**more):
    return {
        "hands": [PENALTY_HAND, *[None] * 5],
        "lanes": list(range(6)),
        "progress": [8] * 6,
        "first_mover": 0,
        "ticks_left": 1,
    } | more


@pytest.mark.parametrize("until", ["turn", "round"])
def test_hidden_cards_cannot_change_its_choice(until):
    """Real games that differ in all that seat 0 cannot see. Other seeds do choose otherwise."""
    game = make_game("super_kaos", {})
    search = kaos_agents.load(f"search,rollouts=8,until={until}", "super_kaos")
    others, deals = [kaos_agents.load("timed", "super_kaos")] * 5, []
    for seed in range(4):
        batch = kaos_env.make_batch("super_kaos")
        batch.reset(seed, positions=[last_tick(ticks_left=7)])
        deals.append(batch.snapshot())
    assert len({str(deal["hands"]) for deal in deals}) == len(deals)

    def choice(deal, seed):
        recorder = Recorder(game, [search, *others], seed, deal)
        recorder.step()
        return recorder.replay().actions[0][0]

    choices = [{choice(deal, seed) for deal in deals} for seed in range(12)]
    assert all(len(found) == 1 for found in choices)
    assert len(set.union(*choices)) > 1


@pytest.mark.parametrize("base", ["champion", "timed"])
def test_the_actions_meet_the_same_worlds_and_the_same_luck(base):
    game, policy = make_game("super_kaos", {}), kaos_agents.load(base, "super_kaos")
    rows = seen("super_kaos", [last_tick(ticks_left=6)])[0]
    tried, rng = np.array([[192, 8, 192]]), np.random.default_rng(0)
    first, other, again = Rollouts(game, policy, policy, "round").play(rows, tried, 40, rng)[0][0]
    assert (first == again).all()
    assert (first != other).any()
    assert len(set(first)) > 5


def test_it_departs_only_as_far_as_the_evidence_goes():
    def played(probs, gaps):
        return select_candidate(
            np.array([probs]), np.array([[np.zeros(len(gaps[0])), *gaps]], float)
        )[0]

    one_error_ahead, ten_ahead = [1] * 55 + [-1] * 45, [0.1] * 100
    assert played([0.5, 0.4], [one_error_ahead]) == 1
    assert played([0.8, 0.2], [one_error_ahead]) == 0
    assert played([1.0, 0.0], [ten_ahead]) == 1
    assert played([1.0, 0.0], [[0.1] * 4]) == played([1.0, 1e-9], [ten_ahead]) == 0
    assert played([0.5, 0.5], [[0] * 9]) == played([0.5, 0.5], [[-1] * 9]) == 0
    assert played([0.6, 0.3, 0.1], [ten_ahead, [1] * 90 + [-1] * 10]) == 2


def test_it_makes_a_gambler_dump_at_the_last_tick():
    rows, masks = seen("super_kaos", [last_tick(calls=[0, 3, 0, 0, 0, 0])] * 8)

    def dumps(name):
        actions = kaos_agents.load(name, "super_kaos").act(rows, masks, np.random.default_rng(0))
        words = [kaos_env.describe_action("super_kaos", a, rows[0]) for a in actions]
        return sum("dump" in each for each in words)

    assert dumps("gambler") == 0
    assert dumps("search,base=gambler,rivals=timed,width=120,rollouts=128") == 8


def test_it_finds_the_one_spin_that_wins_at_once():
    rules = {"num_players": 2, "dish": {"scores": [{2: 1}] * 5 + [{6: 1}] + [{2: 1}] * 2}}
    rows, masks = seen("spin_race", [{"squares": [56, 54], "holder": 0}], **rules)
    search = kaos_agents.load("search,base=random,width=9", "spin_race", **rules)
    assert search.act(rows, masks, np.random.default_rng(0))[0] == 6


def test_rollouts_to_the_games_end_give_the_solvers_chances():
    optimal = kaos_agents.load("optimal", "spin_race", num_players=2)
    rows = seen("spin_race", [{"squares": [50, 53], "holder": 0}], num_players=2)[0]
    rollouts = Rollouts(make_game("spin_race", {"num_players": 2}), optimal, optimal, "game")
    returns = rollouts.play(rows, np.arange(1, 10)[None], 3000, np.random.default_rng(0)).returns
    assert set(returns.ravel()) == {-1, 1}
    exact = optimal.action_win_chances(rows)[0, 1:]
    assert (returns[0] > 0).mean(axis=1) == pytest.approx(exact, abs=0.03)


@pytest.mark.slow
def test_it_wins_more_than_a_weak_base():
    name = "search,base=random,width=9,rollouts=32"
    score = kaos_train.evaluate(name, "spin_race", against="random", games=400, num_players=2)[0]
    assert score.ci_low > 0.58


@every_game
def test_it_plays_by_the_rules_of_its_table(game):
    """It was loaded for the defaults. An illegal action would be an error."""
    rules = {"track": "..G....R..." * 2} if "race" in game else {"ticks_per_round": 3}
    search = kaos_agents.load("search,rollouts=2", game)
    result = kaos_train.evaluate(search, game, games=2, num_players=5, max_cycles=12, **rules)
    assert result[0].games == 2


def test_one_call_takes_several_player_counts_and_seats_that_wait():
    parts = [seen("spin_race", [{"holder": 0}, {"holder": 1}], num_players=n) for n in (2, 5)]
    rows, masks = map(np.concatenate, zip(*parts, strict=True))
    search = kaos_agents.load("search,rollouts=4", "spin_race")
    actions = search.act(rows, masks, np.random.default_rng(0))
    assert (actions > 0).tolist() == [True, False, True, False]
    again = pickle.loads(pickle.dumps(search)).act(rows, masks, np.random.default_rng(0))
    assert (again == actions).all()
    assert len(search.act(rows[:0], masks[:0], np.random.default_rng(0))) == 0


def test_an_observation_from_other_rules_is_refused_with_the_remedy():
    rows, masks = seen("kaos", [None], ticks_per_round=6)
    with pytest.raises(ValueError, match="settings of the game that the observation came from"):
        kaos_agents.load("search", "kaos").act(rows, masks, np.random.default_rng(0))


@pytest.mark.slow
@pytest.mark.usefixtures("scratch_folder", "no_curves")
@pytest.mark.parametrize("network", ["network.memory=4", "network.critic=state"])
def test_a_run_can_be_the_base_and_brings_its_game(network):
    kaos_train.train(TINY_RUN, out="run", overrides=[network], progress=False)
    words = "evaluate search,base=run,rollouts=3 --against run --games 3 --set game.max_cycles=9"
    [score] = as_json(*words.split())
    assert score["settings"]["ticks_per_round"] == TINY_RUN["game"]["ticks_per_round"]
    search = kaos_agents.load("search,base=run", "kaos")
    assert hasattr(search, "initial_state") == ("memory" in network)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("search,rollouts=0", "rollouts is 0"),
        ("search,rollouts=1e9", "less than or equal to 100000"),
        ("search,base=champoin", "did you mean 'champion'"),
        ("search,base=search", "a search inside a search"),
        ("search,rivals=search", "a search inside a search"),
        ("search,base=timed,until=turn", "base must be a trained network"),
        ("search,until=never", "'turn', 'round' or 'game'"),
        ("search,depth=2", "unknown setting 'depth'"),
    ],
)
def test_bad_parameters_are_named(name, cause):
    with pytest.raises(ValueError, match=cause):
        kaos_agents.load(name, "super_kaos")


def test_a_value_rises_with_the_lead():
    rows = seen("super_kaos", [last_tick(progress=[p] + [16] * 5) for p in (8, 16, 24)])[0]
    values = kaos_agents.load("champion", "super_kaos").value(rows)
    assert values.shape == (3,)
    assert values[0] < values[2]
    with pytest.raises(ValueError, match="has a centralised critic"):
        kaos_agents.load("champion_v1", "super_kaos").value(rows)
