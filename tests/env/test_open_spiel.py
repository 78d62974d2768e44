"""The games in the real OpenSpiel."""

import copy
import json
import pickle
import subprocess
import sys

import numpy as np
import pyspiel
import pytest
from open_spiel.python import observation, rl_environment
from open_spiel.python.algorithms import generate_playthrough

import kaos_env
import kaos_env.open_spiel
from every_game import started

BOARD = [["glass", "teddy", "bicycle", "computer"]] * 8
SHORT = {
    "kaos": {"players": 3, "ticks_per_round": 2, "board": json.dumps(BOARD), "max_cycles": 30},
    "super_kaos": {"players": 4, "ticks_per_round": 2, "bonus_from": 1, "max_cycles": 20},
    "spin_race": {"players": 3},
}
every_game = pytest.mark.parametrize("name", SHORT)


def load(name, **parameters):
    return pyspiel.load_game(f"python_{name}", parameters)


def states_of(game, seed, state=None):
    """Each state of a random game, as it goes."""
    state, rng = state or game.new_initial_state(), np.random.default_rng(seed)
    while not state.is_terminal():
        yield state
        state.apply_action(rng.choice(state.legal_actions()))
    yield state


def dealt(game, seed=0):
    return next(state for state in states_of(game, seed) if not state.is_chance_node())


def knowledge(state, player):
    return state.observation_string(player), state.observation_tensor(player)


def position(state):
    return state._batch.snapshot()


@pytest.mark.slow
@every_game
def test_open_spiels_own_test_passes(name):
    pyspiel.random_sim_test(load(name, **SHORT[name]), num_sims=3, serialize=True, verbose=False)


@every_game
def test_it_declares_neither_information_states_nor_exact_odds(name):
    game = load(name, **SHORT[name])
    kind, state = game.get_type(), dealt(game)
    assert kind.chance_mode == pyspiel.GameType.ChanceMode.SAMPLED_STOCHASTIC
    assert not kind.provides_information_state_string
    assert not kind.provides_information_state_tensor
    for ask in state.information_state_string, state.information_state_tensor:
        with pytest.raises(ValueError, match="use_observation_string=True"):
            ask(0)


@every_game
def test_what_it_declares_holds_at_the_fewest_and_the_most_players(name):
    kind = load(name).get_type()
    is_perfect = kind.information == pyspiel.GameType.Information.PERFECT_INFORMATION
    for players in kind.min_num_players, kind.max_num_players:
        game = load(name, **SHORT[name] | {"players": players, "max_cycles": 30})
        hidden_moves = 0
        for state in states_of(game, 0):
            hidden_moves += bool(state._pending and state._to_act)
            assert state.is_terminal() or not any(state.rewards() if state._to_act else ())
        assert is_perfect == (hidden_moves == 0)
        by_chance = sum(move.player < 0 for move in state.full_history())
        assert by_chance <= game.max_chance_nodes_in_history()
        assert state.move_number() - by_chance <= game.max_game_length()
        assert state.move_number() <= game.max_move_number()
        assert sum(state.returns()) == pytest.approx(game.utility_sum())
        assert (
            game.min_utility() <= min(state.returns()) <= max(state.returns()) <= game.max_utility()
        )
    for players in kind.min_num_players - 1, kind.max_num_players + 1:
        with pytest.raises(ValueError, match="num_players"):
            load(name, players=players)


@every_game
def test_a_game_is_the_engines_step_for_step(name):
    """The engine plays each step again, from the same random state."""
    game, steps, before = load(name, **SHORT[name]), 0, None
    for state in states_of(game, 1):
        if state._pending or state._batch is None:
            continue
        if before:
            batch, moves = before
            played = state.full_history()[moves:]
            actions = np.zeros((1, game.num_players()), int)
            for move in played:
                if move.player >= 0:
                    actions[0, move.player] = move.action
                else:
                    stream = int(batch.records["rng"][0]).to_bytes(8, "little")
                    batch.records["rng"] = kaos_env.open_spiel._hash_to_seed(
                        stream + bytes([move.action])
                    )
            assert [m.player for m in played if m.player >= 0] == [*batch.deciding[0].nonzero()[0]]
            batch.step(actions)
            seen = [state.observation_tensor(p) for p in range(game.num_players())]
            assert batch.observation[0].tolist() == seen
            steps += 1
        before = copy.copy(state._batch), state.move_number()
    assert steps > 5
    assert batch.reward[0].tolist() == state.returns()


