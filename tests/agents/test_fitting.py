"""A policy object plays by the game and the rules of its table, or is refused."""

import gzip
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from every_game import FIXTURES, gym_env, same, started, vector_env
from kaos_agents._core import roster_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
GAME = "super_kaos_v0"
RULES = {"bonus_from": 3, "sand_spread": 8, "penalty_steps": 9, "bonus_steps": 0}
RACE = {"num_players": 2, "track": "..G....R...", "dish": {"scores": [3, 2, 1]}}
CASES = [
    *((name, GAME, RULES) for name in [*roster_of(GAME).bots, "timed,dump_at=4"]),
    *((name, "spin_race_v0", RACE) for name in ("lookahead", "optimal")),
]


class Wrapper:
    """A user's policy, of which we see only `act`."""

    def __init__(self, policy):
        self.act = lambda *arguments: policy.act(*arguments)


def course(opponents, game=GAME, settings=RULES):
    envs = vector_env(game, 8, opponents=opponents, **settings)
    envs.reset(seed=0)
    return [envs.step(envs.action_masks().argmax(1))[0] for _ in range(30)]


def outcomes(policy, against, game=GAME, settings=RULES):
    result = kaos_train.evaluate(policy, game, against=[against], games=12, **settings)
    return [row[2:] for row in result.records()[1]]


def for_other_rules(name, game):
    other = {"num_players": 2, "track": "." * 12, "dish": {"scores": [1, 1]}}
    return kaos_agents.load(name, game, **{} if game == GAME else other)


@pytest.mark.parametrize(("name", "game", "settings"), CASES)
def test_a_bot_plays_as_by_its_name_and_is_not_changed(name, game, settings):
    bot, settings = for_other_rules(name, game), settings | {"max_cycles": 60}
    before = pickle.dumps(bot)
    expected = course(name, game, settings)
    for seated in bot, Wrapper(bot), kaos_agents.Pool([bot]), pickle.loads(before):
        assert same(course(seated, game, settings), expected)
    assert outcomes(bot, bot, game, settings) == outcomes(name, name, game, settings)
    assert pickle.dumps(bot) == before


def test_these_rules_do_change_a_bots_play():
    batch = started(GAME, 64, **RULES)
    batch.reset(0, positions=[{"ticks_left": 7}] * 64)
    seen = batch.observation[:, 0], batch.action_mask[:, 0]
    bots = [kaos_agents.load("timed", GAME, **rules) for rules in ({}, RULES)]
    assert not same(*(bot.act(*seen, np.random.default_rng(0)) for bot in bots))


def test_a_bot_that_was_loaded_for_a_variant_plays_the_rulebook_too():
    bot = kaos_agents.load("timed", GAME, **RULES)
    assert same(course(bot, settings={}), course("timed", settings={}))


def test_the_training_pool_adapts_its_parameters_and_is_reported_so():
    usual, adapted = (kaos_agents.training_pool(GAME, **rules) for rules in ({}, RULES))
    names = [bot.name for bot in usual.policies]
    assert same(course(usual), course(adapted))
    reports = [
        kaos_train.evaluate("timed", GAME, against=[pool], games=2, **RULES).json_text()
        for pool in (usual, adapted)
    ]
    assert reports[0] == reports[1]
    assert [bot.name for bot in usual.policies] == names


def test_a_bot_that_joins_a_pool_later_is_fitted_too():
    def played(bot):
        pool = kaos_agents.Pool([kaos_agents.load("collector", GAME)])
        env = gym_env(GAME, opponents=pool, **RULES)
        env.reset(seed=0)
        env.step(0)
        pool.replace(0, bot)
        return [env.step(0)[0] for _ in range(30)]

    assert same(*(played(kaos_agents.load("timed", GAME, **rules)) for rules in ({}, RULES)))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["cautious", "timed,dump_at=9", "planner,spite=0.5"])
def test_a_bot_from_an_older_pickle_is_fitted_too(version, name):
    stored = pickle.loads(gzip.decompress((FIXTURES / f"objects_{version}.pkl.gz").read_bytes()))
    assert same(course(pickle.loads(stored[f"policy {name}"][0])), course(name))


def test_exact_values_are_those_of_the_fitted_bot():
    optimal, fitting = (kaos_agents.load(n, "spin_race", **RACE) for n in ("optimal", "lookahead"))
    bots = for_other_rules("lookahead", "spin_race"), fitting
    assert len({optimal.exact_win_rate(bot, optimal) for bot in bots}) == 1


