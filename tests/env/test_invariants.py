"""What holds at every step of every game, whatever the seed, the settings and the legal play."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from every_game import every_table, legal, outputs, same, started
from kaos_env._core import first_version, game_type
from kaos_env.kaos._cards import MOTIFS

pytestmark = pytest.mark.slow


@st.composite
def boards(draw):
    lanes, squares = draw(st.integers(8, 10)), draw(st.integers(2, 12))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    return rng.choice(MOTIFS, (lanes, squares)).tolist()


KAOS_SETTINGS = st.fixed_dictionaries({"ticks_per_round": st.integers(1, 5), "board": boards()})
TRACKS = st.lists(st.sampled_from([".", "B.", "G....", "....R"]), min_size=4, max_size=12)
SETTINGS = {
    "kaos_v0": KAOS_SETTINGS,
    "super_kaos_v0": KAOS_SETTINGS,
    "spin_race_v0": st.fixed_dictionaries({"track": TRACKS.map("".join)}),
}


def check_kaos(arrays, players):
    assert (arrays["hands"] >= 0).all()
    assert (arrays["hands"].sum(axis=2) == 8).all()
    assert (arrays["hands"].sum(axis=1) == players).all()
    partners = arrays["event_partner"]
    for index, seat in np.argwhere(partners >= 0):
        assert partners[index, partners[index, seat]] == seat != partners[index, seat]


def check_race(arrays, players):
    squares = np.sort(arrays["squares"])
    assert ((squares[:, 1:] != squares[:, :-1]) | (squares[:, 1:] == 0)).all()
    assert (arrays["passes"] < players).all()


OWN_CHECKS = {"kaos_v0": check_kaos, "super_kaos_v0": check_kaos, "spin_race_v0": check_race}


@every_table
@settings(max_examples=5)
@given(seed=st.integers(0, 2**70), data=st.data())
def test_invariants(game, players, seed, data):
    chosen = data.draw(SETTINGS[first_version(game)])
    chosen |= {"num_players": players, "illegal_actions": "raise", "progress_reward": 0.5}
    batch, twin = started(game, 16, seed, **chosen), started(game, 16, seed, **chosen)
    space, rng = game_type(game).layout.space(), np.random.default_rng(seed)
    swaps = 0
    for _ in range(25):
        actions = legal(batch.action_mask, rng)
        batch.step(actions)
        twin.step(actions)
        assert same(outputs(batch), outputs(twin))
        assert same(batch.events["action"], actions)
        for seen in batch.observation, batch.final_observation[batch.terminated]:
            assert ((space.low <= seen) & (seen <= space.high)).all()
        assert np.isin(batch.action_mask, (0, 1)).all()
        assert batch.deciding.any(axis=1).all()
        assert np.allclose(batch.reward.sum(axis=1), 0)
        state = batch.state()
        assert 0 <= state.min() <= state.max() <= 1
        OWN_CHECKS[first_version(game)](batch.state_dict(), players)
        swaps += np.sum(batch.events.get("swapped", 0))
    assert swaps or game == "spin_race_v0"
    twin.load_state_dict(batch.state_dict())  # which refuses any impossible game
