"""`dump_report`, held against hand-made policies whose dumps are known."""

import csv
import itertools
import json
from collections import Counter
from functools import partial

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from command_line import as_json, printed, refusal
from every_game import Idle, rows_of
from kaos_agents.kaos import _hands as hands
from kaos_env._core import make_game
from kaos_env._play import Table
from kaos_env.kaos import RULEBOOK
from kaos_train._dump import cells, played
from kaos_train._dump.kinds import penalty_hand_kinds
from kaos_train._dump.positions import fixed_positions
from kaos_train._dump.rollouts import TRIAL
from kaos_train._reports import wilson_interval

pytestmark = pytest.mark.slow

dump_report = partial(kaos_train.dump_report, timing_test=False)
"""That test asks a policy more often than it decides. `test_timing_test.py` covers it."""
SHORT = {"num_players": 4, "ticks_per_round": 5, "max_cycles": 30}
ACCEPT_EVERYONE = 256
HOUSE_RULES = [
    {"sand_spread": 3},
    {"redeal": "each_round", "penalty_steps": 4},
    {"sand_spread": 4, "redeal": "when_stuck", "penalty_steps": 0, "bonus_from": 3},
]


def has_set(hand, picture):
    return any(count >= 3 for motif, count in enumerate(hand) if motif != picture)


def in_danger(view, bonus_from=4):
    too_few = 1 <= view.hand[view.picture_motif] < bonus_from
    return view.ticks_left > 0 and too_few and has_set(view.hand, view.picture_motif)


def dumping_offer(view):
    others = [motif for motif in range(8) if motif != view.picture_motif]
    return kaos_env.offer_action(view, [m for m in others for _ in range(view.hand[m] - 2)])


def dumps_at(ticks, seen=None, bonus_from=4):
    """Offers nothing, until it dumps with this many ticks left."""

    def decide(view, mask, rng):
        danger = in_danger(view, bonus_from)
        if danger and seen is not None:
            seen[view.hand[view.picture_motif], view.ticks_left] += 1
        return dumping_offer(view) if danger and view.ticks_left <= ticks else mask.argmax()

    return kaos_agents.from_function(decide)


def shown(positions, game, ticks):
    batch = kaos_env.Batch(game, len(positions))
    positions.set_up(batch, ticks, seed=0)
    own = np.arange(len(positions)), positions.seats
    return batch, batch.observation[own], batch.action_mask[own]


def test_every_offer_of_every_hand_is_judged_by_the_cards_that_it_leaves():
    splits = itertools.combinations_with_replacement(range(8, -1, -1), 7)
    all_hands = [(8 - sum(others), *others) for others in splits if sum(others) <= 8]
    for hand in all_hands:
        slots = [motif for motif, count in enumerate(hand) for _ in range(count)]
        kept = [Counter(m for s, m in enumerate(slots) if not o >> s & 1) for o in range(256)]
        expected = [not has_set([left[motif] for motif in range(8)], 0) for left in kept]
        assert hands.is_dump(np.array(hand), np.arange(256)).tolist() == expected
        costs = hands.is_penalty_hand(np.array(hand), RULEBOOK)
        assert costs == (1 <= hand[0] <= 3 and has_set(hand, 0))
    assert len(all_hands) == 66


@pytest.mark.parametrize("ticks", [0, 2, 5])
def test_a_known_dump_time_is_found_in_games_and_in_positions(ticks):
    report = dump_report(dumps_at(ticks), games=60, positions=5, rollouts=0, **SHORT)
    for part in report.played, report.positions:
        assert {sand for _, sand in part} >= {2, 3, 4, 5}  # few sets outlast an early dump
        assert all(cell.dump.rate == (sand <= ticks) for (_, sand), cell in part.items())
    assert len(report.positions) == 3 * 5
    assert report.position_timing[3].late.rate == (ticks >= 1)
    late = {t.late.rate for t in report.timing.values() if t.late.count}
    assert late == {0: {0}, 2: {1}, 5: set()}[ticks]  # dumped at once, no set lasts so long
    assert report.timing[1].early.rate == (ticks == 5)


