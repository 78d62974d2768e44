"""The Kaos bots play by their game's settings. Cards are digits: "003" is two of motif 0."""

import pickle
from collections import Counter

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from command_line import printed
from every_game import gym_env, started
from kaos_agents._core import roster_of
from kaos_agents.kaos import _planner
from kaos_env.kaos import OFFER_SLOTS, RULEBOOK, constants
from plain.kaos import counts

GAME = "super_kaos_v0"
BOTS = list(roster_of(GAME).bots)
DUMPERS = ["cautious", "timed", "miser", "sniper", "spoiler"]
BONUS = PUSH = constants.TAKE_BONUS
ONE_MOTIF_A_LANE = [[motif] * 16 for motif in constants.MOTIFS]
SET_WITH = {0: "11123456", 1: "01112345", 2: "00111234", 3: "00011123", 4: "00001112"}
"""By picture cards: a hand with a set."""


def table(*hands, position, **settings):
    """Six seats, of which seat s wants motif s. The cards that are left are dealt round."""
    hands = [[int(card) for card in hand] for hand in hands]
    rest = sorted((Counter([*range(8)] * 6) - sum(map(Counter, hands), Counter())).elements())
    hands += [rest[seat :: 6 - len(hands)] for seat in range(6 - len(hands))]
    start = {"hands": list(map(counts, hands)), "lanes": list(range(6)), "first_mover": 0}
    batch = kaos_env.make_batch(GAME, **{"board": ONE_MOTIF_A_LANE} | settings)
    batch.reset(0, positions=[start | position])
    return batch


def action(policy, batch):
    if isinstance(policy, str):
        policy = kaos_agents.load(policy, GAME, **batch.settings)
    seen = batch.observation[:, 0], batch.action_mask[:, 0]
    return policy.act(*seen, np.random.default_rng(0))[0]


def offer(policy, hand, ticks_left, **settings):
    batch = table(hand, position={"ticks_left": ticks_left}, **settings)
    cards = kaos_env.decode(GAME, batch.observation[0, 0]).slot_motifs
    return "".join(map(str, sorted(np.compress(OFFER_SLOTS[action(policy, batch)], cards))))


def dumps(policy, pictures, ticks_left, **settings):
    return "1" in offer(policy, SET_WITH[pictures], ticks_left, **settings)


def choice(policy, progress, *rivals, **settings):
    """At the bonus choice, with 4 picture cards. Home is at 30."""
    position = {"ticks_left": 1, "progress": [*progress, 0, 0, 0, 0, 0][:6]}
    batch = table(SET_WITH[4], *rivals, position=position, **settings)
    batch.step(np.zeros((1, 6), int))
    return action(policy, batch)


@pytest.mark.parametrize("name", [*DUMPERS, "planner"])
def test_bonus_from_says_which_sets_are_dumped(name):
    assert dumps(name, 2, 1)
    assert not dumps(name, 2, 1, bonus_from=2)
    assert not dumps(name, 4, 1)
    assert dumps(name, 4, 1, bonus_from=5)


@pytest.mark.parametrize("name", DUMPERS)
def test_no_set_is_dumped_where_none_is_a_penalty(name):
    assert dumps(name, 0, 3, bonus_from=2)
    assert not dumps(name, 0, 3, bonus_from=1)


def test_a_bot_stops_late_only_where_a_swap_may_bring_the_penalty():
    assert not offer("timed", "00012345", 1)
    assert offer("timed", "00012345", 1, bonus_from=3)


def test_the_default_of_build_from_follows_bonus_from():
    def builds(name, **settings):
        return "1" not in offer(name, "01123456", 12, **settings)

    assert not builds("gambler")
    assert builds("gambler", bonus_from=3)
    assert not builds("gambler,build_from=2", bonus_from=3)


@pytest.mark.parametrize("bonus_steps", [1, 2, 3])
def test_a_bot_keeps_the_motif_on_which_the_bonus_lands_it(bonus_steps):
    """Four picture cards and 1, 2 or 3 steps more lead to motif 5, 6 or 7."""
    board = [list(constants.MOTIFS * 2), *ONE_MOTIF_A_LANE[1:]]
    kept = [
        card
        for card in "567"
        if not offer(
            "timed,foresight=20", f"0000111{card}", 9, board=board, bonus_steps=bonus_steps
        )
    ]
    assert kept == [str(4 + bonus_steps)]


