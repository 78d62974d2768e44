"""`decode` with many observations at once."""

import numpy as np
import pytest

import kaos_env
from every_game import every_game, play, same, started


@every_game
def test_it_agrees_with_decoding_one_at_a_time(game):
    rows = play(started(game, 5, num_players=4), 40).observation
    many = kaos_env.decode(game, rows)
    for index in np.ndindex(5, 4):
        one = kaos_env.decode(game, rows[index])
        assert {name: values[index].tolist() for name, values in many.items()} == one
    assert same(kaos_env.decode(game, {"observation": rows.tolist()}), many)
    assert kaos_env.decode(game, rows[:0, 0]).num_players.shape == (0,)


def test_games_of_different_sizes_share_the_largest_number_of_rivals():
    rows = [started("kaos_v1", num_players=n).observation[0, 0] for n in (2, 5)]
    assert kaos_env.decode("kaos_v1", rows).rivals.tolist() == [[1, 0, 0, 0], [1, 1, 1, 1]]


def test_bad_rows_are_refused():
    rows = started("kaos").observation[0]
    with pytest.raises(ValueError, match="not normalised"):
        kaos_env.decode("kaos", rows - 0.5)
    with pytest.raises(ValueError, match="contains many observations"):
        kaos_env.describe_observation("kaos", kaos_env.decode("kaos", rows))
