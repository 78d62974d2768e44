"""Who the learner plays against, and how it fares against each of them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_agents._core import Network, NetworkConfig, load_policy, roster_of
from kaos_env._base import Arrays, section
from kaos_env._core import Game, make_game
from kaos_env._play import LEARNER, Policy, Pool, RandomPolicy, Table
from kaos_train._config import TrainConfig

OWN_VERSIONS = "latest", "earlier"
Networks = Mapping[str, Network]
"""Networks that are loaded already, by the name that a config gives them."""


class League:
    """A pool of bots and of the learner's frozen versions, in the shares that the config gives.

    `latest` is the learner as of the last rollout. `earlier` is a ring of older versions. Each
    version has its place in the pool from the start, which `refresh` fills.
    """

    def __init__(self, config: TrainConfig, loaded: Networks | None = None) -> None:
        self._settings, self._loaded = config.league, loaded or {}
        members = [
            (group, policy, share * part)
            for group, share in config.league.opponents.items()
            if share
            for policy, part in self._members(group, config.game_at(max(config.player_counts)))
        ]
        self.groups, policies, weights = zip(*members, strict=True)
        self.pool = Pool(policies, weights, same_table=config.league.same_table)
        self._versions = [i for i, group in enumerate(self.groups) if group == "earlier"]
        self._latest = [i for i, group in enumerate(self.groups) if group == "latest"]
        self.networks = {group: p for group, p, _ in members if isinstance(p, Network)}
        """The opponents that come from files, which may change or move."""

    def _members(self, group: str, game: Game) -> Iterator[tuple[Policy, float]]:
        if group == "bots":
            bots = roster_of(game.name).training_bots(game)
            total = sum(weight for _, weight in bots)
            yield from ((bot, weight / total) for bot, weight in bots)
        elif group in OWN_VERSIONS:
            places = self._settings.keep if group == "earlier" else 1
            yield from [(RandomPolicy(), 1 / places)] * places
        else:
            try:
                yield self._loaded.get(group) or load_policy(group, game), 1.0
            except ValueError as error:
                raise ValueError(
                    f"league.opponents (beside bots, latest, earlier): {error}"
                ) from None

    def refresh(self, learner: Network, before: int, now: int) -> None:
        """Update the frozen versions after the learner's steps went from `before` to `now`."""
        places, every = list(self._latest), self._settings.every
        if now == 0:
            places += self._versions
        elif self._versions and now // every > before // every:
            places.append(self._versions[now // every % len(self._versions)])
        for place in places:
            self.pool.replace(place, learner)

    def state_dict(self) -> Arrays:
        return _numbered((place, self.pool.policies[place]) for place in self._versions)

    def load_state_dict(self, arrays: Mapping[str, NDArray[Any]], learner: Network) -> None:
        self.refresh(learner, 0, 0)
        for place in self._versions:
            own = {name: arrays[f"{place}.{name}"] for name in learner.arrays}
            self.pool.replace(place, Network(learner.trained_on, learner.config, own))


def starting_network(config: TrainConfig, name: str) -> Network:
    network = load_policy(name, config.game)
    if not isinstance(network, Network):
        raise ValueError(f"start_from is {name!r}, which is no network")
    if network.config != config.network:
        raise ValueError(
            f"start_from is {name!r}, whose network is {network.config}; "
            f"this config's is {config.network}"
        )
    return network


def _numbered(networks: Iterable[tuple[int, Any]]) -> Arrays:
    return {f"{n}.{key}": array for n, network in networks for key, array in network.arrays.items()}


def pack_networks(networks: Networks) -> tuple[Arrays, list[dict[str, Any]]]:
    """The networks for a checkpoint: their weights, and their metadata as JSON."""
    arrays = _numbered(enumerate(networks.values()))
    return arrays, [
        {
            "name": name,
            "network": network.config.model_dump(mode="json"),
            "settings": network.settings,
            "greedy": network.greedy,
            "sha256": network.sha256,
        }
        for name, network in networks.items()
    ]


def unpack_networks(game: str, arrays: Arrays, entries: list[dict[str, Any]]) -> Networks:
    networks = {}
    for number, entry in enumerate(entries):
        trained_on, config = (
            make_game(game, entry["settings"]),
            NetworkConfig.checked(entry["network"]),
        )
        network = Network(trained_on, config, section(arrays, f"{number}."))
        network.name, network.greedy = entry["name"], entry["greedy"]
        network.sha256, networks[network.name] = entry["sha256"], network
    return networks


class GameStats:
    """Counts the games that end, and the seats that each group of opponents had in them."""

    def __init__(self, table: Table, groups: tuple[str, ...]) -> None:
        self._table = table
        self._names = list(dict.fromkeys(groups))
        self._group_of = np.array([self._names.index(group) for group in groups], np.intp)
        self._games: list[NDArray[np.float64]] = []

    def count(self, games: NDArray[np.intp]) -> None:
        table = self._table
        players = table.players[games]
        won = (table.field("winner")[games, None] == table.seats[games]).mean(axis=1)
        places = np.arange(players.max())
        rows = table.first_row[games, None] + np.minimum(places, players[:, None] - 1)
        is_opponent = (places < players[:, None]) & (table.seated[rows] != LEARNER)
        seats = np.zeros((len(games), len(self._names)))
        if self._names:
            groups = self._group_of[table.seated[rows][is_opponent]]
            np.add.at(seats, (is_opponent.nonzero()[0], groups), 1)
        lengths = table.field("step_count")[games]
        self._games.append(
            np.column_stack([won, won * players, table.truncated[games], lengths, seats])
        )

    def take(self) -> dict[str, float]:
        """The metrics of the games since the last call. They are NaN where there were none."""
        games = np.concatenate([np.empty((0, 4 + len(self._names))), *self._games])
        self._games = []
        seats = games[:, 4:]
        with np.errstate(invalid="ignore"):
            means = games[:, :4].sum(axis=0) / len(games)
            shares = seats.sum(axis=0) / seats.sum()
            strengths = (seats * games[:, 1:2]).sum(axis=0) / seats.sum(axis=0)
        names = "win_rate", "times_fair_share", "truncated", "length"
        metrics = {f"games/{name}": mean for name, mean in zip(names, means, strict=True)}
        for name, share, strength in zip(self._names, shares, strengths, strict=True):
            metrics |= {f"league_seats/{name}": share, f"league_times_fair_share/{name}": strength}
        return {"games/ended": len(games)} | {name: float(value) for name, value in metrics.items()}
