"""Environments that the first release pickled in mid-game open, and play on.

The fixture holds each form after `played` below, and the batch's `state_dict`. It was made with
the lowest versions of the libraries, whose pickles the later ones read.
"""

import gzip
import pickle

import pytest

from every_form import FORMS, as_the_original, course
from every_game import FIXTURES, same
from kaos_train import make_vec_env

FIXTURE = FIXTURES / "pickles_1.pkl.gz"
SETTINGS = {"max_cycles": 7, "num_players": 3, "progress_reward": 1.0, "render_mode": "ansi"}
ALL_FORMS = FORMS | {
    "sb3": (
        lambda game, **settings: make_vec_env(game, 3, seed=0, **settings),
        lambda envs: envs.step(envs.action_masks().argmax(1))[:3],
    )
}


def released(name):
    return pickle.loads(pickle.loads(gzip.decompress(FIXTURE.read_bytes()))[name])


def played(form):
    make, step = ALL_FORMS[form]
    env = make("spin_race_v0", **SETTINGS)
    env.reset(**{} if form == "sb3" else {"seed": 0})
    course(env, step, 10)
    return env


@pytest.mark.parametrize("form", ALL_FORMS)
def test_a_pickle_plays_on_as_a_game_of_today_does(form):
    old, new, step = released(form), played(form), ALL_FORMS[form][1]
    old = getattr(old, "unwrapped", old)  # Gymnasium's wrappers do not outlive their release
    assert same(course(as_the_original(old), step), course(new, step))
    assert old.render() == new.render()
    assert same(course(as_the_original(pickle.loads(pickle.dumps(old))), step), course(new, step))


def test_a_state_dict_loads():
    batch = FORMS["batch"][0]("spin_race_v0", **SETTINGS)
    batch.load_state_dict(released("state_dict"))
    assert same(batch.state_dict(), played("batch").state_dict())