def test_a_function_inside_a_wrapper_sees_the_rules_of_the_table():
    seen = set()

    def notes(view, action_mask, rng):
        seen.add(view.rules.penalty_steps)
        return action_mask.argmax()

    course(Wrapper(kaos_agents.from_function(notes)))
    assert seen == {9}


def best_response():
    optimal = kaos_agents.load("optimal", "spin_race", **RACE)
    return optimal.best_response(kaos_agents.load("random", "spin_race"))


@pytest.mark.parametrize(
    ("make", "game", "cause"),
    [
        (lambda: kaos_agents.load("timed", GAME), "kaos", "'timed' is not a bot for kaos_v0"),
        (lambda: kaos_agents.load("lookahead", "spin_race"), GAME, "not a bot for super_kaos_v0"),
        (lambda: kaos_agents.load("champion", "kaos"), GAME, "made for kaos_v0, not super_"),
        (lambda: kaos_agents.load("champion", GAME), "spin_race", "made for super_kaos_v0"),
        (lambda: kaos_agents.load("search,rollouts=1", "kaos"), GAME, "made for kaos_v0"),
        (lambda: kaos_agents.from_text(str, "kaos"), GAME, "made for kaos_v0"),
        (lambda: kaos_agents.from_function(max, "kaos"), GAME, "made for kaos_v0"),
        (best_response, "spin_race", "solved for another game, track or dish"),
    ],
)
def test_a_policy_that_cannot_play_the_game_is_refused(make, game, cause):
    policy = make()
    for player, rival in (policy, "random"), ("random", policy), (Wrapper(policy), "random"):
        with pytest.raises(ValueError, match=cause):
            kaos_train.evaluate(player, game, against=[rival], games=4)
    with pytest.raises(ValueError, match=cause):
        kaos_train.watch(policy, game, steps=0)


def test_a_policy_that_decodes_without_settings_reads_the_rules_of_its_table():
    class Reader:
        def act(self, observation, action_mask, rng):
            read.add(kaos_env.decode("super_kaos", observation[0]).rules.penalty_steps)
            told.add(kaos_env.describe_rules("super_kaos"))
            return action_mask.argmax(axis=1)

    read, told, rules = set(), set(), {"penalty_steps": 5, "max_cycles": 2}
    kaos_train.evaluate(Reader(), "super_kaos", against="random", games=2, **rules)
    assert (read, told) == ({5}, {kaos_env.describe_rules("super_kaos", **rules)})
    assert kaos_env.describe_rules("super_kaos") not in told


def test_a_view_of_the_default_rules_keeps_them_at_a_table_with_other_rules():
    class Reader:
        def act(self, observation, action_mask, rng):
            told.add(kaos_env.describe_action("super_kaos", push, view))
            return action_mask.argmax(axis=1)

    batch, told, push = kaos_env.make_batch("super_kaos"), set(), 278
    batch.reset(0)
    view = kaos_env.decode("super_kaos", batch.observation[0, 0])
    kaos_train.evaluate(Reader(), GAME, against="random", games=2, push_steps=5, max_cycles=2)
    assert told == {kaos_env.describe_action("super_kaos", push, view)}
    assert kaos_env.describe_action("super_kaos", push, view, push_steps=5) not in told


class Threaded:
    """A user's policy that calls one of ours on a thread of its own."""

    def __init__(self, policy):
        self.policy = policy

    def act(self, *arguments):
        with ThreadPoolExecutor(1) as threads:
            return threads.submit(self.policy.act, *arguments).result()


@pytest.mark.parametrize(
    "make",
    [
        lambda **rules: kaos_agents.load("timed", GAME, **rules),
        lambda **rules: kaos_agents.from_function(lambda _, mask, __: mask.argmax(), GAME, **rules),
    ],
)
def test_on_a_thread_of_the_users_a_policy_needs_the_rules_of_the_table(make):
    def play(policy):
        return kaos_train.evaluate(policy, GAME, against="random", games=2, max_cycles=2, **RULES)

    assert play(Threaded(make(**RULES)))[0].games == 2
    with pytest.raises(ValueError, match="different rules from the game being played"):
        play(Threaded(make()))


def test_a_thread_of_the_users_does_not_hide_a_text_policys_fallback():
    policy = Threaded(kaos_agents.from_text(lambda _: "Error 429", "spin_race"))
    with (
        pytest.warns(UserWarning, match="no readable"),
        pytest.raises(ValueError, match="depend on fallback actions"),
    ):
        kaos_train.evaluate(policy, "spin_race", against="random", games=20)
