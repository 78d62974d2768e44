"""Version 1 of the Kaos games: the same games, with the rivals' swaps and the rules in view."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kaos_agents
import kaos_env
from any_rules import kaos_settings
from every_game import legal, play, same, started, started_inner
from kaos_env._core import make_game
from kaos_env._play import JoinedBatches

both_games = pytest.mark.parametrize("game", ["kaos", "super_kaos"])


def played_by_bots(game, steps, games=64, **rules):
    batch, rng = started(game, games, **rules), np.random.default_rng(0)
    bot = kaos_agents.load("collector", game, **rules)
    for _ in range(steps):
        rows = np.concatenate(batch.observation), np.concatenate(batch.action_mask)
        batch.step(bot.act(*rows, rng).reshape(games, -1))
    return batch


@both_games
def test_it_is_version_0_with_a_longer_row(game):
    @settings(max_examples=15)
    @given(kaos_settings(game), st.integers(0, 99))
    def check(rules, seed):
        old = started_inner(game, 4, seed, **rules)
        new, rng = started(f"{game}_v1", 4, seed, **rules), np.random.default_rng(seed)
        joined, rows = JoinedBatches([old]), np.arange(old.reward.size)
        for _ in range(30):
            actions = legal(old.action_mask, rng)
            old.step(actions), new.step(actions)
            assert same(old.observation, new.observation[..., :192])
            assert same([old.reward, old.events], [new.reward, new.events])
            served = joined.observe(rows, make_game(new.game, rules))
            assert same(served, np.concatenate(new.observation))

    check()


def with_other_hidden_cards(position, seat, rng):
    """Deal the rivals' hands again, and change the cards of their calls and last swaps."""
    changed = {key: np.array(position[key]) for key in ("hands", "swap_gave", "swap_got", "calls")}
    rivals = np.delete(np.arange(len(position["hands"])), seat)
    cards = rng.permutation(np.repeat(np.arange(8), changed["hands"][rivals].sum(axis=0)))
    changed["hands"][rivals] = [np.bincount(hand, minlength=8) for hand in cards.reshape(-1, 8)]
    for rival in rivals:
        for key in "swap_gave", "swap_got":
            changed[key][rival] = rng.multinomial(changed[key][rival].sum(), [1 / 8] * 8)
        slots = rng.permutation(8)[: int(changed["calls"][rival]).bit_count()]
        changed["calls"][rival] = (1 << slots).sum()
    return position | {key: values.tolist() for key, values in changed.items()}


def assert_no_hidden_card_shows(game, read_row):
    @settings(max_examples=40)
    @given(kaos_settings(game), st.integers(0, 99), st.integers(1, 20))
    def check(rules, seed, steps):
        batch, rng = play(started(game, seed=seed, **rules), steps), np.random.default_rng(seed)
        if (position := batch.snapshot())["ticks_left"]:  # at a bonus choice, nothing is hidden
            seat = seed % batch.num_players
            row = read_row(batch, seat)
            batch.reset(0, positions=[with_other_hidden_cards(position, seat, rng)])
            assert same(read_row(batch, seat), row), "a hidden card shows"

    check()


@both_games
def test_no_hidden_card_can_change_a_row(game):
    assert_no_hidden_card_shows(f"{game}_v1", lambda batch, seat: batch.observation[0, seat].copy())


def test_a_row_that_showed_a_swapped_card_would_fail_that_test():
    def leaking(batch, seat):
        return [*batch.observation[0, seat], batch.snapshot()["swap_got"][seat - 1][0]]

    with pytest.raises(AssertionError, match="a hidden card shows"):
        assert_no_hidden_card_shows("super_kaos_v1", leaking)


@both_games
def test_a_drawn_game_is_legal_and_has_exactly_the_observation(game):
    @settings(max_examples=25)
    @given(kaos_settings(game), st.integers(0, 40))
    def check(rules, steps):
        real = played_by_bots(f"{game}_v1", steps, 8, **rules)
        rows = np.concatenate(real.observation)
        drawn = started(real.game, len(rows), **rules)
        drawn.reset(1, observations=rows)
        assert same(drawn.observation[:, 0], rows)
        drawn.load_state_dict(drawn.state_dict())  # this validates the positions

    check()


def test_the_draw_uses_the_swaps():
    """A rival who has not swapped since the reveal still holds the hand that it showed."""
    real, right = play(started("kaos_v1", 256), 18), {}
    view, hands = kaos_env.decode("kaos_v1", real.observation[:, 0]), real.state_dict()["hands"]
    has_not_swapped = view.rival_swap_age >= 3  # the round is three ticks old
    assert has_not_swapped.sum() > 50
    for game, size in ("kaos_v0", 192), ("kaos_v1", 220):
        drawn = started(game, 256)
        drawn.reset(1, observations=real.observation[:, 0, :size])
        right[game] = (drawn.state_dict()["hands"] == hands).all(axis=2)[:, 1:][has_not_swapped]
    assert right["kaos_v1"].all()
    assert right["kaos_v0"].mean() < 0.8


@pytest.mark.parametrize(
    ("field", "value"),
    [("rival_swap_partner", 1 / 8), ("rival_swap_partner", 7 / 8), ("penalty_steps", 1.0)],
)
def test_an_impossible_field_is_named(field, value):
    batch = played_by_bots("super_kaos_v1", 5, 1)
    row = batch.observation[:, 0].copy()
    row[0, kaos_env.layout("super_kaos_v1")[field].start] = value
    with pytest.raises(ValueError, match=f"its field {field}"):
        batch.reset(0, observations=row)


def test_the_words_give_the_swaps_and_follow_the_observed_rules():
    rules = {"push_steps": 5, "sand_spread": 3, "redeal": "each_round"}
    batch = played_by_bots("super_kaos_v1", 4, 1, **rules)
    row = batch.observation[0, 0]
    view = kaos_env.decode("super_kaos_v1", row)  # without the settings
    text = kaos_env.describe_observation("super_kaos_v1", row)
    assert rules.items() <= view.rules.items()
    assert "Rules: 12 to 15 ticks a round; bonus 2, push 5, penalty 2;" in text
    assert "8 to 11 ticks left" in text
    assert "dealt again after every reveal" in text
    assert kaos_env.describe_action("super_kaos_v1", 272, row) == "push rival 1 back 5"
    assert any(view.rival_swap_size)
    for line, size, k in zip(
        text.splitlines()[-6:], view.rival_swap_size, view.rival_swap_partner, strict=False
    ):
        assert (f"swapped {size} with {f'rival {k}' if k else 'this seat'}" in line) == (size > 0)
    assert kaos_env.offer_action(row, view.slot_motifs[:1]) == 1


def test_a_row_of_the_other_version_is_recognised():
    with pytest.raises(ValueError, match="belongs to version 1 of the game, not to version 0"):
        kaos_env.decode("kaos", started("kaos_v1").observation[0, 0])