def test_sand_spread_moves_the_default_times_but_not_given_ones():
    def first_dump(name, **settings):
        return max(t for t in range(1, 16) if dumps(name, 3, t, **settings))

    def stop(name, **settings):
        return max(t for t in range(1, 16) if not offer(name, "00012345", t, **settings))

    assert (first_dump("timed"), stop("timed"), stop("miser")) == (4, 2, 4)
    assert (first_dump("timed", sand_spread=6), stop("timed", sand_spread=6)) == (8, 6)
    assert stop("miser", sand_spread=6) == 8
    given = "timed,dump_at=4,stop_at=2"
    assert (first_dump(given, sand_spread=6), stop(given, sand_spread=6)) == (4, 2)


def test_the_sniper_accepts_everyone_from_the_middle_of_an_average_round():
    def opens_up(ticks_left, **settings):
        accepts = np.ones((6, 6), int) - np.eye(6, dtype=int)
        accepts[0, 1] = 0
        position = {"ticks_left": ticks_left, "calls": [128] + [0] * 5, "accepts": accepts.tolist()}
        batch = table("00123456", position=position, **settings)
        return action("sniper", batch) == constants.ACCEPT_ALL

    assert [opens_up(t) for t in (7, 8)] == [True, False]
    assert [opens_up(t, sand_spread=8) for t in (9, 10)] == [True, False]


def test_the_planner_dumps_sooner_for_a_worse_penalty_or_a_less_certain_sand():
    def times(**settings):
        return {t for t in range(1, 16) if dumps("planner", 3, t, **settings)}

    assert times(penalty_steps=0) < times(penalty_steps=20)
    assert times(bonus_steps=20) < times() < times(sand_spread=8)


def test_the_planners_model_ends_the_round_as_the_sand_does():
    """If no offer is ever matched, the time does not matter; else less of it is worth less."""
    nothing = _planner._key((0,) * 8)

    def worth(optimism, spread):
        return _planner._solve(4, optimism, 0.8, RULEBOOK._replace(sand_spread=spread))[:, nothing]

    assert worth(0, 20) == pytest.approx([worth(0, 0)[0]] * 35)
    none_more, one_more = worth(0.9, 0)[:2]
    assert worth(0.9, 1)[1] == pytest.approx((none_more + one_more) / 2)
    assert worth(0.9, 2)[2] < worth(0.9, 1)[2] < worth(0.9, 0)[2]


def test_a_bot_takes_the_bonus_steps_if_they_win():
    pusher = "timed,push_within=10"
    assert choice(pusher, [23, 0, 25]) == PUSH + 2
    assert choice(pusher, [23, 0, 25], bonus_steps=3) == BONUS
    assert choice(pusher, [24, 0, 25]) == BONUS
    assert choice(pusher, [24, 0, 25], bonus_steps=1) == PUSH + 2


def test_a_push_of_no_squares_is_never_chosen():
    assert choice("timed,push_within=10", [0, 0, 25], push_steps=0) == BONUS


@pytest.mark.parametrize("name", [name for name in BOTS if name != "collector"])
def test_a_bot_pushes_the_leader_where_the_bonus_has_no_steps(name):
    assert choice(name, [0, 0, 5]) == BONUS
    assert choice(name, [0, 0, 5], bonus_steps=0) == PUSH + 2
    assert choice(name, [0, 0, 5], bonus_steps=0, push_steps=0) == BONUS


def test_the_spoiler_pushes_only_if_that_stops_the_win():
    three, with_a_set = "11134567", "11155567"
    assert choice("spoiler", [0, 29], three) == BONUS
    assert choice("spoiler", [0, 29], three, push_steps=3) == PUSH + 1
    assert choice("spoiler", [0, 28], three) == PUSH + 1
    assert choice("spoiler", [0, 28], three, push_steps=1) == BONUS
    assert choice("spoiler", [0, 25], with_a_set) == BONUS
    assert choice("spoiler", [0, 25], with_a_set, bonus_from=3) == PUSH + 1
    assert choice("spoiler", [0, 27, 28], three, bonus_steps=0) == PUSH + 1


