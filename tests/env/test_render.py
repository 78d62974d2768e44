"""The render modes, and what the pictures show."""

import copy
import itertools
import pickle

import numpy as np
import pygame
import pytest

import kaos_agents
import kaos_env
from every_form import course, step_parallel
from every_game import (
    aec_env,
    every_game,
    gym_env,
    legal,
    legal_by_agent,
    parallel_env,
    run_python,
    same,
    started,
    started_inner,
    vector_env,
)
from kaos_env._visual import Canvas, ViewOptions
from kaos_env.kaos._cards import MOTIFS
from kaos_env.spin_race import Dish


def is_a_picture(frame):
    return frame.dtype == np.uint8 and frame.shape[2] == 3 and len(np.unique(frame[::5, ::5])) > 50


def histories(game, policy, seed=0, **settings):
    """One game's artist, and its records so far after each step."""
    batch = started_inner(game, seed=seed, autoreset=False, **settings)
    player, rng = kaos_agents.load(policy, game, **settings), np.random.default_rng(seed)
    artist = batch.get_game().artist(ViewOptions(["a"] * batch.num_players))
    history = [batch.records[0].copy()]
    while not history[-1]["over"]:
        batch.step([player.act(batch.observation[0], batch.action_mask[0], rng)])
        history.append(batch.records[0].copy())
        yield artist, history


@pytest.mark.slow
def test_pygame_is_loaded_for_a_picture_alone_and_needs_no_screen():
    code = """if True:
        import sys, kaos_env
        env = kaos_env.kaos_v0.parallel_env(render_mode="rgb_array")
        kaos_env.describe_observation("kaos", env.reset(seed=0)[0]["player_0"])
        assert "pygame" not in sys.modules
        env.render()
        assert not sys.modules["pygame"].display.get_init()
    """
    done = run_python("-c", code, SDL_VIDEODRIVER="none", PYGAME_HIDE_SUPPORT_PROMPT=None)
    assert done.stdout == ""


@every_game
def test_every_form_gives_pictures(game):
    envs = [make(game, render_mode="rgb_array") for make in (parallel_env, aec_env, gym_env)]
    vector = vector_env(game, 2, render_mode="rgb_array")
    for env in *envs, vector:
        env.reset(seed=3)
    batch = started(game, 2, seed=3, render_mode="rgb_array")
    frames = [*(env.render() for env in envs), *vector.render(), batch.render(1), batch.render()]
    assert all(map(is_a_picture, frames))
    assert same(frames[0], frames[1])
    assert same(frames[0], frames[-1])
    with pytest.raises(ValueError, match="index is 2"):
        batch.render(2)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["rgb_array", "human"])
@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("super_kaos_v0", {"ticks_per_round": 2}),
        ("spin_race_v0", {}),
        ("spin_race_v0", {"physics": "live"}),
    ],
)
def test_drawing_changes_no_game_and_leaves_it_fit_to_pickle(game, settings, mode):
    env, twin = parallel_env(game, render_mode=mode, **settings), parallel_env(game, **settings)
    seen, rng = env.reset(seed=5)[0], np.random.default_rng(0)
    twin.reset(seed=5)
    for _ in range(4):
        actions = legal_by_agent(seen, rng)
        env.render()
        seen = env.step(actions)[0]
        twin.step(actions)
    frame = env.render()
    assert env.snapshot() == twin.snapshot()
    for clone in pickle.loads(pickle.dumps(env)), copy.deepcopy(env):
        assert clone.snapshot() == env.snapshot()
        assert same(clone.render(), frame)
    env.close()
    env.render_mode = None
    assert same(course(env, step_parallel), course(twin, step_parallel))


@pytest.mark.slow
@every_game
def test_the_window_follows_the_game_without_a_call_to_render(game):
    env = parallel_env(game, render_mode="human")
    seen = env.reset(seed=0)[0]
    before = pygame.surfarray.array3d(pygame.display.get_surface())
    env.step(legal_by_agent(seen, np.random.default_rng(0)))
    after = pygame.surfarray.array3d(pygame.display.get_surface())
    assert is_a_picture(after)
    assert not same(before, after)
    env.close()
    assert not pygame.display.get_init()


def test_a_game_goes_on_after_its_window_is_closed_and_after_pygame_quits():
    env = parallel_env("kaos_v0", render_mode="human")
    env.reset(seed=0)
    pygame.quit()
    env.step(dict.fromkeys(env.agents, 0))
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    for _ in range(2):
        env.step(dict.fromkeys(env.agents, 0))
    assert not pygame.display.get_init()
    assert env.snapshot()["ticks_left"] == 12


HANDS = [
    [3, 1, 1, 1, 1, 1, 0, 0],
    [1, 3, 3, 1, 0, 0, 0, 0],
    [0, 0, 0, 2, 3, 1, 1, 1],
    [0, 0, 0, 0, 0, 2, 3, 3],
]


