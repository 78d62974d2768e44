"""The timing test, held against policies that must pass it and policies that must fail it."""

import itertools
import json
import pickle
import re
import signal
import threading

import numpy as np
import pytest
from matplotlib.figure import Figure

import kaos_agents
import kaos_env
from every_game import Idle, rows_of
from kaos_agents._core import Network
from kaos_agents.kaos import _hands as hands
from kaos_env._base import View
from kaos_env._core import make_game
from kaos_train import dump_report
from kaos_train._dump import played, timing
from kaos_train._dump.positions import fixed_positions
from kaos_train._dump.verdict import decide_verdict

pytestmark = pytest.mark.slow

GAME = make_game("super_kaos", {})
SHORT = {"num_players": 4, "ticks_per_round": 5, "max_cycles": 40}
TIME = slice(kaos_env.layout("kaos")["ticks_left"].start, kaos_env.layout("kaos")["sand"].stop)


def load(name, **settings):
    return kaos_agents.load(name, "super_kaos", **settings)


def report_of(policy, games=1000, **options):
    return dump_report(policy, games=games, positions=0, **options)


class Misreading:
    """Plays a policy that reads `change(ticks)` from the hourglass."""

    def __init__(self, name, change):
        self.policy, self.change = load(name), change

    def act(self, observation, mask, rng):
        ticks = hands.ticks_left(observation)
        shown = np.where(ticks > 0, self.change(ticks), 0)
        return self.policy.act(hands.with_ticks_left(observation, shown, GAME), mask, rng)


def with_the_hourglass_hidden(name):
    network = load(name)
    config = network.config.model_copy(update={"hide": ("ticks_left", "sand")})
    return Network(network.trained_on, config, network.arrays)


@pytest.mark.parametrize(
    "rules",
    [
        {},
        {"penalty_steps": 0},
        {"penalty_steps": 6, "redeal": "each_round"},
        {"sand_spread": 4},
        {"ticks_per_round": 24},
        {"num_players": 8},
        {"bonus_from": 3, "num_players": 5},
    ],
    ids=str,
)
def test_timed_passes_under_any_rules(rules):
    test = report_of("timed", 2000, **rules).timing_test
    assert (test.dump_rate_early, test.dump_rate_late) == (0, 1)
    assert 0 < test.win_gain.ci_low < test.win_gain.gain < test.win_gain.ci_high
    assert test.win_gain.gain == pytest.approx(test.true_time.win_rate - test.wrong_time.win_rate)
    assert test.learned_when is True


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: "cautious", id="cautious"),
        pytest.param(lambda: "gambler", id="gambler"),
        pytest.param(lambda: "random", id="random"),
        pytest.param(lambda: with_the_hourglass_hidden("champion_v1"), id="hidden"),
        pytest.param(lambda: Misreading("champion_v1", lambda _: 8), id="frozen"),
    ],
)
def test_a_policy_whose_dumps_ignore_the_time_fails(make):
    test = report_of(make()).timing_test
    assert test.decisions > 100
    assert test.dump_rate_early == pytest.approx(test.dump_rate_late, abs=0.02)
    assert (test.verdict, test.learned_when) == ("not learned", False)


def test_a_bot_that_dumps_early_and_holds_late_fails():
    test = report_of(Misreading("timed,dump_at=8", lambda ticks: 16 - ticks)).timing_test
    assert (test.dump_rate_early, test.dump_rate_late, test.verdict) == (1, 0, "not learned")
    assert test.reason == "it dumps less as the time runs out"


def test_a_policy_fails_if_it_needs_the_time_for_something_other_than_dumping():
    class Sulking:
        """Always dumps. At an impossible time, it dumps by offering its whole hand."""

        policy = load("timed,dump_at=15")

        def initial_state(self, n):
            return np.zeros((n, 2), int)

        def act(self, observation, mask, rng, state):
            ticks = hands.ticks_left(observation)
            upset = state[:, 1] | (state[:, 0] > 1) & (ticks != state[:, 0] - 1)
            actions = np.where(upset & (ticks > 0), 255, self.policy.act(observation, mask, rng))
            return actions, np.stack([ticks, upset], axis=1)

    test = report_of(Sulking()).timing_test
    assert test.win_gain.ci_low > 0
    assert (test.dump_rate_early, test.dump_rate_late, test.learned_when) == (1, 1, False)


