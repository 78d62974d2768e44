"""A training run's config: its keys, their limits, and the presets."""

import os
import warnings
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

import pydantic
from pydantic import Field

from kaos_agents._core import NetworkConfig
from kaos_env._base import BadValue, Number, Schema, Whole, brief, check_format, unknown, user_path
from kaos_env._core import MAX_CYCLES, Game, default_game, letters, make_game, versioned_name

from .document import Assignment, Document, Override, read_document

CONFIG_FORMAT = 1
MAX_ROLLOUT = 4_000_000
MAX_OPPONENTS = 100
_USUAL_MAX_STEPS = 300
"""Few games at the default settings take more."""
_NOT_PRESETS = {"own_board"}
_PLAYERS, _LEAGUE_PLAYERS = ("game", "num_players"), ("league", "players")
_CAP, _LEAGUE_CAP = ("game", "max_cycles"), ("league", "max_cycles")

Share = Annotated[Number, Field(ge=0, le=1)]
Amount = Annotated[Number, Field(ge=0, le=1e6)]
Steps = Annotated[Whole, Field(ge=1, le=10**15)]


def _as_pair(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value, value)


Schedule = Annotated[tuple[Amount, Amount], pydantic.BeforeValidator(_as_pair)]
"""A first and a last value, or one number for both."""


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
"""In a file: the game's name, or a mapping of `name` and the game's settings."""


class PPO(Schema):
    games: Annotated[Whole, Field(ge=1)] = 512
    rollout_steps: Annotated[Whole, Field(ge=2)] = 32
    minibatch: Annotated[Whole, Field(ge=2)] = 1024
    epochs: Annotated[Whole, Field(ge=1, le=1000)] = 2
    optimizer: Literal["adam", "soap"] = "adam"
    learning_rate: Schedule = (2e-3, 1e-4)
    entropy: Schedule = (0.02, 0.002)
    exploration: Schedule = (0.0, 0.0)
    schedule_steps: Steps | None = None
    gamma: Share = 0.98
    gae_lambda: Share = 0.8
    clip_range: Annotated[Number, Field(gt=0, le=1)] = 0.2
    value_weight: Amount = 0.5
    max_grad_norm: Annotated[Number, Field(gt=0)] = 0.5


class League(Schema):
    players: Annotated[tuple[Whole, ...], Field(min_length=1, max_length=100)] | None = None
    learner_seats: Annotated[Whole, Field(ge=1)] = 1
    opponents: dict[str, Amount] = Field(
        default={"bots": 0.6, "latest": 0.2, "earlier": 0.2}, max_length=MAX_OPPONENTS
    )
    same_table: Share = 0.0
    keep: Annotated[Whole, Field(ge=1, le=100)] = 3
    every: Steps = 1_000_000
    max_cycles: Steps | None = None

    @pydantic.field_validator("opponents")
    @classmethod
    def _seats_someone(cls, shares: dict[str, float]) -> dict[str, float]:
        if not any(shares.values()):
            raise ValueError("give at least one opponent a share above 0")
        return shares


class TrainConfig(Schema):
    format: Whole = CONFIG_FORMAT
    game: GameSection
    steps: Steps = 1_000_000
    seed: Annotated[Whole, Field(ge=0, lt=2**32)] = 0
    threads: Annotated[Whole, Field(ge=1, le=256)] = 1
    checkpoint_seconds: Amount = 60.0
    start_from: str | None = None
    network: NetworkConfig = NetworkConfig()
    ppo: PPO = PPO()
    league: League = League()

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> Self:
        try:
            self.network.encoder(self.game.name)
        except BadValue as error:
            raise BadValue(f"network: {error}", ("network", *error.keys)) from None
        for place, count in enumerate(self.player_counts):
            try:
                self.game_at(count)
            except ValueError as error:
                raise BadValue(f"league.players: {error}", ("league", "players", place)) from None
        if self.league.learner_seats > min(self.player_counts):
            raise BadValue(
                f"league.learner_seats is {self.league.learner_seats}, but a table has only "
                f"{min(self.player_counts)} seats",
                ("league", "learner_seats"),
            )
        if self.rollout > MAX_ROLLOUT:
            raise BadValue(
                f"ppo.games x ppo.rollout_steps x league.learner_seats is {self.rollout:,} "
                f"decisions a rollout; the limit is {MAX_ROLLOUT:,}",
                ("ppo", "games"),
            )
        return self

    @property
    def player_counts(self) -> tuple[int, ...]:
        return self.league.players or (self.game.num_players,)

    @property
    def rollout(self) -> int:
        """The learner's decisions in one rollout."""
        return self.ppo.games * self.league.learner_seats * self.ppo.rollout_steps

    def game_at(self, players: int) -> Game:
        return self.game.with_settings({"num_players": players})

    @property
    def seats_opponents(self) -> bool:
        return self.league.learner_seats < max(self.player_counts)

    def training_cap(self) -> int | None:
        """`max_cycles` in training. The league's grows with the hourglass and with the board."""
        cap = self.game.settings.max_cycles
        if cap or self.league.max_cycles is None:
            return cap
        return min(round(self.league.max_cycles * self._length()), MAX_CYCLES)

    def _length(self) -> float:
        """How many times longer than the default game this one is, and at least 1."""
        game, usual = self.game, default_game(self.game.name)
        return max(game.default_max_cycles / usual.default_max_cycles, 1) * max(game.board_scale, 1)

    def warn_of_idle_keys(self) -> None:
        """Warn of each key that has no effect, or a harmful one, because of another key."""
        counts, players = self.player_counts, self.game.num_players
        cap = self.game.settings.max_cycles
        faults = {
            f"league.players is {list(counts)}, so the run is measured at {players} players "
            "(game.num_players) but never trains there": players not in counts,
            f"ppo.games is {self.ppo.games}, too few for each count in league.players to be "
            "played": set(counts[: self.ppo.games]) != set(counts),
            "league.learner_seats takes every seat, so no opponent plays": not self.seats_opponents,
            "game.max_cycles overrules league.max_cycles": cap and self.league.max_cycles,
            f"game.max_cycles is {cap}, which may cut many games of this hourglass and board "
            "short; league.max_cycles is a cap that grows with them": (
                cap and self._length() > max(cap / _USUAL_MAX_STEPS, 1)
            ),
        }
        for message in filter(faults.get, faults):
            warnings.warn(message, stacklevel=3)

    def to_mapping(self) -> dict[str, Any]:
        """Every key, as a config file holds it."""
        return self.model_dump(mode="json")


ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | TrainConfig


