"""A config with `start_from`: which values it trains with, and that they spare the network."""

import shutil

import numpy as np
import pytest

import kaos_agents
from command_line import TINY_RUN
from kaos_env._core import Batch
from kaos_train import train
from kaos_train._config import dump_yaml, load_config
from kaos_train._config.loading import presets

START = "start_from=champion_v1"
OWN = {
    "game": {"name": "kaos", "card_reward": 0.5},
    "start_from": "champion_v1",
    "ppo": {"epochs": 3, "focus": 0.5},
    "fine_tune": {"steps": 7, "game": {"card_reward": 0}, "ppo": {"focus": 0.9, "entropy": 0.1}},
}


@pytest.mark.parametrize("preset", presets())
def test_a_preset_means_the_same_by_name_as_a_copy_and_written_out(preset, tmp_path):
    tuned = load_config(preset, [START])
    assert tuned.network == kaos_agents.load("champion_v1", tuned.game.name).config
    assert load_config(shutil.copy(presets()[preset], tmp_path / "mine.yaml"), [START]) == tuned
    (tmp_path / "stored.yaml").write_text(dump_yaml(tuned.to_mapping()))
    assert load_config(tmp_path / "stored.yaml") == tuned
    if (plain := load_config(preset)).start_from is None:
        (tmp_path / "plain.yaml").write_text(dump_yaml(plain.to_mapping()))
        assert load_config(tmp_path / "plain.yaml", [START]) == tuned
        assert tuned.ppo.learning_rate[0] <= plain.ppo.learning_rate[0] / 5


def test_the_section_replaces_single_keys_and_only_with_a_start():
    tuned, plain = load_config(OWN), load_config(OWN, ["start_from=null"])
    assert (tuned.steps, tuned.game.settings.card_reward) == (7, 0)
    assert (tuned.ppo.epochs, tuned.ppo.focus, tuned.ppo.entropy) == (3, 0.9, (0.1, 0.1))
    assert plain.game.settings.card_reward == plain.ppo.focus == 0.5


def test_overrides_win_also_on_the_stored_config():
    changes = ["ppo.focus=0.2", "game.card_reward=0.1", "fine_tune.ppo.epochs=4"]
    tuned = load_config(OWN, changes)
    assert (tuned.ppo.focus, tuned.game.settings.card_reward, tuned.ppo.epochs) == (0.2, 0.1, 4)
    assert load_config(tuned.to_mapping()) == tuned
    assert load_config(OWN, ["fine_tune=null"]).ppo.focus == 0.5


@pytest.mark.parametrize("preset", ["super_kaos", "super_kaos_champion"])
@pytest.mark.parametrize(
    ("overrides", "weights"),
    [
        ([START], (0, 0)),
        (["start_from=champion"], (0.2, 0.2)),
        (["start_from=champion", "game.card_reward=0"], (0.2, 0)),
        (["start_from=champion", "fine_tune.game.progress_reward=0.5"], (0.5, 0.2)),
        (["start_from=champion", "ppo.shaping.card_reward=[1,0]"], (0.2, 0)),
    ],
)
def test_a_network_keeps_the_rewards_that_it_was_trained_with(preset, overrides, weights):
    tuned = load_config(preset, overrides)
    settings = tuned.game.settings
    assert (settings.progress_reward, settings.card_reward) == weights
    assert settings.shaping_gamma == tuned.ppo.gamma
    assert load_config(tuned.to_mapping()) == tuned


@pytest.mark.slow
@pytest.mark.usefixtures("scratch_folder", "no_curves")
@pytest.mark.parametrize(("schedule_steps", "weights"), [(256, (0, 0.5)), (512, (0.125, 1))])
def test_a_scheduled_reward_is_kept_at_the_value_that_it_reached(schedule_steps, weights):
    shaping = "ppo.shaping={progress_reward: [0.25, 0], card_reward: [1.5, 0.5]}"
    run = train(TINY_RUN, overrides=[shaping, f"ppo.schedule_steps={schedule_steps}"])
    kept = "fine_tune.game={progress_reward: null, card_reward: null}"
    settings = load_config(TINY_RUN, [f"start_from={run}", kept]).game.settings
    assert (settings.progress_reward, settings.card_reward) == weights


def test_a_stated_value_wins_over_the_defaults_for_a_start():
    assert load_config({"game": "kaos"}, [START]).ppo.learning_rate == (1e-4, 1e-5)
    stated = {"game": "kaos", "ppo": {"learning_rate": 0.002}}
    assert load_config(stated, [START]).ppo.learning_rate == (0.002, 0.002)


@pytest.mark.parametrize("start", ["null", "champion"])
@pytest.mark.parametrize(
    ("section", "cause"),
    [("ppo: {epoch: 2}", "did you mean 'epochs'"), ("seed: 2", "unknown setting 'seed'")],
)
def test_a_fault_in_the_section_is_named_with_its_line(start, section, cause, tmp_path):
    (tmp_path / "c.yaml").write_text(f"game: kaos\nstart_from: {start}\nfine_tune:\n  {section}")
    with pytest.raises(ValueError, match=f"line 4: .*{cause}"):
        load_config(tmp_path / "c.yaml")


def distance_from_the_champion(folder):
    """The mean total variation between the two policies, in the states of some games."""
    start, tuned = (kaos_agents.load(name, "super_kaos") for name in ("champion_v1", folder))
    batch, rng, distances = Batch(start.trained_on, 16), np.random.default_rng(0), []
    batch.reset(0)
    for _ in range(30):
        asked, actions = batch.deciding.copy(), np.zeros(batch.reward.shape, np.int64)
        seen = batch.observation[asked], batch.action_mask[asked]
        distances += [*abs(start.probabilities(*seen) - tuned.probabilities(*seen)).sum(axis=1) / 2]
        actions[asked] = start.act(*seen, rng)
        batch.step(actions)
    return np.mean(distances)


@pytest.mark.slow
@pytest.mark.usefixtures("scratch_folder")
@pytest.mark.parametrize(
    ("config", "wrecking"),
    [
        ("super_kaos", "fine_tune={network: null}"),
        ({"game": "super_kaos"}, "ppo.learning_rate=[2e-3, 1e-4]"),
    ],
)
def test_the_first_updates_stay_near_the_start(config, wrecking):
    options = {"steps": 16_384, "progress": False}
    safe, wrecked = (
        distance_from_the_champion(train(config, overrides=[START, "threads=1", *more], **options))
        for more in ([], [wrecking])
    )
    assert 0 < safe < wrecked / 4


def test_a_config_of_defaults_fine_tunes_alike_when_written_out():
    written = load_config({"game": "super_kaos"}).to_mapping()
    tuned = load_config({"game": "super_kaos"}, [START]).ppo
    assert load_config(written, [START, "network={}"]).ppo == tuned
    assert tuned.learning_rate == (1e-4, 1e-5)


def test_a_start_is_not_added_to_a_config_whose_rate_would_wreck_it():
    older = {"game": "kaos", "ppo": {"learning_rate": [8e-3, 5e-5]}}
    with pytest.raises(ValueError, match=r"learning_rate is 0\.008, which is too high"):
        load_config(older, [START])
    for rate in "ppo.learning_rate=5e-3", "fine_tune.ppo.learning_rate=5e-3":
        assert load_config(older, [START, rate]).ppo.learning_rate == (5e-3, 5e-3)
    assert load_config(older | {"start_from": "champion_v1"}).ppo.learning_rate[0] == 8e-3
