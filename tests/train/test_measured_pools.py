"""A `Pool` as the policy that `evaluate`, `tournament` and `exploit` measure."""

import json
from pathlib import Path

import numpy as np
import pytest

import kaos_agents
import kaos_train
from command_line import TINY_RULES, TINY_RUN, as_json, refusal
from kaos_agents import Pool
from tiny_runs import train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("scratch_folder", "no_curves")]


def load(*names, game="kaos"):
    return [kaos_agents.load(name, game) for name in names]


def against_random(policy, games=2000):
    return kaos_train.evaluate(policy, "kaos", against="random", games=games, **TINY_RULES)[0]


def test_a_pool_wins_the_weighted_mean_of_its_policies_win_rates():
    strong, weak = load("collector", "random")
    rates = [against_random(policy).win_rate for policy in (strong, weak)]
    assert rates[0] > rates[1] + 0.2
    for weights in (3, 1), (1, 3):
        row = against_random(Pool([strong, weak], weights))
        assert row.win_rate == pytest.approx(np.average(rates, weights=weights), abs=0.035)
    assert (row.policy, row.weights_sha256) == ("pool of 2", [None, None])
    assert against_random(Pool([weak, strong], [0, 1])).win_rate == rates[0]


def test_one_policy_plays_a_whole_game_with_its_own_memory():
    class Counting:
        def __init__(self):
            self.games = self.decisions = 0

        def initial_state(self, count):
            return np.zeros(count, int)

        def act(self, observation, action_mask, rng, state):
            self.games += (state == 0).sum()
            self.decisions += len(state)
            return action_mask.argmax(axis=1), state + 1

    pool = Pool([Counting(), Counting()])
    against_random(pool, games=100)
    assert sum(policy.games for policy in pool.policies) == 100
    assert all(policy.decisions > 4 * policy.games > 100 for policy in pool.policies)


def test_a_tournament_rates_a_pool_between_its_policies():
    strong, weak = load("collector", "random")
    pool = Pool([strong, weak], same_table=1)
    pool.name = "mixed"
    here, there = (
        kaos_train.tournament([weak, pool, strong], "kaos", games=400, workers=n, **TINY_RULES)
        for n in (1, 2)
    )
    assert [rating.policy for rating in here.ratings] == ["collector", "mixed", "random"]
    assert here.to_json() == there.to_json()


def test_exploit_trains_against_a_pool():
    pool = Pool(load("lookahead", "champion", game="spin_race"), [3, 1])
    small = {"steps": 64, "overrides": ["ppo.games=8"], "games": 6, "num_players": 2}
    result = kaos_train.exploit(pool, "spin_race", **small)
    entries = json.loads((result.folder / "opponents.json").read_text())["opponents"]
    assert [(e["name"], e["share"]) for e in entries] == [("lookahead", 0.75), ("champion", 0.25)]
    assert result.facts.weights_sha256 == [None, pool.policies[1].sha256]
    assert "pool of 2" in str(result)


def test_the_command_line_takes_a_pool_and_the_settings_of_a_run_in_it():
    run = train(TINY_RUN, steps=64, out="run")
    text = '{run: 1, "collector,favourite=2": 3, same_table: 0.5}'
    pool = Pool(load(run, "collector,favourite=2"), [1, 3], same_table=0.5)
    (row,) = as_json("evaluate", text, "--against", text, "--games", 60)
    (expected,) = kaos_train.evaluate(pool, "kaos", against=pool, games=60, **TINY_RULES)
    assert (row["policy"], row["mean_steps"]) == (text, expected.mean_steps)
    assert as_json("tournament", text, "random", "--games", 4)["policies"] == [text, "random"]
    Path("tiny.yaml").write_text(json.dumps(TINY_RUN))
    assert as_json("exploit", text, "--config", "tiny.yaml", "--games", 4)["policy"] == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{collector, random}", "needs a weight after each policy"),
        ("{collector:1}", "Put a space after each colon"),
        ("{collector: -1}", "non-negative"),
        ("{nobody: 1}", "unknown kaos policy"),
        ("{}", "the pool is empty"),
        ("{collector: 1", "collector: 1"),
    ],
)
def test_a_bad_pool_is_refused(text, cause):
    assert cause in " ".join(refusal("evaluate", text, "--game", "kaos").split())


def test_a_command_that_needs_one_policy_says_so():
    assert "a single policy is needed" in refusal("dump-report", "{timed: 1}")