def presets() -> dict[str, Path]:
    files = (Path(str(file)) for file in resources.files("kaos_configs").iterdir())
    found = {file.stem: file for file in sorted(files) if file.suffix == ".yaml"}
    return {name: file for name, file in found.items() if name not in _NOT_PRESETS}


def load_config(config: ConfigSource, overrides: Iterable[Override] = ()) -> TrainConfig:
    """The config of a preset, a YAML file or a mapping, after `KEY=VALUE` overrides."""
    return checked_config(config_document(config, overrides))


def config_document(config: ConfigSource, overrides: Iterable[Override]) -> Document:
    """Apply overrides, and clear keys that would undo them: `league.players` for `--players`."""
    base = _document(config)
    document = base.overridden(overrides)
    for key, rival in (_PLAYERS, _LEAGUE_PLAYERS), (_CAP, _LEAGUE_CAP), (_LEAGUE_CAP, _CAP):
        if (
            document.assignment_of(key)
            and document.get(rival)
            and not document.assignment_of(rival)
        ):
            document = document.overridden([Assignment(rival, None, "")])
    players, counts = document.assignment_of(_PLAYERS), document.assignment_of(_LEAGUE_PLAYERS)
    if players and counts and counts.value != [document.get(_PLAYERS)]:
        warnings.warn(
            f"{counts.place} decides the tables in training; {players.place} only the one at which "
            "the run is measured",
            stacklevel=3,
        )
    shares = document.get(("league", "opponents"))
    if isinstance(shares, dict) and not shares.get("earlier"):
        for new in document.assignments:
            if new.keys in (("league", "keep"), ("league", "every")):
                warnings.warn(
                    f"{new.place} does nothing: league.opponents has no earlier", stacklevel=3
                )
    horizon, steps = ("ppo", "schedule_steps"), document.assignment_of(("steps",))
    # As in the config.yaml of a run.
    is_resolved = base.source and base.get(horizon) and base.get(horizon) == base.get(("steps",))
    if steps and is_resolved and document.get(horizon) == base.get(horizon) != steps.value:
        warnings.warn(
            f"the schedules end at ppo.schedule_steps, {base.get(horizon)}, and not at "
            f"{steps.place}; set it to null to have them follow",
            stacklevel=3,
        )
    return document


def checked_config(document: Document) -> TrainConfig:
    version = document.values.get("format", CONFIG_FORMAT)
    check_format(document.source or "the config", "config", version, CONFIG_FORMAT)
    try:
        return TrainConfig.checked(document.values)
    except BadValue as error:
        raise document.blame(error) from None


def from_options(**values: object) -> list[Assignment]:
    """Assignments for the top-level keys whose own option, such as `--steps`, is given."""
    return [
        Assignment((key,), v, f"--{key} {brief(v)}") for key, v in values.items() if v is not None
    ]


def _document(config: ConfigSource) -> Document:
    if isinstance(config, TrainConfig):
        return Document(config.to_mapping())
    if isinstance(config, Mapping):
        return Document(dict(config))
    if not isinstance(config, str | os.PathLike):
        raise ValueError(f"the config is {brief(config)}; give a preset, a YAML file or a mapping")
    name = os.fspath(config)
    if os.path.isfile(user_path(name)):
        return read_document(name)
    for preset, file in presets().items():
        if letters(name) in (letters(preset), letters(f"{preset}_v0")):
            return read_document(file)
    if os.sep in name or Path(name).suffix or os.path.exists(name):
        return read_document(name)  # which says what is wrong with the path
    raise ValueError(unknown("preset", name, presets()) + ", or give a YAML file")