@pytest.mark.parametrize(("players", "bonus_from"), [(3, 2), (3, 3), (5, 5)])
def test_the_cells_words_and_picture_follow_bonus_from(players, bonus_from, tmp_path):
    seen, counts = Counter(), range(1, bonus_from)
    settings = SHORT | {"num_players": players, "bonus_from": bonus_from, "sand_spread": 2}
    games = dump_report(dumps_at(2, seen, bonus_from), games=150, positions=0, **settings)
    assert {cell: games.played[cell].dump.count for cell in games.played} == seen
    assert seen
    report = dump_report(dumps_at(2, None, bonus_from), games=0, positions=4, **settings)
    assert (
        set(report.positions) == set(report.rollouts) == {*itertools.product(counts, range(1, 6))}
    )
    assert set(games.timing) == set(report.crossover) == set(counts)
    for part in games.played, report.positions:
        assert all(cell.dump.rate == (sand <= 2) for (_, sand), cell in part.items())
    text, most = " ".join(str(report).split()), bonus_from - 1
    assert {2: "and 1 picture card,", 3: "and 1-2 picture", 5: "and 1-4 picture"}[
        bonus_from
    ] in text
    assert (f"{most} card" in text, f"{bonus_from} cards" in text) == (True, False)
    assert "The time can run out after any tick with 3 or fewer" in text
    assert "in the last" not in text
    report.save_picture(tmp_path / "d.svg")
    picture = (tmp_path / "d.svg").read_text()
    assert picture.count(">A bonus set and") == picture.count(">ticks left, at most<") == 2 * most


