"""The search never declines a certain win, and never walks into a loss that it can avoid."""

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from kaos_agents._core.rollouts import Outcomes, outcome_adjusted_returns
from kaos_env.kaos import TAKE_BONUS

BASES = "champion_v1", "champion", "random"


@pytest.fixture(scope="module")
def choices():
    """Bonus choices from real games, and each legal action's result: 1, -1, or 0 if none."""
    games, trial = (kaos_env.make_batch("super_kaos", 200, autoreset=False) for _ in range(2))
    games.reset(0)
    bot, rng, found = kaos_agents.load("timed", "super_kaos"), np.random.default_rng(0), []
    for _ in range(250):
        choosing = games.action_mask[:, :, TAKE_BONUS] == 1
        where, seats = choosing.nonzero()
        results = np.zeros((len(where), games.action_mask.shape[2]))
        for action in range(TAKE_BONUS, TAKE_BONUS + 6):
            trial.copy_from(games)
            trial.step(choosing * action, active=choosing.any(axis=1))
            winners = trial.winner[where]
            results[:, action] = np.select([winners == seats, winners >= 0], [1, -1])
        found.append((games.observation[choosing], games.action_mask[choosing], results))
        seen, masks = np.concatenate(games.observation), np.concatenate(games.action_mask)
        games.step(bot.act(seen, masks, rng).reshape(-1, 6))
    return [np.concatenate(part) for part in zip(*found, strict=True)]


def results_of(name, rows, masks, results):
    actions = kaos_agents.load(name, "super_kaos").act(rows, masks, np.random.default_rng(0))
    return results[np.arange(len(rows)), actions]


@pytest.mark.parametrize("base", BASES)
def test_it_takes_a_bonus_that_wins(base, choices):
    results = choices[2][:, TAKE_BONUS : TAKE_BONUS + 6]
    needed = [part[(results[:, 0] == 1) & (results[:, 1:] < 1).all(axis=1)] for part in choices]
    assert len(needed[0]) >= 20
    assert (results_of(f"search,base={base},rollouts=8,width=2", *needed) == 1).all()
    assert (results_of("random", *needed) < 1).any()


@pytest.mark.parametrize("base", BASES)
def test_it_pushes_the_rival_who_is_about_to_win(base, choices):
    results = choices[2][:, TAKE_BONUS : TAKE_BONUS + 6]
    needed = [part[(results == -1).any(axis=1) & (results == 0).any(axis=1)] for part in choices]
    assert len(needed[0]) >= 10
    # A seat cannot always tell who has yet to move, so a few of these losses are not certain.
    assert (results_of(f"search,base={base},rollouts=8,width=2", *needed) == -1).mean() < 0.15
    assert (results_of("random", *needed) == -1).mean() > 0.5


@pytest.mark.parametrize("base", BASES)
def test_a_spin_that_always_wins_beats_those_that_nearly_always_do(base):
    nearly = {0: 1, 6: 19}
    rules = {"num_players": 2, "dish": {"scores": [nearly] * 5 + [{6: 1}] + [nearly] * 2}}
    batch = kaos_env.make_batch("spin_race", 10, progress_reward=1.0, **rules)
    batch.reset(0, positions=[{"squares": [56, 54], "holder": 0}] * 10)
    rows, masks = batch.observation[:, 0], batch.action_mask[:, 0]
    search = kaos_agents.load(f"search,base={base},rollouts=2,width=1", "spin_race", **rules)
    assert (search.act(rows, masks, np.random.default_rng(0)) == 6).all()
    advice = kaos_train.advise(base, rows[0], "spin_race", actions=1, rollouts=8, **rules)
    assert (advice.action, advice[0].action, advice[0].worth) == (6, 6, 1)


@pytest.mark.parametrize("values", [(0.3, 0.5), (1.2, -0.7), (-40.0, 90.0)])
def test_no_value_of_any_scale_is_above_a_win_or_below_a_loss(values):
    returns = np.array([[[0.2], [1.4], [values[0]], [values[1]]]])  # the loss earned more squares
    winners = np.array([[[0], [3], [-1], [-1]]], float)
    win, loss, *others = outcome_adjusted_returns(Outcomes(returns, {"winner": winners})).ravel()
    assert loss < min(others) < max(others) < win
    assert tuple(others) == values
