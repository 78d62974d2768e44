"""Files of every released format keep opening, and others are refused by name.

The fixtures are never rewritten: a new format adds new ones beside them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import kaos_agents
import kaos_train
from command_line import printed, refusal
from every_game import FIXTURES, same
from kaos_env._base import pack_arrays, read_arrays
from kaos_env._play import read_replay
from kaos_train._config import load_config
from kaos_train._runs import read_checkpoint
from tiny_runs import state

RUNS = {"run_1_offers": "super_kaos_v0", "run_1_mlp": "spin_race_v0"}


@pytest.fixture
def run(tmp_path):
    return Path(shutil.copytree(FIXTURES / "run_1_offers", tmp_path / "run"))


def rewrite(path, kind, change):
    arrays, facts = read_arrays(path, kind, 1)
    change(arrays, facts)
    path.write_bytes(pack_arrays(kind, 1, arrays, facts))


@pytest.mark.parametrize(("name", "game"), RUNS.items())
def test_weights_of_format_1_play_as_they_did(name, game):
    then = safetensors.numpy.load_file(FIXTURES / name / "played.safetensors")
    policy = kaos_agents.load(FIXTURES / name, game)
    now = policy.probabilities(then["observation"], then["action_mask"])
    np.testing.assert_allclose(now, then["probabilities"], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "game"), RUNS.items())
def test_a_config_and_a_checkpoint_of_format_1_open_whole(name, game, tmp_path):
    folder = Path(shutil.copytree(FIXTURES / name, tmp_path / name))
    config = load_config(folder / "config.yaml")
    assert (config.game.name, config.steps, config.ppo.minibatch) == (game, 64, 16)
    stored, then = read_checkpoint(folder)
    kaos_train.train(resume=folder, progress=False)  # which has no step left to make
    rewritten, now = read_checkpoint(folder)
    columns = [now["metrics"].index(metric) for metric in then["metrics"]]
    rewritten["history"] = rewritten["history"][:, columns]  # it has gained the newer metrics
    for key, array in stored.items():
        np.testing.assert_array_equal(rewritten[key], array, err_msg=key)
    kaos_train.train(resume=folder, steps=96, progress=False)
    assert read_checkpoint(folder)[1]["steps"] == 96


@pytest.mark.parametrize(
    ("kind", "command"),
    [("weights", ["evaluate"]), ("checkpoint", ["train", "--games", "0", "--resume"])],
)
def test_a_newer_a_short_and_a_foreign_file_are_refused_by_name(run, kind, command):
    path = run / f"{kind}.safetensors"
    whole = path.read_bytes()
    rewrite(path, kind, lambda _, facts: facts.update(format=2))
    assert f"{path}: {kind} format 2 comes from a newer" in refusal(*command, run)
    for length in 0, 5, 200, len(whole) - 1:
        path.write_bytes(whole[:length])
        assert f"{path}: the file is incomplete" in refusal(*command, run)
    shutil.copy(FIXTURES / "dish_table_1.safetensors", path)
    assert f"{path}: this is not a {kind} file" in refusal(*command, run)


def test_weights_for_another_game_are_refused(run):
    message = refusal("evaluate", run, "--game", "kaos")
    assert str(run) in message
    assert "trained for super_kaos_v0, not for kaos_v0" in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda arrays, _: arrays.pop("policy.0.bias"), "needs policy.0.bias"),
        (lambda arrays, _: arrays["policy.1.bias"].fill(np.nan), "contains a NaN"),
        (lambda _, facts: facts["network"].update(kind="os:system"), "unknown network kind"),
        (lambda _, facts: facts.update(game="chess"), "unknown game 'chess'"),
        (lambda _, facts: facts.update(settings=[1]), "give a mapping"),
    ],
)
def test_damaged_weights_are_refused(run, change, cause):
    rewrite(run / "weights.safetensors", "weights", change)
    with pytest.raises(ValueError, match=rf"weights\.safetensors.*{cause}"):
        kaos_agents.load(run, "super_kaos")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda arrays, _: arrays.pop("optimizer/0.mean"), "checkpoint is damaged"),
        (lambda arrays, _: arrays["table/0.hands"].fill(100), "checkpoint is damaged"),
        (lambda arrays, _: arrays["table/rows"].fill(10**6), "checkpoint is damaged"),
        (lambda arrays, _: arrays["table/seated"].fill(99), "checkpoint is damaged"),
        (lambda _, facts: facts.update(learner_rng=[]), "checkpoint is damaged"),
        (lambda _, facts: facts.pop("config"), "checkpoint is damaged"),
        (
            lambda _, facts: facts["config"]["league"].update(opponents={"this:s": 1}),
            "code is never imported from a config",
        ),
    ],
)
def test_a_damaged_checkpoint_is_refused_and_left_alone(run, change, cause):
    path = run / "checkpoint.safetensors"
    rewrite(path, "checkpoint", change)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        kaos_train.train(resume=run, steps=96, progress=False)
    assert path.read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["weights", "checkpoint"])
def test_no_changed_byte_loads_as_other_data(run, kind):
    kaos_train.train(resume=run, progress=False)
    path = run / f"{kind}.safetensors"
    whole, (arrays, facts) = path.read_bytes(), read_arrays(path, kind, 1)
    header = 8 + int.from_bytes(whole[:8], "little")
    rng, refused = np.random.default_rng(0), 0
    for place in *rng.integers(header, size=150), *rng.integers(header, len(whole), size=50):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            now_arrays, now_facts = read_arrays(path, kind, 1)
        except ValueError as error:
            refused += str(path) in str(error)
        else:  # the checksum's own key was hit
            assert same(now_arrays, arrays)
            assert facts.items() <= now_facts.items()
    assert refused >= 195


def test_released_weights_whose_body_is_all_zeros_are_refused(run):
    path = run / "weights.safetensors"
    whole = path.read_bytes()
    path.write_bytes(whole[: 8 + int.from_bytes(whole[:8], "little")].ljust(len(whole), b"\0"))
    assert f"{path}: the weights file is damaged" in refusal("evaluate", run)


def test_a_replay_may_be_laid_out_anew_but_not_changed(tmp_path):
    path = tmp_path / "game.json"
    printed("watch", "champion", "--game", "spin_race", "--seed", 1, "--record", path)
    values, sound = json.loads(path.read_text()), read_replay(path)
    path.write_text(json.dumps(values, indent=4, sort_keys=True), "utf-16")
    assert read_replay(path) == sound
    values["players"][0] = "champiom"
    path.write_text(json.dumps(values))
    with pytest.raises(ValueError, match="damaged or was edited"):
        read_replay(path)
    del values["checksum"]
    path.write_text(json.dumps(values))
    assert read_replay(path).players[0] == "champiom"


@pytest.mark.slow
def test_an_sb3_archive_is_not_called_damaged(tmp_path):
    from sb3_contrib import MaskablePPO

    MaskablePPO("MlpPolicy", kaos_train.make_vec_env("spin_race", 2)).save(tmp_path / "mine.zip")
    for game in [], ["--game", "spin_race"]:
        message = refusal("evaluate", tmp_path / "mine.zip", *game)
        assert ("from_sb3" in message, "damaged" in message.replace(str(tmp_path), "")) == (1, 0)


@pytest.mark.slow
@pytest.mark.usefixtures("scratch_folder", "no_curves")
def test_a_run_whose_games_were_split_into_shards_resumes_with_all_of_them():
    whole, parts = (shutil.copytree(FIXTURES / "run_2_shards", name) for name in ("whole", "parts"))
    before = read_checkpoint(Path(whole))[0]
    kaos_train.train(resume=whole, steps=144, progress=False)
    after = read_checkpoint(Path(whole))[0]
    assert all(same(after[key], before[key]) for key in before if key.startswith("table"))
    for folder, steps in (whole, 240), (parts, 192), (parts, 240):
        kaos_train.train(resume=folder, steps=steps, progress=False)
    assert same(state(whole), state(parts))
    assert state(whole)[0]["table1/rows"].shape == (3, 1)
