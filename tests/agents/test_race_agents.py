"""The race's solver, its lookahead bot and its champion."""

import itertools

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from command_line import refusal
from kaos_agents.spin_race import _solver
from kaos_env.spin_race import Dish
from kaos_env.spin_race._dish_table import dish_outcomes
from plain.spin_race import PASS, TRACK, PlainRace

RNG = np.random.default_rng(0)


def load(name, players=2, **settings):
    return kaos_agents.load(name, "spin_race", num_players=players, **settings)


@pytest.fixture(scope="module")
def optimal():
    return load("optimal")


def measured(policy, against, players=2, games=20_000, seed=1):
    return kaos_train.evaluate(
        policy, "spin_race", against=[against], games=games, seed=seed, num_players=players
    )[0]


def is_near(result, exact):
    """Within three standard errors."""
    return abs(result.win_rate - exact) < 3 * np.sqrt(exact * (1 - exact) / result.games)


def views(positions, seat=0, **settings):
    players = len(positions[0]["squares"])
    batch = kaos_env.make_batch("spin_race", len(positions), num_players=players, **settings)
    batch.reset(seed=0, positions=positions)
    return batch.observation[:, seat], batch.action_mask[:, seat]


def plain_solution(track, tallies):
    """Value iteration on the plain reading: every position, and seat 0's chance to win from it."""
    squares = [s for s in range(len(track) + 1) if s == 0 or track[s - 1] == "."]
    pairs = [(a, b) for a in squares for b in squares if a != b or a == 0]
    states = list(itertools.product(pairs, [(0, 1), (1, 0)], range(2), range(2)))
    index = {state: number for number, state in enumerate([*states, 0, 1])}
    positions = [
        dict(zip(("squares", "age_rank", "holder", "passes"), s, strict=True)) for s in states
    ]

    def following(position, scores):
        race = PlainRace(position, track)
        race.spin(scores) if scores else race.pass_the_top()
        state = tuple(race.squares), tuple(race.age_rank), race.holder, race.passes
        return index[state if race.winner is None else race.winner]

    alone = tallies / tallies.sum(axis=1, keepdims=True)
    scores = list(itertools.product(range(alone.shape[1]), repeat=2))
    chances = np.array([alone[:, a] * alone[:, b] for a, b in scores])
    spun = np.array([[following(p, pair) for pair in scores] for p in positions])
    passed = np.array([0 if p["passes"] else following(p, None) for p in positions])
    sign = np.array([1 - 2 * p["holder"] for p in positions])
    must_spin = np.array([p["passes"] == 1 for p in positions])
    worth = np.array([0.0] * len(states) + [1, -1])
    for _ in range(2000):
        best_spin = (sign[:, None] * (worth[spun] @ chances)).max(axis=1)
        worth[:-2] = sign * np.maximum(best_spin, np.where(must_spin, -1, sign * worth[passed]))
    return positions, (1 + worth[:-2]) / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("track", "tallies"),
    [
        ("..GB.R..G.B...", np.random.default_rng(1).integers(0, 4, (8, 7)) ** 2),
        ("....RR.B..", np.random.default_rng(2).integers(1, 9, (8, 4))),
        ("...G..B..R..", np.eye(4)[[1, 2, 3, 1, 2, 3, 0, 0]]),
        ("..B...", np.eye(2)[[1] * 8]),
    ],
    ids=["lively", "reds", "no luck", "endless"],
)
def test_the_solver_agrees_with_value_iteration_on_the_plain_reading(track, tallies):
    positions, chances = plain_solution(track, tallies)
    settings = {"track": track, "dish": {"scores": tallies}}
    solver = load("optimal", **settings)
    for seat, expected in (0, chances), (1, 1 - chances):
        observation, mask = views(positions, seat, **settings)
        assert solver.win_chances(observation) == pytest.approx(expected, abs=1e-7)
        by_action = solver.action_win_chances(observation)
        assert (np.isnan(by_action) == (mask == 0)).all()
        played = by_action[np.arange(len(mask)), solver.act(observation, mask, RNG)]
        assert played == pytest.approx(expected, abs=1e-7)


def test_of_two_sure_wins_optimal_takes_the_nearer():
    settings = {"track": "." * 20, "dish": {"scores": [{0: 1}] * 7 + [{1: 1}]}}
    position = {"squares": [20, 0], "holder": 0}
    assert load("optimal", **settings).act(*views([position], **settings), RNG) == [8]


def test_the_solver_gives_up_on_values_that_do_not_settle(monkeypatch):
    monkeypatch.setattr(_solver, "_MAX_ROUNDS", 0)
    with pytest.raises(ValueError, match="not converged after 100 sweeps"):
        load("optimal", track="....", dish={"scores": [999, 1]})


@pytest.mark.slow
def test_a_finished_game_is_won_or_lost(optimal):
    batch = kaos_env.make_batch("spin_race", num_players=2, autoreset=False)
    batch.reset(seed=0)
    while not batch.terminated[0]:
        batch.step(batch.action_mask.argmax(axis=2))
    assert optimal.win_chances(batch.observation[0]).tolist() == np.eye(2)[batch.winner[0]].tolist()


@pytest.mark.slow
def test_optimal_beats_random_as_often_as_it_computes(optimal):
    result = measured(optimal, "random")
    assert result.ci_low > 0.68
    assert is_near(result, optimal.exact_win_rate(optimal, load("random")))


