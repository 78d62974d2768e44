"""The OpenSpiel interface.

Importing this module registers `python_kaos`, `python_super_kaos` and `python_spin_race` with
OpenSpiel.

The players who have a decision to make act in turn, and the engine then plays their actions
together. If that step needs random numbers, a chance node comes first. The node's outcome is one
byte, which is mixed into the engine's random state. The action history therefore determines the
whole game.

A chance node has only 256 outcomes, which are a sample of all that could happen. The games
therefore declare the chance mode `SAMPLED_STOCHASTIC`.
"""

import functools
import hashlib
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from kaos_env import _core
from kaos_env._base import View, short_repr, whole_number
from kaos_env._core import NOBODY, InnerBatch
from kaos_env._play import CURRENT_GAME, Policy, fit_policy

try:
    import pyspiel
except ModuleNotFoundError as error:
    advice = "install kaos-env with its open-spiel extra, or run: pip install open_spiel"
    raise ModuleNotFoundError(f"kaos_env.open_spiel needs OpenSpiel; {advice}") from error

__all__ = ["Game", "State", "table_game"]

_CHANCE_OUTCOMES = [(byte, 1 / 256) for byte in range(256)]
_BYTES_PER_DEAL = 4
"""The number of chance nodes at the start of a game. Their outcomes form the seed of the deal."""
_MAX_CYCLES = 10**8
"""The highest allowed `max_cycles`, because OpenSpiel counts a game's moves in 32 bits."""
_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)


