"""`state()` of the vector forms, against the positions that `snapshot()` gives."""

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from every_game import TABLES, every_game, legal, same, vector_env
from kaos_env._core import game_type, make_game
from kaos_env._play import Table
from kaos_env.kaos import constants
from kaos_train._vec_env import split_into_batches


def motif_order(hand, picture):
    return sorted(range(8), key=lambda motif: (motif != picture, -hand[motif], motif))


def plain_state(game, position, own):
    """Every field of a Kaos seat's state, before its padding with zeros."""
    settings, players, hands = game.settings, game.num_players, position["hands"]
    ring, ticks = len(settings.board[0]) - 1, position["ticks_left"]
    seats, progress = [(own + k) % players for k in range(players)], position["progress"]

    def motif_at(seat, square):
        lane = settings.board[position["lanes"][seat]]
        return constants.MOTIFS.index(lane[min(square, 2 * ring - square)])

    def turn(seat):
        return (seat - position["first_mover"]) % players

    pictures = [motif_at(seat, progress[seat]) for seat in range(players)]
    pictures = pictures if ticks else position["revealed_pictures"]
    order, called = motif_order(hands[own], pictures[own]), []
    for hand, picture, call in zip(hands, pictures, position["calls"], strict=True):
        slots = [motif for motif in motif_order(hand, picture) for _ in range(hand[motif])]
        called.append([motif for slot, motif in enumerate(slots) if call >> slot & 1])

    def of_seat(seat):
        hand, picture, square = hands[seat], pictures[seat], progress[seat]
        most_alike = max(np.delete(hand, picture))
        is_due = ticks or turn(seat) >= turn(position["chooser"])
        score = constants.score_hand(hand[picture] if is_due else 0, most_alike, game.variant)
        steps = score.steps + game.variant.bonus_steps * score.bonus
        end = np.clip(square + steps, ring if square >= ring else 0, 2 * ring)
        ahead = range(square + 1, square + 9)
        return {
            "hands": [hand[motif] for motif in order],
            "called_cards": [called[seat].count(motif) for motif in order],
            "accepts": [position["accepts"][seat][other] for other in seats] + [0] * (8 - players),
            "ahead": [order.index(motif_at(seat, s)) + 1 if s <= 2 * ring else 0 for s in ahead],
            "seats": 1,
            "picture_ranks": order.index(picture),
            "picture_cards": hand[picture],
            "most_alike": most_alike,
            "call_sizes": len(called[seat]),
            "on_offer": sum(called[other].count(picture) for other in seats if other != seat),
            "steps": steps,
            "bonus": score.bonus,
            "penalty": score.penalty,
            "next_cards": hand[motif_at(seat, end)],
            "progress": square,
            "to_home": 2 * ring - square,
            "move_order": turn(seat),
            "choosing": seat == position["chooser"],
        }

    by_seat = [of_seat(seat) for seat in seats]
    return {name: [each[name] for each in by_seat] for name in by_seat[0]} | {
        "wanted": [pictures.count(motif) for motif in order],
        "ticks_left": ticks,
        "sand": ticks / settings.ticks_per_round,
        "ticks_per_round": settings.ticks_per_round,
        "bonus_rules": game.bonus_rules,
        "num_players": players,
    }


def as_row(layout, fields):
    row = np.zeros(layout.size, np.float32)
    for name, field in layout.fields.items():
        values = np.ravel(fields[name]) / field.scale
        row[layout.slices[name]][: len(values)] = values
    return row


@pytest.mark.parametrize("game", ["kaos_v0", "super_kaos_v0"])
def test_a_kaos_state_is_the_position_from_the_seat(game):
    settings = [{"num_players": n, "ticks_per_round": 14 - n} for g, n in TABLES if g == game]
    if is_super := game == "super_kaos_v0":
        settings.append({"num_players": 3, "bonus_from": 2, "bonus_steps": 3, "penalty_steps": 1})
    games = [make_game(game, each) for each in settings]
    bot = kaos_agents.load("sniper" if is_super else "collector", game)
    bot.unreported_rules = lambda _: None
    table = Table(split_into_batches(games, 2 * len(games)), bot, learner_seats=2)
    table.reset(0)
    layout, rng, seen = game_type(game).seat_state_layout, np.random.default_rng(0), []
    for step in range(150):
        seen.append(table.state().reshape(table.num_games, 2, -1))
        for number, states in enumerate(seen[-1]):
            batch, index = table.locate(number)
            position = batch.snapshot(index)
            if (step + number) % 8 == 0 or position["ticks_left"] == 0:
                fields = plain_state(batch.get_game(), position, table.seats[number, step % 2])
                assert same(states[step % 2], as_row(layout, fields))
        actions = bot.act(table.observation(), table.action_mask(), rng)
        table.step(actions.reshape(-1, 2))
        table.reset(where=table.ended)
    rows, space = np.reshape(seen, (-1, layout.size)), layout.space()
    assert ((space.low <= rows) & (rows <= space.high)).all()
    never = {name for name, place in layout.slices.items() if not rows[:, place].any()}
    assert never == (set() if is_super else {"bonus", "penalty", "choosing", "bonus_rules"})


@pytest.mark.parametrize(("game", "players"), [t for t in TABLES if t[0] == "spin_race_v0"])
def test_a_race_state_is_the_position_from_the_seat(game, players):
    envs, rng = vector_env(game, 3, num_players=players), np.random.default_rng(0)
    envs.reset(seed=0)
    for _ in range(3):
        envs.step(legal(envs.action_masks(), rng))
    for index, (state, seat) in enumerate(zip(envs.state(), envs.seats, strict=True)):
        view, position = kaos_env.decode(game, state), envs.snapshot(index)
        assert same([view.square, *view.rival_squares], np.roll(position["squares"], -seat))
        assert same([view.age_rank, *view.rival_age_ranks], np.roll(position["age_rank"], -seat))
        assert view.holder == (position["holder"] - seat) % players
        assert view.passes == position["passes"]


@every_game
def test_both_vector_forms_give_the_state_and_the_last_one(game):
    ours = kaos_train.make_vec_env(game, 3, seed=0, num_players=4, max_cycles=7)
    theirs = vector_env(game, 3, num_players=4, max_cycles=7)
    for envs in ours, theirs:
        with pytest.raises(RuntimeError, match="call reset"):
            envs.state()
    ours.reset()
    theirs.reset(seed=0)
    assert ours.state_space == theirs.state_space
    dones = np.zeros(3, bool)
    while not dones.any():
        assert same(ours.state(), theirs.state())
        assert all(map(ours.state_space.contains, ours.state()))
        actions = ours.action_masks().argmax(axis=1)
        *_, dones, infos = ours.step(actions)
        theirs.step(actions)
    last = [info["terminal_state"] for info in infos if "terminal_state" in info]
    assert same(last, theirs.state()[dones])
    assert not same(last, ours.state()[dones])
