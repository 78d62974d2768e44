"""`kaos bench`: what it counts and what it times. No test depends on a real speed."""

import csv
import itertools
import os
import random
import sys

import numpy as np
import pytest

from command_line import TINY_RUN, as_json, printed, refusal
from kaos_env import spin_race_v0, super_kaos_v0
from kaos_env._core import make_game
from kaos_train._bench import batches, peers, pettingzoo_loops, rows, timing
from kaos_train._bench.metrics import format_compact
from kaos_train._bench.start_up import start_up_seconds

BRIEFLY = "--repeats", 2, "--seconds", 0.001
RACE = make_game("spin_race", {})
CHOOSING = random.Random, "randrange", 10_000


class Scripted(timing.Workload):
    """Takes a second a step, and makes the given numbers of agent-steps in it."""

    observation_label = "none"

    def __init__(self, name, rates, games=1, log=None):
        self.name, self.games = name, games
        self._rates, self._log = itertools.cycle(rates), [] if log is None else log

    def step(self):
        self._log.append(self.name)
        return next(self._rates), 1.0


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(batches, "_MAX_WARM_UP_STEPS", 128)
    monkeypatch.setattr(rows, "BATCH", 64)


@pytest.fixture
def run():
    return rows.BenchContext(3, 0, 10_000, {n: make_game(n, {}) for n in rows.TITLES}, lambda: None)


class Clock:
    """Stands still, but for the calls that are given a cost."""

    def __init__(self, monkeypatch, module):
        self.now, self._patch = 0, monkeypatch.setattr
        self._patch(module, "perf_counter", lambda: self.now)

    def charge(self, owner, name, cost):
        original = getattr(owner, name)

        def charged(*arguments):
            self.now += cost
            return original(*arguments)

        self._patch(owner, name, charged)


def spy(monkeypatch, module, name):
    """The positional arguments and the result of each call from now on."""
    calls, original = [], getattr(module, name)

    def noted(*arguments, **keywords):
        calls.append((arguments, original(*arguments, **keywords)))
        return calls[-1][1]

    monkeypatch.setattr(module, name, noted)
    return calls


def totals(side, steps):
    return tuple(np.sum([side.step() for _ in range(steps)], axis=0))


def test_sides_take_turns_in_changing_order_after_a_warm_up():
    log = []
    sides = Scripted("a", [9, 1, 2, 3], log=log), Scripted("b", [9, 4, 5, 6], log=log)
    rates = timing.time_alternately(sides, 3, 0, lambda: None)
    assert "".join(log) == "ab" + "ab" + "ba" + "ab"
    assert rates.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_ratio_is_the_median_of_the_ratios_within_each_repeat(run):
    ours, theirs = Scripted("a", [1, 10, 40, 90]), Scripted("b", [1, 10, 10, 45])
    row = rows.Comparison("a", "b", lambda _: ours, lambda _: theirs)
    [metric] = row("row", run)
    assert (metric.spread, metric.lower_is_better) == ((2, 1.5, 3), False)


def test_a_side_gets_its_best_batch_size(run):
    rates = {10: 5, 100: 9, 1000: 7, 10**6: 99}
    best = run.fastest(lambda games: Scripted("peer", [rates[games]], games), list(rates))
    assert best.games == 100
    assert run.rates_by_batch_size == {"peer": {10: 5, 100: 9, 1000: 7}}


def test_a_batch_counts_deciding_seats_and_leaves_out_the_choosing(monkeypatch):
    side, clock = batches.BatchWorkload(RACE, 200, 2), Clock(monkeypatch, batches)
    clock.charge(side.batch, "step", 1)
    clock.charge(batches, "random_actions", 1000)
    assert totals(side, 5) == (5 * 200, 5)
    assert not side.batch.events["illegal"].any()
    assert len(np.unique(side.batch.state_dict()["step_count"])) > 10


def test_the_copy_moves_all_that_the_batch_writes(monkeypatch):
    side = batches.BatchWorkload(RACE, 10, 1)
    copy = batches.CopyWorkload(side)
    side.step()
    copied = spy(monkeypatch, np, "copyto")
    assert copy.step()[0] == 10 * 4
    written = side.batch.observation, side.batch.action_mask
    for ((target, _), _), source in zip(copied, written, strict=True):
        assert (target == source).all()
        assert not np.shares_memory(target, source)


@pytest.mark.parametrize("flat", [False, True])
def test_the_parallel_loop_counts_no_waiting_seat_and_times_the_resets(monkeypatch, flat):
    env = spin_race_v0.parallel_env(max_cycles=5, illegal_actions="raise", flat_observation=flat)
    side, clock = (
        pettingzoo_loops.ParallelWorkload("race", env),
        Clock(monkeypatch, pettingzoo_loops),
    )
    for owner, name, cost in (env, "step", 1), (env, "reset", 100), CHOOSING:
        clock.charge(owner, name, cost)
    assert totals(side, 10) == (10, 10 + 2 * 100)


def test_the_aec_loop_counts_no_waiting_or_finished_seat(monkeypatch):
    env = spin_race_v0.env(max_cycles=5, illegal_actions="raise")
    side, clock = pettingzoo_loops.AECWorkload("race", env), Clock(monkeypatch, pettingzoo_loops)
    costs = (env, "step", 1), (env, "last", 1), (env, "reset", 100), CHOOSING
    for owner, name, cost in costs:
        clock.charge(owner, name, cost)
    turns = 4 * 5 + 4
    assert totals(side, turns) == (5, 2 * turns + 100)


