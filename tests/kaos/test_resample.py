"""What a game that starts from one seat's observation makes of all that the seat knows."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare, hypergeom

import guess_hands
import kaos_agents
from every_game import play, same, started
from kaos_env.kaos._cards import MOTIFS
from short_game import PUSH, Game, reveal


def drawn_from(batch, count, seat=0, index=0):
    """The `state_dict` of many games that start from one observation."""
    games = started(batch.game, count, **batch.settings)
    games.reset(1, observations=np.tile(batch.observation[index, seat], (count, 1)))
    return games.state_dict()


def truths_and_guesses(game, players, steps):
    """After each step of bots' games: the games from seat 0, and one draw for each."""
    batch, guesses = (started(game, 64, num_players=players) for _ in range(2))
    bot, rng = kaos_agents.load("collector", game), np.random.default_rng(0)
    for step in range(steps):
        guesses.reset(step, observations=batch.observation[:, 0])
        yield batch.state_dict(), guesses.state_dict()
        rows, masks = (a.reshape(64 * players, -1) for a in (batch.observation, batch.action_mask))
        batch.step(bot.act(rows, masks, rng).reshape(64, players))


@pytest.mark.parametrize(("game", "players"), [("kaos", 3), ("super_kaos", 6), ("kaos", 8)])
def test_what_the_seat_can_work_out_is_exact(game, players):
    checked, pictures = Counter(), []
    for truth, guess in truths_and_guesses(game, players, 50):
        is_right = (truth["hands"] == guess["hands"]).all(axis=2)
        later = truth["revealed_pictures"][:, :1] >= 0
        ticks = truth["ticks_left"][:, None]
        partner = (np.arange(players) == truth["swap_partners"][:, :1]) & (
            truth["swap_ages"][:, :1] == 0
        )
        known = {
            "just shown": later & np.isin(ticks, (0, 15)) & np.ones(players, bool),
            "a caller after one tick": later & (ticks == 14) & (truth["calls"] > 0),
            "the partner after one tick": later & (ticks == 14) & partner,
        }
        for name, seats in known.items():
            assert is_right[seats].all(), name
            checked[name] += seats.sum()
        assert same(truth["revealed_hands"], guess["revealed_hands"])
        assert same(truth["lanes"][ticks[:, 0] > 0], guess["lanes"][ticks[:, 0] > 0])
        for key in "swap_partners", "swap_ages", "swap_gave", "swap_got":
            assert same(truth[key][partner], guess[key][partner]), key
        assert (guess["hands"] >= guess["swap_got"]).all()
        has_swapped = (guess["swap_partners"] >= 0) & (guess["swap_ages"] < 15 - ticks)
        assert has_swapped[later & (guess["hands"] != guess["revealed_hands"]).any(axis=2)].all()
        pictures += (guess["revealed_pictures"] == truth["revealed_pictures"])[later[:, 0]].tolist()
        assert (guess["swap_ages"] > 0)[(guess["calls"] > 0) & (guess["swap_partners"] >= 0)].all()
    assert min(checked.values()) > 20
    assert np.mean(pictures) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("game", "players"), [("super_kaos", 6), ("kaos", 4)])
def test_among_champions_the_guess_beats_an_even_deal_at_each_tick(game, players):
    ours, even = guess_hands.forecast_errors("champion", game, players, games=48, draws=32, seed=2)
    for tick in range(guess_hands.TICKS):
        skill, half_width = guess_hands.skill(ours[:, tick].sum(0), even[:, tick].sum(0))
        assert skill > half_width, tick
    assert ours[1, 0].sum() == 0 < even[1, 0].sum()


def test_before_anything_has_happened_the_unseen_cards_are_dealt_evenly():
    hands = drawn_from(Game("00011234", players=4).batch, 3000)["hands"]
    expected = 3000 * hypergeom(24, 4, 8).pmf(range(5))
    for seat in 1, 2, 3:
        assert chisquare(np.bincount(hands[:, seat, 7]), expected).pvalue > 0.001


def test_a_reveal_or_a_swap_that_does_not_fit_the_hand_is_passed_over():
    shown = Game("77776666", players=4)["hands"]
    swap = {"swap_partners": [1, -1, -1, -1], "ticks_left": 14}
    swap |= {key: [[0] * 7 + [2]] + [[0] * 8] * 3 for key in ("swap_gave", "swap_got")}
    for position in {}, swap:
        batch = Game("00011234", players=4, revealed_hands=shown, **position).batch
        assert np.allclose(drawn_from(batch, 2000)["hands"][:, 1:, 7].mean(axis=0), 4 / 3, atol=0.1)


