"""Training configs and presets."""

import shutil
import warnings
from pathlib import Path

import pytest

from every_game import FIXTURES
from kaos_agents.kaos._roster import TEST_OPPONENTS
from kaos_train._config import dump_yaml, load_config, schedule_value
from kaos_train._config.loading import presets
from kaos_train._runs import League


@pytest.mark.parametrize("preset", presets())
def test_a_preset_survives_being_written_out_and_seats_no_test_opponent(preset, tmp_path):
    config = load_config(preset)
    (tmp_path / "config.yaml").write_text(dump_yaml(config.to_mapping()))
    assert load_config(tmp_path / "config.yaml") == config
    if "shaping_gamma" not in config.ppo.shaping:
        gamma = config.ppo.gamma
        assert config.game.dump_settings().get("shaping_gamma", gamma) == gamma
    seated = {type(policy) for policy in League(config).pool.policies}
    assert seated.isdisjoint(TEST_OPPONENTS.values())


@pytest.mark.parametrize("name", ["Super Kaos", "super-kaos", "super_kaos_v0"])
def test_a_game_and_its_preset_go_by_any_spelling(name):
    assert load_config(name) == load_config("super_kaos")
    assert load_config({"game": name}).game.name == "super_kaos_v0"


def test_an_override_of_a_reward_replaces_its_schedule_unless_both_are_given():
    shaping = {"card_reward": (1, 0), "progress_reward": (0.2, 0)}
    config = {"game": {"name": "kaos", "card_reward": 0.3}, "ppo": {"shaping": shaping}}
    assert load_config(config).ppo.shaping == shaping
    assert load_config(config, ["game.card_reward=0"]).ppo.shaping == {"progress_reward": (0.2, 0)}
    both = ["game.card_reward=0", "ppo.shaping.card_reward=[2, 0]"]
    assert load_config(config, both).ppo.shaping["card_reward"] == (2, 0)
    with pytest.raises(ValueError, match=r"card_reward=1 does nothing: ppo\.shaping"):
        load_config(config, ["game.card_reward=1", both[1]])
    with pytest.warns(UserWarning, match="follows ppo.shaping.card_reward"):
        load_config(config).check_new_run()
    with warnings.catch_warnings(action="error"):
        load_config(load_config("super_kaos")).check_new_run()


def test_a_fixed_card_reward_on_the_preset_is_a_potential():
    config = load_config("super_kaos", ["game.card_reward=0.2"])
    assert list(config.ppo.shaping) == ["progress_reward"]
    assert config.game.settings.shaping_gamma == config.ppo.gamma


@pytest.mark.usefixtures("scratch_folder")
def test_a_name_of_both_a_preset_and_a_file_is_refused():
    Path("kaos").write_text("game: spin_race")
    with pytest.raises(ValueError, match=r"both a preset and a file; give the file as \./kaos"):
        load_config("kaos")
    assert load_config("./kaos") == load_config(Path("kaos")) == load_config({"game": "spin_race"})


@pytest.mark.usefixtures("scratch_folder")
def test_a_name_of_both_a_group_and_a_run_is_refused():
    shutil.copytree(FIXTURES / "run_1_mlp", "latest")
    load_config({"game": "spin_race"}).check_league_names()
    with pytest.raises(ValueError, match=r"give the run as \./latest"):
        load_config("spin_race", ["league.opponents.latest=1"]).check_league_names()