def test_a_spin_is_a_chance_node_with_the_dishs_odds_and_a_pass_is_none():
    game = load("spin_race", players=2, track="." * 20, dish='{"scores": {"1": 3, "5": 1}}')
    passed = dealt(game).child(9)
    assert (passed.is_chance_node(), passed.legal_actions()) == (False, [*range(1, 9)])
    fives = []
    for seed in range(8):
        spun = dealt(game, seed).child(3)
        fives += [position(spun.child(o))["last_scores"][0] == 5 for o in spun.legal_actions()]
    assert np.mean(fives) == pytest.approx(0.25, abs=0.04)  # four standard errors


@pytest.mark.parametrize("name", ["kaos", "super_kaos"])
def test_no_one_sees_a_pending_offer(name):
    state = dealt(load(name, players=4))
    before = [knowledge(state, player) for player in range(4)]
    for _ in range(4):
        state.apply_action(state.legal_actions()[5])
        assert [knowledge(state, player) for player in range(4)] == before


@pytest.mark.parametrize("name", ["kaos", "super_kaos"])
def test_a_resampled_state_looks_the_same_to_its_player_and_plays_on(name):
    game, rng, other_hands, choices = load(name, **SHORT[name]), np.random.default_rng(0), 0, 0
    players = range(game.num_players())
    for state in states_of(game, 2):
        if state.is_terminal() or state._batch is None:
            continue
        choices += 271 in state.legal_actions() and not state.is_chance_node()
        for player in players:
            drawn = state.resample_from_infostate(player, rng.random)
            assert knowledge(drawn, player) == knowledge(state, player)
            assert set(drawn._pending) <= {player}
            if player == state.current_player():
                assert drawn.current_player() == player
                assert drawn.legal_actions() == state.legal_actions()
            other_hands += any(knowledge(drawn, p) != knowledge(state, p) for p in players)
    assert other_hands > 20
    assert choices or name == "kaos"


def test_a_resampled_state_knows_no_rivals_cards_or_offer():
    game = load("kaos", players=3)
    real = dealt(game)
    first, second = (real.resample_from_infostate(1, lambda z=z: z) for z in (0.1, 0.7))
    assert position(first)["hands"] != position(second)["hands"]
    first.apply_action(first.legal_actions()[1])
    second.apply_action(second.legal_actions()[7])
    again = [state.resample_from_infostate(1, lambda: 0.5) for state in (first, second)]
    assert again[0].serialize() == again[1].serialize()
    order = [state.current_player() for state, _ in zip(states_of(game, 0, again[0]), range(7))]  # noqa: B905
    assert order == [1, 2, 0, pyspiel.PlayerId.CHANCE, 0, 1, 2]


def test_a_resampled_game_pays_the_right_player_and_keeps_the_step_limit():
    game, winners = load("kaos", **SHORT["kaos"]), set()
    for seed in range(6):
        drawn = dealt(game, seed).resample_from_infostate(2, np.random.default_rng(seed).random)
        *_, end = states_of(game, seed, drawn)
        home = [kaos_env.decode("kaos", end.observation_tensor(p)).to_home == 0 for p in range(3)]
        assert [paid == 1 for paid in end.returns()] == home
        winners |= {int(p) for p in np.flatnonzero(home)}
        assert not any(home) or f"player_{home.index(True)} has won" in str(end)
    assert len(winners) > 1
    game = load("kaos", players=2, max_cycles=2)
    late = next(state for state in states_of(game, 0) if state.move_number() == 7)
    *_, end = states_of(game, 0, late.resample_from_infostate(0, lambda: 0.5))
    assert (end.move_number(), end.returns()) == (3, [0, 0])


