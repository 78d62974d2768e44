"""`record` and `Recording`."""

import copy
import gc
import json
import pickle
import tracemalloc

import numpy as np
import pytest

import kaos_agents
import kaos_train
from every_game import FIXTURES, every_game, same, started


@every_game
def test_the_arrays_are_those_of_a_batch_that_plays_the_same_actions(game):
    bot = "lookahead" if "race" in game else "collector"
    recording = kaos_train.record([bot, "random", bot], game, 3, num_players=5, max_cycles=150)
    batch = started(game, 3, autoreset=False, num_players=5, max_cycles=150)
    games = list(recording)
    for step in range(recording.length.max()):
        running = [i for i in range(3) if step < recording.length[i]]
        actions = np.zeros((3, 5), int)
        for i in running:
            for name in "observation", "action_mask", "deciding":
                assert same(games[i][name][step], getattr(batch, name)[i])
            position = {key: values[step].tolist() for key, values in games[i].position.items()}
            assert position | {"winner": None} == batch.snapshot(i)
            actions[i] = games[i].action[step]
        batch.step(actions)
        for i in running:
            assert np.allclose(games[i].reward[step], batch.reward[i])
            assert all(same(games[i].events[key][step], a[i]) for key, a in batch.events.items())
    assert not batch.deciding.any()
    assert same(recording.final_observation, batch.observation)
    assert recording.winner.tolist() == batch.state_dict()["winner"].tolist()
    assert same(recording.game_index, np.repeat(range(3), recording.length))
    assert games[0].players == [bot, "random", bot, bot, bot]


def test_seated_says_who_played():
    class Always:
        def __init__(self, action):
            self.action, self.name = action, f"plays {action}"

        def act(self, observation, action_mask, rng):
            return np.full(len(observation), self.action)

    pool = kaos_agents.Pool([Always(0), Always(1), Always(256)], same_table=1)
    recording = kaos_train.record(["champion_v2", pool], "kaos", 40, max_cycles=3)
    assert recording.policies == ["champion_v2", "plays 0", "plays 1", "plays 256"]
    assert set(recording.seated[:, 1].tolist()) == {1, 2, 3}
    for game in recording:
        assert game.players[1:] == [f"plays {game.action[0, 1]}"] * 5
        assert (game.action[:, 1:] == game.action[0, 1]).all()


def test_the_files_are_plain_npy_and_open_again(tmp_path):
    recording = kaos_train.record("timed", "super_kaos_v1", 2, out=tmp_path / "a", max_cycles=9)
    again = kaos_train.Recording(recording.save(tmp_path / "b"))
    assert same(list(again), list(recording))
    assert same(np.load(tmp_path / "b/position.hands.npy"), recording.position["hands"])
    assert json.loads((tmp_path / "b/recording.json").read_text())["game"] == "super_kaos_v1"
    other_seed = kaos_train.record("timed", "super_kaos_v1", 2, seed=1, max_cycles=9)
    assert not same(other_seed.observation, recording.observation)


def test_a_recording_of_format_1_opens():
    recording = kaos_train.Recording(FIXTURES / "recording_format_1")
    assert (len(recording), recording[0].players) == (1, ["collector"] * 2)
    assert recording.position["hands"].sum(axis=2).tolist() == [[8, 8]] * 2


def test_a_temporary_recording_lasts_as_long_as_a_copy_and_cannot_be_pickled():
    recording = copy.deepcopy(kaos_train.record("random", "kaos", 1, max_cycles=2))
    gc.collect()
    assert (folder := recording.folder).exists()
    with pytest.raises(TypeError, match="pass out="):
        pickle.dumps(recording)
    del recording
    gc.collect()
    assert not folder.exists()


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(tmp_path):
    class Broken:
        def act(self, observation, action_mask, rng):
            raise RuntimeError("broken")

    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="not an empty folder"):
        kaos_train.record("random", "kaos", 1, out=tmp_path)
    with pytest.raises(RuntimeError, match="broken"):
        kaos_train.record(Broken(), "kaos", 1, out=tmp_path / "games")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_damaged_folder_is_named(tmp_path):
    with pytest.raises(ValueError, match="is not a recording"):
        kaos_train.Recording(tmp_path)
    kaos_train.record("random", "kaos", 1, out=tmp_path, max_cycles=2)
    (tmp_path / "reward.npy").write_bytes((tmp_path / "reward.npy").read_bytes()[:-4])
    with pytest.raises(ValueError, match=r"reward\.npy: the file is missing or damaged"):
        kaos_train.Recording(tmp_path)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_number_of_games():
    def peak(games):
        tracemalloc.start()
        recording = kaos_train.record("random", "kaos", games, num_players=2, max_cycles=10)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size, recording.observation.nbytes

    peak(1)
    (small, _), (large, on_disk) = peak(512), peak(2048)
    assert large < 1.1 * small
    assert on_disk > 2 * large