def test_every_trading_seat_counts():
    side = pettingzoo_loops.ParallelWorkload("kaos", super_kaos_v0.parallel_env())
    assert totals(side, 15)[0] == 15 * 6


def test_growth_is_ours_divided_by_that_of_the_copy(run, monkeypatch):
    ours, copy = {1000: 8, 10_000: 4}, {1000: 16, 10_000: 2}
    monkeypatch.setattr(rows, "BatchWorkload", lambda _, n, threads: Scripted("a", [ours[n]], n))
    monkeypatch.setattr(rows, "CopyWorkload", lambda s: Scripted("b", [copy[s.games]], s.games))
    growth, memory = rows.ROWS["scaling"]("scaling", run)
    assert (growth.spread.median, growth.lower_is_better) == (2 / 8, True)
    assert 1 <= memory.spread.median <= 1.1
    outputs = 6 * (4 * run.games[rows.SUPER_KAOS].layout.size + 279)
    assert [outputs < size < 3 * outputs for size in run.bytes_per_game.values()] == [True] * 2


@pytest.mark.slow
def test_a_missing_peer_is_skipped_by_name(monkeypatch, tmp_path):
    for module in "pgx", "jaxmarl", "pyspiel", "pettingzoo.classic.rlcard_envs.leduc_holdem":
        monkeypatch.setitem(sys.modules, module, None)
    words = "bench", "--only", "pgx", "race", "aec", "openspiel", "jax", "threads", *BRIEFLY
    table = printed(*words, "--picture", tmp_path / "b.svg")
    for peer in "Pgx", "JaxMARL", "OpenSpiel", "PettingZoo classic":
        assert table.count(f"Skipped: {peer} is not installed") == 1
    assert (tmp_path / "b.svg").read_text().count(">skipped<") == 8
    figures = as_json(*words)["figures"]
    assert [figure["median"] is None for figure in figures] == [True] * 8 + [False]


def test_the_command_takes_settings_and_records_every_sample(tmp_path):
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    words = "bench", "--only", "copy", "parallel", *BRIEFLY, "--players", 5
    result = as_json(*words, "--records", tmp_path / "b.csv")
    assert result["settings"]["super_kaos_v0"]["num_players"] == 5
    assert len(result["figures"]) == 2
    for figure in result["figures"]:
        ours, theirs = figure["sides"]
        assert figure["samples"] == np.divide(ours["samples"], theirs["samples"]).tolist()
        assert ours["observation"].endswith("float32, mask of 279")
        assert not {"goal", "met"} & figure.keys()
    with (tmp_path / "b.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 2 * 3 * 2
    assert cores is None or os.sched_getaffinity(0) == cores


@pytest.mark.slow
def test_start_up_is_timed_in_a_new_process(monkeypatch):
    assert start_up_seconds(make_game("super_kaos", {"flat_observation": True})) > 0
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    with pytest.raises(RuntimeError, match="NUMBA_DISABLE_JIT is set"):
        start_up_seconds(make_game("super_kaos", {}))


@pytest.mark.slow
@pytest.mark.parametrize(("row", "opponent"), [("bots", "timed"), ("networks", "champion")])
def test_seated_games_count_the_learner_and_time_its_masks(run, monkeypatch, row, opponent):
    from kaos_train._bench import opponents

    side, clock = rows.ROWS[row].ours(run), Clock(monkeypatch, opponents)
    costs = (side.env, "step", 1), (side.env, "action_masks", 10), (opponents, "sample_actions", 99)
    for owner, name, cost in costs:
        clock.charge(owner, name, cost)
    assert totals(side, 3) == (3 * rows.BATCH, 3 * 11)
    assert [policy.name for policy in side.env.table.pool.policies] == [opponent]


@pytest.mark.slow
def test_the_learners_differ_in_their_class_alone(monkeypatch):
    from sb3_contrib import MaskablePPO

    from kaos_train._bench import learners

    monkeypatch.setattr(learners, "PRESET", TINY_RUN)
    built = spy(monkeypatch, learners, "build_model")
    game = make_game("kaos", {"ticks_per_round": 3})
    ours, stock = (learners.LearnerWorkload(stock, game) for stock in (False, True))
    ((our_config,), our_model), ((stock_config,), stock_model) = built
    assert type(stock_model) is MaskablePPO is not type(our_model)
    assert our_config == stock_config.model_copy(update={"torch_threads": 1})
    assert our_config.game.settings.ticks_per_round == 3
    assert totals(ours, 2)[0] == totals(stock, 2)[0] == 2 * 64


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "make", "counted"),
    [
        ("pgx", lambda: peers.PgxWorkload(8), range(800, 801)),
        ("pyspiel", peers.OpenSpielWorkload, range(40, 70)),
        ("rlcard", peers.leduc_aec, range(40, 70)),
    ],
)
def test_a_peer_plays_on_through_many_games(module, make, counted):
    pytest.importorskip(module)
    assert totals(make(), 100)[0] in counted


def test_figures_keep_three_digits():
    values = 0.617, 12.34, 999.6, 36_249, 7.7e6
    assert list(map(format_compact, values)) == ["0.62", "12.3", "1.00k", "36.2k", "7.70M"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--only", "pxg"], "did you mean 'pgx'"),
        (["--repeats", 0], "repeats is 0"),
        (["--seconds", "nan"], "seconds must be above 0 and at most 60; got nan"),
        (["--only", "race", "--players", 5], "no selected row plays that game"),
        (["--game", "kaos"], "does not support kaos_v0"),
        (["--set", "game.render_mode=human"], "does not render games"),
    ],
)
def test_bad_input_is_named(words, cause):
    assert cause in refusal("bench", *words)