def test_numbers_as_people_type_them(tmp_path):
    path = tmp_path / "min körning.yaml"
    path.write_text("game: kaos\nsteps: 1e6\nleague: {every: 1_000}\nppo: {learning_rate: 3e-4}\n")
    config = load_config(path, ["game.num_players=3", "ppo.entropy=[0.1, 0]"])
    assert (config.steps, config.league.every, config.player_counts) == (10**6, 1000, (3,))
    assert (config.ppo.learning_rate, config.ppo.entropy) == ((3e-4, 3e-4), (0.1, 0))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("game: kaos\nstep: 5", r"line 2: unknown setting 'step'; did you mean 'steps'"),
        ("game: kaoss", r"line 1: .*did you mean 'kaos'"),
        ("steps: 5", "game is missing"),
        ("game:\n  name: kaos\n  num_player: 3", r"line 3: .*did you mean 'num_players'"),
        ("game:\n  name: super_kaos\n  num_players: 3", r"line 3: .*takes 4 to 8"),
        ("game: kaos\nsteps: 1.5", r"line 2: steps is 1.5"),
        ("game: kaos\nppo:\n  gamma: 2", r"line 3: ppo.gamma is 2"),
        ("game: kaos\nppo:\n  learning_rate: .nan", r"line 3: ppo.learning_rate"),
        ("game: kaos\nppo:\n  games: 1e9", r"line 3: .*the limit is 4,000,000"),
        ("game: kaos\nppo: 3", r"line 2: ppo is 3: give a mapping"),
        ("game: spin_race\nnetwork: {kind: offers}", r"line 2: .*unknown network kind 'offers'"),
        ("game: kaos\nnetwork: {hide: [snad]}", r"did you mean 'sand'"),
        ("game: kaos\nleague: {players: [2, 9]}", r"line 2: league.players: num_players is 9"),
        ("game: kaos\nleague: {learner_seats: 7}", r"only 6 seats"),
        ("game: kaos\nleague: {opponents: {bots: 0}}", r"a share above 0"),
        ("format: 2\ngame: kaos\nnew_key: 1", r"config format 2 comes from a newer"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(text, cause, tmp_path):
    (tmp_path / "run.yaml").write_text(text)
    with pytest.raises(ValueError, match=rf"run\.yaml.*{cause}"):
        load_config(tmp_path / "run.yaml")


def test_an_unknown_preset_gets_a_hint():
    with pytest.raises(ValueError, match="did you mean 'super_kaos'"):
        load_config("supper_kaos")


@pytest.mark.parametrize("preset", ["super_kaos", "kaos", "spin_race"])
def test_a_preset_scales_its_rollouts_to_a_short_run_unless_the_sizes_are_given(preset):
    def sizes(*overrides):
        ppo = load_config(preset, overrides).ppo
        return ppo.games, ppo.minibatch

    full, short = sizes(), sizes("steps=3e5")
    assert sizes("steps=1e9") == full
    assert short[0] < full[0] / 8
    assert short[1] < full[1] / 2
    assert sizes("steps=1") == (64, 64)
    assert sizes("steps=3e5", "ppo.games=4000") == (4000, short[1])
    assert sizes("steps=3e5", "ppo.minibatch=4000") == (short[0], 4000)
    stored = load_config(preset, ["steps=3e5"])
    assert load_config(stored, ["steps=1e9"]).ppo.games == short[0]


@pytest.mark.parametrize("size", ["{at_most: 0}", "{most: 5}", "{at_most: many}"])
def test_a_bad_limit_of_a_size_is_refused(size):
    with pytest.raises(ValueError, match=r"^--set ppo.games=.*: ppo.games is"):
        load_config("kaos", [f"ppo.games={size}"])


def test_a_schedule_goes_linearly_through_evenly_spaced_points():
    points = load_config("kaos", ["ppo.entropy=[4, 2, 2, 0, 1]"]).ppo.entropy
    values = [schedule_value(points, eighth / 8) for eighth in range(9)]
    assert values == [4, 3, 2, 2, 2, 1, 0, 0.5, 1]
    assert schedule_value((0.3, 0.03), 1) == 0.03


def test_an_override_drops_the_leagues_values_that_it_rules_out():
    def variants(*overrides):
        games = load_config("super_kaos", overrides).training_games()
        return {(game.num_players, game.settings.ticks_per_round) for game in games}

    assert variants() == {(4, 7), (4, 15), (6, 7), (6, 15)}
    assert variants("game.bonus_from=5") == {(6, 7), (6, 15)}
    assert variants("game.sand_spread=9") == {(4, 15), (6, 15)}
    with pytest.raises(ValueError, match="num_players is 4"):
        variants("game.bonus_from=5", "league.players=[4, 6]")
