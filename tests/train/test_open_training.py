"""Leagues over settings, schedules, users' opponents, callbacks, starts, devices and shards."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import kaos_agents
import kaos_train
from command_line import TINY_RULES, TINY_RUN, printed, refusal
from every_game import Idle, same, ticks_left
from kaos_train._config import load_config
from kaos_train._learn.hardware import checked_device
from kaos_train._learn.trainer import Trainer
from kaos_train._sweep.planning import plan
from tiny_runs import LEAGUE_RUN, TWO_TABLES, metric, resumes_exactly, state, train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("scratch_folder", "no_curves")]

SUPER_KAOS = ["game.name=super_kaos", "game.bonus_from=3", "league.players=[3, 4]"]


def trainer(*overrides, **arguments):
    made = Trainer(load_config(TINY_RUN, overrides), **arguments)
    made.start()
    return made


def shares(folder):
    entries = json.loads(Path(folder, "opponents.json").read_text())["opponents"]
    return {entry["group"]: entry["share"] for entry in entries}


@pytest.mark.parametrize(
    "overrides",
    [
        [*SUPER_KAOS, "league.settings={ticks_per_round: [4, 9], penalty_steps: [2, 0]}"],
        [
            "game={name: spin_race, num_players: 2, track: '......'}",
            "league.settings.track=['......', '..G.....']",
        ],
        [
            "ppo.shaping={progress_reward: [0, 1], card_reward: [1, 0]}",
            "league.opponents={random: [1, 0], earlier: [0, 1]}",
        ],
    ],
    ids=["rules", "tracks", "schedules"],
)
def test_it_resumes_exactly(overrides):
    resumes_exactly(*overrides)


def test_it_plays_every_setting_and_player_count_under_its_own_cap():
    varied = "league.settings.ticks_per_round=[5, 30]", "league.players=[2, 3]"
    learner = trainer(*varied, "league.max_cycles=100")
    games = [batch.get_game() for table in learner.tables for batch in table.batches]
    played = [(g.settings.ticks_per_round, g.num_players, g.max_cycles) for g in games]
    assert sorted(played) == [(5, 2, 100), (5, 3, 100), (30, 2, 200), (30, 3, 200)]
    learner.advance()
    longest = np.max([ticks_left(step) for step in learner.model.rollout_buffer.observations], 0)
    assert (longest > 5).tolist() == [False] * 4 + [True] * 4


def test_bots_and_a_users_function_know_the_rules_of_their_own_game():
    learner = trainer(
        *SUPER_KAOS, "league.settings.sand_spread=[0, 3]", "league.opponents={timed: 1}"
    )
    dumps = {
        t.game.settings.sand_spread: t.pool.policies[0].parameters.dump_at for t in learner.tables
    }
    assert dumps[0] < dumps[3]
    views = set()

    def mine(view, action_mask, rng):
        views.add((view.rules["ticks_per_round"], view.ticks_left > 4))
        return action_mask.argmax()

    overrides = ["league.settings.ticks_per_round=[4, 30]", "league.opponents={mine: 1}"]
    train(
        TINY_RUN, overrides=overrides, steps=64, opponents={"mine": kaos_agents.from_function(mine)}
    )
    assert (30, True) in views
    assert (4, True) not in views


def test_a_sweep_tells_a_growing_cap_from_a_fixed_one():
    varied = load_config(TINY_RUN, ["league.settings.ticks_per_round=[4, 30]"])
    caps = "league.max_cycles=900", "game.max_cycles=900"
    assert len({plan(load_config(varied, [cap]), [0], {}, [])[0].name for cap in caps}) == 2


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("league.settings.tick_per_round=[4]", "did you mean 'ticks_per_round'"),
        ("league.settings.ticks_per_round=4", "give a list"),
        ("league.settings.ticks_per_round=[4, 0]", "ticks_per_round"),
        ("league.settings.num_players=[4]", "league.players"),
        ("league.settings.card_reward=[1]", "unknown rule"),
        ("ppo.shaping.ticks_per_round=[1, 2]", "unknown shaping setting"),
        ("ppo.shaping.shaping_gamma=[1, 2]", "shaping_gamma"),
        ("league.opponents={bots: [1, 0]}", "at every point of the schedules"),
        ("league.opponents={bots: [1, 0, 1], random: [1, 1, 0, 1, 1]}", "at every point"),
        ("ppo.shards=0", "shards"),
        ("network.critic=truth", "critic"),
        ("start_from=collector", "not a network"),
    ],
)
def test_a_bad_key_is_refused_by_its_place(override, cause):
    with pytest.raises(ValueError, match=f"^--set {override.partition('=')[0]}=.*{cause}"):
        load_config(TINY_RUN, [override])


@pytest.mark.parametrize("key", ["card_reward", "progress_reward"])
def test_scheduled_shaping_pays_as_the_games_own_setting(key):
    def rewards(override):
        learner = trainer(override, "ppo.learning_rate=0", "steps=128")
        paid = []
        for _ in range(3):
            learner.advance()
            paid.append(learner.model.rollout_buffer.rewards.copy())
        return paid

    scheduled = rewards(f"ppo.shaping.{key}=[2, 0]")
    fixed = [rewards(f"game.{key}={weight}") for weight in (2, 1, 0)]
    for rollout in range(3):
        matches = [np.allclose(scheduled[rollout], paid[rollout]) for paid in fixed]
        assert np.flatnonzero(matches).tolist() == [rollout]


def test_the_seats_follow_the_schedules_of_the_shares():
    overrides = ["league.opponents={random: [1, 0], bots: [0, 1]}", "ppo.schedule_steps=128"]
    folder = train(TINY_RUN, overrides=[*overrides, "game.max_cycles=8"], steps=320)
    shares = metric(folder, "league_seats/random")
    assert shares[np.isfinite(shares)][[0, -1]].tolist() == [1, 0]


class Last:
    def act(self, observation, action_mask, rng):
        return action_mask.cumsum(axis=1).argmax(axis=1)


def test_an_object_takes_a_names_share_and_must_be_given_again():
    league = "league.opponents={mine: 1, latest: 3}"
    folder = resumes_exactly(league, opponents={"mine": Idle()})
    assert shares(folder) == {"mine": 0.25, "latest": 0.75}
    with pytest.raises(ValueError, match=r"Give it again: opponents=\{'mine': policy\}"):
        train(resume=folder, steps=512)
    with pytest.raises(ValueError, match="the opponent mine differs"):
        train(resume=folder, steps=512, opponents={"mine": Last()})
    for name in "stranger", "bots":
        with pytest.raises(ValueError, match=f"given for '{name}', but that name has no share"):
            train(TINY_RUN, opponents={name: Idle()})
    with pytest.raises(ValueError, match="is not a policy"):
        train(TINY_RUN, overrides=[league], opponents={"mine": "random"})


@pytest.mark.usefixtures("tiny_yaml")
def test_the_command_line_names_the_opponents():
    def league(*words):
        printed("train", *words, "--games", 0, "--steps", 64, "--out", out := f"run{len(runs)}")
        runs.append(out)
        return shares(out)

    mine, runs = "every_game:Idle", []
    Path("mine.yaml").write_text(
        json.dumps(TINY_RUN | {"league": {"opponents": {mine: 1, "latest": 3}}})
    )
    assert league("tiny.yaml", "--opponents", "latest") == {"latest": 1}
    assert league("tiny.yaml", "--opponents", "latest", mine) == {"latest": 0.5, mine: 0.5}
    assert league("mine.yaml", "--opponents", mine) == {mine: 0.25, "latest": 0.75}
    assert league("tiny.yaml", "--set", f"league.opponents={{'{mine}': 2}}") == {mine: 1}
    assert "'random', which is not in the league" in refusal(
        "train", "mine.yaml", "--opponents", mine, "random"
    )
    assert f"--opponents {mine}" in refusal("train", "--resume", runs[-1])
    assert "is not in" in refusal("train", "--resume", runs[-1], "--opponents", mine, "random")
    printed("train", "--resume", runs[-1], "--opponents", mine, "--steps", 128, "--games", 0)


@pytest.mark.parametrize("name", ["trap:Bot", "champion,network=trap:Net"])
def test_a_config_file_imports_nothing(name):
    Path("trap.py").write_text("open('sprung', 'w').close()")
    Path("run.yaml").write_text(json.dumps(TINY_RUN | {"league": {"opponents": {name: 1}}}))
    assert f"kaos train --opponents {name}" in refusal("train", "run.yaml")
    assert not Path("sprung").exists()


class StopAt(BaseCallback):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps

    def _on_step(self):
        self.logger.record("mine/games", len(self.locals["dones"]))
        return self.num_timesteps < self.steps


def test_a_callback_finds_the_stock_locals():
    class Reader(BaseCallback):
        def _on_step(self):
            names = "n_steps obs_tensor action_masks actions values log_probs new_obs rewards dones"
            self.found = [(type(self.locals[n]), np.shape(self.locals[n])) for n in names.split()]
            return False

    readers = {stock: Reader() for stock in (False, True)}
    for stock, reader in readers.items():
        trainer(stock=stock).model.learn(1, reader)
    assert readers[False].found == readers[True].found


@pytest.mark.parametrize("more", [[], ["network.memory=4", "network.critic=state", *TWO_TABLES]])
@pytest.mark.filterwarnings("ignore:Training and eval env")
def test_callbacks_see_the_run_and_can_stop_it_but_do_not_change_it(more):
    def callbacks():
        envs = kaos_train.make_vec_env("kaos", 2, seed=0, max_cycles=5, **TINY_RULES)
        measure = MaskableEvalCallback(envs, n_eval_episodes=2, eval_freq=10, warn=False, verbose=0)
        return [CheckpointCallback(12, "saved"), measure]

    folder = train(LEAGUE_RUN, overrides=more, callback=[*callbacks(), StopAt(128)])
    assert state(folder)[1]["steps"] == 128
    train(resume=folder, callback=callbacks())
    assert same(state(folder), state(train(LEAGUE_RUN, overrides=more)))
    board = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("eval/mean_reward")] == [80, 160, 240]
    assert {event.value for event in board.Scalars("mine/games")} == {8}
    saved = sorted(file.name for file in Path("saved").iterdir())
    assert saved == ["rl_model_192_steps.zip", "rl_model_96_steps.zip"]
    assert MaskablePPO.load(Path("saved", saved[0]), device="cpu").num_timesteps == 192


def test_a_stop_within_a_rollout_finishes_it():
    assert state(train(TINY_RUN, callback=StopAt(70)))[1]["steps"] == 128
    with pytest.raises(ValueError, match="BaseCallback"):
        train(TINY_RUN, callback=print)


def test_a_start_gives_the_shape_that_the_user_left_out():
    shape = ["network={kind: offers, layers: [5], value_layers: [], memory: 3, hide: [hand]}"]
    first = train(TINY_RUN, overrides=shape, steps=64)
    network, start = load_config(first / "config.yaml").network, f"start_from={first}"
    assert load_config("kaos", [start]).network == network
    all_but_memory = "network={kind: offers, layers: [5], value_layers: [], hide: [hand]}"
    assert load_config("kaos", [start, all_but_memory]).network == network
    assert plan("kaos", [0], {"start_from": [str(first)]}, [])[0].config.network == network
    bare = {key: value for key, value in TINY_RUN.items() if key != "network"}
    second = train(bare, overrides=[start, "ppo.learning_rate=0"], steps=64, seed=1)
    assert same(*(kaos_agents.load(run, "kaos").arrays for run in (first, second)))
    response = kaos_train.exploit(
        "random", "kaos", config=TINY_RUN, start_from=first, steps=64, games=2, **TINY_RULES
    )
    assert load_config(response.folder / "config.yaml").network == network
    for config, overrides in (TINY_RUN, []), ("kaos", ["network.memory=2"]):
        with pytest.raises(ValueError, match="Leave `network` out"):
            train(config, overrides=[start, *overrides])
    first.rename("moved")
    train(resume=second, steps=128)


def test_no_accelerator_is_taken_unasked_and_a_missing_one_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(ValueError, match=r"device is 'cuda', .* give one of cpu, auto$"):
        train(TINY_RUN, overrides=["device=cuda"], out="run")
    assert not Path("run").exists()
    folder = train(TINY_RUN, overrides=["device=auto"], steps=64)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert trainer().model.device.type == "cpu"
    assert checked_device("auto").type == checked_device("mps:0").type == "mps"
    train(resume=folder, overrides=["device=cpu"], steps=128)


def test_the_shards_are_one_vec_env_with_games_of_their_own():
    envs = trainer(*TWO_TABLES).env
    first = envs.reset()
    assert len(np.unique(first, axis=0)) == 8
    masks = get_action_masks(envs)
    assert same(masks, np.vstack([shard.action_masks() for shard in envs.shards]))
    assert same(envs.env_method("action_masks", indices=[7, 0, 1]), masks[[7, 0, 1]])
    envs.set_attr("max_cycles", 1)
    assert envs.get_attr("max_cycles") == [1] * 8
    assert envs.step(masks.argmax(axis=1))[2].all()