def test_every_such_state_is_counted_once_across_several_batches(monkeypatch):
    monkeypatch.setattr(played, "GAMES_PER_BATCH", 12)
    seen = Counter()
    report = dump_report(dumps_at(2, seen), games=30, positions=0, **SHORT)
    assert {cell: report.played[cell].dump.count for cell in report.played} == seen
    rows = rows_of(report)
    assert len({(row["game"], row["round"], row["ticks_left"]) for row in rows}) == seen.total()
    by_batch = [
        [(row["game"] % 12, row["action"]) for row in rows if row["game"] // 12 == number]
        for number in (0, 1)
    ]
    assert by_batch[0] != by_batch[1]


@pytest.mark.parametrize("calls_a_dump", [False, True])
def test_a_partner_action_counts_as_the_call_that_it_repeats(calls_a_dump):
    def decide(view, mask, rng):
        if not in_danger(view):
            return mask.argmax()
        if view.ticks_left == 4:
            return dumping_offer(view) if calls_a_dump else 1
        return ACCEPT_EVERYONE

    policy = kaos_agents.from_function(decide)
    report = dump_report(policy, against=Idle(), games=20, positions=0, **SHORT)
    rates = [report.played[1, sand].dump.rate for sand in (5, 4, 3, 2, 1)]
    assert rates == [0, *[calls_a_dump] * 4]
    assert {cell.penalty.rate for cell in report.played.values()} == {1}  # no one swaps


@pytest.mark.parametrize("rules", [{}, *HOUSE_RULES])
def test_the_penalty_is_that_of_the_same_round(monkeypatch, rules):
    """The engine's own event says who paid it. No game gets far enough to end in a win."""
    paid, rounds, first_movers = set(), Counter(), {}

    def watched_table(batches, opponents):
        def note(number, game, records):
            if batches[0].events["penalty"][number, table.seats[number, 0]]:
                paid.add((number, rounds[number]))
            rounds[number] += first_movers.get(number) != records["first_mover"][number]
            first_movers[number] = records["first_mover"][number]

        table = Table(batches, opponents)
        table.watchers = {number: partial(note, number) for number in range(table.num_games)}
        return table

    monkeypatch.setattr(played, "Table", watched_table)
    settings = SHORT | {"max_cycles": 30, **rules}
    report = dump_report("timed,dump_at=1", games=200, positions=0, **settings)
    rows = [row for row in rows_of(report) if row["round"] <= 3]
    assert {row["penalty"] for row in rows} == {0, 1}
    assert all(row["penalty"] == ((row["game"], row["round"]) in paid) for row in rows)
    last = report.played[2, 1]
    assert 0 < last.penalty.rate < 1
    assert last.penalty.hits == sum(
        row["penalty"] == 1
        for row in rows_of(report)
        if (row["picture_cards"], row["ticks_left"]) == (2, 1)
    )


@pytest.mark.parametrize("rules", HOUSE_RULES)
def test_a_penalty_hand_counts_when_a_rival_wins_before_it_moves(rules):
    settings = SHORT | {"board": [["glass", "teddy"]] * 4, **rules}
    report = dump_report(Idle(), against=Idle(), games=200, positions=0, **settings)
    assert report.facts.truncated < 100
    assert {row["penalty"] for row in rows_of(report)} - {""} == {1}  # no one swaps


def test_the_curves_and_dump_times_separate_the_two_kinds_of_hand():
    def decide(view, mask, rng):
        goes_back = view.progress not in (0, 15)
        time_is_up = view.ticks_left <= (4 if goes_back else 1)
        if in_danger(view):
            return dumping_offer(view) if time_is_up else 0
        return kaos_env.offer_action(view, view.slot_motifs[-1:]) if view.trading else mask.argmax()

    policy = kaos_agents.from_function(decide)
    report = dump_report(policy, games=300, positions=40, rollouts=1, **SHORT | {"max_cycles": 60})
    for curves, ticks in (report.goes_back, 4), (report.stays, 1):
        assert [time.ticks_left for time in curves.dump_time.values()] == [ticks] * 3
        for part in curves.played, curves.positions:
            assert len(part) >= 10
            assert all(cell.dump.rate == (sand <= ticks) for (_, sand), cell in part.items())
    assert report.dump_time == report.goes_back.dump_time
    for part in "played", "positions":
        kinds = [curves[part][3, 3].dump.count for curves in (report.goes_back, report.stays)]
        assert getattr(report, part)[3, 3].dump.count == sum(kinds)
    assert report.goes_back.rollouts[3, 1].pairs + report.stays.rollouts[3, 1].pairs == 40
    assert str(report).count("Dump time:") == 2


@pytest.mark.parametrize(("squares", "penalty"), [(16, 2), (3, 1), (16, 0), (2, 2)])
def test_a_pawn_goes_back_just_where_the_engine_moves_it_back(squares, penalty):
    rules = {"board": [["computer"] * squares] * 4, "penalty_steps": penalty, "num_players": 4}
    env, moved = kaos_env.super_kaos_v0.parallel_env(**rules), []
    deal = [[3, 3, 1, 1, 0, 0, 0, 0], [1] * 8, [0, 0, 1, 1, 2, 2, 1, 1], [0, 0, 1, 1, 1, 1, 2, 2]]
    game = make_game("super_kaos", rules)
    for progress in range(2 * squares - 2):
        position = {"hands": deal, "progress": [progress, 0, 0, 0], "ticks_left": 1}
        seen = env.reset(seed=0, options={"position": position})[0]["player_0"]["observation"]
        env.step(dict.fromkeys(env.agents, 0))
        moved.append(env.snapshot()["progress"][0] < progress)
        assert hands.would_go_back(seen, game.variant) == moved[-1]
    assert ("goes_back" in penalty_hand_kinds(game)) == any(moved)


def test_a_round_that_is_cut_short_has_no_outcome():
    report = dump_report(Idle(), games=50, positions=0, **SHORT | {"max_cycles": 3})
    assert report.played[1, 5].dump.count > 0 == report.played[1, 5].penalty.count
    assert {row["penalty"] for row in rows_of(report)} == {""}
    assert json.loads(report.json_text())["in_played_games"]["cells"][0]["penalty"]["rate"] is None


def test_a_policy_with_memory_keeps_it_through_a_game_and_starts_afresh_in_a_position():
    class DumpsAtItsThirdDecision:
        def initial_state(self, n):
            return np.zeros(n, int)

        def act(self, observation, mask, rng, state):
            dumping = dumps_at(99).act(observation, mask, rng)
            return np.where(state == 2, dumping, mask.argmax(axis=1)), state + 1

    report = dump_report(DumpsAtItsThirdDecision(), games=30, positions=3, rollouts=1, **SHORT)
    rows = [row for row in rows_of(report) if row["part"] == "played"]
    assert any(row["dumped"] for row in rows)
    assert all(row["dumped"] == ((row["round"], row["ticks_left"]) == (1, 3)) for row in rows)
    assert {cell.dump.rate for cell in report.positions.values()} == {0}


def test_the_fixed_positions_never_change():
    """Users compare results from different releases on them."""
    first = dump_report("random", games=0, positions=10, rollouts=0, seed=1)
    second = dump_report("timed", games=0, positions=10, rollouts=0, seed=2, ticks_per_round=3)
    assert first.facts.positions_sha256 == second.facts.positions_sha256
    assert first.facts.positions_sha256.startswith("5597c05ef6bce385")


def test_other_steps_and_sand_share_the_positions_and_a_redeal_leaves_no_reveal_in_them():
    def positions(**settings):
        return fixed_positions(make_game("super_kaos", settings), 10)

    usual = positions()
    assert positions(penalty_steps=5, push_steps=0, sand_spread=14).sha256 == usual.sha256
    assert usual.arrays["revealed_hands"].any()
    assert not positions(redeal="each_round").arrays["revealed_hands"].any()


@pytest.mark.parametrize(("players", "bonus_from"), [(4, 4), (8, 4), (3, 3), (5, 5)])
def test_each_position_has_its_hand_and_two_offers_that_differ_in_the_dump(players, bonus_from):
    game = make_game("super_kaos", {"num_players": players, "bonus_from": bonus_from})
    positions, fewer = fixed_positions(game, 60), fixed_positions(game, 7)
    assert (positions.arrays["hands"][: len(fewer)] == fewer.arrays["hands"]).all()
    _, seen, masks = shown(positions, game, ticks=2)
    same_count = 0
    for number, offers in enumerate(zip(*hands.paired_offers(seen), strict=True)):
        view = kaos_env.decode("super_kaos", seen[number])
        assert in_danger(view, bonus_from)
        assert (view.hand[view.picture_motif], view.ticks_left) == (
            number % (bonus_from - 1) + 1,
            2,
        )
        for offer, keeps_the_set in zip(offers, (False, True), strict=True):
            cards = [motif for slot, motif in enumerate(view.slot_motifs) if offer >> slot & 1]
            left = [count - cards.count(motif) for motif, count in enumerate(view.hand)]
            assert cards
            assert masks[number, offer]
            assert view.picture_motif not in cards
            assert has_set(left, view.picture_motif) == keeps_the_set
        dump, hold = (int(offer).bit_count() for offer in offers)
        assert dump == hold or dump > hold == 5 - view.hand[view.picture_motif]
        same_count += dump == hold
    assert same_count > 0.9 * len(masks)


@pytest.mark.parametrize("rules", [{}, *HOUSE_RULES])
def test_rollouts_with_no_one_to_swap_with_end_alike_and_in_the_penalty(rules):
    settings, steps = SHORT | rules, rules.get("penalty_steps", 2)
    report = dump_report("random", against=Idle(), games=0, positions=20, rollouts=1, **settings)
    positions = fixed_positions(make_game("super_kaos", settings), 20)
    before = positions.arrays["progress"][np.arange(len(positions)), positions.seats]
    far_from_home = positions.arrays["progress"].max(axis=1) < 23
    rows = rows_of(report)
    assert any(far_from_home[row["position"]] for row in rows)
    for row in rows:
        progress = before[row["position"]]
        assert row["dump_penalty"] == row["hold_penalty"] == 1
        assert row["dump_squares"] == row["hold_squares"]
        if far_from_home[row["position"]]:
            assert row["dump_squares"] == -min(steps, progress - 15 * (progress >= 15))
    assert {crossover.ticks_left for crossover in report.crossover.values()} == {0}


def test_the_two_rollouts_of_a_pair_meet_the_same_chance(monkeypatch):
    monkeypatch.setattr(
        "kaos_train._dump.rollouts.paired_offers", lambda seen: [hands.paired_offers(seen)[1]] * 2
    )
    report = dump_report("random", games=0, positions=20, win_rates=True, **SHORT)
    rows = rows_of(report)
    assert all(r[f"dump_{key}"] == r[f"hold_{key}"] for r in rows for key in ("squares", "won"))
    repeats = [[r["dump_squares"] for r in rows if r["repeat"] == number] for number in (0, 1)]
    assert repeats[0] != repeats[1]


def test_a_pair_shares_the_end_of_the_sand_and_the_draws_while_other_rounds_have_ended():
    timed, draws = kaos_agents.load("timed", "super_kaos"), []

    class Drawing:
        def act(self, observation, mask, rng):
            sand, lots = hands.ticks_left(observation), rng.random(len(observation))
            if sand.all():
                draws.append((sand[0], len(lots), lots[0]))
            return timed.act(observation, mask, rng)

    settings = SHORT | {"sand_spread": 4}
    dump_report("random", against=Drawing(), games=0, positions=60, rollouts=1, **settings)
    dump, hold = draws[-10:-5], draws[-5:]
    assert dump == hold
    assert [sand for sand, _, _ in dump] == [5, 4, 3, 2, 1]
    assert [seats / dump[0][1] for _, seats, _ in dump] == pytest.approx(
        [1, 0.8, 0.6, 0.4, 0.2], abs=0.12
    )


def test_a_dump_pays_most_in_the_last_tick():
    report = dump_report("timed,dump_at=3", games=0, positions=500, rollouts=1, ticks_per_round=4)
    last = report.rollouts[3, 1]
    assert last.squares.ci_low > 0.5
    assert last.penalty.ci_high < -0.1
    assert last.squares.gain == pytest.approx(last.squares.dump - last.squares.hold)
    assert report.rollouts[3, 4].squares.ci_high < last.squares.ci_low
    assert report.crossover[3].ticks_left >= 1


def test_the_crossover_is_where_the_gains_turn_to_losses():
    trials = np.zeros((6, 1, 300), TRIAL)
    trials["ticks_left"] = np.array([1, 2, 3, 4, 8, 16])[:, None, None]
    trials["picture_cards"] = np.arange(300) % 3 + 1
    gains = [[5, 2, -1, 3, -2, -2], [-1, -1, -1, -1, -1, -1], [3, 1, 1, 1, 1, -1]]
    trials["dump_squares"] = np.tile(np.transpose(gains), 100)[:, None]
    found = [(c.ticks_left, c.ci_low, c.ci_high) for c in cells.crossovers(trials)]
    assert found == [(4, 4, 4), (0, 0, 0), (8, 8, 8)]


@pytest.mark.parametrize("hits", [0, 30])
def test_copies_of_a_decision_in_one_game_do_not_narrow_its_interval(hits):
    dumped, games = np.arange(100) < hits, np.arange(100)
    alone, copied = cells.share(dumped, games), cells.share(dumped.repeat(8), games.repeat(8))
    assert (copied.count, copied.rate) == (800, hits / 100)
    for share in alone, copied:
        assert (share.ci_low, share.ci_high) == pytest.approx(wilson_interval(hits, 100))


@pytest.mark.parametrize("games", [5, 10, 30])
@pytest.mark.parametrize(("rate", "likeness"), [(0.1, 0.3), (0.4, 0.3), (0.4, 0.7), (0.9, 0.5)])
def test_a_cell_of_few_games_holds_the_true_share_95_times_in_100(games, rate, likeness):
    rng, held, widths = np.random.default_rng(0), [], []
    weight = (1 - likeness) / likeness
    for _ in range(1500):
        game = np.arange(games).repeat(rng.geometric(0.15, games))
        own_rates = rng.beta(rate * weight, (1 - rate) * weight, games)
        share = cells.share(rng.random(len(game)) < own_rates[game], game)
        held.append(share.ci_low <= rate <= share.ci_high)
        widths.append(share.ci_high - share.ci_low)
    assert np.mean(held) > 0.94
    assert np.mean(widths) < 1.25 * np.diff(wilson_interval(rate * games, games))


def test_a_few_positions_that_agree_prove_nothing():
    trials = np.zeros((2, 1, 15), TRIAL)
    trials["ticks_left"] = np.array([1, 2])[:, None, None]
    trials["picture_cards"], trials["dump_squares"] = np.arange(15) % 3 + 1, 2
    gains = cells.rollout_cells(trials, ("squares",))[0].squares
    assert (gains.gain, np.isnan(gains.ci_low), np.isnan(gains.ci_high)) == (2, True, True)
    assert {(c.ci_low, c.ci_high) for c in cells.crossovers(trials)} == {(0, 2)}


def test_a_long_round_is_tried_at_a_few_ticks():
    assert cells.ticks_shown(15) == list(range(1, 16))
    assert cells.ticks_shown(2048) == [*range(1, 9), *(2**power for power in range(4, 12))]


def test_the_command_gives_a_table_json_a_picture_and_rows(tmp_path):
    words = "dump-report", "timed,dump_at=2", "--games", 30, "--positions", 4, "--win-rates"
    words += "--players", 8, "--set", "game.ticks_per_round=3", "--against", "timed", "cautious"
    words += "--set", "game.board=" + json.dumps([["glass", "teddy", "bicycle"]] * 8)
    files = "--picture", tmp_path / "t.svg", "--details-picture", tmp_path / "d.svg"
    table = printed(*words, *files, "--records", tmp_path / "d.csv")
    assert "Ticks left, as shown to the policy" in (tmp_path / "t.svg").read_text()
    assert "against timed + cautious; 8 players" in table
    assert "fewer than 1,000 decisions" in table
    assert "in points of win rate" in table
    assert "When does timed,dump_at=2 dump?" in (tmp_path / "d.svg").read_text()
    result, played_only = as_json(*words), (*words[:4], "--positions", 0, "--no-timing-test")
    again, other = (as_json(*played_only, "--seed", s) for s in (1, 2))
    assert again == as_json(*played_only, "--seed", 1)
    assert (again["timing_test"], again["clock_test"]) == (None, None)
    assert again["in_played_games"] != other["in_played_games"]
    assert (result["settings"]["ticks_per_round"], result["seed"]) == (3, 0)
    with (tmp_path / "d.csv").open() as file:
        parts = Counter(row["part"] for row in csv.DictReader(file))
    assert parts == {
        "played": sum(cell["dump"]["count"] for cell in result["in_played_games"]["cells"]),
        "position": sum(cell["pairs"] for cell in result["in_rollouts"]["cells"]),
    }


@pytest.mark.parametrize(
    "counts", [{"games": 1, "positions": 0, "max_cycles": 1}, {"games": 0, "positions": 1}]
)
def test_a_report_with_next_to_no_data_is_still_drawn(counts, tmp_path):
    report = dump_report("random", ticks_per_round=1, timing_test=True, **counts)
    report.save_picture(tmp_path / "t.svg")
    report.save_details_picture(tmp_path / "d.svg")
    assert "nan" not in str(report) + report.json_text().lower()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--game", "kaos"], "Kaos has no bonus sets"),
        (["--game", "spin_race"], "has no bonus sets"),
        (["--set", "game.bonus_from=1"], "bonus_from is 1, so no bonus set costs the penalty"),
        (["--games", 0, "--positions", 0], "nothing to measure"),
        (["--games", -1], "games is -1"),
        (["--rollouts", 10**6], "rollouts is 1000000"),
        (["--rollouts", 0, "--win-rates"], "win rates come from the rollouts"),
        (["--details-picture", "d.txt"], "give a name that ends in .png"),
        (
            ["--details-picture", "d.png", "--picture", "./d.png"],
            "--details-picture must differ from",
        ),
        (["--against", "timid"], "did you mean 'timed'"),
    ],
)
def test_bad_input_is_named(words, cause):
    assert cause in refusal("dump-report", "random", *words)
