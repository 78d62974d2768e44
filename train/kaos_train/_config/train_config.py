"""The config of a training run: its top-level keys, and the checks that involve several keys."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field, StringConstraints

from kaos_agents._core import CUSTOM_KIND, WEIGHTS_FILE, NetworkConfig
from kaos_env._base import BadValue, Schema, WholeNumber, short_repr, unknown_name_message
from kaos_env._core import (
    MAX_CYCLES,
    Game,
    default_game,
    is_reward,
    is_rule,
    make_game,
    versioned_name,
)

from .sections import PPO, CodeEntry, FineTune, League, NonNegative, StepCount, ThreadCount

CONFIG_FORMAT = 1
MAX_ROLLOUT = 4_000_000
"""The maximum number of learner decisions in one rollout."""
_TYPICAL_MAX_GAME_LENGTH = 300
"""Few games at the default settings last more steps than this."""
_MIN_UPDATES = 2000
"""Sizes that are written as `{at_most: N}` shrink so that a run has about this many updates."""
_MIN_SCALED_SIZE = 64


def _as_game(value: object) -> Game:
    settings = dict(value) if isinstance(value, Mapping) else {"name": value}
    if "name" not in settings:
        raise BadValue("name is missing")
    try:
        name = versioned_name(settings.pop("name"))
    except ValueError as error:
        raise BadValue(str(error), ("name",)) from None
    return make_game(name, settings)


GameSection = Annotated[
    pydantic.InstanceOf[Game],
    pydantic.BeforeValidator(_as_game),
    pydantic.PlainSerializer(lambda game: {"name": game.name, **game.dump_settings()}),
]
"""The `game` section. A config gives either a game's name, or a mapping of `name` and settings."""


