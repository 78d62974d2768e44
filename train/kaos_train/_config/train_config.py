"""A training run's config: its keys, their limits, and how they must fit together."""

import itertools
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field, StringConstraints

from kaos_agents._core import OWN, WEIGHTS_FILE, NetworkConfig
from kaos_env._base import BadValue, Schema, Whole, brief, unknown
from kaos_env._core import (
    MAX_CYCLES,
    Game,
    default_game,
    is_reward,
    is_rule,
    make_game,
    versioned_name,
)

from .sections import PPO, Amount, FineTune, League, Steps

CONFIG_FORMAT = 1
MAX_ROLLOUT = 4_000_000
_USUAL_MAX_STEPS = 300
"""Few games at the default settings take more."""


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


class TrainConfig(Schema):
    format: Whole = CONFIG_FORMAT
    game: GameSection
    steps: Steps = 1_000_000
    seed: Annotated[Whole, Field(ge=0, lt=2**32)] = 0
    threads: Annotated[Whole, Field(ge=1, le=256)] = 1
    device: Annotated[str, StringConstraints(to_lower=True)] = "cpu"
    checkpoint_seconds: Amount = 60.0
    start_from: str | None = None
    network: NetworkConfig = NetworkConfig()
    ppo: PPO = PPO()
    league: League = League()
    fine_tune: Annotated[FineTune, pydantic.PlainSerializer(FineTune.to_mapping)] = FineTune()

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> Self:
        try:
            self.network.encoder(self.game.name)
        except BadValue as error:
            raise BadValue(f"network: {error}", ("network", *error.keys)) from None
        if self.network.kind == OWN and self.network.memory:
            advice = "a module of your own keeps its memory itself, through initial_state"
            raise BadValue(f"network.memory must be 0: {advice}", ("network", "memory"))
        self._check_settings()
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

    def _check_settings(self) -> None:
        """Try every game that training will play."""
        settings = self.game.dump_settings()
        for key, ends in self.ppo.shaping.items():
            with _blaming("ppo", "shaping", key):
                if key not in (weights := [name for name in settings if is_reward(name)]):
                    raise ValueError(unknown("shaping setting", key, weights))
                for end in ends:
                    self.game.with_settings({key: end})
        for key in self.league.settings:
            with _blaming("league", "settings", key):
                if key == "num_players":
                    raise ValueError("give the player counts as league.players")
                if key not in (rules := [name for name in settings if is_rule(name)]):
                    raise ValueError(unknown("rule", key, rules))
        for place, count in enumerate(self.player_counts):
            with _blaming(
                "league", *(["settings"] if self.league.settings else ["players", place])
            ):
                self._games_at(count)

    @property
    def player_counts(self) -> tuple[int, ...]:
        return self.league.players or (self.game.num_players,)

    @property
    def rollout(self) -> int:
        """The learner's decisions in one rollout."""
        return self.ppo.games * self.league.learner_seats * self.ppo.rollout_steps

    @property
    def total(self) -> int:
        """`steps`, rounded up to whole rollouts."""
        return -(-self.steps // self.rollout) * self.rollout

    def _games_at(self, players: int) -> list[Game]:
        varied = {"num_players": (players,), **self.league.settings}
        combinations = itertools.product(*varied.values())
        return [self.game.with_settings(dict(zip(varied, c, strict=True))) for c in combinations]

    def training_games(self) -> list[Game]:
        """What the games take in turn: each combination of the settings, at each player count."""
        by_count = {count: self._games_at(count) for count in self.player_counts}
        variants = zip(*(by_count[count] for count in self.player_counts), strict=True)
        games = itertools.chain.from_iterable(variants)
        return [game.with_settings({"max_cycles": self.training_cap(game)}) for game in games]

    @property
    def seats_opponents(self) -> bool:
        return self.league.learner_seats < max(self.player_counts)

    @property
    def overruled_rewards(self) -> list[str]:
        """The reward settings that `game` changes, though `ppo.shaping` takes their place."""
        settings, usual = self.game.dump_settings(), default_game(self.game.name).dump_settings()
        return [key for key in self.ppo.shaping if settings[key] != usual[key]]

    def training_cap(self, game: Game) -> int | None:
        """`max_cycles` in training. The league's grows with the hourglass and with the board."""
        cap = self.game.settings.max_cycles
        if cap or self.league.max_cycles is None:
            return cap
        return min(round(self.league.max_cycles * _length(game)), MAX_CYCLES)

    def check_new_run(self) -> None:
        """Refuse keys that contradict each other, and point out those that may be a slip.

        This is no validator, since a stored run that has such keys must still resume.
        """
        cap, games = self.game.settings.max_cycles, self.training_games()
        if set(games[: self.ppo.games]) != set(games):
            raise ValueError(
                f"ppo.games is {self.ppo.games}, too few to play all that league.players and "
                f"league.settings ask for; give at least {len(games)}"
            )
        settings, trained = self.game.dump_settings(), [game.dump_settings() for game in games]
        notes = [
            f"the run is measured at {key}={brief(settings[key])} (game.{key}), but its league "
            "never trains there"
            for key in ("num_players", *self.league.settings)
            if all(other[key] != settings[key] for other in trained)
        ]
        notes += [
            f"training follows ppo.shaping.{key}, and not game.{key}"
            for key in self.overruled_rewards
        ]
        if cap and max(map(_length, games)) > max(cap / _USUAL_MAX_STEPS, 1):
            notes.append(
                f"game.max_cycles is {cap}, which may cut many games of this hourglass and board "
                "short; league.max_cycles is a cap that grows with them"
            )
        for note in notes:
            warnings.warn(note, stacklevel=3)

    def check_league_names(self) -> None:
        """Refuse a group of opponents, such as `latest`, that could also mean a run folder."""
        named = self.league.opponents if "opponents" in self.league.model_fields_set else {}
        for name in ("bots", "latest", "earlier"):
            if name in named and Path(name, WEIGHTS_FILE).is_file():
                raise ValueError(
                    f"in league.opponents, {name!r} names both a group and a run folder; give the "
                    f"run as ./{name}, or rename it"
                )

    def to_mapping(self) -> dict[str, Any]:
        """Every key, as a config file holds it."""
        return self.model_dump(mode="json")


def _length(game: Game) -> float:
    """How many times longer than the default game this one is, and at least 1."""
    usual = default_game(game.name)
    return max(game.default_max_cycles / usual.default_max_cycles, 1) * max(game.board_scale, 1)


@contextmanager
def _blaming(section: str, key: str, *inner: str | int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise BadValue(f"{section}.{key}: {error}", (section, key, *inner)) from None
