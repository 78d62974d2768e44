"""Any input is refused with a ValueError that changes nothing, or is played inside the arrays.

These tests need NUMBA_BOUNDSCHECK=1 from the start, so test_kernels.py gives them a process.
"""

import contextlib
import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kaos_env
from every_form import course, step_parallel
from every_game import (
    GAMES,
    TABLES,
    every_game,
    parallel_env,
    play,
    same,
    started,
    started_inner,
    waiting_position,
)
from kaos_agents._core import NetworkConfig, choose_actions, pack_mlp, run_mlp
from kaos_agents._core.head import action_probs
from kaos_env._core import game_type
from kaos_env.kaos import MAX_SQUARES, MAX_TICKS
from kaos_env.kaos._cards import MAX_LANES, MAX_STEPS, MOTIFS, REDEALS
from kaos_env.spin_race import Dish, _constants
from kaos_env.spin_race._dish import MAX_SCORE
from plain_networks import HEADS, as_policy, some_outputs

EDGES = [-(2**63), -129, -2, 127, 128, 255, 256, 278, 279, 2**15, 2**31, 2**63 - 1]
integers = st.integers(-1, 9) | st.integers(0, 70) | st.sampled_from(EDGES)
junk = st.recursive(
    st.none() | st.booleans() | integers | st.just(10**400) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=8,
)
seeds = st.integers(0, 99)


@every_game
@pytest.mark.parametrize("threads", [1, 2])
def test_an_overrun_raises(game, threads):
    batch = started_inner(game, 2)
    batch.threads = threads
    one_row = np.zeros(batch.reward.shape, np.int64)[:1]
    with pytest.raises(IndexError):
        batch.play(one_row)


def test_so_does_one_inside_a_record_and_one_by_a_vector_store():
    batch = started_inner("kaos", ticks_per_round=1)
    batch.records["lanes"] = MAX_LANES
    with pytest.raises(IndexError):
        play(batch, 1)
    batch = started("kaos")
    batch.action_mask = batch.action_mask[..., :-1].copy()
    batch = copy.copy(batch)  # whose kernels write to its own arrays, the short one among them
    with pytest.raises(IndexError):
        batch.reset()


def play_anything(batch, seed, steps=12):
    """Actions in range, legal or not."""
    rng, space = np.random.default_rng(seed), game_type(batch.game).layout.space()
    for _ in range(steps):
        assert ((space.low <= batch.observation) & (batch.observation <= space.high)).all()
        assert batch.action_mask.any(axis=2).all()
        actions = rng.integers(batch.action_mask.shape[2], size=batch.reward.shape)
        batch.step(actions, active=rng.random(batch.num_games) < 0.9)
        assert np.isfinite(batch.reward).all()
    kaos_env.decode(batch.game, batch.observation[0, 0])
    batch.load_state_dict(batch.state_dict())
    goes_on = batch.state_dict()["winner"] < 0
    copy.copy(batch).reset(seed, where=goes_on, observations=batch.observation[:, -1])


@contextlib.contextmanager
def taken_or_refused(state):
    before = state()
    try:
        yield
    except ValueError:
        assert same(state(), before)


@st.composite
def batches(draw, game):
    """Two games in progress, in which seats may be waiting."""
    if draw(st.booleans()):
        batch = started(game, 2, draw(seeds))
        batch.reset(positions=[waiting_position(game)] * 2)
        return batch
    players = draw(st.sampled_from([n for name, n in TABLES if name == game]))
    batch = started(game, 2, draw(seeds), num_players=players, autoreset=draw(st.booleans()))
    return play(batch, draw(st.sampled_from([0, 3, 14, 29])))


