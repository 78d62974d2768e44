"""What each bot of the Kaos games does, and how strong it is."""

import functools

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from kaos_env._play import RandomPolicy
from kaos_env.kaos import LAYOUT, OFFER_SIZES, OFFER_SLOTS

GAME = "super_kaos"


@functools.cache
def decisions():
    """Observations and masks from games among the league's bots, with a little random play."""
    env = kaos_train.make_vec_env(GAME, 200, kaos_agents.training_pool(GAME), seed=0)
    players, rng = (kaos_agents.load("gambler", GAME), RandomPolicy()), np.random.default_rng(0)
    observation, seen = env.reset(), []
    for step in range(130):
        seen.append((observation, env.action_masks().astype(np.int8)))
        observation = env.step(players[step % 7 == 0].act(*seen[-1], rng))[0]
    return tuple(map(np.concatenate, zip(*seen, strict=True)))


class Play:
    """A bot's answers to those decisions."""

    def __init__(self, name):
        observation, mask = decisions()
        self.action = kaos_agents.load(name, GAME).act(observation, mask, np.random.default_rng(0))
        self.field = functools.partial(LAYOUT.integers, observation)
        offer = np.where(self.action < 256, self.action, 0)
        ranks = self.field("slot_motifs")[:, :, None] == self.field("motif_order")[:, None, :]
        self.given = (OFFER_SLOTS[offer][:, :, None] * ranks).sum(axis=1)
        self.count, self.hand, self.ticks = (
            OFFER_SIZES[offer],
            *map(self.field, ("hand", "ticks_left")),
        )
        self.has_set = (self.hand[:, 1] >= 3) & (self.ticks > 0)
        self.keeps_set = (self.hand - self.given)[:, 1:].max(axis=1) >= 3
        self.exposed = self.has_set & (self.hand[:, 0] < 4)


def share(flags):
    assert len(flags) > 30
    return flags.mean()


@pytest.mark.parametrize("name", ["collector", "gambler", "cautious", "timed", "miser"])
def test_no_bot_gives_away_a_picture_card_that_counts(name):
    play = Play(name)
    assert (play.hand[:, 0] - play.given[:, 0] >= np.minimum(play.hand[:, 0], 5)).all()
    assert share(play.count[play.ticks > 4] > 0) > 0.8


def test_the_collector_breaks_up_every_set_and_the_gambler_none():
    collector, gambler = Play("collector"), Play("gambler")
    assert share(collector.keeps_set[collector.has_set]) == 0
    assert share(gambler.keeps_set[gambler.has_set]) == 1


def test_the_cautious_bot_holds_a_set_with_4_picture_cards_only():
    play = Play("cautious")
    assert share(play.keeps_set[play.exposed]) == 0
    assert share(play.keeps_set[play.has_set & ~play.exposed]) == 1


@pytest.mark.parametrize("dump_at", [1, 4, 9])
def test_the_timed_bot_dumps_at_its_time(dump_at):
    play = Play(f"timed,dump_at={dump_at}")
    assert share(play.keeps_set[play.exposed & (play.ticks > dump_at)]) == 1
    assert share(play.keeps_set[play.exposed & (play.ticks <= dump_at)]) == 0
    assert share(play.keeps_set[play.has_set & ~play.exposed]) == 1


@pytest.mark.parametrize("answer", [0, 1])
def test_a_bot_answers_a_call_as_willingly_as_it_is_told(answer):
    play = Play(f"collector,favourite=4,patience=0,answer={answer}")
    heard = play.field("calls_heard")
    only_twos = (heard[:, 1] > 0) & (heard.sum(axis=1) == heard[:, 1]) & (play.ticks > 0)
    assert share(play.count[only_twos & ~play.has_set & (play.hand[:, 0] < 4)] == 2) == answer


def test_the_miser_gives_fewer_wanted_cards():
    miser, cautious = Play("miser"), Play("cautious")
    wanted = [(p.given * (p.field("wanted") > 0)).sum() / p.count.sum() for p in (miser, cautious)]
    assert wanted[0] < wanted[1] - 0.05


def test_a_bot_pushes_only_when_told_and_never_instead_of_winning():
    never, always = Play("timed"), Play("timed,push_within=30")
    choosing = never.field("choosing") == 1
    wins = np.minimum(never.hand[:, 0], 5) + 2 >= never.field("to_home")
    assert share(never.action[choosing] == 271) == 1
    assert share(always.action[choosing & ~wins] > 271) > 0.5
    assert set(always.action[choosing & wins]) == {271}


@pytest.mark.slow
def test_the_test_opponents_do_what_no_training_bot_does():
    sniper, planner, spoiler, timed = map(Play, ("sniper", "planner", "spoiler", "timed"))
    assert ((sniper.action > 263) & (sniper.action < 271)).sum() > 100
    late = planner.exposed & (planner.hand[:, 0] == 3) & (planner.ticks == 1)
    assert share(planner.keeps_set[late]) == 0  # which nobody told it
    leader = timed.field("rival_progress").argmax(axis=1)[:, None]
    its_cards = timed.field("motif_order") == np.take_along_axis(
        timed.field("rival_pictures"), leader, 1
    )
    assert spoiler.given[its_cards].sum() < 0.8 * timed.given[its_cards].sum()
    for bot in kaos_agents.training_pool(GAME).policies:
        actions = bot.act(*decisions(), np.random.default_rng(0))
        assert not ((actions >= 256) & (actions < 271)).any()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["random", "collector", "gambler", "cautious"])
def test_each_simpler_bot_is_below_its_fair_share_among_timed_ones(name):
    score = kaos_train.evaluate(name, GAME, against=["timed"], games=1500)[0]
    assert score.ci_high < score.fair_share


def test_the_collector_of_plain_kaos_stops_once_it_has_every_picture_card():
    env = kaos_env.kaos_v0.parallel_env(num_players=2, board=[["computer"] * 4, ["glass"] * 4])
    hands = [[2, 1, 1, 1, 1, 1, 1, 0], [0, 1, 1, 1, 1, 1, 1, 2]]
    seen, _ = env.reset(options={"position": {"hands": hands, "lanes": [0, 1]}})
    rows = (np.stack([s[key] for s in seen.values()]) for key in ("observation", "action_mask"))
    actions = kaos_agents.load("collector", "kaos").act(*rows, np.random.default_rng(0))
    assert OFFER_SIZES[actions].tolist() == [0, 3]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "name", "players"),
    [("kaos", "collector", n) for n in range(2, 9)]
    + [(GAME, name, n) for name in ("collector", "cautious", "timed") for n in (4, 8)],
)
def test_a_table_of_one_bot_finishes_its_games(game, name, players):
    """With three players, a bot that kept three alike would keep all of a rival's picture cards."""
    score = kaos_train.evaluate(name, game, against=[name], games=40, num_players=players)[0]
    assert score.truncated == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "name", "players"),
    [("kaos", "champion", n) for n in (2, 3, 4)]
    + [(GAME, "gambler", n) for n in (4, 5, 6)]
    + [(GAME, name, 4) for name in ("miser", "planner")],
)
def test_a_table_that_stalls_finishes_with_a_redeal(game, name, players):
    def truncated(games, **settings):
        table = {"against": [name], "num_players": players, "seed": 0}
        return kaos_train.evaluate(name, game, games=games, **table, **settings)[0].truncated

    assert truncated(200, redeal="when_stuck") < 2
    assert truncated(10 if name in ("champion", "gambler") else 100) > 0