def test_dumping_at_the_last_tick_does_not_make_up_for_holding_before_it():
    class Scheduled:
        """The champion, made to dump with 9 or more ticks left and with 1, and else to hold."""

        policy = load("champion_v1")

        def act(self, observation, mask, rng):
            ticks = hands.ticks_left(observation)[:, None]
            allowed = mask * (hands.dumping_actions(observation) == ((ticks >= 9) | (ticks == 1)))
            bound = hands.is_trading_with_penalty_hand(observation, GAME.variant) & allowed.any(
                axis=1
            )
            return self.policy.act(observation, np.where(bound[:, None], allowed, mask), rng)

    test = report_of(Scheduled(), 2000).timing_test
    assert test.dump_rise.ci_low > 0.05
    assert test.win_gain.ci_low > 0
    assert (test.verdict, "falls by more" in test.reason) == ("not learned", True)


def test_a_policy_with_memory_fails_if_only_an_impossible_time_changes_its_dumps():
    class Surprised:
        """Dumps at once, unless it is shown more time than it has counted."""

        dumping, holding = load("cautious"), load("gambler")

        def initial_state(self, n):
            return np.zeros(n, int)

        def act(self, observation, mask, rng, state):
            ticks, seen = hands.ticks_left(observation), (observation, mask, rng)
            surprised = ticks > 15 - state % 15
            actions = np.where(surprised, self.holding.act(*seen), self.dumping.act(*seen))
            return actions, state + (ticks > 0)

    test = report_of(Surprised()).timing_test
    assert test.dump_rise.ci_low > 0.05
    assert test.win_gain.ci_low > 0
    assert (test.played_early.rate, test.played_late.rate) == (1, 1)
    assert (test.verdict, "in normal play" in test.reason) == ("not shown", True)


def test_a_policy_fails_if_its_timing_wins_nothing():
    class Losing:
        """Dumps as `timed` does, and otherwise offers its whole hand."""

        policy = load("timed")

        def act(self, observation, mask, rng):
            own = hands.is_trading_with_penalty_hand(observation, GAME.variant) | (
                mask[:, 255] == 0
            )
            return np.where(own, self.policy.act(observation, mask, rng), 255)

    test = report_of(Losing()).timing_test
    assert test.dump_rise.ci_low > 0.9
    assert (test.verdict, test.reason) == ("not learned", "it wins almost no games")

    test["true_time"] = View(games=9000, truncated=0, win_rate=0.3, ci_low=0.29, ci_high=0.31)
    assert decide_verdict(test, is_recurrent=False, default_opponents=True) == (
        "not learned",
        "seeing the true time does not clearly help it to win",
    )


@pytest.mark.parametrize(
    ("policy", "options", "verdict", "reason"),
    [
        ("timed", {"against": "champion_v1", "games": 400}, "too few games", "more than 400"),
        ("champion_v1", {"against": "random", "games": 500}, "not shown", "almost every game"),
        ("timed", {"max_cycles": 40}, "not shown", "truncated"),
    ],
)
def test_a_table_at_which_the_wins_cannot_tell_does_not_deny_the_timing(
    policy, options, verdict, reason
):
    report = report_of(policy, **options)
    assert report.timing_test.verdict == verdict
    assert reason in report.summary().splitlines()[0]


def test_a_blind_policy_passes_in_at_most_5_of_100_seeds():
    """It draws its own random numbers, so its answers to the same hand differ by chance."""

    class Blind(Misreading):
        own_rng = np.random.default_rng(0)

        def act(self, observation, mask, rng):
            return super().act(observation, mask, self.own_rng)

    blind, game = Blind("timed", lambda t: Blind.own_rng.integers(1, 9, len(t))), GAME
    tests = [
        timing.timing_test(blind, game, "timed", 60, seed, lambda _: None)[1] for seed in range(60)
    ]
    assert len({test.dump_rise.gain for test in tests}) == 60
    assert np.mean([test.learned_when for test in tests]) <= 0.05
    assert np.mean([test.dump_rise.ci_low > 0 for test in tests]) <= 0.05
    assert np.mean([test.win_gain.ci_low > 0 for test in tests]) <= 0.05


def test_the_rise_is_not_overstated_even_if_all_decisions_of_a_game_are_alike():
    rng, by_game, by_decision = np.random.default_rng(0), [], []
    for _ in range(2000):
        games = np.arange(80).repeat(rng.geometric(0.1, 80))
        rises = (rng.random(80) < 0.3)[games].astype(float)
        by_game.append(timing._mean_by_game(rises, games))
        by_decision.append(timing._mean_by_game(rises, np.arange(len(games))))
    assert np.mean([rise.ci_low > 0.3 for rise in by_game]) < 0.025
    assert np.mean([rise.ci_low <= 0.3 <= rise.ci_high for rise in by_game]) > 0.9
    assert np.mean([rise.ci_low > 0.3 for rise in by_decision]) > 0.2