@st.composite
def altered(draw, values):
    """A mapping of arrays with a few changes, most of them too slight for a check of ranges."""
    values = dict(values)
    for key in draw(st.lists(st.sampled_from(sorted(values)), min_size=1, max_size=2, unique=True)):
        array, change = np.array(values[key]), draw(st.integers(0, 7))
        if change == 0 or array.dtype.kind not in "iu":
            values[key] = draw(junk)
        elif change == 1:
            del values[key]
        elif change == 2 and array.ndim:
            values[key] = np.roll(array, 1, draw(st.integers(0, array.ndim - 1)))
        else:
            values[key] = array = array.astype(np.int64)
            array.flat[draw(st.integers(0, array.size - 1))] = draw(integers)
    return values


@every_game
@given(data=st.data())
def test_any_actions(game, data):
    batch = data.draw(batches(game))
    row = st.lists(integers, min_size=batch.num_players, max_size=batch.num_players)
    with taken_or_refused(batch.state_dict):
        batch.step(data.draw(st.tuples(row, row) | junk), data.draw(st.none() | junk))
    play_anything(batch, data.draw(seeds))

    env = parallel_env(game, illegal_actions=data.draw(st.sampled_from(["replace", "raise"])))
    env.reset(seed=0, options={"position": waiting_position(game)})
    with taken_or_refused(lambda: course(copy.deepcopy(env), step_parallel, 3)):
        env.step(dict.fromkeys(env.agents, 0) | {"player_1": data.draw(integers | junk)})


@every_game
@settings(max_examples=80)
@given(data=st.data())
def test_any_position(game, data):
    batch = data.draw(batches(game))
    whole = batch.snapshot(0)
    position = data.draw(altered(whole))
    if data.draw(st.booleans()):
        position = {key: value for key, value in position.items() if value is not whole[key]}
    with taken_or_refused(batch.state_dict):
        batch.reset(seed=0, positions=[position, None])
    play_anything(batch, data.draw(seeds))


@every_game
@settings(max_examples=80)
@given(data=st.data())
def test_any_state_dict(game, data):
    batch = data.draw(batches(game))
    with taken_or_refused(batch.state_dict):
        batch.load_state_dict(data.draw(altered(batch.state_dict())))
    play_anything(batch, data.draw(seeds))


@every_game
@given(data=st.data())
def test_any_observation(game, data):
    """Rows with a few entries changed within their bounds, which only the kernel can refuse."""
    batch, layout = data.draw(batches(game)), game_type(game).layout
    rng, real = np.random.default_rng(data.draw(seeds)), batch.observation[:, 1].copy()
    fields = list(layout.fields.values())
    for _ in range(100):
        rows = real.copy()
        for field in rng.choice(fields, rng.integers(1, 3)):
            entries = rows[0, layout.slices[field.name]]
            if rng.random() < 0.3:
                rng.shuffle(entries)
            else:
                high = field.high if rng.random() < 0.3 else min(field.high, 8)
                entries[rng.integers(field.size)] = rng.integers(field.low, high + 1) / field.scale
        with taken_or_refused(batch.state_dict):
            batch.reset(observations=rows)
            assert same(batch.observation[:, 0], rows)
        if batch.snapshot(0)["winner"] is None:
            batch.reset(positions=[batch.snapshot(0), None])


@pytest.mark.parametrize(("game", "kind"), HEADS)
def test_any_number_of_legal_actions(game, kind):
    encoder = NetworkConfig(kind=kind).encoder(game)
    outputs, tags, masks = some_outputs(encoder)
    masks[1], outputs[2] = 0, np.nan
    assert np.isfinite(action_probs(as_policy(encoder, outputs, tags, masks))[3:]).all()
    for fraction in 0.0, 1.0:
        actions, _ = choose_actions(
            as_policy(encoder, outputs, tags, masks), np.full(len(masks), fraction)
        )
        assert np.take_along_axis(masks, actions[:, None], 1)[2:].all()


@pytest.mark.parametrize("kind", ["offers", "offers_v1", "offers_v2"])
def test_any_observation_inside_its_space(kind):
    encoder, rng = NetworkConfig(kind=kind).encoder("kaos_v1"), np.random.default_rng(0)
    high = encoder.game.layout.space().high
    rows = (high * rng.choice([0, 0.01, 0.3, 0.6, 1], (20_000, len(high)))).astype(np.float32)
    memory = np.zeros((len(rows), encoder.memory_size), np.float32)
    for _ in range(3):  # the memory then has a history
        assert (
            encoder.hide_and_encode(rng.permutation(rows), memory=memory)[1].max()
            < encoder.sizes()[1]
        )