@pytest.mark.slow
def test_nothing_beats_optimal(optimal):
    assert optimal.best_response(optimal).win_rate == pytest.approx(0.5, abs=1e-8)


@pytest.mark.slow
def test_a_best_response_wins_what_it_computes_and_more_than_optimal(optimal):
    lookahead = load("lookahead")
    response = optimal.best_response(lookahead)
    assert response.win_rate > optimal.exact_win_rate(optimal, lookahead) > 0.5
    assert response.win_rate == pytest.approx(optimal.exact_win_rate(response, lookahead))
    assert is_near(measured(response, lookahead), response.win_rate)


@pytest.mark.slow
def test_policies_that_ignore_the_board_tie():
    def always(spin):
        return kaos_agents.from_function(lambda view, mask, rng: spin if mask[spin] else 0)

    solver = load("optimal", track=TRACK[:24])
    assert solver.exact_win_rate(always(1), always(6)) == pytest.approx(0.5, abs=1e-8)


class Unsure:
    def act(self, observation, mask, rng):
        return rng.integers(1, 9, len(mask))


class Remembering(Unsure):
    def initial_state(self, n):
        return np.zeros(n)


class Miscounting(Unsure):
    def probabilities(self, observation, mask):
        return mask


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "cause"),
    [(Unsure, "is stochastic"), (Remembering, "is recurrent"), (Miscounting, "do not sum to 1")],
)
def test_a_policy_without_an_exact_value_is_named(optimal, policy, cause):
    with pytest.raises(ValueError, match=f"'{policy.__name__}'.*{cause}"):
        optimal.best_response(policy())


@pytest.mark.slow
def test_optimal_says_why_it_cannot_play_with_more_than_two(optimal):
    assert "only with two players, not 4: with more" in refusal(
        "evaluate", "optimal", "--game", "spin_race"
    )
    with pytest.raises(ValueError, match="only with two players, not 3"):
        optimal.act(*views([{"squares": [0, 0, 0]}]), RNG)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["optimal", "lookahead"])
def test_a_bot_notices_a_track_of_another_length(name):
    with pytest.raises(ValueError, match="track of 60 squares, but the observed track has 70"):
        load(name).act(*views([{"squares": [65, 0]}], track="." * 70), RNG)


def exact_leads(squares):
    """Lookahead's measure for each spin, from every joint outcome played by the plain reading."""
    outcomes, players = dish_outcomes(Dish(), len(squares)), len(squares)
    position = {"squares": squares, "age_rank": list(range(players)), "holder": 0, "passes": 0}
    weights = 2 ** (np.array(squares[1:]) / 5)

    def lead(scores):
        race = PlainRace(position)
        race.spin(scores)
        worths = [square + 20 * (square == 61) for square in race.squares]
        return worths[0] - np.average(worths[1:], weights=weights)

    rows = [set(itertools.permutations(row)) for row in outcomes.scores.tolist()]
    return outcomes.probs @ [np.mean([lead(order) for order in row]) for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("players", "count", "loss"), [(2, 100, 1e-9), (3, 40, 0.01), (4, 12, 0.02)]
)
def test_lookahead_takes_the_best_spin_one_round_ahead(players, count, loss):
    """Exactly so for two. For more it leaves out what three pawns do together, at a small loss."""
    rng, plain = np.random.default_rng(players), [s for s in range(1, 61) if TRACK[s - 1] == "."]
    packs = [rng.permutation(plain[start : start + 12]) for start in rng.integers(34, size=count)]
    tables = [pack[:players].tolist() for pack in packs]
    positions = [{"squares": s, "holder": 0, "age_rank": list(range(players))} for s in tables]
    actions = load("lookahead", players).act(*views(positions), rng)
    assert PASS not in actions
    leads = np.array([exact_leads(squares) for squares in tables])
    assert np.mean(leads.max(axis=1) - leads[np.arange(count), actions - 1]) < loss
    assert np.mean(leads.max(axis=1) - leads.mean(axis=1)) > 0.2


def test_one_lookahead_plays_at_tables_of_all_sizes_at_once():
    tables = [views([{"squares": [3 + n, 1, 2, 12, 13, 14][:n], "holder": 0}]) for n in (2, 3, 6)]
    apart = [
        load("lookahead", n).act(*seen, RNG)[0] for n, seen in zip((2, 3, 6), tables, strict=True)
    ]
    together = load("lookahead").act(*map(np.concatenate, zip(*tables, strict=True)), RNG)
    assert together.tolist() == apart


@pytest.mark.slow
def test_against_random_lookahead_is_within_four_points_of_optimal(optimal):
    best, near = (optimal.exact_win_rate(p, load("random")) for p in (optimal, load("lookahead")))
    assert best - 0.04 < near < best


def test_no_training_bot_is_the_solver():
    pool = kaos_agents.training_pool("spin_race", num_players=2)
    assert [policy.name for policy in pool.policies] == ["lookahead", "random"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("champion", 0.485), ("champion_v1", 0.498)])
def test_the_champions_are_near_perfect_with_two_players(optimal, name, least):
    assert least < optimal.exact_win_rate(load(name), optimal) < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("players", [4, 6])
def test_the_champion_wins_its_fair_share_against_lookahead(players):
    assert measured("champion", "lookahead", players, games=60_000).ci_low > 1 / players
