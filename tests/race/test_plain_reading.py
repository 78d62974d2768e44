"""The race's engine against the plain reading of the rules, move by move."""

import numpy as np
import pytest

import kaos_env
from kaos_env._play import RandomPolicy
from plain.spin_race import PASS, TRACK, PlainRace

SCORES = range(1, 9)


def alone(plain, square, score):
    """Where a pawn ends with no rival about: past the line, with no limit."""
    race = PlainRace({"squares": [square], "age_rank": [0], "holder": 0, "passes": 0}, plain.track)
    race.move(0, score)
    return square + score if race.winner == 0 else race.squares[0]


def expected_view(plain, seat):
    last, squares, mine = len(plain.track), plain.squares, plain.squares[seat]
    rivals = [(seat + k) % plain.n for k in range(1, plain.n)]
    standings = plain.order([0] * plain.n)
    by_place = [other for other in standings if other != seat]

    def effects(square):
        return [alone(plain, square, s) - square - s for s in SCORES]

    def finishes(square):
        return [int(square <= last < square + s) for s in SCORES]

    def hits(square, target):
        return [int(square != target == alone(plain, square, s) <= last) for s in SCORES]

    def total(rows):
        return np.sum(rows, axis=0).tolist()

    return {
        "effects": effects(mine),
        "rival_effects": [effects(squares[r]) for r in by_place],
        "summed_effects": total([effects(squares[r]) for r in rivals]),
        "finishes": finishes(mine),
        "rival_finishes": total([finishes(squares[r]) for r in rivals]),
        "bumps": total([hits(mine, squares[r]) for r in rivals]),
        "threats": total([hits(squares[r], mine) for r in rivals]),
        "leads": [mine - squares[r] for r in by_place],
        "rival_order": [(r - seat) % plain.n for r in by_place],
        "rivals": [1] * len(rivals),
        "rival_squares": [squares[r] for r in rivals],
        "rival_age_ranks": [plain.age_rank[r] for r in rivals],
        "square": mine,
        "to_finish": last + 1 - mine,
        "place": standings.index(seat),
        "age_rank": plain.age_rank[seat],
        "holder": (plain.holder - seat) % plain.n,
        "passes": plain.passes,
        "may_pass": int(PASS in plain.legal_actions(plain.holder)),
        "num_players": plain.n,
    }


def play_alongside(players, seed, track=TRACK, **settings):
    """Play one game in both, and return what happened in it."""
    settings |= {} if track is TRACK else {"track": track}
    batch = kaos_env.make_batch(
        "spin_race", num_players=players, autoreset=False, illegal_actions="raise", **settings
    )
    batch.reset(seed=seed)
    plain, rng = PlainRace(batch.snapshot(0), track), np.random.default_rng(seed)
    while plain.winner is None:
        actions = RandomPolicy().act(batch.observation[0], batch.action_mask[0], rng)
        if PASS in plain.legal_actions(plain.holder) and rng.random() < 0.4:
            actions[plain.holder] = PASS
        before = list(plain.squares)
        batch.step(actions[None])
        position = batch.snapshot(0)
        if actions[plain.holder] == PASS:
            plain.pass_the_top()
        else:
            order = plain.order(position["last_scores"])
            assert np.argsort(batch.events["turn"][0]).tolist() == order
            plain.spin(position["last_scores"])
        for key in "squares", "holder", "passes", "age_rank", "winner":
            assert position[key] == getattr(plain, key)
        assert (before + batch.events["steps"][0]).tolist() == plain.squares
        assert batch.terminated[0] == (plain.winner is not None)
        for seat in range(players):
            assert np.flatnonzero(batch.action_mask[0, seat]).tolist() == plain.legal_actions(seat)
        seat = rng.integers(players)
        assert kaos_env.decode("spin_race", batch.observation[0, seat]) == expected_view(
            plain, seat
        )
    return plain.happened


@pytest.mark.parametrize("players", range(2, 7))
def test_the_engine_agrees_with_the_plain_reading(players):
    happened = set().union(*(play_alongside(players, seed) for seed in range(10)))
    assert happened == {".", "G", "R", "B", "bump"}


@pytest.mark.slow
@pytest.mark.parametrize("track", [".", "G....", "..GB.R..G.B...", "GGB.....BRR" * 3, "." * 500])
def test_they_agree_on_other_tracks(track):
    for seed in range(1 if len(track) > 100 else 6):
        play_alongside(6, seed, track)


@pytest.mark.parametrize(
    "settings",
    [{"physics": "live"}, {"dish": {"scores": [1] * 13}}, {"dish": {"scores": {4: 5, 100: 1}}}],
)
def test_they_agree_whatever_gives_the_scores(settings):
    for seed in range(4):
        play_alongside(5, seed, **settings)