@pytest.mark.parametrize("games", [1, 12])
def test_too_few_games_are_called_so(games):
    report = report_of("timed", games)
    assert (report.timing_test.verdict, report.timing_test.learned_when) == ("too few games", False)
    assert report.summary().startswith("Too few games to tell")


def test_a_policy_that_never_leaves_the_start_gets_no_figures(tmp_path):
    report = report_of(Idle(), 20, against=Idle(), max_cycles=10)
    assert np.isnan(report.timing_test.dump_rate_late)
    assert json.loads(report.json_text())["timing_test"]["learned_when"] is False
    report.save_picture(tmp_path / "t.svg")
    assert "It never had a hand in which" in report.summary()
    assert "nan" not in str(report) + "".join(
        re.findall(">(.*)</text", (tmp_path / "t.svg").read_text())
    )


def test_a_round_of_one_tick_has_no_timing():
    test = report_of("timed", 50, ticks_per_round=1).timing_test
    assert (test.verdict, test.win_gain.gain, test.learned_when) == ("not testable", 0, False)


@pytest.mark.parametrize("rules", [{"penalty_steps": 0}, {"board": [["glass", "teddy"]] * 4}])
def test_where_no_pawn_can_go_back_all_penalty_hands_are_used(rules):
    report = report_of("timed", 40, **SHORT | rules)
    assert report.timing_test.decisions == len(rows_of(report)) > 0
    assert report.dump_time == report.stays.dump_time
    assert not report.goes_back.played


class Counting:
    """Plays `timed`, by its own count of the ticks or by the hourglass."""

    policy = load("timed")

    def __init__(self, reads_the_hourglass):
        self.reads_the_hourglass = reads_the_hourglass

    def initial_state(self, n):
        return np.zeros(n, int)

    def act(self, observation, mask, rng, state):
        trading = hands.ticks_left(observation) > 0
        if not self.reads_the_hourglass:
            observation = hands.with_ticks_left(observation, (15 - state % 15) * trading, GAME)
        return self.policy.act(observation, mask, rng), state + trading


def test_a_policy_with_memory_passes_by_the_hourglass_and_is_not_shown_by_its_own_count():
    reading, counting = (report_of(Counting(reads)) for reads in (True, False))
    assert rows_of(reading) != rows_of(counting)
    assert reading.played == counting.played  # the questions did not advance its count
    assert (reading.timing_test.verdict, counting.timing_test.verdict) == ("learned", "not shown")
    assert "The test cannot tell" in counting.summary()
    assert counting.timing_test.learned_when is False


def test_the_questions_leave_a_memory_of_python_objects_alone():
    class Listing:
        def initial_state(self, n):
            return np.fromiter(([] for _ in range(n)), object, n)

        def act(self, observation, mask, rng, state):
            for seen in state:
                seen.append(1)
                assert len(seen) <= SHORT["max_cycles"]
            return mask.argmax(axis=1), state

    assert report_of(Listing(), 20, **SHORT).timing_test.curves["stays"][0].count > 0


def test_the_questions_do_not_change_the_games(monkeypatch):
    monkeypatch.setattr(played, "GAMES_PER_BATCH", 25)
    asked, plain = (report_of("champion", 60, timing_test=on) for on in (True, False))
    assert str(asked.played) == str(plain.played)
    assert (asked.timing_test.true_time.games, plain.timing_test) == (60, None)


def test_a_blind_network_plays_the_very_same_games_with_a_wrong_time(monkeypatch):
    monkeypatch.setattr(played, "GAMES_PER_BATCH", 70)
    test = report_of(Misreading("champion_v1", lambda _: 8), 200).timing_test
    assert test.true_time == test.wrong_time
    assert test.true_time.wins > 50
    assert test.dump_rise.gain == 0


@pytest.mark.parametrize("ticks", [7, 15, 40])
def test_a_changed_time_is_what_the_engine_shows_at_that_time(ticks):
    game = make_game("super_kaos", {"ticks_per_round": ticks})
    positions, seen = fixed_positions(game, 3), {}
    batch = kaos_env.Batch(game, len(positions))
    for left in range(1, ticks + 1):
        positions.set_up(batch, left, seed=0)
        seen[left] = batch.observation[:, 0].copy()
        assert (hands.with_ticks_left(seen[1], left, game) == seen[left]).all()


