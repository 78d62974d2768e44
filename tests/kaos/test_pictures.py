"""The pictures of the Kaos games under rules other than the rulebook's."""

import numpy as np
import pytest

import kaos_agents
from every_game import legal, same, started_inner
from kaos_env._visual import ViewOptions

HANDS = [
    [0, 0, 4, 3, 1, 0, 0, 0],
    [4, 0, 0, 1, 3, 0, 0, 0],
    [0, 4, 0, 0, 0, 2, 1, 1],
    [0, 0, 0, 0, 0, 2, 3, 3],
]
LAST_TICK = {
    "hands": HANDS,
    "lanes": [1, 4, 2, 3],
    "progress": [8, 8, 0, 0],
    "ticks_left": 1,
    "first_mover": 0,
}
"""Seat 1 has a set and 3 picture cards, and seat 0 has none."""


def artist_of(batch, viewer=None):
    return batch.get_game().artist(ViewOptions("abcdefgh"[: batch.num_players], viewer, True, 5))


def played(steps, position=LAST_TICK, seed=0, **settings):
    """A batch after these actions, and its history."""
    batch = started_inner("super_kaos", num_players=4, autoreset=False, **settings)
    batch.reset(seed, positions=[position])
    history = [batch.records[0].copy()]
    for actions in steps:
        batch.step([actions])
        history.append(batch.records[0].copy())
    return batch, history


def scenes(artist, history):
    return [scene for scene, _ in artist.animate_step(history)]


@pytest.mark.parametrize("steps", [0, 5])
def test_a_penalty_of_any_length_is_shown_as_one(steps):
    batch, history = played([[0] * 4], penalty_steps=steps)
    film = scenes(artist_of(batch), history)
    assert film[-1].move_labels[1] == ((-steps,), ("penalty",))
    assert film[-1].rows[1].progress == 8 - steps
    assert any("the penalty for a bonus set with only 3" in scene.headline for scene in film)


@pytest.mark.parametrize(("held", "label"), [(5, "5 pictures"), (6, "6 pictures, only 5 count")])
def test_the_label_under_the_picture_cards_counts_all_of_them(words, held, label):
    batch = started_inner("super_kaos", num_players=6, autoreset=False)
    hand = [0, held, 8 - held, 0, 0, 0, 0, 0]  # on this square, motif 1 is the picture motif
    position = {"hands": [hand, *[None] * 5], "lanes": [1, 0, 2, 3, 4, 5], "progress": [8] * 6}
    batch.reset(0, positions=[position])
    artist = artist_of(batch, viewer=0)
    artist.paint(artist.summary_scene([batch.records[0]]), {})
    assert [text for text in words if "pictures" in text] == [label]


@pytest.mark.parametrize(("bonus", "push"), [(0, 5), (1, 0)])
def test_the_bonus_and_the_push_have_their_own_lengths(words, bonus, push):
    settings = {"bonus_from": 3, "bonus_steps": bonus, "push_steps": push}
    batch, history = played([[0] * 4], **settings)
    artist = artist_of(batch)
    artist.paint(artist.summary_scene(history), {1: [(271, 90)]})
    choice = f"Player 1 has the bonus, and chooses: {3 + bonus} forward, or 3 forward and a push."
    assert {["0 more steps", "1 more step"][bonus], choice, "set: bonus"} <= set(words)
    taken = played([[0] * 4, [0, 271, 0, 0]], **settings)[1]
    assert artist.summary_scene(taken).move_labels[1] == ((3 + bonus,), ("bonus",))
    pushed = played([[0] * 4, [0, 274, 0, 0]], **settings)[1]
    assert scenes(artist, pushed)[-1].rows[0].progress == 8 - push == pushed[-1]["progress"][0]


@pytest.mark.parametrize(("bonus_from", "is_dump"), [(4, True), (3, False)])
def test_only_the_set_of_a_penalty_hand_is_dumped(words, bonus_from, is_dump):
    batch, history = played([], bonus_from=bonus_from)
    artist = artist_of(batch)
    artist.paint(artist.summary_scene(history), {1: [(0b11000, 90)]})
    assert ("dump" in words) == is_dump