@pytest.mark.parametrize("ticks_played", [32, 33, 34])
def test_a_swap_too_old_to_date_does_not_unseat_the_reveal(ticks_played):
    settings = {"ticks_per_round": 60}
    game = Game("00023456", "11112345", game="kaos", players=4, settings=settings).step("2", "3")
    whole = game.batch.snapshot(0) | {"swap_ages": [32] * 4, "ticks_left": 60 - ticks_played}
    game.batch.reset(positions=[whole | {"revealed_hands": whole["hands"]}])
    assert (drawn_from(game.batch, 100)["hands"][:, 1, 1] == 4).all()


def test_of_two_who_call_one_count_one_refuses_the_other():
    calls = [0b11000000] * 3 + [0b10000000]
    drawn = drawn_from(Game(players=4, calls=calls, ticks_left=9).batch, 100)
    mutual = (drawn["accepts"] & drawn["accepts"].transpose(0, 2, 1)).any(axis=0)
    assert not mutual[[0, 0, 1], [1, 2, 2]].any()
    assert drawn["accepts"][:, 3].all()
    assert drawn["accepts"][:, :, 3].all()
    assert len(np.unique(drawn["calls"][:, 1])) > 3


def lanes_that_fit(board, truth):
    def seen(lanes):
        own = board[lanes[0]][truth["progress"][0] :][:9]
        return own, [board[lane][at] for lane, at in zip(lanes, truth["progress"], strict=True)]

    every = itertools.permutations(range(len(board)), len(truth["lanes"]))
    return {lanes for lanes in every if seen(lanes) == seen(truth["lanes"])}


@pytest.mark.parametrize("seed", range(4))
def test_on_any_board_all_lanes_that_fit_are_drawn_about_as_often(seed):
    board = np.random.default_rng(seed).choice(MOTIFS[:2], (7, 14)).tolist()
    game = Game(game="kaos", players=4, progress=[2, 0, 5, 9], settings={"board": board})
    tally = Counter(map(tuple, drawn_from(game.batch, 4000)["lanes"].tolist()))
    assert tally.keys() == lanes_that_fit(board, game.batch.snapshot(0))
    assert chisquare(list(tally.values())).pvalue > 0.001


def test_the_only_lanes_that_fit_are_found_where_nearly_every_draw_collides():
    """Seat s fits the lanes 0 to s, so each must have its own."""
    board = [[MOTIFS[lane > square] for square in range(8)] for lane in range(8)]
    game = Game(game="kaos", players=8, progress=range(8), settings={"board": board})
    assert (drawn_from(game.batch, 200)["lanes"] == range(8)).all()


def test_at_a_bonus_choice_the_moves_so_far_tell_the_lanes_and_who_chooses():
    """On square 8, lane l shows motif l. Seat 1 has pushed seat 0, and seat 3 is choosing."""
    hands = "00234567", "11115556", "22034567", "33336667"
    game = reveal(*hands, progress=[8] * 6, settings={"board": None}).step(0, PUSH + 5)
    assert (game["chooser"], game["progress"][:4]) == (3, [8, 12, 10, 8])
    drawn = drawn_from(game.batch, 200)
    assert (drawn["chooser"] == 3).all()
    assert (drawn["lanes"][:, 3:] == [3, 4, 5]).all()
    assert (drawn["lanes"] == range(6)).all(axis=1).mean() > 0.9


def test_a_made_up_bonus_choice_that_no_moves_lead_to_is_still_taken():
    batch = reveal("01234567", "11115556", settings={"board": None}).batch
    batch.reset(positions=[batch.snapshot(0) | {"progress": [0] * 6, "lanes": [7, 6, 5, 4, 3, 2]}])
    for seat in range(6):
        assert (drawn_from(batch, 20, seat)["chooser"] == (1 - seat) % 6).all()


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"ticks_per_round": 20}, "sand"),
        ({"ticks_per_round": 5}, "ticks_left"),
        ({"board": [["glass"] * 16] * 8}, "motifs_ahead"),
        ({"board": [["glass"] * 9] * 8}, "to_home"),
    ],
)
def test_a_row_of_other_settings_is_refused(settings, field):
    rows = play(started("kaos"), 3).observation[:, 0]
    with pytest.raises(
        ValueError, match=f"its field {field} .* must have the settings of the game"
    ):
        started("kaos", **settings).reset(observations=rows)
    with pytest.raises(ValueError, match="its field bonus_rules"):
        started("super_kaos").reset(observations=rows)
