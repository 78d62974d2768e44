"""The dump time and the clock test, held against policies whose timing is known."""

import csv
import json
import pickle

import numpy as np
import pytest

import kaos_agents
from command_line import as_json, printed, refusal
from kaos_agents.kaos import _hands as hands
from kaos_env._core import make_game
from kaos_train import dump_report, evaluate
from kaos_train._dump import cells, clocks
from kaos_train._dump.played import DECISION

pytestmark = pytest.mark.slow

SHORT = {"num_players": 4, "ticks_per_round": 5, "max_cycles": 30}
TIMED = kaos_agents.load("timed", "super_kaos")


def clock_test(policy, ticks, cards, games, **settings):
    game = make_game("super_kaos", settings)
    return clocks.clock_test(policy, game, TIMED, ticks, cards, games, 0, lambda _: None)


@pytest.mark.parametrize(
    ("dump_at", "settings"),
    [(0, {}), (1, {}), (6, {}), (15, {}), (11, {"ticks_per_round": 30}), (7, {"sand_spread": 4})],
)
def test_the_dump_time_of_timed_is_its_dump_at(dump_at, settings):
    name = f"timed,dump_at={dump_at}"
    report = dump_report(name, games=150, positions=0, timing_test=False, **settings)
    found = [(t.ticks_left, t.ci_low, t.ci_high, t.agreement) for t in report.dump_time.values()]
    assert found == [(dump_at, dump_at, dump_at, 1)] * 3


def test_without_games_it_comes_from_the_positions_and_spans_the_ticks_not_tried():
    report = dump_report("timed,dump_at=12", games=0, positions=60, rollouts=0, ticks_per_round=30)
    assert [tick for tick in report.ticks if 10 < tick < 14] == [11, 13]
    time = report.dump_time[3]
    assert (time.ticks_left, time.ci_low, time.ci_high, report.clock_test) == (11, 11, 12, None)
    assert "starts to dump in the fixed positions" in str(report)


def decisions(rates, games, rng):
    rows = np.zeros((games, len(rates)), DECISION)
    rows["game"], rows["ticks_left"] = np.arange(games)[:, None], np.arange(1, len(rates) + 1)
    rows["picture_cards"], rows["dumped"] = 3, rng.random(rows.shape) < rates
    return rows.ravel()


def test_the_interval_of_a_vague_dump_time_holds_the_true_one():
    rng, rates = np.random.default_rng(0), [0.9, 0.7, 0.58, 0.53, 0.46, 0.42, 0.3, 0.3]
    times = [cells.dump_times(decisions(rates, 100, rng), "game", [3], 8)[0] for _ in range(60)]
    assert len({time.ticks_left for time in times}) > 2
    assert np.mean([time.ci_low <= 4 <= time.ci_high for time in times]) >= 0.93
    assert np.mean([time.ci_high - time.ci_low for time in times]) < 4


def test_few_games_and_no_decisions_prove_no_dump_time():
    rows = decisions([1, 1, 0, 0], 5, np.random.default_rng(0))
    none, few = cells.dump_times(rows, "game", [2, 3], 4)
    assert (few.ticks_left, few.ci_low, few.ci_high) == (2, 0, 4)
    assert (np.isnan(none.ticks_left), none.count) == (True, 0)


@pytest.mark.parametrize(
    ("ticks", "spread", "early", "late"),
    [(15, 0, 8, 2), (30, 0, 16, 4), (5, 0, 3, 1), (1, 0, 2, 1), (15, 9, 11, 2)],
)
def test_early_and_late_follow_the_hourglass(ticks, spread, early, late):
    settings = {"ticks_per_round": ticks, "sand_spread": spread}
    report = dump_report(f"timed,dump_at={late}", games=0, positions=2, rollouts=0, **settings)
    assert (report.facts.early_from, report.facts.late_from) == (early, late)
    ends = report.position_timing[3]
    assert (ends.late.count, ends.late.rate, ends.early.hits) == (2 * late, 1, 0)
    assert ends.early.count == 2 * sum(tick >= early for tick in report.ticks)
    assert (f"with {early} or more left" in str(report)) == (early <= ticks)


def test_timed_under_a_clock_wins_about_as_with_that_dump_at():
    test = clock_test(TIMED, [4, 15], 1, 2000)
    for clock in test.clocks:
        name = f"timed,dump_at={clock.ticks_left}"
        same = evaluate(name, "super_kaos", against="timed", games=2000)[0]
        assert clock.ci_low < same.ci_high
        assert same.ci_low < clock.ci_high
        assert (clock.substituted == 0) == (clock.ticks_left == 4)
    assert (test.best_clock, test.clocks[1].wins) == (4, test.own.wins)


@pytest.mark.parametrize("dump_at", [0, 1])
def test_a_better_clock_beats_bad_timing(dump_at):
    test = clock_test(kaos_agents.load(f"timed,dump_at={dump_at}", "super_kaos"), [4, 15], 1, 800)
    assert test.over_best.ci_high < 0