@every_game
def test_the_string_tells_all_that_the_observation_does(name):
    game, tensors = load(name, **SHORT[name]), {}
    for seed in range(3):
        for state in states_of(game, seed):
            tensor = state.observation_tensor(0)
            assert tensors.setdefault(state.observation_string(0), tensor) == tensor
    assert len(tensors) > 20


@every_game
def test_copies_and_histories_give_the_same_game(name):
    game = pickle.loads(pickle.dumps(load(name, **SHORT[name])))
    state = next(state for state in states_of(game, 0) if state.move_number() == 14)
    replayed = pyspiel.load_game(str(game)).new_initial_state()
    for action in state.history():
        replayed.apply_action(action)
    copies = state.clone(), pickle.loads(pickle.dumps(state)), replayed, state
    assert len({str([*map(str, states_of(game, 3, each))]) for each in copies}) == 1


@every_game
def test_a_state_is_drawn_from_our_observation(name):
    batch = started(name)
    seat = batch.deciding[0].argmax()
    state = load(name).state_from_observation(batch.observation[0, seat], seed=0)
    assert state.observation_tensor() == batch.observation[0, seat].tolist()
    assert state.legal_actions_mask() == batch.action_mask[0, seat].tolist()


@pytest.mark.parametrize(
    ("name", "parameters", "settings"),
    [
        ("kaos", {"players": 2, "board": json.dumps(BOARD)}, {"num_players": 2, "board": BOARD}),
        ("super_kaos", {"penalty_steps": 0, "redeal": "each_round", "max_cycles": 9}, None),
        ("spin_race", {"track": "......", "physics": "live"}, None),
        ("spin_race", {"dish": '{"kick": 0.2; "drag": 0.1}'}, {"dish": {"kick": 0.2, "drag": 0.1}}),
    ],
)
def test_parameters_are_settings_also_through_the_games_string(name, parameters, settings):
    game = pyspiel.load_game(str(load(name, **parameters)))
    assert game._game == kaos_env._core.make_game(name, settings or parameters)


def test_bad_input_is_named():
    for parameters, message in (
        ({"players": 9}, "num_players is 9"),
        ({"board": "[glass"}, "board is not valid JSON"),
        ({"max_cycles": 2**30}, "max_cycles is 1073741824"),
    ):
        with pytest.raises(ValueError, match=message):
            load("kaos", **parameters)
    game = load("kaos")
    state = dealt(game)
    before = state.serialize()
    for action in 271, 279, -5:
        with pytest.raises(ValueError, match=f"player 0 cannot play {action}"):
            state.apply_action(action)
    assert state.serialize() == before
    public = pyspiel.IIGObservationType(
        perfect_recall=False, private_info=pyspiel.PrivateInfoType.NONE
    )
    assert observation.make_observation(game, public) is None


@every_game
def test_its_playthrough_is_written_and_repeats(name):
    game = str(load(name, **SHORT[name] | {"max_cycles": 2}))
    text = generate_playthrough.playthrough(game, None, seed=1)
    assert "ObservationString(0)" in text
    assert text == generate_playthrough.playthrough(game, None, seed=1)


@every_game
def test_its_environment_for_learners_plays(name):
    env = rl_environment.Environment(load(name, **SHORT[name]))
    env.seed(0)
    step, rng = env.reset(), np.random.default_rng(0)
    while not step.last():
        step = env.step([rng.choice(step.observations["legal_actions"][step.current_player()])])
    views = [kaos_env.decode(name, seen) for seen in step.observations["info_state"]]
    left = [view.get("to_home", view.get("to_finish")) for view in views]
    assert [reward == 1 for reward in step.rewards] == [squares == 0 for squares in left]


@pytest.mark.slow
def test_python_ends_cleanly_and_a_missing_library_is_named():
    run = [sys.executable, "-c"]
    subprocess.run([*run, "import kaos_env.open_spiel"], check=True)
    code = "import sys; sys.modules['pyspiel'] = None; import kaos_env.open_spiel"
    assert (
        "pip install open_spiel"
        in subprocess.run([*run, code], capture_output=True).stderr.decode()
    )
