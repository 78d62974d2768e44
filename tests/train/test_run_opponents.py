"""A run records whom it played, resumes against nobody else, and leaves no file out of date."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import kaos_agents
import kaos_train
from command_line import TINY_RUN, printed
from every_game import Idle, same
from kaos_env._base import pack_arrays
from kaos_train._config import load_config
from kaos_train._runs import read_checkpoint

SEARCH = "search,base=./rival"

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("scratch_folder")]


def train(config=None, **arguments):
    return kaos_train.train(config, progress=False, **arguments)


def record(folder):
    return json.loads(Path(folder, "opponents.json").read_text())


def weights(folder):
    return kaos_agents.load(Path(folder), "kaos").arrays


def bot(name):
    return kaos_agents.load(name, "kaos")


class Offering:
    def __init__(self, offer):
        self.offer = offer

    def act(self, observation, action_mask, rng):
        return np.where(action_mask[:, self.offer], self.offer, 0)


def test_the_record_has_the_leagues_members_their_shares_and_their_weights():
    rival = train(TINY_RUN, out="rival")
    league = {"opponents": {"rival": 2, "collector": 1, "earlier": 1, "random": 0}}
    entries = record(train(TINY_RUN | {"league": league}))["opponents"]
    assert [(e["name"], e["share"], e["weights_sha256"]) for e in entries] == [
        ("rival", 0.5, bot(rival).sha256),
        ("collector", 0.25, None),
        ("earlier", pytest.approx(0.25), None),
    ]


def test_objects_take_the_leagues_place_in_every_file():
    pool = kaos_agents.Pool([Idle(), bot("collector")], [3, 1], same_table=0.5)
    folder = train(TINY_RUN, opponents=pool)
    shares = {entry["name"]: entry["share"] for entry in record(folder)["opponents"]}
    assert shares == {"Idle": 0.75, "collector": 0.25}
    league = load_config(folder / "config.yaml").league
    assert league.opponents == {f"{name} (given in Python)": (v, v) for name, v in shares.items()}
    assert league.same_table == 0.5
    with pytest.raises(ValueError, match="given in Python"):
        train(folder / "config.yaml")


@pytest.mark.parametrize("name", ["rival", "rival,greedy=true"])
def test_a_run_resumes_against_the_weights_that_it_began_against(name, monkeypatch):
    train(TINY_RUN, out="rival")
    config = load_config(
        TINY_RUN | {"league": {"opponents": {name: 1}}}, ["ppo.schedule_steps=512"]
    )
    whole, parts = (train(config, steps=steps).absolute() for steps in (512, 128))
    train(resume="rival", steps=1024)
    train(resume=parts, steps=256)
    shutil.rmtree("rival")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert same(weights(train(resume=parts, steps=512)), weights(whole))
    assert record(parts) == record(whole)


def test_a_checkpoint_without_its_opponents_goes_on_with_a_warning():
    train(TINY_RUN, out="rival")
    folder = train(TINY_RUN | {"league": {"opponents": {"rival": 1}}})
    arrays, facts = read_checkpoint(folder)
    del facts["opponents"], facts["league_networks"]
    (folder / "checkpoint.safetensors").write_bytes(pack_arrays("checkpoint", 1, arrays, facts))
    with pytest.warns(UserWarning, match="no hash that identifies rival"):
        train(resume=folder, steps=320)
    assert read_checkpoint(folder)[1]["steps"] == 320


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("first", "other"),
    [
        (lambda: Offering(128), lambda: Offering(192)),
        (Idle, lambda: Offering(0)),
        (lambda: bot("collector"), lambda: bot("collector,answer=0.1")),
        (lambda: [Idle(), bot("random")], lambda: [bot("random"), Idle()]),
        (lambda: [Idle(), bot("random")], lambda: kaos_agents.Pool([Idle(), bot("random")])),
        (
            lambda: kaos_agents.Pool([Idle(), bot("random")]),
            lambda: kaos_agents.Pool([Idle(), bot("random")], [1, 2]),
        ),
        (lambda: bot("./rival"), lambda: bot("./rival,greedy=true")),
        (lambda: bot("./rival"), lambda: bot(train(resume="rival", steps=512))),
        (lambda: bot(f"{SEARCH},rollouts=1"), lambda: bot(f"{SEARCH},rollouts=2")),
        (lambda: bot(f"{SEARCH},rollouts=1"), lambda: bot(f"{SEARCH},rollouts=1,rivals=random")),
    ],
)
def test_a_run_resumes_against_the_same_objects_and_no_others(first, other):
    train(TINY_RUN, out="rival")
    folder = train(TINY_RUN, opponents=first(), steps=64)
    train(resume=folder, opponents=first(), steps=128)
    with pytest.raises(ValueError, match="can only be resumed against the same"):
        train(resume=folder, opponents=other(), steps=192)
    assert read_checkpoint(folder)[1]["steps"] == 128


@pytest.mark.parametrize("in_league", [False, True])
def test_an_older_checkpoint_that_identifies_a_search_by_its_weights_still_resumes(in_league):
    train(TINY_RUN, out="rival")
    config = TINY_RUN | {"league": {"opponents": {"mine": 1}}} if in_league else TINY_RUN
    same_base, other_base = (
        {"mine": bot(name)} if in_league else bot(name)
        for name in (f"{SEARCH},rollouts=1", "search,base=champion,rollouts=1")
    )
    folder = train(config, opponents=same_base, steps=64)
    arrays, facts = read_checkpoint(folder)
    facts["opponents"]["opponents"][0]["fingerprint"] = bot("./rival").sha256
    (folder / "checkpoint.safetensors").write_bytes(pack_arrays("checkpoint", 1, arrays, facts))
    with pytest.raises(ValueError, match="can only be resumed against the same"):
        train(resume=folder, opponents=other_base, steps=128)
    train(resume=folder, opponents=same_base, steps=128)
    assert read_checkpoint(folder)[1]["steps"] == 128


class Counting:
    """Offers the slot that it has counted up to in this game."""

    def initial_state(self, n):
        return {"count": np.zeros(n, int), "pair": (np.zeros((n, 2)), np.zeros(n, bool))}

    def act(self, observation, action_mask, rng, state):
        offers = 1 << state["count"] % 8
        legal = action_mask[np.arange(len(offers)), offers]
        return offers * legal, state | {"count": state["count"] + 1}


@pytest.mark.filterwarnings("error")
def test_opponents_keep_their_memory_over_a_stop():
    config = load_config(TINY_RUN, ["ppo.schedule_steps=512"])
    whole, parts = (train(config, steps=steps, opponents=Counting()) for steps in (512, 192))
    assert same(weights(train(resume=parts, steps=512, opponents=Counting())), weights(whole))


def test_a_memory_of_objects_cannot_be_stored_and_resuming_says_so():
    class Noting(Idle):
        def initial_state(self, n):
            return np.full(n, None)

        def act(self, observation, action_mask, rng, state):
            return super().act(observation, action_mask, rng), state

    with pytest.warns(UserWarning, match="recurrent state of Noting was not stored"):
        train(resume=train(TINY_RUN, opponents=Noting()), opponents=Noting(), steps=320)


def test_a_policy_that_does_not_repeat_itself_is_left_untouched_and_warned_of():
    class OwnDice:
        def __init__(self):
            self.rng = np.random.default_rng(0)
            self.first_call = None

        def act(self, observation, action_mask, rng):
            self.first_call = self.first_call or self.rng.bit_generator.state
            return (self.rng.random(action_mask.shape) * action_mask).argmax(axis=1)

    policy = OwnDice()
    folder = train(TINY_RUN, opponents=policy)
    assert policy.first_call == OwnDice().rng.bit_generator.state
    with pytest.warns(UserWarning, match="no hash that identifies OwnDice"):
        train(resume=folder, opponents=policy, steps=320)


def test_scores_go_with_the_weights_that_they_were_of():
    folder = train(TINY_RUN, out="run")
    printed("train", "--resume", folder, "--games", 2)
    train(resume=folder)
    assert len([*folder.glob("evaluation.*")]) == 2
    train(resume=folder, steps=512)
    assert not [*folder.glob("evaluation.*")]


def test_counts_stay_whole_numbers_after_resuming():
    folder = train(resume=train(TINY_RUN, steps=128), steps=256)
    rows = list(csv.DictReader((folder / "progress.csv").read_text().splitlines()))
    assert [row["steps"] for row in rows] == ["64", "128", "192", "256"]
    assert all(row["games/ended"].isdigit() for row in rows)


@pytest.fixture
def hold_open(monkeypatch):
    """As on Windows, a file that is held open cannot be replaced."""
    held, replace = set(), os.replace

    def refuse_held(source, target):
        if Path(target).name in held and Path(target).exists():
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse_held)
    monkeypatch.setattr("kaos_env._base.files._RETRY_DELAYS", ())
    return held


@pytest.mark.parametrize("name", ["progress.csv", "curve.png", "config.yaml"])
def test_a_file_that_is_held_open_ends_no_run_and_is_renewed_later(name, hold_open):
    folder = train(TINY_RUN, steps=64, overrides=["checkpoint_seconds=0"])
    before = (folder / name).read_bytes()
    hold_open.add(name)
    with pytest.warns(UserWarning, match=f"{name} is out of date"):
        train(resume=folder, steps=192)
    assert read_checkpoint(folder)[1]["steps"] == 192
    hold_open.clear()
    train(resume=folder)
    assert (folder / name).read_bytes() != before


def test_weights_that_are_held_open_to_the_end_are_an_error_that_loses_nothing(hold_open):
    folder = train(TINY_RUN, steps=64, overrides=["checkpoint_seconds=0"])
    hold_open.add("weights.safetensors")
    with pytest.warns(UserWarning, match="out of date"), pytest.raises(OSError, match="weights"):
        train(resume=folder, steps=192)
    assert read_checkpoint(folder)[1]["steps"] == 192


def test_a_sweeps_table_that_is_held_open_costs_no_result(hold_open):
    options = {"games": 2, "workers": 1, "against": "collector"}
    kaos_train.sweep(TINY_RUN, seeds=[0], **options)
    hold_open.add("sweep.csv")
    with pytest.warns(UserWarning, match=r"sweep\.csv is out of date"):
        assert kaos_train.sweep(TINY_RUN, seeds=[0, 1], **options).rows[0].seeds == [0, 1]


def test_a_list_of_opponents_decides_the_seating_if_the_presets_league_does_not_fit_it():
    folder = train("super_kaos", steps=1, opponents=[kaos_agents.load("timed", "super_kaos")] * 5)
    league = load_config(read_checkpoint(folder)[1]["config"]).league
    assert (league.players, league.learner_seats) == (None, 1)
    with pytest.raises(ValueError, match="give 5 policies for a game of 6 players"):
        train("super_kaos", steps=1, opponents=[Idle()] * 4)