class Game(pyspiel.Game):  # type: ignore[misc]
    """An OpenSpiel game that runs on the kaos-env engine, as returned by `pyspiel.load_game`.

    The game is sequential and zero-sum. The winner's return is 1, and every other player's is
    `-1 / (players - 1)`. A truncated game gives every player 0.

    Pass the game's parameters to `pyspiel.load_game`. An unknown parameter or a value of the wrong
    type raises `pyspiel.SpielError`. Any other invalid value raises `ValueError`.

    - `players` is the setting `num_players`.
    - `max_cycles` is the step limit, up to `10**8`, or 0 for the game's default.
    - The other parameters are the game's rule settings. Write a list or dict as JSON text, in which
      semicolons may replace commas. An empty string selects the default.
    """

    def __init__(self, name: str, parameters: Mapping[str, Any]) -> None:
        """Create the game `kaos`, `super_kaos` or `spin_race` from OpenSpiel parameters."""
        self._game = game = _core.make_game(name, _to_settings(parameters))
        whole_number("max_cycles", game.max_cycles, 1, _MAX_CYCLES)
        self._decode_and_describe = functools.lru_cache(maxsize=64)(
            functools.partial(_decode_and_describe, game)
        )
        info = pyspiel.GameInfo(
            num_distinct_actions=game.num_actions,
            max_chance_outcomes=len(_CHANCE_OUTCOMES),
            num_players=game.num_players,
            min_utility=-1 / (game.num_players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=game.max_cycles * game.num_players,
        )
        # To serialise a `SAMPLED_STOCHASTIC` game, OpenSpiel's C++ code needs the game's random
        # generator, which a Python game cannot supply. In our games the history determines the
        # state, so it is safe to tell the C++ code that they are `EXPLICIT_STOCHASTIC`.
        type_for_cpp = _game_type(game.name, "EXPLICIT_STOCHASTIC")
        super().__init__(type_for_cpp, info, _to_parameters(game))

    def get_type(self) -> Any:
        """Return the `pyspiel.GameType`, whose chance mode is `SAMPLED_STOCHASTIC`."""
        return _game_type(self._game.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Game, (self._game.name, _to_parameters(self._game))

    def new_initial_state(self) -> "State":
        """Return the state before the deal, which is a chance node."""
        return State(self)

    def state_from_observation(self, observation: Any, seed: int | None = None) -> "State":
        """Sample a state in which player 0 has the given observation.

        Args:
            observation: One seat's observation: the vector, or a dict with the key `observation`.
                It must come from a game with the same settings.
            seed: The seed for sampling the information that the seat cannot see. None means a fresh
                seed.

        Returns:
            A `State` with an empty history.

        Raises:
            ValueError: If the observation cannot occur with this game's settings.
        """
        state = State(self)
        state._batch = InnerBatch(self._game, 1, autoreset=False)
        state._batch.reset(
            seed, observations=self._game.layout.validate_observation(observation)[None]
        )
        state._queue_players(0)
        return state

    def fit_policy(self, policy: Policy) -> Policy:
        """Adapt a kaos-env policy to this game's rules. Despite the name, this does no training.

        Args:
            policy: The original policy. It is not modified.

        Returns:
            The adapted policy. Some policies, such as bots, depend on the rule settings. If such a
            policy was created for other settings, the result is a copy that uses this game's
            settings. Otherwise, the result is the policy itself.

        Raises:
            ValueError: If the policy was made for another game, such as Kaos instead of Super Kaos.
        """
        return fit_policy(policy, self._game)

    def max_chance_nodes_in_history(self) -> int:
        """Return an upper bound on the number of chance nodes in one game."""
        return _BYTES_PER_DEAL + self._game.max_cycles

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "_Observer | None":
        """Create an observer that gives one player's current observation.

        Args:
            iig_obs_type: A `pyspiel.IIGObservationType`, or None for the default observer.
            params: Must be None or empty, because the observer has no parameters.

        Returns:
            The observer, or None if the observation type is not supported. A type is supported if
            it includes public information and has no perfect recall. In Kaos and Super Kaos, it
            must also include the private information of exactly one player.

        Raises:
            ValueError: If `params` is not empty.
        """
        if params:
            raise ValueError(f"the observer takes no parameters, but got {short_repr(params)}")
        if isinstance(iig_obs_type, pyspiel.IIGObservationType):
            if iig_obs_type.perfect_recall:
                return None
            is_single_player = iig_obs_type.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
            if not iig_obs_type.public_info or (
                self._game.hides_information and not is_single_player
            ):
                return None
        return _Observer(self._game.layout.size)


class State(pyspiel.State):  # type: ignore[misc]
    """The state of an OpenSpiel game in progress.

    It has OpenSpiel's usual state methods, and can be cloned, serialised and pickled. It provides
    observations, but no information states. Its strings call a chance outcome "luck", as in
    "luck 17".
    """

    def __init__(self, game: Game) -> None:
        """Create the state of `game` before the deal."""
        super().__init__(game)
        # OpenSpiel clones and serialises a state by copying these attributes.
        self._batch: Any = None
        """A batch of one game, or None before the deal."""
        self._luck = b""
        """The chance outcomes received so far for the deal or the current step, one byte each."""
        self._to_act: list[int] = []
        """The players who still have to act in this step. Empty at chance and terminal nodes."""
        self._pending: dict[int, int] = {}
        """The actions chosen so far in this step, by player."""
        self._in_seat_0 = 0
        """The OpenSpiel player in the batch's seat 0. Only `resample_from_infostate` changes it."""

    def _seat(self, player: int) -> int:
        """Return the seat in the batch that an OpenSpiel player occupies."""
        return int((player - self._in_seat_0) % self._batch.num_players)

    def _queue_players(self, first: int) -> None:
        """Queue the players who still have a decision to make, clockwise from player `first`."""
        count, deciding = self._batch.num_players, self._batch.deciding[0].tolist()
        players = ((first + k) % count for k in range(count))
        self._to_act = [p for p in players if deciding[self._seat(p)] and p not in self._pending]

    def current_player(self) -> int:
        """Return the player to act, or OpenSpiel's ID for a chance or terminal node."""
        if self._to_act:
            return self._to_act[0]
        return _TERMINAL if self.is_terminal() else _CHANCE

    def is_terminal(self) -> bool:
        """Return whether the game has been won or truncated."""
        if self._to_act or self._pending or self._batch is None:
            return False
        return bool(self._batch.records["over"][0])

    def returns(self) -> list[float]:
        """Return each player's total reward. All are 0 unless a player has won."""
        count = self.num_players()
        winner = self._batch.records["winner"][0] if self.is_terminal() else NOBODY
        if winner == NOBODY:
            return [0.0] * int(count)
        return [1.0 if self._seat(p) == winner else -1 / (count - 1) for p in range(count)]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """Return the 256 equally likely outcomes of a chance node, as `(outcome, probability)`."""
        return list(_CHANCE_OUTCOMES)

    def information_state_string(self, *_: int) -> NoReturn:
        """Raise `ValueError`, because the games provide no information states."""
        raise ValueError(
            "this game provides observations, but no information states; "
            "for ISMCTSBot, pass use_observation_string=True"
        )

    information_state_tensor = information_state_string

    def _legal_actions(self, player: int) -> Any:
        return self._batch.action_mask[0, self._seat(player)].nonzero()[0].tolist()

    def _apply_action(self, action: int) -> None:
        if self.is_terminal():
            raise ValueError("the game has ended")
        if not self._to_act:
            self._apply_chance(
                whole_number("a chance outcome", action, 0, len(_CHANCE_OUTCOMES) - 1)
            )
            return
        mask = self._batch.action_mask[0, self._seat(self._to_act[0])]
        if not (0 <= action < len(mask) and mask[action]):
            legal = short_repr(mask.nonzero()[0])
            raise ValueError(f"player {self._to_act[0]} cannot play {action}; legal: {legal}")
        self._pending[self._to_act.pop(0)] = action
        if not self._to_act:
            self._step_if_deterministic()

    def _step_if_deterministic(self) -> None:
        """Play the pending actions, unless the step needs random numbers.

        To find out, the step is played. If it changed the random state, it is undone, and
        `_apply_chance` plays it again after the chance node.
        """
        records = self._batch.records
        saved_records, rng_state = records.tobytes(), records["rng"][0]
        self._play()
        if records["rng"][0] == rng_state:
            self._begin_next_step()
        else:
            records.view(np.uint8)[:] = np.frombuffer(saved_records, np.uint8)
            self._batch.observe()

    def _apply_chance(self, byte: int) -> None:
        """Apply the outcome of a chance node.

        Before the deal, the byte becomes part of the deal's seed. After the deal, the byte is mixed
        into the random state, and the pending actions are played.
        """
        self._luck += bytes([byte])
        if self._batch is not None:
            rng_state = int(self._batch.records["rng"][0]).to_bytes(8, "little")
            self._batch.records["rng"] = _hash_to_seed(rng_state + self._luck)
            self._play()
        elif len(self._luck) == _BYTES_PER_DEAL:
            self._batch = InnerBatch(self.get_game()._game, 1, autoreset=False)
            self._batch.reset(_hash_to_seed(self._luck))
        else:
            return
        self._begin_next_step()

    def _play(self) -> None:
        actions = np.zeros((1, self._batch.num_players), np.int64)
        for player, action in self._pending.items():
            actions[0, self._seat(player)] = action
        self._batch.play(actions)

    def _begin_next_step(self) -> None:
        self._luck, self._pending = b"", {}
        self._queue_players(0)

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> Any:
        """Sample a state in which a player has the same observation as in this state.

        The player cannot see the actions that rivals have already chosen in this tick. Those rivals
        therefore choose again, after the players who have not acted yet.

        If nothing is hidden, the result is a clone. This is the case before the deal, and always in
        the race.

        Args:
            player: The player whose observation and pending action are kept.
            sampler: A function that returns a uniform random number between 0 and 1.

        Returns:
            A new `State`. Unless it is a clone, its history is empty.

        Raises:
            ValueError: If `player` is out of range, or a Kaos game has already ended.
        """
        player = whole_number("player", player, 0, self.num_players() - 1)
        if self._batch is None or not self._batch.get_game().hides_information:
            return self.clone()
        if self.is_terminal():
            raise ValueError("the game has ended, so there is nothing to resample")
        seed = int(sampler() * 2**53)
        state = self.get_game().state_from_observation(self._observation(player), seed)
        state._batch.records["step_count"] = self._batch.records["step_count"]
        state._in_seat_0 = player
        state._pending = {p: action for p, action in self._pending.items() if p == player}
        state._queue_players(max(self.current_player(), 0))
        return state

    def _observation(self, player: int) -> Any:
        return self._batch.observation[0, self._seat(player)]

    def _action_to_string(self, player: int, action: int) -> str:
        if player == _CHANCE:
            return f"luck {action}"
        game, view = self.get_game(), None
        if not 0 <= action < game.num_distinct_actions():
            raise ValueError(f"this game has no action {action}")
        if self._batch and self._batch.action_mask[0, self._seat(player), action]:
            view = game._decode_and_describe(self._observation(player).tobytes())[0]
        return str(game._game.describe_action(action, view))

    def __str__(self) -> str:
        if self._batch is None:
            return f"Before the deal, with the luck {list(self._luck)}"
        count, game = self._batch.num_players, self._batch.get_game()
        text = re.sub(
            r"(?<=player_)\d",
            lambda seat: str((int(seat[0]) + self._in_seat_0) % count),
            game.text(self._batch.records[0]),
        )
        return f"{text}\nPending actions, by player: {self._pending}" if self._pending else text


class _Observer:
    """An OpenSpiel observer. Its tensor is the observation vector, and its string describes it."""

    def __init__(self, size: int) -> None:
        self.tensor = np.zeros(size, np.float32)
        self.dict = {"observation": self.tensor}

    def set_from(self, state: State, player: int) -> None:
        self.tensor[:] = 0 if state._batch is None else state._observation(player)

    def string_from(self, state: State, player: int) -> str:
        if state._batch is None:
            return f"Player {player}, before the deal."
        description = state.get_game()._decode_and_describe(state._observation(player).tobytes())[1]
        return f"Player {player}. {description}"


def table_game() -> Game | None:
    """Return an OpenSpiel `Game` with the rules under which the calling policy is playing.

    Call this inside a policy's `act` method to search with OpenSpiel's algorithms. The "table" in
    the name is the game in progress, at which the policy has a seat.

    Returns:
        The `Game`, or None if kaos-env is not calling a policy on this thread.
    """
    if (game := CURRENT_GAME.get()) is None:
        return None
    return Game(game.name, _to_parameters(game) | {"max_cycles": min(game.max_cycles, _MAX_CYCLES)})


def _decode_and_describe(game: _core.Game, observation: bytes) -> tuple[View, str]:
    view = game.decode(np.frombuffer(observation, np.float32))
    return view, game.describe_observation(view)


def _hash_to_seed(entropy: bytes) -> int:
    """Hash bytes into a 64-bit integer, for use as a seed or a random state."""
    return int.from_bytes(hashlib.blake2b(entropy, digest_size=8).digest(), "little")


def _to_parameters(game: _core.Game) -> dict[str, Any]:
    """Convert a game's rule settings into OpenSpiel parameters.

    OpenSpiel splits a game string at commas, so JSON values are written with semicolons instead.
    """
    defaults = _core.default_game(game.name).dump_settings()
    parameters = {"players": game.num_players, "max_cycles": game.settings.max_cycles or 0}
    for key, value in game.dump_settings().items():
        if _core.is_rule(key) and key != "num_players":
            if isinstance(value, list | dict) and value == defaults[key]:
                value = ""
            elif not (isinstance(value, int) or (isinstance(value, str) and value.strip("."))):
                # Only integers and most strings can be passed as they are. A string of only dots,
                # such as the track "....", needs JSON's quotes, or OpenSpiel parses it as a number.
                value = json.dumps(value, separators=(";", ":"))
            parameters[key] = value
    return parameters


def _to_settings(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Convert OpenSpiel parameters into game settings. This is the inverse of `_to_parameters`."""
    settings = {}
    for key, value in parameters.items():
        if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"')):
            try:
                value = json.loads(value.replace(";", ","))
            except ValueError as error:
                raise ValueError(f"the parameter {key} is not valid JSON: {error}") from None
        if value != "" and (key, value) != ("max_cycles", 0):
            settings["num_players" if key == "players" else key] = value
    return settings


@functools.cache
def _game_type(name: str, chance_mode: str = "SAMPLED_STOCHASTIC") -> Any:
    game, game_type = _core.default_game(name), pyspiel.GameType
    information = "IMPERFECT_INFORMATION" if game.hides_information else "PERFECT_INFORMATION"
    return game_type(
        short_name=f"python_{_core.bare_name(name)}",
        long_name=game.title,
        dynamics=game_type.Dynamics.SEQUENTIAL,
        chance_mode=getattr(game_type.ChanceMode, chance_mode),
        information=getattr(game_type.Information, information),
        utility=game_type.Utility.ZERO_SUM,
        reward_model=game_type.RewardModel.TERMINAL,
        max_num_players=game.settings.player_counts[-1],
        min_num_players=game.settings.player_counts[0],
        provides_information_state_string=False,
        provides_information_state_tensor=False,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_to_parameters(game),
    )


for _name in _core.GAMES:
    _make = functools.partial(Game, _name)
    # OpenSpiel releases `_make` only after Python has shut down, and freeing an object at that
    # point is unsafe. This self-reference keeps the reference count above 0, so it is not freed.
    vars(_make)["itself"] = _make
    pyspiel.register_game(_game_type(_name), _make)
