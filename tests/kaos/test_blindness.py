"""Offers are blind: what a seat has neither received nor seen leaves no trace in its view."""

import numpy as np
import pytest

import kaos_env
from every_game import TABLES, play, same, started

PAIRS = 16


def honest(batch, index, seat):
    return [batch.observation[index, seat], batch.action_mask[index, seat]]


def leaking(key):
    """An encoder that also shows one part of the next rival's private state."""

    def encode(batch, index, seat):
        secret = batch.snapshot(index)[key][(seat + 1) % batch.num_players]
        return [*honest(batch, index, seat), secret]

    return encode


def start_of_a_round(game, players, seed, rounds_played):
    batch = play(started(game, seed=seed, num_players=players), 15 * rounds_played)
    while not batch.deciding.all():
        play(batch, 1)
    return batch.snapshot()


def with_other_secrets(position, seat, rng):
    """The rivals' cards are dealt anew among them, and one of them refuses someone."""
    hands = np.array(position["hands"])
    rivals = np.delete(np.arange(len(hands)), seat)
    cards = rng.permutation(np.repeat(np.arange(8), hands[rivals].sum(axis=0)))
    hands[rivals] = [np.bincount(hand, minlength=8) for hand in cards.reshape(-1, 8)]
    accepts = np.array(position["accepts"])
    accepts[rng.choice(rivals), rng.integers(len(hands))] = 0
    return position | {"hands": hands.tolist(), "accepts": accepts.tolist()}


def offers_alike(views, own, rng):
    """A seat's action in each of two games: of one count, and often of the same cards."""
    count = rng.integers(4)
    if own and rng.random() < 0.2:
        return [256 + rng.integers(views[0].num_players)] * 2
    shared = np.repeat(np.arange(8), np.minimum(views[0].hand, views[1].hand))
    if len(shared) >= count and (own or rng.random() < 0.8):
        cards = [rng.permutation(shared)[:count]] * 2
    else:
        cards = [rng.permutation(view.slot_motifs)[:count] for view in views]
    return [kaos_env.offer_action(*pair) for pair in zip(views, cards, strict=True)]


def assert_blind(encode, game, players):
    """Play pairs of games for as long as a seat's calls heard, matches and cards got are alike."""
    rng, swaps = np.random.default_rng(0), 0
    worlds = started(game, num_players=players), started(game, num_players=players)
    for seed in range(PAIRS):
        seat = seed % players
        position = start_of_a_round(game, players, seed, rounds_played=rng.integers(2))
        worlds[0].reset(seed, positions=[position])
        worlds[1].reset(seed, positions=[with_other_secrets(position, seat, rng)])
        for _ in range(14):  # the 15th tick brings the reveal
            views = [[kaos_env.decode(game, row) for row in w.observation[0]] for w in worlds]
            pairs = enumerate(zip(*views, strict=True))
            actions = np.array([offers_alike(pair, other == seat, rng) for other, pair in pairs])
            for world, joint in zip(worlds, actions.T, strict=True):
                world.step(joint[None])
            known = [(w.events["partner"], w.snapshot()["hands"][seat]) for w in worlds]
            if not same(*known):
                break
            assert same(*(encode(world, 0, seat) for world in worlds)), "the view leaks"
            swaps += worlds[0].events["partner"][0, seat] >= 0
    assert swaps >= 5


@pytest.mark.slow
@pytest.mark.parametrize(("game", "players"), [table for table in TABLES if "kaos" in table[0]])
def test_a_seats_view_does_not_depend_on_what_it_cannot_know(game, players):
    assert_blind(honest, game, players)


@pytest.mark.parametrize("key", ["hands", "calls", "accepts", "swap_gave", "swap_got"])
def test_an_encoder_that_leaks_fails_that_test(key):
    with pytest.raises(AssertionError, match="the view leaks"):
        assert_blind(leaking(key), "super_kaos", 6)
