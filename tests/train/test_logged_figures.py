"""The figures that a run logs are those of the games that its network played."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.callbacks import BaseCallback

from command_line import TINY_RUN
from kaos_train._config import load_config
from kaos_train._learn.trainer import Trainer
from kaos_train._runs import format_recent_wins, learning_curve, read_checkpoint, read_history
from tiny_runs import train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("scratch_folder")]

FIXTURES = Path(__file__).parents[1] / "fixtures"
EQUALS = {
    "game": {"name": "spin_race", "num_players": 4},
    "network": {"layers": [8], "value_layers": [8]},
    "ppo": {"games": 512, "rollout_steps": 2, "learning_rate": 0, "epochs": 1},
    "league": {"opponents": {"latest": 1}},
}


class Games(BaseCallback):
    """The final infos of each game, and the step at which it began: None for an env's first."""

    def _on_training_start(self):
        self.began, self.ended = {}, []

    def _on_step(self):
        for env in np.flatnonzero(self.locals["dones"]):
            self.ended.append((self.began.get(env), self.locals["infos"][env]))
            self.began[env] = self.n_calls
        return True


def history(folder):
    return read_history(*read_checkpoint(folder))


def mean(rows, name):
    values, games = np.nan_to_num([[row[name], row["games/ended"]] for row in rows]).T
    return np.average(values, weights=games)


@pytest.mark.usefixtures("no_curves")
def test_only_whole_games_count_and_long_ones_as_much_as_short_ones():
    games = Games()
    rows = history(train(EQUALS, steps=512 * 24, callback=games))
    whole = sorted((pair for pair in games.ended if pair[0] is not None), key=lambda pair: pair[0])
    count = sum(row["games/ended"] for row in rows)
    due, last = [info for _, info in whole[:count]], whole[count - 1][0]
    assert 500 < count < len(whole)
    assert sum(began <= last for began in games.began.values()) <= 0.02 * count
    assert mean(rows, "games/win_rate") == pytest.approx(np.mean([i["is_success"] for i in due]))
    for name, key in ("rollout/ep_rew_mean", "r"), ("rollout/ep_len_mean", "l"):
        assert mean(rows, name) == pytest.approx(np.mean([info["episode"][key] for info in due]))

    usual = np.mean([info["episode"]["l"] for info in due])
    first = next(row for row in rows if row["games/ended"] > 30)
    first_to_end = [info["episode"]["l"] for began, info in games.ended if began is not None][:30]
    assert np.mean(first_to_end) < usual - 0.75  # the control
    assert first["rollout/ep_len_mean"] == pytest.approx(usual, abs=0.5)


def test_a_game_that_never_ends_does_not_stop_the_log():
    trainer = Trainer(load_config(EQUALS))
    trainer.start()
    (table,), step = trainer.tables, trainer.tables[0].step
    table.step = lambda actions: step(
        actions, (np.arange(512) > 0) | (trainer._monitors[0].began < 0)
    )
    rows = [trainer.advance() for _ in range(20)]
    assert trainer._monitors[0].began[0] < 12
    assert sum(row["games/ended"] for row in rows[-5:]) > 400


def test_equal_players_win_their_fair_share_of_the_decided_games():
    rows = history(train(EQUALS, steps=512 * 60, overrides=["game.max_cycles=22"]))
    ended, undecided = (sum(row[f"games/{n}"] for row in rows) for n in ("ended", "undecided"))
    assert 0.3 < undecided / ended < 0.8
    (ratio,) = learning_curve(rows, 1).times_fair_share
    assert ratio == pytest.approx(1, abs=0.12)
    assert mean(rows, "games/win_rate") == pytest.approx(ratio / 4 * (1 - undecided / ended))
    last = rows[-1]
    assert last["league_times_fair_share/latest"] == pytest.approx(last["games/times_fair_share"])
    assert last["league_undecided/latest"] == pytest.approx(last["games/truncated"])
    shown = (
        f"{last['games/times_fair_share']:.2f} x fair share, {last['games/truncated']:.0%} undec"
    )
    assert shown in format_recent_wins([last])


def test_with_no_decided_game_there_is_no_ratio():
    folder = train(TINY_RUN, overrides=["game.max_cycles=2"])
    *_, last = csv.DictReader((folder / "progress.csv").read_text("utf-8-sig").splitlines())
    assert (last["games/win_rate"], last["games/times_fair_share"]) == ("0.0", "")
    assert last["games/undecided"] == last["games/ended"] != "0"
    assert format_recent_wins(history(folder)) == "100% undecided"


def test_the_rows_of_version_0_2_get_the_fair_share_of_the_decided_games():
    names = ["steps", "games/ended", "games/times_fair_share", "games/truncated"]
    rows = np.array([[1, 8, 0.25, 0.75], [2, 3, 0, 1], [3, 0, np.nan, np.nan]])
    read = read_history({"history": rows}, {"metrics": names})
    assert [row["games/undecided"] for row in read] == [6, 3, 0]
    np.testing.assert_equal([row["games/times_fair_share"] for row in read], [1, np.nan, np.nan])


def test_an_older_run_resumes_with_its_rows_and_the_new_columns():
    folder = Path(shutil.copytree(FIXTURES / "run_1_mlp", "run"))
    before = history(folder)
    train(resume=folder, steps=before[-1]["steps"] * 8)
    after = history(folder)
    np.testing.assert_equal(after[: len(before)], before)
    assert after[-1]["train/learning_rate"] == before[-1]["train/learning_rate"]
    assert 3 < mean(after[len(before) :], "rollout/ep_len_mean") < 12