@pytest.mark.parametrize(
    ("ticks", "left"), [(15, "10 to 15 ticks"), (3, "1 to 3 ticks"), (1, "1 tick")]
)
def test_uncertain_sand_is_shown_as_a_range(words, ticks, left):
    batch, history = played([], {"ticks_left": ticks}, sand_spread=5)
    artist = artist_of(batch)
    artist.paint(artist.summary_scene(history), {})
    assert f"Trading: {left} left" in words
    assert ("dashed: the round may end early" in words) == (ticks > 1)


def test_a_round_that_ends_early_shows_its_last_swaps_and_its_reveal():
    def films(ticks_left, **settings):
        for seed in range(20):
            position = LAST_TICK | {"ticks_left": ticks_left}
            batch, history = played([[1, 0, 0, 1]], position, seed, **settings)
            if history[-1]["event_moved"].any():
                yield scenes(artist_of(batch), history)

    early = next(films(3, sand_spread=5))
    assert early == next(films(1))
    assert (early[0].headline, early[0].swaps) == ("The last tick", ((0, 3, 1),))


@pytest.mark.slow
@pytest.mark.parametrize("redeal", ["when_stuck", "each_round"])
def test_a_redeal_comes_after_all_that_the_step_would_show_without_it(redeal):
    settings = {"num_players": 3, "bonus_from": 3, "ticks_per_round": 3, "sand_spread": 1}
    batch = started_inner("super_kaos", autoreset=False, redeal=redeal, **settings)
    twin = started_inner("super_kaos", autoreset=False, **settings)
    gambler, rng = kaos_agents.load("gambler", "super_kaos"), np.random.default_rng(0)
    seen, history = set(), [batch.records[0].copy()]
    for _ in range(3000):
        if history[-1]["over"]:
            batch.reset()
            history = [batch.records[0].copy()]
        actions = gambler.act(batch.observation[0], batch.action_mask[0], rng)
        actions = np.where(rng.random(3) < 0.3, legal(batch.action_mask, rng)[0], actions)
        if history[-1]["ticks_left"] and rng.random() < 0.3:
            actions[0] = 256  # which repeats a standing call
        twin.records[0] = history[-1]
        batch.step([actions])
        twin.step([actions])
        history = [*history[-8:], batch.records[0].copy()]
        if same(batch.snapshot(), twin.snapshot()):
            continue
        for viewer in None, 1:
            *film, shuffling = scenes(artist_of(batch, viewer), history)
            assert film == scenes(artist_of(twin, viewer), [*history[:-1], twin.records[0]])
            assert shuffling.headline.endswith("all cards are dealt again.")
            assert {row.cards for row in shuffling.rows} == {None}
        if history[-1]["event_partner"][0] >= 0:
            seen.add("a repeated call" if actions[0] == 256 else "an offer")
        if history[-1]["event_bonus"].any():
            seen.add("a bonus choice")
    assert seen == {"an offer", "a repeated call", *["a bonus choice"] * (redeal == "each_round")}


def test_the_new_deal_is_announced_and_hidden_from_the_rivals(words):
    def shown(seed):
        batch, history = played([[1, 0, 0, 1]], seed=seed, redeal="each_round")
        artist = artist_of(batch, 2)
        waiting = artist.position_scene(history)[0]
        assert [row.cards is None for row in waiting.rows] == [True, True, False, True]
        assert same(np.bincount(waiting.rows[2].cards, minlength=8), history[-1]["hands"][2])
        artist.paint(waiting, {})
        return history[-1]["hands"], [*scenes(artist, history), artist.summary_scene(history)]

    (hands, film), (other_hands, other_film) = shown(0), shown(1)
    assert not same(hands, other_hands)
    assert film == other_film
    assert "The cards were dealt again. Trading: 15 ticks left" in words


@pytest.mark.parametrize("before", [None, {"progress": [1, 8, 0, 0]}, {"lanes": [0, 4, 2, 3]}])
def test_without_the_record_before_a_redeal_only_the_new_deal_is_shown(before):
    batch, history = played([[1, 0, 0, 1]], redeal="each_round")
    artist, earlier = artist_of(batch), played([], LAST_TICK | before)[1] if before else []
    assert scenes(artist, [*earlier, history[-1]]) == []
    assert artist.summary_scene([*earlier, history[-1]]) == artist.position_scene(history)[0]