def test_only_the_time_is_wrong_and_only_in_penalty_hands():
    class Recording:
        def act(self, observation, mask, rng):
            self.seen = observation
            return mask.argmax(axis=1)

    batch, policy = kaos_env.make_batch("super_kaos", 500), Recording()
    batch.reset(0)
    batch.step(np.zeros((500, 6), int))
    true, masks = np.vstack(batch.observation), np.vstack(batch.action_mask)
    actor = timing.WrongTimeActor(0, policy, len(true), GAME)
    actor.act(np.arange(len(true)), true, masks, np.random.default_rng(0))
    changed, facing = policy.seen != true, hands.is_trading_with_penalty_hand(true, GAME.variant)
    assert (changed[:, TIME].all(axis=1) == facing).all()
    assert changed.sum() == 2 * facing.sum()
    assert set(hands.ticks_left(policy.seen[facing])) == set(range(1, 16)) - {14}


def test_the_figures_can_be_computed_again_from_the_rows():
    report = report_of("champion", 100)
    test, rows = report.timing_test, [row for row in rows_of(report) if row["goes_back"]]
    early = [row[f"dumped_if_shown_{ticks}"] for row in rows for ticks in range(8, 16)]
    assert test.dump_rate_early == pytest.approx(np.mean(early))
    assert test.dump_rate_late == pytest.approx(np.mean([row["dumped_if_shown_1"] for row in rows]))
    assert test.dump_rise.gain == pytest.approx(test.dump_rate_late - test.dump_rate_early)
    assert test.dump_rate_late_ci_low < test.dump_rate_late < test.dump_rate_late_ci_high


def test_the_report_opens_with_three_lines_and_its_picture_is_one_panel():
    report = pickle.loads(pickle.dumps(report_of("timed")))
    first, second, third, empty = str(report).splitlines()[:4]
    assert report.summary().splitlines() == [first, second, third]
    assert str(report).splitlines()[-1] == first
    assert (first, empty) == ("timed has learned when to dump.", "")
    assert "0% of the time when shown 8 to 15 ticks left, and 100% when shown the last" in second
    assert f"wins {report.timing_test.true_time.win_rate:.1%}" in third
    report.draw(figure := Figure())
    (axes,) = figure.axes
    assert list(axes.lines[0].get_ydata()) == [1] * 4 + [0] * 11
    assert axes.xaxis_inverted()


def test_a_comparison_opens_with_the_lines_of_each_policy():
    result = report_of(["timed", "cautious"], 20, **SHORT)
    assert str(result).splitlines()[:7] == result.summary().splitlines()


def test_a_name_stays_text_in_the_lines_and_the_picture(tmp_path):
    result = report_of({"_a\x1b[2J": "timed", "$b$ [red]": "cautious"}, 5, **SHORT)
    result.save_picture(tmp_path / "t.svg")
    for text in result.summary(), str(result), (tmp_path / "t.svg").read_text():
        assert ("_a\\x1b[2J" in text, "$b$ [red]" in text) == (True, True)


def test_threads_change_no_result_and_never_call_a_users_policy(monkeypatch):
    threads, play_out = set(), played._play_out

    def noting_the_thread(*arguments):
        threads.add(threading.get_ident())
        return play_out(*arguments)

    monkeypatch.setattr(played, "_play_out", noting_the_thread)
    monkeypatch.setattr(played, "GAMES_PER_BATCH", 20)
    monkeypatch.setattr(played, "cores", lambda: 1)
    alone = report_of("champion_v1", 160).json_text()
    monkeypatch.setattr(played, "cores", lambda: 3)
    own = Misreading("timed", lambda ticks: ticks)
    report_of(own, 60)
    report_of("timed", 60, against=own)
    assert threads == {threading.get_ident()}
    assert report_of("champion_v1", 160).json_text() == alone
    assert len(threads) > 1


def test_an_interruption_does_not_wait_for_the_remaining_batches(monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setattr(played, "GAMES_PER_BATCH", 20)
    monkeypatch.setattr(played, "cores", lambda: 2)
    finished, calls = [], itertools.count()

    def advance(games):
        finished.append(games)
        if next(calls) == 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        played.play_games(load("timed"), GAME, load("timed"), 4000, 0, advance)
    assert sum(finished) < 2000


def test_the_search_accepts_a_changed_time():
    test = report_of("search,rollouts=1,width=2", 3, max_cycles=40).timing_test
    assert sum(curve[0].count for curve in test.curves.values()) > 0
