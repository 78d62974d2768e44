"""Who the learner plays against."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from kaos_agents._core import (
    OWN,
    BaseNetwork,
    NetworkConfig,
    RecurrentNetwork,
    load_policy,
    load_weights,
    make_network,
    names_code,
    roster_of,
)
from kaos_env._base import Arrays, section
from kaos_env._core import Game, make_game
from kaos_env._play import Policy, Pool, RandomPolicy
from kaos_train._config import TrainConfig, scheduled

OWN_VERSIONS = "latest", "earlier"
Networks = Mapping[str, Any]
"""Policies that are loaded already, by the name that a config gives them."""


class League:
    """Pools of bots and of the learner's frozen versions, in the shares that the config gives.

    `latest` is the learner as of the last rollout. `earlier` is a ring of older versions. Each
    version has its place from the start, which `refresh` fills. Bots are made for their game's
    rules, so games whose rules they would play differently have different pools.
    """

    def __init__(self, config: TrainConfig, loaded: Networks | None = None) -> None:
        self._settings, self._loaded = config.league, dict(loaded or {})
        self._roster, self._pools = roster_of(config.game.name), dict[Hashable, Pool]()
        for game in sorted(config.training_games(), key=lambda game: -game.num_players):
            if (rules := self.rules_of(game)) not in self._pools:
                self.groups, policies, self._parts = zip(*self._members(game), strict=True)
                self._pools[rules] = Pool(policies, same_table=config.league.same_table)
        self.pool = next(iter(self._pools.values()))
        """One that stands for all, as they have the same places and shares."""
        self.schedule(0.5)
        self._versions = [i for i, group in enumerate(self.groups) if group == "earlier"]
        self._latest = [i for i, group in enumerate(self.groups) if group == "latest"]
        named = dict(zip(self.groups, self.pool.policies, strict=True))
        self.networks: Networks = {name: p for name, p in named.items() if _is_stored(p)}
        """The opponents that come from files, which may change or move."""
        self.unshipped = {name: p for name, p in self.networks.items() if not p.is_shipped}
        """Opponent networks supplied by the user."""
        self.objects = {n: p for n, p in named.items() if n in self._loaded and not _is_stored(p)}
        """The opponents that the user gave, and must give again to resume."""

    def rules_of(self, game: Game) -> Hashable:
        return self._roster.rules_for_bots(game)

    def pool_for(self, game: Game) -> Pool:
        return self._pools[self.rules_of(game)]

    def _members(self, game: Game) -> Iterator[tuple[str, Policy, float]]:
        """Each place's group, its policy, and its part of the group's share."""
        for group in (name for name, ends in self._settings.opponents.items() if any(ends)):
            if group == "bots":
                bots = self._roster.training_bots(game)
                total = sum(weight for _, weight in bots)
                yield from ((group, bot, weight / total) for bot, weight in bots)
            elif group in OWN_VERSIONS:
                places = self._settings.keep if group == "earlier" else 1
                yield from [(group, RandomPolicy(), 1 / places)] * places
            else:
                yield group, self._named(group, game), 1.0

    def _named(self, name: str, game: Game) -> Policy:
        if name in self._loaded:
            given: Policy = self._loaded[name]
            return given
        try:
            if names_code(name):
                raise ValueError(
                    f"{name} names code, which no config makes us import. Name it again: "
                    f"kaos train --opponents {name}, or in Python opponents={{{name!r}: policy}}"
                )
            policy = load_policy(name, game)
        except ValueError as error:
            raise ValueError(f"league.opponents (beside bots, latest, earlier): {error}") from None
        if isinstance(policy, BaseNetwork):
            self._loaded[name] = policy
        return policy

    def schedule(self, done: float) -> None:
        """Set the shares for the games to come, when this much of the schedules is over."""
        shares = (scheduled(self._settings.opponents[group], done) for group in self.groups)
        weights = [share * part for share, part in zip(shares, self._parts, strict=True)]
        for pool in self._pools.values():
            pool.weights = weights

    def refresh(self, learner: Any, before: int, now: int) -> None:
        """Update the frozen versions after the learner's steps went from `before` to `now`."""
        places, every = list(self._latest), self._settings.every
        if now == 0:
            places += self._versions
        elif self._versions and now // every > before // every:
            places.append(self._versions[now // every % len(self._versions)])
        for place in places:
            self._seat(place, learner)

    def _seat(self, place: int, policy: Any) -> None:
        """A table wipes the memory of a new object, so a network with one is renewed in place."""
        if isinstance(seated := self.pool.policies[place], RecurrentNetwork):
            seated.__dict__ = dict(vars(policy))
            return
        policy = copy.copy(policy) if isinstance(policy, RecurrentNetwork) else policy
        for pool in self._pools.values():
            pool.replace(place, policy)

    def state_dict(self) -> Arrays:
        return _numbered((place, self.pool.policies[place]) for place in self._versions)

    def load_state_dict(self, arrays: Arrays, learner: BaseNetwork) -> None:
        self.refresh(learner, 0, 0)
        for place in self._versions:
            own = {name: arrays[f"{place}.{name}"] for name in learner.arrays}
            module = getattr(learner, "module", None)
            self._seat(place, make_network(learner.trained_on, learner.config, own, module))


def _is_stored(policy: object) -> bool:
    """Whether a checkpoint can hold all of it."""
    return isinstance(policy, BaseNetwork) and policy.config.kind != OWN


def starting_network(config: TrainConfig, name: str) -> BaseNetwork:
    network = load_weights(name, config.game)
    if network.config != config.network:
        raise ValueError(
            f"start_from is {name!r}, whose network is {network.config}; "
            f"this config's is {config.network}. Leave `network` out to take that of the weights"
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
        trained_on = make_game(game, entry["settings"])
        config = NetworkConfig.checked(entry["network"])
        network = make_network(trained_on, config, section(arrays, f"{number}."))
        network.name, network.greedy = entry["name"], entry["greedy"]
        network.sha256, networks[network.name] = entry["sha256"], network
    return networks
