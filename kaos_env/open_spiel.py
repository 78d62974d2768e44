"""Importing this registers `python_kaos`, `python_super_kaos` and `python_spin_race` in OpenSpiel.

The deciding seats act in turn, and the engine plays their actions together. A chance node mixes one
more byte into the engine's random stream, so a history of actions decides a whole game. The
node's outcomes are thus a sample of the true distribution, so the games declare sampled chance.
"""

import functools
import hashlib
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from kaos_env import _core
from kaos_env._base import View, brief, whole_number
from kaos_env._core import NOBODY, InnerBatch
from kaos_env._play import TABLE_GAME, Policy, fit_policy

try:
    import pyspiel
except ModuleNotFoundError as error:
    advice = "install the project's extra open-spiel, or run: pip install open_spiel"
    raise ModuleNotFoundError(f"kaos_env.open_spiel needs OpenSpiel; {advice}") from error

__all__ = ["Game", "State", "table_game"]

_OUTCOMES = [(byte, 1 / 256) for byte in range(256)]
_BYTES_A_DEAL = 4
_MAX_CYCLES = 10**8
"""OpenSpiel counts a game's moves in 32 bits."""
_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)


class Game(pyspiel.Game):  # type: ignore[misc]
    """One of the games, as `pyspiel.load_game` makes it.

    Args:
        name: `kaos`, `super_kaos` or `spin_race`.
        parameters: OpenSpiel's parameters of that game.
    """

    def __init__(self, name: str, parameters: Mapping[str, Any]) -> None:
        self._game = game = _core.make_game(name, _settings(parameters))
        whole_number("max_cycles", game.max_cycles, 1, _MAX_CYCLES)
        self._read = functools.lru_cache(maxsize=64)(functools.partial(_read, game))
        info = pyspiel.GameInfo(
            num_distinct_actions=game.num_actions,
            max_chance_outcomes=len(_OUTCOMES),
            num_players=game.num_players,
            min_utility=-1 / (game.num_players - 1),
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=game.max_cycles * game.num_players,
        )
        # OpenSpiel's C++ side serialises a sampled game with its random generator, which a Python
        # game cannot give it. Ours has none: like an explicit game, it follows from its history.
        as_serialised = _game_type(game.name, "EXPLICIT_STOCHASTIC")
        super().__init__(as_serialised, info, _parameters(game))

    def get_type(self) -> Any:
        return _game_type(self._game.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Game, (self._game.name, _parameters(self._game))

    def new_initial_state(self) -> "State":
        """The state before the deal, which is a chance node."""
        return State(self)

    def state_from_observation(self, observation: Any, seed: int | None = None) -> "State":
        """Draw a state in which player 0 has this observation. Its history is empty.

        Args:
            observation: One seat's Dict or Box, from a game with the same settings.
            seed: For what the seat cannot know.
        """
        state = State(self)
        state._batch = InnerBatch(self._game, 1, autoreset=False)
        state._batch.reset(seed, observations=self._game.layout.checked(observation)[None])
        state._ask_from(0)
        return state

    def fit_policy(self, policy: Policy) -> Policy:
        """A policy of ours as it plays by this game's rules. One for another game is refused.

        Args:
            policy: It is left as it is.
        """
        return fit_policy(policy, self._game)

    def max_chance_nodes_in_history(self) -> int:
        return _BYTES_A_DEAL + self._game.max_cycles

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "_Observer | None":
        """A seat's observer, which has no perfect recall. For any other kind there is none."""
        if params:
            raise ValueError(f"the observer takes no parameters, but got {brief(params)}")
        if isinstance(iig_obs_type, pyspiel.IIGObservationType):
            if iig_obs_type.perfect_recall:
                return None
            is_own = iig_obs_type.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
            if not iig_obs_type.public_info or (self._game.hides_information and not is_own):
                return None
        return _Observer(self._game.layout.size)


class State(pyspiel.State):  # type: ignore[misc]
    """A game in progress. OpenSpiel clones and serialises its attributes."""

    def __init__(self, game: Game) -> None:
        super().__init__(game)
        self._batch: Any = None
        """A batch of one game, from the deal on."""
        self._luck = b""
        self._to_act: list[int] = []
        """The players who have yet to act in this step. With none, it is chance's turn."""
        self._pending: dict[int, int] = {}
        self._in_seat_0 = 0
        """The player in the batch's first seat, where resampling puts the one that it serves."""

    def _seat(self, player: int) -> int:
        return int((player - self._in_seat_0) % self._batch.num_players)

    def _ask_from(self, first: int) -> None:
        count, deciding = self._batch.num_players, self._batch.deciding[0].tolist()
        players = ((first + k) % count for k in range(count))
        self._to_act = [p for p in players if deciding[self._seat(p)] and p not in self._pending]

    def current_player(self) -> int:
        if self._to_act:
            return self._to_act[0]
        return _TERMINAL if self.is_terminal() else _CHANCE

    def is_terminal(self) -> bool:
        if self._to_act or self._pending or self._batch is None:
            return False
        return bool(self._batch.records["over"][0])

    def returns(self) -> list[float]:
        count = self.num_players()
        winner = self._batch.records["winner"][0] if self.is_terminal() else NOBODY
        if winner == NOBODY:
            return [0.0] * int(count)
        return [1.0 if self._seat(p) == winner else -1 / (count - 1) for p in range(count)]

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return list(_OUTCOMES)

    def information_state_string(self, *_: int) -> NoReturn:
        raise ValueError(
            "this game provides observations, but no information states; "
            "give ISMCTSBot use_observation_string=True"
        )

    information_state_tensor = information_state_string

    def _legal_actions(self, player: int) -> Any:
        return self._batch.action_mask[0, self._seat(player)].nonzero()[0].tolist()

    def _apply_action(self, action: int) -> None:
        if self.is_terminal():
            raise ValueError("the game has ended")
        if not self._to_act:
            self._apply_luck(whole_number("a chance outcome", action, 0, len(_OUTCOMES) - 1))
            return
        mask = self._batch.action_mask[0, self._seat(self._to_act[0])]
        if not (0 <= action < len(mask) and mask[action]):
            legal = brief(mask.nonzero()[0])
            raise ValueError(f"player {self._to_act[0]} cannot play {action}; legal: {legal}")
        self._pending[self._to_act.pop(0)] = action
        if not self._to_act:
            self._step_if_certain()

    def _step_if_certain(self) -> None:
        """A step that turns out to draw a random number is taken back, to wait for chance."""
        records = self._batch.records
        before, stream = records.tobytes(), records["rng"][0]
        self._play()
        if records["rng"][0] == stream:
            self._next_step()
        else:
            records.view(np.uint8)[:] = np.frombuffer(before, np.uint8)
            self._batch.observe()

    def _apply_luck(self, byte: int) -> None:
        self._luck += bytes([byte])
        if self._batch is not None:
            stream = int(self._batch.records["rng"][0]).to_bytes(8, "little")
            self._batch.records["rng"] = _mixed(stream + self._luck)
            self._play()
        elif len(self._luck) == _BYTES_A_DEAL:
            self._batch = InnerBatch(self.get_game()._game, 1, autoreset=False)
            self._batch.reset(_mixed(self._luck))
        else:
            return
        self._next_step()

    def _play(self) -> None:
        actions = np.zeros((1, self._batch.num_players), np.int64)
        for player, action in self._pending.items():
            actions[0, self._seat(player)] = action
        self._batch.play(actions)

    def _next_step(self) -> None:
        self._luck, self._pending = b"", {}
        self._ask_from(0)

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> Any:
        """Draw a state in which a player sees the same. Rivals who have offered do so again, last.

        Args:
            player: The one whose observation and own pending action stay.
            sampler: Gives random numbers from 0 to 1.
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
        state._ask_from(max(self.current_player(), 0))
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
            view = game._read(self._observation(player).tobytes())[0]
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
    """A seat's observation: as a tensor it is the Box, and as a string it is in words."""

    def __init__(self, size: int) -> None:
        self.tensor = np.zeros(size, np.float32)
        self.dict = {"observation": self.tensor}

    def set_from(self, state: State, player: int) -> None:
        self.tensor[:] = 0 if state._batch is None else state._observation(player)

    def string_from(self, state: State, player: int) -> str:
        if state._batch is None:
            return f"Player {player}, before the deal."
        words = state.get_game()._read(state._observation(player).tobytes())[1]
        return f"Player {player}. {words}"


def table_game() -> Game | None:
    """Inside a policy's `act`: the game and the rules of our table that asks it, if one does."""
    if (game := TABLE_GAME.get()) is None:
        return None
    return Game(game.name, _parameters(game) | {"max_cycles": min(game.max_cycles, _MAX_CYCLES)})


def _read(game: _core.Game, observation: bytes) -> tuple[View, str]:
    view = game.decode(np.frombuffer(observation, np.float32))
    return view, game.describe_observation(view)


def _mixed(luck: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(luck, digest_size=8).digest(), "little")


def _parameters(game: _core.Game) -> dict[str, Any]:
    """The rules as OpenSpiel's parameters, whose string form has no room for a comma."""
    usual = _core.default_game(game.name).dump_settings()
    parameters = {"players": game.num_players, "max_cycles": game.settings.max_cycles or 0}
    for key, value in game.dump_settings().items():
        if _core.is_rule(key) and key != "num_players":
            if isinstance(value, list | dict) and value == usual[key]:
                value = ""
            elif not (isinstance(value, int) or (isinstance(value, str) and value.strip("."))):
                value = json.dumps(value, separators=(";", ":"))  # dots alone would be a number
            parameters[key] = value
    return parameters


def _settings(parameters: Mapping[str, Any]) -> dict[str, Any]:
    settings = {}
    for key, value in parameters.items():
        if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"')):
            try:
                value = json.loads(value.replace(";", ","))
            except ValueError as error:
                raise ValueError(f"the parameter {key} is no JSON: {error}") from None
        if value != "" and (key, value) != ("max_cycles", 0):
            settings["num_players" if key == "players" else key] = value
    return settings


@functools.cache
def _game_type(name: str, chance_mode: str = "SAMPLED_STOCHASTIC") -> Any:
    game, kinds = _core.default_game(name), pyspiel.GameType
    information = "IMPERFECT_INFORMATION" if game.hides_information else "PERFECT_INFORMATION"
    return kinds(
        short_name=f"python_{_core.bare_name(name)}",
        long_name=game.title,
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=getattr(kinds.ChanceMode, chance_mode),
        information=getattr(kinds.Information, information),
        utility=kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.TERMINAL,
        max_num_players=game.settings.player_counts[-1],
        min_num_players=game.settings.player_counts[0],
        provides_information_state_string=False,
        provides_information_state_tensor=False,
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_parameters(game),
    )


for _name in _core.GAMES:
    _make = functools.partial(Game, _name)
    # OpenSpiel lets go of it after Python has ended, which is too late to free it.
    vars(_make)["itself"] = _make
    pyspiel.register_game(_game_type(_name), _make)
