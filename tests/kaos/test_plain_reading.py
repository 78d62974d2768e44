"""The engine against the plain reading of the rules, move by move."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kaos_env
from any_rules import kaos_settings
from kaos_env._play import RandomPolicy
from kaos_env.kaos._cards import MOTIFS
from plain.kaos import PlainKaos, counts

TABLES = [("kaos", n) for n in range(2, 9)] + [("super_kaos", n) for n in range(4, 9)]
TABLES += [("kaos_v1", n) for n in (2, 5, 8)] + [("super_kaos_v1", n) for n in (4, 6, 8)]


def lively_actions(plain, batch, rng):
    """Mostly collecting, so that bonuses and wins occur, with any legal action or twin mixed in."""
    actions = RandomPolicy().act(batch.observation[0], batch.action_mask[0], rng)
    for seat, player in enumerate(plain.players):
        luck = rng.random()
        if plain.ticks_left and luck < 0.1:
            actions[seat] = rng.integers(256)
        elif plain.ticks_left and luck < 0.85:
            pictures = player.cards.count(player.picture)
            spare = rng.permutation(range(pictures + (2 if pictures in (3, 4, 5) else 0), 8))
            actions[seat] = sum(1 << slot for slot in spare[: rng.integers(2, 4)])
    return actions


def expected_view(plain, seat):
    me, rivals = plain.players[seat], [plain.players[r] for r in plain.rivals(seat)]
    ahead = [me.motif_at(p) if p <= me.home else 8 for p in range(me.progress + 1, me.progress + 9)]
    partner, gave, got = me.last_swap or (seat, [0] * 8, [0] * 8)
    return {
        "swap_age": min(me.ticks_since_swap, 32),
        "slot_motifs": me.slots(),
        "hand": counts(me.cards),
        "motif_order": sorted(range(8), key=lambda m: (m != me.picture, -me.cards.count(m), m)),
        "picture_motif": me.picture,
        "motifs_ahead": ahead,
        "held_ahead": [me.cards.count(motif) for motif in ahead],
        "steps_to_motif": [ahead.index(m) + 1 if m in ahead else 0 for m in range(8)],
        "wanted": counts([rival.picture for rival in rivals]),
        "calls_heard": counts([len(rival.call) - 1 for rival in rivals]),
        "swap_partner": (partner - seat) % plain.n,
        "swap_gave": gave,
        "swap_got": got,
        "revealed": [plain.shown[r] if plain.shown else [0] * 8 for r in plain.rivals(seat)],
        "rivals": [1] * len(rivals),
        "rival_pictures": [rival.picture for rival in rivals],
        "rival_progress": [rival.progress for rival in rivals],
        "calls": [len(rival.call) for rival in rivals],
        "accepts": [int(r in me.accepts) for r in plain.rivals(seat)],
        "progress": me.progress,
        "to_ring": max(me.ring - me.progress, 0),
        "to_home": me.home - me.progress,
        "trading": int(plain.ticks_left > 0),
        "choosing": int(271 in plain.legal_actions(seat)),
        "ticks_left": plain.ticks_left,
        "bonus_rules": int(plain.super_kaos),
        "num_players": plain.n,
        "first_mover": (plain.first_mover - seat) % plain.n,
    }


def expected_additions(plain, seat):
    """What version 1 adds to the view."""
    rivals = [plain.players[r] for r in plain.rivals(seat)]
    swaps = [rival.last_swap for rival in rivals]
    bonus_rules = "bonus_steps", "push_steps", "penalty_steps", "bonus_from"
    return {
        "rival_swap_partner": [(swap[0] - seat) % plain.n if swap else -1 for swap in swaps],
        "rival_swap_size": [sum(swap[1]) if swap else 0 for swap in swaps],
        "rival_swap_age": [min(rival.ticks_since_swap, 32) for rival in rivals],
        "ticks_per_round": plain.ticks,
        "sand_spread": plain.sand_spread,
        "redeal": ["never", "when_stuck", "each_round"].index(plain.redeal),
        **{name: getattr(plain, name) if plain.super_kaos else 0 for name in bonus_rules},
    }


def play_alongside(game, seed, num_players, max_cycles=None, **rules):
    """Play one game in both, and return the names of the events that occurred."""
    players = num_players
    batch = kaos_env.make_batch(
        game,
        num_players=players,
        autoreset=False,
        illegal_actions="raise",
        max_cycles=max_cycles,
        **rules,
    )
    batch.reset(seed=seed)
    if "board" in rules:
        rules["board"] = [[MOTIFS.index(motif) for motif in lane] for lane in rules["board"]]
    plain = PlainKaos(batch.snapshot(0), game.startswith("super"), **rules)
    rng, seen = np.random.default_rng(seed), set()

    def new_deal():
        seen.add("redeal")
        return batch.snapshot(0)["hands"]

    while not (batch.terminated[0] or batch.truncated[0]):
        actions = lively_actions(plain, batch, rng)
        batch.step(actions[None])
        position = batch.snapshot(0)
        sand_ran_out = batch.events["moved"].any() or position["ticks_left"] == 0
        seen |= {"early end"} if sand_ran_out and plain.ticks_left > 1 else set()
        plain.step(actions.tolist(), batch.events["queue"][0].tolist(), sand_ran_out, new_deal)
        assert position["hands"] == [counts(player.cards) for player in plain.players]
        assert position["progress"] == [player.progress for player in plain.players]
        assert position["winner"] == plain.winner
        seat = rng.integers(players)
        assert np.flatnonzero(batch.action_mask[0, seat]).tolist() == plain.legal_actions(seat)
        view, expected = (
            kaos_env.decode(game, batch.observation[0, seat]),
            expected_view(plain, seat),
        )
        expected |= expected_additions(plain, seat) if game.endswith("_v1") else {}
        assert {name: view[name] for name in expected} == expected
        called = [m for m, on in zip(view.slot_motifs, view.own_call, strict=True) if on]
        assert called == plain.players[seat].call
        seen |= {name for name in ("bonus", "penalty", "swapped") if batch.events[name].any()}
        seen |= {"pushed"} if (batch.events["pushed"] >= 0).any() else set()
    assert batch.winner[0] == (-1 if plain.winner is None else plain.winner)
    return seen


@pytest.mark.slow
@pytest.mark.parametrize(("game", "players"), TABLES)
def test_the_engine_agrees_with_the_plain_reading(game, players):
    seen = set().union(*(play_alongside(game, seed, players) for seed in range(3)))
    assert seen == (
        {"swapped"} if game.startswith("kaos") else {"swapped", "bonus", "penalty", "pushed"}
    )


@pytest.mark.parametrize("squares", [2, 3, 7, 40])
def test_they_agree_on_other_boards(squares):
    board = np.random.default_rng(squares).choice(MOTIFS, (9, squares)).tolist()
    assert "swapped" in play_alongside("super_kaos", squares, 5, ticks_per_round=6, board=board)


@pytest.mark.slow
@pytest.mark.parametrize("game", ["kaos", "super_kaos", "kaos_v1", "super_kaos_v1"])
def test_they_agree_under_any_rules(game):
    seen = set()

    @settings(max_examples=60)
    @given(kaos_settings(game), st.integers(0, 99))
    def agree(rules, seed):
        seen.update(play_alongside(game, seed, max_cycles=80, **rules))

    agree()
    of_super_kaos = {"bonus", "penalty", "pushed"} if game.startswith("super") else set()
    assert seen == {"swapped", "redeal", "early end"} | of_super_kaos