@pytest.mark.parametrize("size", [1, 63, 64, 65, 256])
def test_any_mlp(size):
    ones = np.ones((size, size), np.float32)
    assert (run_mlp(pack_mlp([(ones, ones[0])] * 2), ones) == (size + 1) * size + 1).all()


def board(lanes, squares):
    return np.random.default_rng(0).choice(MOTIFS, (lanes, squares)).tolist()


LARGEST_KAOS = {"board": board(MAX_LANES, MAX_SQUARES), "ticks_per_round": MAX_TICKS}
KAOS = {
    "board": st.builds(board, st.integers(1, MAX_LANES + 1), st.integers(1, 5)),
    "ticks_per_round": st.sampled_from([1, 2, MAX_TICKS]),
    "sand_spread": st.sampled_from([0, 1, MAX_TICKS - 1]),
    "redeal": st.sampled_from(REDEALS),
}
BONUS = dict.fromkeys(
    ["bonus_steps", "push_steps", "penalty_steps"], st.sampled_from([0, MAX_STEPS])
)
BONUS["bonus_from"] = st.integers(1, 5)
tallies = st.dictionaries(st.integers(0, MAX_SCORE + 1), st.integers(0, 3), min_size=1)
dishes = st.dictionaries(st.sampled_from(sorted(Dish.model_fields)), st.floats(0, 300), max_size=2)
OWN_SETTINGS = {
    "kaos_v0": st.fixed_dictionaries({}, optional=KAOS),
    "super_kaos_v0": st.fixed_dictionaries({}, optional=KAOS | BONUS),
    "spin_race_v0": st.fixed_dictionaries(
        {
            "track": st.text("....GRB", max_size=12),
            "dish": st.fixed_dictionaries({"scores": tallies}),
        }
    )
    | st.fixed_dictionaries({"physics": st.just("live"), "dish": dishes}),
}
OWN_SETTINGS |= {f"{game}_v1": OWN_SETTINGS[f"{game}_v0"] for game in ("kaos", "super_kaos")}
assert OWN_SETTINGS.keys() == set(GAMES)


@every_game
def test_any_settings(game):
    keys, played = st.sampled_from(sorted(game_type(game).settings_type.model_fields)), []
    odd = st.just({}) | st.dictionaries(keys, integers | junk, max_size=1)

    @settings(max_examples=100)
    @given(OWN_SETTINGS[game], st.integers(2, 8), odd)
    def attempt(own, players, other):
        try:
            batch = kaos_env.make_batch(game, 4, **own | {"num_players": players} | other)
        except ValueError:
            return
        batch.reset(seed=0)
        play_anything(batch, 0)
        played.append(own)

    attempt()
    assert len(played) >= 5


@pytest.mark.parametrize(
    ("game", "largest", "near_the_end"),
    [
        (
            "super_kaos",
            LARGEST_KAOS | {"num_players": 8},
            {
                "progress": [0, 1022, 1023, 1024, 2030, 2040, 2044, 2045],
                "lanes": list(range(MAX_LANES - 8, MAX_LANES)),
                "ticks_left": 2,
            },
        ),
        (
            "spin_race",
            {"track": "." * _constants.MAX_SQUARES, "dish": {"scores": {0: 1, 1: 1, MAX_SCORE: 1}}},
            {
                "squares": [
                    0,
                    _constants.MAX_SQUARES - 9,
                    _constants.MAX_SQUARES - 1,
                    _constants.MAX_SQUARES,
                ]
            },
        ),
    ],
)
def test_the_largest_settings(game, largest, near_the_end):
    batch = started(game, 16, **largest)
    batch.reset(positions=[near_the_end] * 16)
    play_anything(batch, 0)