def test_the_league_is_adapted_and_its_names_load_the_same_bots():
    settings = {"bonus_from": 3, "sand_spread": 3}
    usual, league = (kaos_agents.training_pool(GAME, **s).policies for s in ({}, settings))
    assert "build_from=0,dump_at=5,stop_at=0" in usual[3].name
    assert "build_from=0,dump_at=7,stop_at=0" in league[3].name
    assert "build_from=3,dump_at=9,stop_at=3" in usual[8].name
    assert "build_from=2,dump_at=11,stop_at=5" in league[8].name
    for bot in league:
        assert dict(kaos_agents.load(bot.name, GAME, **settings).parameters) == dict(bot.parameters)


def test_the_champion_sees_a_push_as_the_rulebook_has_it():
    champion = kaos_agents.load("champion", GAME, push_steps=9)
    batch = table(SET_WITH[4], position={"ticks_left": 1, "progress": [0, 9, 25, 0, 0, 0]})
    batch.step(np.zeros((1, 6), int))
    seen = batch.observation[:, 0], batch.action_mask[:, 0]
    usual = kaos_agents.load("champion", GAME).probabilities(*seen)
    assert np.array_equal(champion.probabilities(*seen), usual)


@pytest.mark.parametrize("name", ["timed", "planner"])
def test_a_pickled_bot_keeps_its_rules(name):
    bot = kaos_agents.load(name, GAME, bonus_from=2)
    assert not dumps(bot, 2, 1, bonus_from=2)
    assert not dumps(pickle.loads(pickle.dumps(bot)), 2, 1, bonus_from=2)


@pytest.mark.slow
@pytest.mark.parametrize("bonus_from", [1, 2, 3])
@pytest.mark.parametrize("name", [*BOTS, "champion", "the league"])
def test_three_can_play_super_kaos(name, bonus_from):
    settings = {"num_players": 3, "bonus_from": bonus_from, "redeal": "when_stuck"}
    rivals = kaos_agents.training_pool(GAME, **settings) if name == "the league" else name
    policy = "timed" if name == "the league" else name
    assert (
        kaos_train.evaluate(policy, GAME, against=[rivals], games=20, **settings)[0].truncated == 0
    )


def tells_the_penalty(view, action_mask, rng):
    return view.rules.penalty_steps


def test_a_function_finds_the_settings_in_its_view_also_after_a_pickle():
    batch = started(GAME)
    policy = kaos_agents.from_function(tells_the_penalty, GAME, penalty_steps=7)
    assert action(policy, batch) == action(pickle.loads(pickle.dumps(policy)), batch) == 7
    assert action(kaos_agents.from_function(tells_the_penalty, GAME), batch) == 2
    assert action(kaos_agents.from_function(tells_the_penalty), batch) == 2


def test_wherever_a_function_is_seated_it_finds_the_rules_of_the_table(scratch_folder):
    seen = []

    def notes(view, action_mask, rng):
        seen.append(view.rules.penalty_steps)
        return action_mask.argmax()

    rules = {"penalty_steps": 7, "max_cycles": 2}
    for policy in kaos_agents.from_function(notes), kaos_agents.from_function(notes, GAME):
        kaos_train.evaluate(policy, GAME, against=[policy], games=1, **rules)
        kaos_train.dump_report(policy, games=1, positions=1, rollouts=0, **rules)
        env = gym_env(GAME, opponents=kaos_agents.Pool([policy]), **rules)
        env.reset()
        env.step(0)
    assert set(seen) == {7}
    (scratch_folder / "sure_of_7.py").write_text(
        "def f(view, mask, _):\n    assert view.rules.penalty_steps == 7\n    return mask.argmax()"
    )
    options = "--game", GAME, "--set", "game.penalty_steps=7", "game.max_cycles=2"
    assert "after 2 steps" in printed("watch", "sure_of_7:f", "--record", "game.json", *options)


@pytest.mark.parametrize(("game", "cause"), [(None, "name the game"), ("kaos", "of Super Kaos")])
def test_a_functions_settings_need_their_game(game, cause):
    with pytest.raises(ValueError, match=cause):
        kaos_agents.from_function(tells_the_penalty, game, penalty_steps=7)
