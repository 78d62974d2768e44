"""The league: the mix of opponents that the learner trains against."""

import copy
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from kaos_agents._core import (
    CUSTOM_KIND,
    BaseNetwork,
    NetworkConfig,
    RecurrentNetwork,
    can_grow,
    load_policy,
    load_weights,
    make_network,
    needs_import,
    roster_of,
)
from kaos_env._base import Arrays, arrays_with_prefix
from kaos_env._core import Game, make_game
from kaos_env._play import Policy, Pool, RandomPolicy
from kaos_train._config import TrainConfig, schedule_value

SELF_PLAY_GROUPS = "latest", "earlier"
Networks = Mapping[str, Any]
"""Policies of any kind that are already loaded, by the names that a config uses for them."""


class League:
    """The opponent pools of a run, weighted by the shares in `league.opponents`.

    A `Pool` is a weighted list of policies, from which each game's opponents are sampled. Each key
    of `league.opponents` is a *group* of pool entries:

    - `bots` is the game's training bots.
    - `latest` is a frozen copy of the learner after its last update.
    - `earlier` is a ring buffer of older copies.
    - Any other key names a single policy.

    The attribute `groups` lists the group of each pool entry. The entries for `latest` and
    `earlier` start as placeholders, which `refresh` replaces.

    Bots are built for specific rules, so game variants that need different bots get separate pools.
    """

    def __init__(self, config: TrainConfig, loaded: Networks | None = None) -> None:
        self._league_config, self._loaded = config.league, dict(loaded or {})
        self._roster, self._pools = roster_of(config.game.name), dict[Hashable, Pool]()
        for game in sorted(config.training_games(), key=lambda game: -game.num_players):
            if (key := self.pool_key(game)) not in self._pools:
                self.groups, policies, self._group_fractions = zip(
                    *self._pool_entries(game), strict=True
                )
                self._pools[key] = Pool(policies, same_table=config.league.same_table)
        self.pool = next(iter(self._pools.values()))
        """A representative pool. All the pools have the same groups and sampling weights."""
        self.schedule(0.5)  # the mid-training shares, which `opponents.json` reports
        self._earlier_indices = [i for i, group in enumerate(self.groups) if group == "earlier"]
        self._latest_indices = [i for i, group in enumerate(self.groups) if group == "latest"]
        self.has_self_play = bool(self._earlier_indices or self._latest_indices)
        by_group = dict(zip(self.groups, self.pool.policies, strict=True))
        self.networks: Networks = {name: p for name, p in by_group.items() if _is_storable(p)}
        """The opponent networks that checkpoints store, since their files may change or move."""
        self.user_networks = {name: p for name, p in self.networks.items() if not p.is_shipped}
        """The entries of `networks` that the user supplied, as opposed to the champions."""
        self.custom_policies = {
            n: p for n, p in by_group.items() if n in self._loaded and not _is_storable(p)
        }
        """The user's policies that a checkpoint cannot store. Pass them again to resume the run."""

    def pool_key(self, game: Game) -> Hashable:
        """Return a key that is equal for all game variants that can share the same bots."""
        return self._roster.rules_for_bots(game)

    def pool_for(self, game: Game) -> Pool:
        return self._pools[self.pool_key(game)]

    def _pool_entries(self, game: Game) -> Iterator[tuple[str, Policy, float]]:
        """Yield `(group, policy, fraction)` for each pool entry. A group's fractions sum to 1."""
        for group in (
            name for name, schedule in self._league_config.opponents.items() if any(schedule)
        ):
            if group == "bots":
                bots = self._roster.training_bots(game)
                total = sum(weight for _, weight in bots)
                yield from ((group, bot, weight / total) for bot, weight in bots)
            elif group in SELF_PLAY_GROUPS:
                count = self._league_config.keep if group == "earlier" else 1
                yield from [(group, RandomPolicy(), 1 / count)] * count
            else:
                yield group, self._load_opponent(group, game), 1.0

    def _load_opponent(self, name: str, game: Game) -> Policy:
        """Return the policy for a name in `league.opponents`. A network is loaded only once."""
        if name in self._loaded:
            loaded: Policy = self._loaded[name]
            return loaded
        try:
            if needs_import(name):
                raise ValueError(
                    f"{name} refers to Python code, and code is never imported from a config. "
                    f"Pass it explicitly: kaos train --opponents {name}, or in Python "
                    f"opponents={{{name!r}: policy}}"
                )
            policy = load_policy(name, game)
        except ValueError as error:
            raise ValueError(
                f"league.opponents (each key must be bots, latest, earlier or a policy): {error}"
            ) from None
        if isinstance(policy, BaseNetwork):
            self._loaded[name] = policy
        return policy

    def schedule(self, progress: float) -> None:
        """Set each opponent's sampling weight for new games. `progress` runs from 0 to 1."""
        shares = (
            schedule_value(self._league_config.opponents[group], progress) for group in self.groups
        )
        weights = [
            share * fraction for share, fraction in zip(shares, self._group_fractions, strict=True)
        ]
        for pool in self._pools.values():
            pool.weights = weights

    def refresh(self, learner: Any, steps_before: int, steps: int) -> None:
        """Update the self-play opponents with `learner`, a frozen copy of the current network.

        The `latest` entry is always replaced. One `earlier` entry is replaced whenever the step
        count passes a multiple of `league.every`, and all of them are replaced at step 0.
        """
        indices, every = list(self._latest_indices), self._league_config.every
        if steps == 0:
            indices += self._earlier_indices
        elif self._earlier_indices and steps // every > steps_before // every:
            indices.append(self._earlier_indices[steps // every % len(self._earlier_indices)])
        for index in indices:
            self._set_policy(index, learner)

    def _set_policy(self, index: int, policy: Any) -> None:
        """Replace the entry at `index` in every pool.

        A recurrent network is updated in place. If it were replaced by a new object, its recurrent
        state would be reset in the middle of its games.
        """
        if isinstance(current := self.pool.policies[index], RecurrentNetwork):
            current.__dict__ = dict(vars(policy))
            return
        policy = copy.copy(policy) if isinstance(policy, RecurrentNetwork) else policy
        for pool in self._pools.values():
            pool.replace(index, policy)

    def state_dict(self) -> Arrays:
        """Return the weights of the `earlier` networks."""
        return _numbered_arrays(
            (index, self.pool.policies[index]) for index in self._earlier_indices
        )

    def load_state_dict(self, arrays: Arrays, learner: BaseNetwork) -> None:
        """Restore the `earlier` networks from `arrays`, and set `latest` to `learner`."""
        self.refresh(learner, 0, 0)
        for index in self._earlier_indices:
            weights = {name: arrays[f"{index}.{name}"] for name in learner.arrays}
            module = getattr(learner, "module", None)
            self._set_policy(
                index, make_network(learner.trained_on, learner.config, weights, module)
            )


def _is_storable(policy: object) -> bool:
    """Return whether a checkpoint can store this policy. Only built-in network kinds qualify."""
    return isinstance(policy, BaseNetwork) and policy.config.kind != CUSTOM_KIND


def starting_network(config: TrainConfig, name: str) -> BaseNetwork:
    """Load the `start_from` network, and check that it fits the config's `network` section."""
    network = load_weights(name, config.game)
    if network.game_version > config.game.version:
        raise ValueError(
            f"start_from is {name!r}, which reads {network.game}, but the config's game is "
            f"{config.game.name}; use the game {network.game}"
        )
    is_same = (network.config, network.game) == (config.network, config.game.name)
    if not (is_same or can_grow(network.config, config.network, config.game)):
        raise ValueError(
            f"start_from is {name!r}, whose network is {network.config}; "
            f"the config's network is {config.network}. Leave `network` out of the config to use "
            "the start_from network. Apart from that, a network can only be given wider layers "
            "or a later version of the game, and only if its network.memory is 0"
        )
    return network


def _numbered_arrays(networks: Iterable[tuple[int, Any]]) -> Arrays:
    """Merge the networks' weights into one dict, with each network's number as a key prefix."""
    return {f"{n}.{key}": array for n, network in networks for key, array in network.arrays.items()}


def pack_networks(networks: Networks) -> tuple[Arrays, list[dict[str, Any]]]:
    """Return the networks' weights and JSON metadata, for a checkpoint."""
    arrays = _numbered_arrays(enumerate(networks.values()))
    return arrays, [
        {
            "name": name,
            "game": network.game,
            "network": network.config.model_dump(mode="json"),
            "settings": network.settings,
            "greedy": network.greedy,
            "sha256": network.sha256,
        }
        for name, network in networks.items()
    ]


def unpack_networks(game: str, arrays: Arrays, entries: list[dict[str, Any]]) -> Networks:
    """Rebuild the networks from the weights and metadata that `pack_networks` returned."""
    networks = {}
    for number, entry in enumerate(entries):
        trained_on = make_game(entry.get("game", game), entry["settings"])
        config = NetworkConfig.checked(entry["network"])
        network = make_network(trained_on, config, arrays_with_prefix(arrays, f"{number}."))
        network.name, network.greedy = entry["name"], entry["greedy"]
        network.sha256, networks[network.name] = entry["sha256"], network
    return networks
