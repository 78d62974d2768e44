"""What users pickled with any release opens and behaves as it did, and new pickles are public.

`stored_objects.py` made each fixture: `objects_N.pkl.gz` is in format N.
"""

import copy
import copyreg
import functools
import gzip
import importlib
import io
import json
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import kaos_agents
import kaos_env
import stored_objects
from every_form import as_the_original
from every_game import run_python, same, started
from kaos_env import stored
from stored_objects import ENVS, FIXTURES, POLICIES, RESULTS, actions_of, course_of, holds

every_format = pytest.mark.parametrize("version", range(1, stored.FORMAT + 1))


@functools.cache
def fixture(version):
    return pickle.loads(gzip.decompress((FIXTURES / f"objects_{version}.pkl.gz").read_bytes()))


def through_a_new_pickle(value):
    """A copy, from a pickle in which `restore` is the only name of ours."""
    ours = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("kaos_"):
                ours.add(f"{module}.{name}")
            return super().find_class(module, name)

    loaded = Reader(io.BytesIO(pickle.dumps(value))).load()
    assert ours == {"kaos_env.stored.restore"}
    return loaded


def both_ways(version, name):
    """What was recorded of a stored object, the object, and the object stored again."""
    data, recorded = fixture(version)[name]
    return recorded, pickle.loads(data), through_a_new_pickle(pickle.loads(data))


@every_format
@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_plays_as_it_did(version, name):
    actions, *policies = both_ways(version, f"policy {name}")
    for policy in policies:
        assert actions_of(name, policy) == actions


@every_format
@pytest.mark.parametrize("name", ENVS)
def test_an_environment_plays_on_as_it_did(version, name):
    course, *envs = both_ways(version, f"env {name}")
    for env in envs:
        assert course_of(name, as_the_original(env)) == course
    assert same(envs[0].render(), envs[1].render())


@pytest.mark.slow
@every_format
@pytest.mark.parametrize("name", RESULTS)
def test_a_result_keeps_its_figures_and_can_be_shown(version, name, tmp_path):
    figures, *results = both_ways(version, f"result {name}")
    for result in results:
        assert holds(json.loads(result.json_text()), figures)
        assert "Settings" in str(result)
    result.save_records(tmp_path / "rows.csv")
    result.save_picture(tmp_path / "result.svg")
    assert "Settings" in (tmp_path / "result.svg").read_text()


@every_format
def test_a_view_keeps_its_fields(version):
    fields, *views = both_ways(version, "view")
    assert [(view, view.hand) for view in views] == [(fields, fields["hand"])] * 2


@every_format
def test_a_gymnasium_spec_makes_both_forms(version):
    spec = EnvSpec.from_json(fixture(version)["spec"])
    size = max(field.stop for field in kaos_env.layout("kaos").values())
    assert len(gymnasium.make(spec).reset(seed=0)[0]) == size
    assert gymnasium.make_vec(spec, 2).reset(seed=0)[0].shape == (2, size)


RELEASED_NAMES = {
    "kaos_env._batch": "Batch make_batch",
    "kaos_env._policy": "Policy Pool",
    "kaos_env._reading": "decode describe_action describe_observation layout",
    "kaos_env.kaos._reading": "offer_action",
    "kaos_agents._adapters": "from_function from_sb3",
    "kaos_agents._load": "load training_pool",
    "kaos_train._dump._measure": "dump_report",
    "kaos_train._evaluate": "evaluate",
    "kaos_train._exploit": "exploit",
    "kaos_train._vec_env": "make_vec_env",
    "kaos_train._sweep._course": "sweep",
    "kaos_train._tournament": "tournament",
    "kaos_train._training": "train",
}


@pytest.mark.parametrize("module", RELEASED_NAMES)
def test_a_public_function_or_class_is_found_by_its_released_name(module):
    for name in RELEASED_NAMES[module].split():
        found = pickle.loads(f"c{module}\n{name}\n.".encode())
        package = importlib.import_module(module.split(".")[0] if name != "Pool" else "kaos_agents")
        public = getattr(package, name)
        assert found is public or issubclass(found, public)
        assert pickle.dumps(public, 0).split()[:2] == [
            f"c{package.__name__}".encode(),
            name.encode(),
        ]


def test_a_new_spec_names_no_inner_module():
    assert "._" not in gymnasium.spec("kaos/SpinRace-v0").to_json()


@pytest.mark.slow
@every_format
@pytest.mark.parametrize("name", ["env batch", "policy offers", "result tournament", "spec"])
def test_a_fresh_process_needs_no_import_first(version, name, tmp_path):
    entry = fixture(version)[name]
    (tmp_path / "stored").write_bytes(entry.encode() if name == "spec" else entry[0])
    script = "import pickle; print(type(pickle.load(open('stored', 'rb'))).__module__)"
    if name == "spec":
        script = (
            "import gymnasium as g; spec = g.envs.registration.EnvSpec.from_json\n"
            "print(type(g.make(spec(open('stored').read())).unwrapped).__module__)"
        )
    assert run_python("-c", script, cwd=tmp_path).stdout.startswith("kaos_")


def test_every_class_in_the_table_is_found_and_pickled_through_it():
    for name in " ".join(stored._CLASSES_BY_MODULE.values()).split():
        assert getattr(stored, name) in copyreg.dispatch_table


@pytest.mark.slow
def test_a_wrapped_sb3_model_is_pickled_with_its_wrappers():
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

    policy = stored_objects.sb3(wrap=lambda envs: VecFrameStack(VecNormalize(envs), 2))
    assert actions_of("sb3", through_a_new_pickle(policy)) == actions_of("sb3", policy)


def test_a_pickle_from_a_newer_release_is_refused_with_the_cause():
    with pytest.raises(ValueError, match="newer kaos-env, in format 99"):
        stored.restore("Batch", 99)


class OwnPool(kaos_agents.Pool):
    pass


def test_a_users_subclass_and_attributes_are_kept():
    pool = OwnPool([kaos_agents.load("champion,greedy=true", "kaos")])
    batch = started("kaos", max_cycles=9, autoreset=False)
    batch.max_cycles = 5
    pool.note = pool.policies[0].note = batch.note = [7]
    for clone in copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value)):
        other_pool, other_batch = clone((pool, batch))
        assert type(other_pool) is OwnPool
        assert other_pool.note == other_pool.policies[0].note == other_batch.note == [7]
        assert other_batch.note is not batch.note
        assert other_pool.policies[0].greedy
        assert other_batch.settings == batch.settings
        for _ in range(6):
            other_batch.step(np.zeros((1, 6), int))
        assert other_batch.state_dict()["over"].all()


def test_a_pickled_batch_shows_the_same_live_spin():
    batch = started("spin_race", physics="live", render_mode="rgb_array")
    batch.step(batch.action_mask.argmax(axis=2))
    assert same(through_a_new_pickle(batch).render(), batch.render())


def test_a_batch_that_has_not_started_is_pickled_so():
    batch = through_a_new_pickle(kaos_env.make_batch("kaos", 3))
    with pytest.raises(RuntimeError, match="call reset"):
        batch.step(np.zeros((3, 6), int))
