"""What SB3's callbacks and experiment trackers find, beside stock MaskablePPO with a monitor."""

import copy
import threading
from pathlib import Path

import pytest
from stable_baselines3.common import callbacks, logger
from stable_baselines3.common.vec_env import VecMonitor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from every_game import same
from kaos_train._learn import build_model
from tiny_runs import metric, state, train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("scratch_folder", "no_curves")]

RACE = {
    "game": {"name": "spin_race", "progress_reward": 0.1},
    "steps": 768,
    "network": {"layers": [8], "value_layers": [8]},
    "ppo": {"games": 16, "rollout_steps": 16, "minibatch": 256},
    "league": {"opponents": {"random": 1}},
}


class Spy(callbacks.BaseCallback, logger.KVWriter):
    def _on_training_start(self):
        self.logger.output_formats.append(self)
        self.found = {"at the start": set(self.locals), "logged": set(), "filled": []}
        self.steps, self.kept = [], []

    def write(self, key_values, key_excluded, step=0):
        self.found["logged"] |= key_values.keys()

    def _on_step(self):
        self.found["locals"] = self.locals.keys() - {"idx", "done", "terminal_obs"}
        self.found["filled"].append(self.model.rollout_buffer.size())
        self.steps.append([self.locals[name] for name in ("rewards", "infos")])
        return True

    def _on_rollout_end(self):
        buffer = self.model.rollout_buffer
        self.found["of the last update"] = set(self.logger.name_to_value)
        arrays = buffer.rewards, buffer.observations, self.locals["values"].numpy()
        self.kept.append((arrays, copy.deepcopy(arrays)))
        (samples,) = buffer.get()
        self.found["filled"].append((buffer.full, [(t.shape, len(t)) for t in samples]))


def test_a_callback_finds_what_it_finds_under_stock_sb3():
    ours, stock, model = Spy(), Spy(), build_model(RACE, stock=True)
    folder = train(RACE, callback=ours)
    model.set_env(VecMonitor(model.env))
    model.learn(RACE["steps"], stock)
    assert ours.found.pop("filled") == stock.found.pop("filled")
    assert {"rollout/ep_rew_mean", "time/fps", "train/clip_range"} < stock.found["logged"]
    for name, keys in stock.found.items():
        assert keys <= ours.found[name], name
    assert all(same(*pair) for pair in ours.kept)
    assert ours.model.ep_info_buffer[0].keys() == model.ep_info_buffer[0].keys()
    assert same(state(folder), state(train(RACE)))


@pytest.mark.parametrize(
    "more",
    [[], ["league.settings.track=[..............., ..G............]", "league.learner_seats=2"]],
)
def test_an_episode_has_its_rewards_also_across_a_resume(more):
    first, second = Spy(), Spy()
    folder = train(RACE, overrides=more, steps=512, callback=first)
    train(resume=folder, steps=1024, callback=second)
    running, whole = {}, []
    for rewards, infos in first.steps + second.steps:
        for env, info in enumerate(infos):
            running.setdefault(env, []).append(rewards[env])
            assert ("episode" in info) == ("terminal_observation" in info)
            if episode := info.get("episode"):
                own = running.pop(env)
                assert (episode["r"], episode["l"]) == pytest.approx((sum(own), len(own)), abs=1e-5)
                whole += [episode] * (not info["is_partial"])
    buffer = list(first.model.ep_info_buffer)
    assert buffer
    assert any(buffer == whole[start : start + len(buffer)] for start in range(len(whole)))


def test_sb3s_own_callbacks_work():
    saving = callbacks.EveryNTimesteps(100, callbacks.CheckpointCallback(1, "models"))
    enough = callbacks.StopTrainingOnMaxEpisodes(2)
    folder = train(RACE, steps=10_000, callback=[callbacks.LogEveryNTimesteps(100), saving, enough])
    assert state(folder)[1]["steps"] == 256
    assert Path("models/rl_model_112_steps.zip").is_file()


def test_a_tracker_finds_the_log_and_a_callback_can_write_anything_to_it(monkeypatch):
    class Writes(callbacks.BaseCallback):
        def _on_step(self):
            self.logger.record("mine/values", self.locals["values"])
            self.logger.record("mine/text", "hello")
            return isinstance(self.logger.output_formats[0], logger.TensorBoardOutputFormat)

    found, usual = [], EventFileWriter.__init__
    monkeypatch.setattr(
        EventFileWriter, "__init__", lambda s, at, *a: found.append(at) or usual(s, at, *a)
    )
    threads = set(threading.enumerate())
    folder = train(RACE, callback=Writes())
    assert found == [str(folder / "tensorboard")]
    assert set(threading.enumerate()) <= threads
    board = EventAccumulator(found[0]).Reload()
    assert board.Histograms("mine/values")[-1].step == 768
    assert board.Tensors("mine/text/text_summary")
    logged = [event.value for event in board.Scalars("rollout/ep_rew_mean")]
    assert logged == pytest.approx(metric(folder, "rollout/ep_rew_mean")[-len(logged) :])


def test_the_log_of_a_run_that_crashed_and_resumed_has_each_step_once():
    class Crash(callbacks.BaseCallback):
        def _on_step(self):
            assert self.num_timesteps < 1100
            return True

    folder = train(RACE, steps=512)
    with pytest.raises(AssertionError):
        train(resume=folder, steps=1536, callback=Crash())
    train(resume=folder, steps=1536)
    events = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("train/value_loss")
    assert [event.step for event in events] == list(range(256, 1537, 256))


def test_what_a_callback_sets_overrules_the_schedule():
    class Set(callbacks.BaseCallback):
        def _on_step(self):
            if self.num_timesteps == 272:
                self.model.ent_coef, self.model.lr_schedule = 0.5, lambda _: 0.125
            return True

    folder = train(RACE, callback=Set())
    assert metric(folder, "train/entropy_weight").tolist() == [0.02, 0.5, 0.5]
    assert metric(folder, "train/learning_rate").tolist() == [2e-3, 0.125, 0.125]
