"""Dish tables as files: built once, cached, versioned, and refused by name when damaged."""

import csv

import numpy as np
import pytest

import kaos_env
from command_line import as_json, printed, refusal
from every_game import FIXTURES
from kaos_env._base import pack_arrays, read_arrays
from kaos_env.spin_race import Dish, _dish_table, _game, build_table, read_table
from kaos_env.spin_race._dish_table import DEFAULT_TABLE_PATH, dish_outcomes

FIXTURE = FIXTURES / "dish_table_1.safetensors"
OWN_DISH = {"pits": [{"distance": 50, "angle": 0, "value": 9}], "pit_repeats": 20, "samples": 100}


def forget():
    """As a new process starts."""
    dish_outcomes.cache_clear()
    _game._cached_alias_table.cache_clear()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(_dish_table, "cache_folder", lambda: tmp_path)
    forget()
    yield tmp_path
    forget()


def scores_of(**settings):
    batch = kaos_env.make_batch("spin_race", 50, **{"num_players": 2, "dish": OWN_DISH, **settings})
    batch.reset(seed=0)
    batch.step(3 * batch.deciding)
    return batch.events["score"].tolist()


def test_the_shipped_table_is_the_default_dishs_and_needs_no_building(cache, capsys):
    table = read_table(DEFAULT_TABLE_PATH)
    assert table.dish == Dish()
    assert list(table.by_players) == [2, 3, 4, 5, 6]
    assert all((cell.counts.sum(axis=1) == 60_000).all() for cell in table.by_players.values())
    scores_of(dish={"radius": 100})
    assert "Simulating" not in capsys.readouterr().err
    assert not list(cache.iterdir())


@pytest.mark.slow
def test_a_custom_dish_builds_its_table_once_with_a_progress_bar(cache, capsys):
    first = scores_of()
    assert 9 in np.ravel(first)
    assert set(np.ravel(first)) <= {0, 9}
    output = capsys.readouterr()
    assert ("Simulating the dish" in output.err, output.out) == (True, "")
    forget()
    assert scores_of(track="." * 30) == first
    assert "Simulating" not in capsys.readouterr().err
    scores_of(dish={**OWN_DISH, "kick": 0.1})
    assert len(list(cache.glob("*.safetensors"))) == 2


def test_live_physics_builds_no_table(cache):
    scores_of(physics="live")
    assert not list(cache.iterdir())


def test_a_damaged_cache_is_named_and_built_anew(cache, capsys):
    first = scores_of()
    (path,) = cache.glob("*.safetensors")
    whole = path.read_bytes()
    for damaged, cause in (
        (whole[:-10], "the file is incomplete"),
        (FIXTURE.read_bytes(), "this is the table"),
    ):
        path.write_bytes(damaged)
        forget()
        assert scores_of() == first
        assert f"{path}: {cause}" in capsys.readouterr().err
        assert path.read_bytes() == whole


def test_a_cache_that_can_be_neither_locked_nor_replaced_costs_only_the_build(cache):
    dish = Dish(samples=100)
    first = dish_outcomes(dish, 2)
    (table,) = cache.glob("*.safetensors")
    for path in table, table.with_suffix(".lock"):
        path.unlink(missing_ok=True)
        path.mkdir()
    dish_outcomes.cache_clear()
    assert (dish_outcomes(dish, 2).counts == first.counts).all()


def test_a_custom_dish_plays_where_nothing_is_writable(cache, monkeypatch):
    first = scores_of()
    monkeypatch.setattr(_dish_table, "cache_folder", lambda: None)
    forget()
    assert scores_of() == first


def test_a_table_does_not_depend_on_the_threads_or_the_other_player_counts():
    dish = Dish(samples=100)
    one, other = build_table(dish, [2], threads=1), build_table(dish, [3, 2], threads=3)
    np.testing.assert_equal(one.by_players[2], other.by_players[2])


def test_the_fixture_of_format_1_opens():
    table = read_table(FIXTURE)
    assert table.dish == Dish(kick=0.15, samples=100)
    assert (table.by_players[2].counts.sum(axis=1) == 100).all()
    assert table.by_players[2].score_probs()[0] @ range(7) == pytest.approx(1.95)


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_a_table_that_is_cut_short_is_refused_by_name(tmp_path, kept):
    path = tmp_path / "short.safetensors"
    path.write_bytes(FIXTURE.read_bytes()[:kept])
    assert f"{path}: the file is incomplete" in refusal("dish", "--table", path)


@pytest.mark.parametrize(
    ("facts", "arrays", "cause"),
    [
        ({"format": 2}, {}, "comes from a newer kaos-env"),
        ({"kind": "weights"}, {}, "not a dish table file"),
        ({"game": "kaos_v0"}, {}, "for the game 'kaos_v0'"),
        ({"dish": {"radius": 0}}, {}, "radius is 0"),
        ({}, {"counts_2": np.zeros((8, 3), np.int32)}, "for 2 players are damaged"),
        ({}, {"scores_3": np.zeros((), np.int8)}, "for 3 players are damaged"),
        (
            {},
            {"scores_2": np.full((1, 2), 7, np.int8), "counts_2": np.ones((8, 1), np.int32)},
            "for 2 players are damaged",
        ),
    ],
)
def test_a_newer_foreign_or_damaged_table_is_refused_by_name(tmp_path, facts, arrays, cause):
    path, (good_arrays, good_facts) = (
        tmp_path / "t.safetensors",
        read_arrays(FIXTURE, "dish table", 1),
    )
    path.write_bytes(pack_arrays("dish table", 1, good_arrays | arrays, good_facts | facts))
    with pytest.raises(ValueError, match=cause) as caught:
        read_table(path)
    assert str(path) in str(caught.value)


@pytest.mark.slow
def test_the_command_shows_the_scores(tmp_path):
    tally = "game.dish.scores=[1, 0, 3]"
    picture, records = tmp_path / "dish.png", tmp_path / "dish.csv"
    text = printed("dish", "--set", tally, "--picture", picture, "--records", records)
    assert text.splitlines()[-1].split() == ["wild_cw", "8", "25.0%", "75.0%", "1.50"]
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert list(csv.reader(records.read_text().splitlines()))[3] == ["gentle_ccw", "2", "0.75"]
    assert "got a dish of score tallies" in refusal(
        "dish", "--set", tally, "--rebuild", tmp_path / FIXTURE.name
    )
    assert "give --players 2" in refusal("dish", "--table", FIXTURE)


@pytest.mark.slow
def test_the_command_rebuilds_a_table(tmp_path, cache):
    path = tmp_path / "new" / "dish.safetensors"
    rebuilt = as_json("dish", "--players", 2, "--set", "game.dish.samples=100", "--rebuild", path)
    assert list(read_table(path).by_players) == [2, 3, 4, 5, 6]
    assert as_json("dish", "--players", 2, "--table", path) == rebuilt
    shipped = as_json("dish", "--players", 2)
    assert len(shipped["spins"]) == 8
    for new, old in zip(rebuilt["spins"], shipped["spins"], strict=True):
        assert new["mean"] == pytest.approx(old["mean"], abs=0.5)
