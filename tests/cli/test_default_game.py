"""A command's default game applies exactly when nothing on its command line names one."""

from pathlib import Path

import pytest

from command_line import as_json, printed, refusal
from every_game import FIXTURES
from kaos_env._play import read_replay

RUN = FIXTURES / "run_1_mlp"


@pytest.fixture(autouse=True)
def _settings_files(scratch_folder):
    Path("nameless.yaml").write_text("max_cycles: 3")
    Path("named.yaml").write_text("game: {name: kaos, max_cycles: 3}")


@pytest.mark.parametrize(
    ("words", "game"),
    [
        (["random", "--settings", "nameless.yaml"], "super_kaos_v0"),
        (["random", "--settings", "named.yaml"], "kaos_v0"),
        (["random", "--settings", "nameless.yaml", "--set", "game.name=kaos"], "kaos_v0"),
        (["random", "--settings", "nameless.yaml", "--game", "spin_race"], "spin_race_v0"),
        ([RUN, "--settings", "nameless.yaml"], "spin_race_v0"),
    ],
)
def test_the_watched_game(words, game):
    printed("watch", *words, "--record", "game.json")
    replay = read_replay(Path("game.json"))
    assert (replay.game, len(replay.actions)) == (game, 3)


@pytest.mark.parametrize("naming", [["--settings", "named.yaml"], ["--set", "game.name=kaos"]])
@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["dump-report", "random", "--games", 1, "--positions", 0], "Kaos has no bonus sets"),
        (["bench", "--only", "no-such-row"], "does not support kaos_v0"),
    ],
)
def test_a_game_that_the_command_cannot_play_is_not_swapped_for_its_default(command, cause, naming):
    assert cause in refusal(*command, *naming)


def test_a_bots_name_wins_over_a_folder_in_the_default_game():
    Path("timed").mkdir()
    printed("watch", "timed", "--settings", "nameless.yaml", "--record", "game.json")
    assert read_replay(Path("game.json")).players == ["timed"] * 6
    assert as_json("dump-report", "timed", "--games", 1, "--positions", 0)["policy"] == "timed"