def test_the_clock_test_is_left_out_by_default_and_gives_no_verdict():
    assert dump_report("timed", games=4, positions=0, **SHORT).clock_test is None
    report = dump_report("timed", games=0, positions=0, clock_games=4, **SHORT)
    assert "learned_when" not in report.clock_test
    assert "Clock test:" in str(report)
    assert "learned" not in str(report)


class Remembering:
    """Plays at random among what it is shown. Its state is the last tick that it saw."""

    def __init__(self):
        self.seen = []

    def initial_state(self, n):
        return np.zeros(n, int)

    def act(self, observation, mask, rng, state):
        sand = hands.ticks_left(observation)
        assert ((state == sand + 1) | (sand == 5) | (sand == 0)).all()
        actions = (rng.random(mask.shape) * mask).argmax(axis=1)
        self.seen.append((observation.copy(), mask.copy(), actions))
        return actions, sand


@pytest.mark.parametrize(("bonus_from", "cards"), [(4, 3), (4, 1), (3, 2)])
def test_a_clock_hides_just_what_it_forbids_from_a_policy_with_memory(bonus_from, cards):
    game, policy = make_game("super_kaos", SHORT | {"bonus_from": bonus_from}), Remembering()
    clock = clocks.Clock(2, cards)
    clocks.play_match(
        policy, None, game, 200, 0, make_actor=lambda *made: clocks.ClockedActor(clock, *made)
    )
    seen, masks, actions = map(np.concatenate, zip(*policy.seen, strict=True))
    hand, sand = hands.hand_counts(seen), hands.ticks_left(seen)
    bound = (cards <= hand[:, 0]) & (hand[:, 0] < bonus_from) & (hand[:, 1] >= 3) & (sand > 0)
    dumped = hands.is_dump(hand, hands.offers_made(seen, actions))
    assert (dumped == (sand <= 2))[bound].all()
    assert (actions[bound] >= 256).any()
    assert (clock.decisions, clock.violations) == (bound.sum(), 0)
    both = masks[:, 0] & masks[:, 255]  # offering nothing holds, and offering all dumps
    assert (both == ~bound)[sand > 0].all()


def test_a_forbidden_action_is_replaced_and_counted():
    class Stubborn:
        def act(self, observation, mask, rng):
            return np.where(hands.ticks_left(observation) > 0, 0, mask.argmax(axis=1))

    never, at_once = clock_test(Stubborn(), [5], 1, 200, **SHORT | {"max_cycles": 300}).clocks
    assert (never.substituted, never.own_lead.gain) == (0, 0)
    assert 0 < at_once.substituted == at_once.decisions < never.decisions / 2


def test_several_policies_share_one_report_and_one_picture(tmp_path):
    names, short = ["timed,dump_at=1", "timed,dump_at=3"], "game.ticks_per_round=4"
    words = "--games", 400, "--positions", 2, "--clock-games", 6, "--set", short
    files = (
        "--picture",
        tmp_path / "t.svg",
        "--details-picture",
        tmp_path / "d.svg",
        "--records",
        tmp_path / "d.csv",
    )
    table = " ".join(printed("dump-report", *names, *words, *files).split())
    assert "timed,dump_at=3 3 (3 to 3) 3 (3 to 3) 3 (3 to 3)" in table
    assert table.count("Clock test:") == 2
    both = as_json("dump-report", *names, *words)
    assert both == [as_json("dump-report", name, *words) for name in names]
    assert [clock["ticks_left"] for clock in both[0]["clock_test"]["clocks"]] == [0, 1, 2, 3, 4]
    picture = (tmp_path / "d.svg").read_text()
    assert all(f"{name}: dump time {name[-1]}" in picture for name in names)
    assert picture.count("The clock test") == 1
    assert table.count("Timing tests:") == 1
    assert all(name in (tmp_path / "t.svg").read_text() for name in names)
    with (tmp_path / "d.csv").open() as file:
        assert {row["policy"] for row in csv.DictReader(file)} == set(names)


def test_a_mapping_names_the_policies_and_the_result_can_be_stored():
    result = dump_report({"a": "timed", "b": TIMED}, games=3, positions=0, clock_games=3, **SHORT)
    again = pickle.loads(pickle.dumps(result))
    assert json.loads(again.json_text()) == json.loads(result.json_text())
    test = again["b"].clock_test
    assert (test.own.games, test.over_never.gain) == (3, 0)
    assert test.over_never.ci_low < -0.5  # three games that agree prove nothing
    assert "games of the clock test were truncated" in str(again)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--clock-from", 4, "--clock-games", 1], "clock_from is 4"),
        (["--clock-from", 1], "give clock_games above 0"),
        (["--clock-games", -1], "clock_games is -1"),
        (["random"] * 10, "1 to 10 policies, not 11"),
    ],
)
def test_bad_input_is_named(words, cause):
    assert cause in refusal("dump-report", "random", *words)