def pictures_of_a_tick(hands, actions, viewer):
    """Every frame of a tick, and the `ansi` view after it."""
    batch = started_inner("super_kaos", num_players=4, render_mode="ansi", render_seat=viewer)
    batch.reset(seed=1, positions=[{"hands": hands}])
    batch.step([actions])
    artist = batch.get_game().artist(ViewOptions("abcd", viewer, fps=5))
    history = [batch.records[0]]
    scenes = [scene for scene, _ in artist.animate_step(history)] + [artist.summary_scene(history)]
    return [artist.paint(scene, {}).pixels() for scene in scenes] + [batch.render()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hands", "actions"),
    [
        ([HANDS[0], HANDS[3], HANDS[1], HANDS[2]], [7, 3, 3, 0]),
        (HANDS, [7, 0b10000001, 0b00100100, 0]),
        (HANDS, [7, 3, 3, 257]),
    ],
    ids=["other hands", "other cards swapped", "other partners"],
)
def test_a_seats_view_does_not_change_with_what_is_hidden_from_it(hands, actions):
    usual = HANDS, [7, 3, 3, 0]
    assert same(pictures_of_a_tick(*usual, 0), pictures_of_a_tick(hands, actions, 0))
    assert not same(
        pictures_of_a_tick(*usual, None)[-2], pictures_of_a_tick(hands, actions, None)[-2]
    )


def test_render_seat_hides_the_rivals_hands_and_shows_its_own():
    def picture(hands, seat):
        env = parallel_env("kaos_v0", num_players=4, render_mode="rgb_array", render_seat=seat)
        env.reset(seed=0, options={"position": {"hands": hands}})
        return env.render()

    others = [HANDS[1], HANDS[0], *HANDS[2:]]
    assert same(picture(HANDS, 2), picture(others, 2))
    assert not same(picture(HANDS, 1), picture(others, 1))
    with pytest.raises(ValueError, match="render_seat is 4; give a seat from 0 to 3"):
        picture(HANDS, 4)


@pytest.mark.slow
def test_the_reveal_tells_the_moves_that_the_engine_makes():
    notes, swaps, advances = set(), 0, 0
    settings = {"num_players": 8, "ticks_per_round": 3}
    games = (
        histories("super_kaos", p, s, **settings) for p in ("gambler", "random") for s in range(3)
    )
    for artist, history in itertools.chain(*games):
        before, record = history[-2:]
        film = [scene for scene, _ in artist.animate_step(history)]
        if record["event_partner"].max() >= 0:
            held = [np.bincount(row.cards, minlength=8) for row in film[0].rows]
            assert same(held, list(before["hands"]))
            assert [row.progress for row in film[0].rows] == before["progress"].tolist()
            swaps += 1
        for seat in np.flatnonzero(record["event_moved"]):
            squares, own_notes = artist.summary_scene(history).move_labels[seat]
            notes.update(own_notes)
            assert film[-1].rows[seat].progress == record["progress"][seat]
            assert ("penalty" in own_notes) == record["event_penalty"][seat]
            if "pushed" not in own_notes:
                assert squares == (record["event_steps"][seat],)
                advances += 1
    assert notes == {"penalty", "bonus", "pushed"}
    assert min(swaps, advances) > 0


@pytest.mark.slow
@pytest.mark.parametrize("physics", ["table", "live"])
def test_each_ball_lies_in_a_pit_of_its_score_and_each_pawn_ends_on_its_square(physics):
    bumps = seated = spins = 0
    for artist, history in histories("spin_race", "random", num_players=6, physics=physics):
        record, film = history[-1], [scene for scene, _ in artist.animate_step(history)]
        assert list(film[0].squares) == history[-2]["progress"][:6].tolist()
        assert list(film[-1].squares) == record["progress"][:6].tolist()
        state, pits = artist.summary_scene(history).state, np.array(Dish().all_pits())
        for ball, score in zip(state.balls, record["last_scores"], strict=False):
            if score:
                assert pits[np.hypot(*(pits[:, :2] - ball).T) < 0.01, 2].tolist() == [score]
                seated += 1
        assert len(set(state.balls)) == 6
        assert len(film[-1].bumps) == (record["event_bumped"] >= 0).sum()
        bumps += len(film[-1].bumps)
        if record["event_score"][0] >= 0:
            assert (len({scene.state.balls for scene in film}) > 5) == (physics == "live")
            spins += 1
    assert min(bumps, seated, spins) > 0


def lanes(count, length):
    return [[MOTIFS[(lane + 3 * square) % 8] for square in range(length)] for lane in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("kaos", {"num_players": 2, "board": lanes(2, 2), "ticks_per_round": 1}),
        ("super_kaos", {"num_players": 8, "board": lanes(8, 1024), "ticks_per_round": 1}),
        ("spin_race", {"num_players": 2, "track": "."}),
        ("spin_race", {"num_players": 6, "track": "...G..B..R" * 50, "dish": {"scores": {100: 1}}}),
    ],
)
def test_the_smallest_and_the_largest_boards_are_drawn(game, settings):
    steps = list(itertools.islice(histories(game, "random", **settings), 6))
    artist, history = steps[-1]
    film = [*artist.animate_step(history)]
    assert film
    for scene, _ in film[::25]:
        assert is_a_picture(artist.paint(scene, {}).pixels())
    assert artist.paint(artist.summary_scene(history), {}).pixels().shape[1::-1] == artist.size
    assert max(artist.size) <= 1600


@every_game
def test_a_game_that_has_restarted_looks_like_a_new_one(game):
    batch = started(game, max_cycles=1, render_mode="rgb_array")
    batch.step(legal(batch.action_mask, np.random.default_rng(0)))
    fresh = kaos_env.make_batch(game, render_mode="rgb_array")
    fresh.reset(positions=[batch.snapshot()])
    assert same(batch.render(), fresh.render())


@pytest.mark.parametrize(
    "name", ["", "a\0b\nc", "\ud800", "\N{ZERO WIDTH SPACE}", "W" * 10**5], ids=range(5)
)
def test_any_name_is_written_within_its_room(name):
    assert Canvas((120, 20)).text(name, (0, 10), 14, max_width=100) <= 100