class TrainConfig(Schema):
    """The validated config of a training run. docs/reference/configs.md describes every key."""

    format: WholeNumber = CONFIG_FORMAT
    game: GameSection
    steps: StepCount = 1_000_000
    seed: Annotated[WholeNumber, Field(ge=0, lt=2**32)] = 0
    threads: ThreadCount | None = None
    torch_threads: ThreadCount = 1
    device: Annotated[str, StringConstraints(to_lower=True)] = "cpu"
    checkpoint_seconds: NonNegative = 60.0
    start_from: str | None = None
    network: NetworkConfig = NetworkConfig()
    ppo: PPO = PPO()
    league: League = League()
    code: dict[Literal["network", "loss", "reward"], CodeEntry] = Field(default={})
    fine_tune: Annotated[FineTune, pydantic.PlainSerializer(FineTune.to_mapping)] = FineTune()

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _scale_sizes(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        """Replace a size that is written as `{at_most: N}` with one that suits the run's length."""
        ppo = values.get("ppo") if isinstance(values, dict) else None
        given = (
            {key: ppo.get(key) for key in ("games", "minibatch")} if isinstance(ppo, dict) else {}
        )
        limits = {key: size for key, size in given.items() if isinstance(size, dict)}
        if not isinstance(ppo, dict) or not limits:
            return validate(values)
        for key, size in limits.items():
            if list(size) != ["at_most"]:
                problem = f"ppo.{key} is {short_repr(size)}; give a number, or {{at_most: NUMBER}}"
                raise BadValue(problem, ("ppo", key))
        config = validate(values | {"ppo": ppo | {k: v["at_most"] for k, v in limits.items()}})
        decisions = (config.ppo.schedule_steps or config.steps) // _MIN_UPDATES
        games = max(decisions // config.league.learner_seats, len(config.training_games()))
        wanted = {"games": games, "minibatch": decisions}
        sizes = {k: min(max(wanted[k], _MIN_SCALED_SIZE), getattr(config.ppo, k)) for k in limits}
        return validate(values | {"ppo": ppo | sizes})

    @pydantic.model_validator(mode="after")
    def _check_consistency(self) -> Self:
        try:
            self.network.encoder(self.game.name)
        except BadValue as error:
            raise BadValue(f"network: {error}", ("network", *error.keys)) from None
        if self.network.kind == CUSTOM_KIND and self.network.memory:
            advice = "a custom module defines its own recurrent state, through initial_state"
            raise BadValue(f"network.memory must be 0: {advice}", ("network", "memory"))
        self._check_settings()
        if self.league.learner_seats > min(self.player_counts):
            raise BadValue(
                f"league.learner_seats is {self.league.learner_seats}, but the smallest training "
                f"game has only {min(self.player_counts)} seats",
                ("league", "learner_seats"),
            )
        if self.ppo.trials > 1 and self.league.learner_seats > 1:
            raise BadValue(
                "ppo.trials compares the actions of one seat, so league.learner_seats must be 1",
                ("ppo", "trials"),
            )
        if self.rollout_size > MAX_ROLLOUT:
            raise BadValue(
                f"ppo.games x ppo.rollout_steps x league.learner_seats is {self.rollout_size:,} "
                f"decisions per rollout; the limit is {MAX_ROLLOUT:,}",
                ("ppo", "games"),
            )
        return self

    def _check_settings(self) -> None:
        """Check `ppo.shaping` and `league` by building the game variants that they ask for."""
        settings = self.game.dump_settings()
        for key, schedule in self.ppo.shaping.items():
            with _errors_at("ppo", "shaping", key):
                if key not in (reward_keys := [name for name in settings if is_reward(name)]):
                    raise ValueError(unknown_name_message("shaping setting", key, reward_keys))
                for value in schedule:
                    self.game.with_settings({key: value})
        for key in self.league.varied:
            place = ("settings", key) if key in self.league.settings else ("variants",)
            with _errors_at("league", *place):
                if key == "num_players":
                    raise ValueError("give the player counts as league.players")
                if key not in (rule_keys := [name for name in settings if is_rule(name)]):
                    raise ValueError(unknown_name_message("rule", key, rule_keys))
        sections = [name for name in ("variants", "settings") if getattr(self.league, name)]
        for index, count in enumerate(self.player_counts):
            keys: list[Any] = sections[:1] or ["players", index]
            with _errors_at("league", *keys):
                self._variants_for(count)

    @property
    def player_counts(self) -> tuple[int, ...]:
        """The player counts of the training games."""
        return self.league.players or (self.game.num_players,)

    @property
    def rollout_size(self) -> int:
        """The number of learner decisions in one rollout."""
        return self.ppo.games * self.league.learner_seats * self.ppo.rollout_steps

    @property
    def total_steps(self) -> int:
        """The run's total number of steps: `steps`, rounded up to whole rollouts."""
        return -(-self.steps // self.rollout_size) * self.rollout_size

    def _variants_for(self, players: int) -> list[Game]:
        """Return a game with this many players for each combination of the league's rules."""
        varied = {"num_players": (players,), **self.league.settings}
        return [
            self.game.with_settings(dict(zip(varied, values, strict=True)) | variant)
            for values in itertools.product(*varied.values())
            for variant in self.league.variants or [{}]
        ]

    def training_games(self) -> list[Game]:
        """Return the game variants to train on. The parallel games are divided between them.

        There is one variant for each combination of a player count, the values in `league.settings`
        and an entry of `league.variants`. In the list, the player count varies fastest. Each
        variant's `max_cycles` comes from `training_step_limit`.
        """
        by_count = {count: self._variants_for(count) for count in self.player_counts}
        variants = zip(*(by_count[count] for count in self.player_counts), strict=True)
        games = itertools.chain.from_iterable(variants)
        return [
            game.with_settings({"max_cycles": self.training_step_limit(game)}) for game in games
        ]

    @property
    def has_opponent_seats(self) -> bool:
        """Whether any training game has a seat that the learner does not play."""
        return self.league.learner_seats < max(self.player_counts)

    @property
    def ignored_reward_settings(self) -> list[str]:
        """The non-default reward settings that training ignores, as `ppo.shaping` replaces them."""
        settings, defaults = self.game.dump_settings(), default_game(self.game.name).dump_settings()
        return [key for key in self.ppo.shaping if settings[key] != defaults[key]]

    def training_step_limit(self, game: Game) -> int | None:
        """Return the `max_cycles` to train `game` with, or None for the game's default.

        If the config sets `game.max_cycles`, that is the limit. If it sets only
        `league.max_cycles`, that value is scaled up for a longer hourglass or board.
        """
        limit = self.game.settings.max_cycles
        if limit or self.league.max_cycles is None:
            return limit
        return min(round(self.league.max_cycles * _relative_length(game)), MAX_CYCLES)

    def check_new_run(self) -> None:
        """Raise `ValueError` if `ppo.games` cannot cover every variant. Warn of likely mistakes.

        This is not a pydantic validator, because an existing run must still resume even if its
        config fails this check.
        """
        limit, games = self.game.settings.max_cycles, self.training_games()
        if set(games[: self.ppo.games]) != set(games):
            raise ValueError(
                f"ppo.games is {self.ppo.games}, too few to cover every combination of "
                f"league.players and league.settings; give at least {len(games)}"
            )
        settings, trained_settings = (
            self.game.dump_settings(),
            [game.dump_settings() for game in games],
        )
        messages = [
            f"the run is evaluated at {key}={short_repr(settings[key])} (game.{key}), but no "
            "training game in its league uses that value"
            for key in ("num_players", *self.league.varied)
            if all(other[key] != settings[key] for other in trained_settings)
        ]
        messages += [
            f"training follows ppo.shaping.{key} and ignores game.{key}"
            for key in self.ignored_reward_settings
        ]
        if limit and max(map(_relative_length, games)) > max(limit / _TYPICAL_MAX_GAME_LENGTH, 1):
            messages.append(
                f"game.max_cycles is {limit}, which may truncate many games, because the hourglass "
                "or the board is longer than the default; use league.max_cycles for a step limit "
                "that grows with the game's length"
            )
        for message in messages:
            warnings.warn(message, stacklevel=3)

    def check_league_names(self) -> None:
        """Raise `ValueError` if a league opponent such as `latest` could also mean a run folder."""
        opponents = self.league.opponents if "opponents" in self.league.model_fields_set else {}
        for name in ("bots", "latest", "earlier"):
            if name in opponents and Path(name, WEIGHTS_FILE).is_file():
                raise ValueError(
                    f"in league.opponents, {name!r} names both a built-in group and a run folder; "
                    f"give the run as ./{name}, or rename it"
                )

    def to_mapping(self) -> dict[str, Any]:
        """Return every key as JSON values, in the layout of a config file."""
        return self.model_dump(mode="json")


def _relative_length(game: Game) -> float:
    """Return the length of this game as a multiple of the default game's. The minimum is 1."""
    default = default_game(game.name)
    return max(game.default_max_cycles / default.default_max_cycles, 1) * max(game.board_scale, 1)


@contextmanager
def _errors_at(section: str, key: str, *inner: str | int) -> Iterator[None]:
    """Re-raise a `ValueError` as a `BadValue` that points to the config key `section.key`."""
    try:
        yield
    except ValueError as error:
        raise BadValue(f"{section}.{key}: {error}", (section, key, *inner)) from None
