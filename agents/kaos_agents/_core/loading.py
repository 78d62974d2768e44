"""Loading of policies by name or path.

A name may have parameters. In `timed,dump_at=4`, the *base name* is `timed`.

This module never imports a user's code. Only the command line imports a `module:name`.
"""

import functools
import os
import re
from pathlib import Path
from typing import Any, cast

from kaos_env._base import Schema, short_repr, unknown_name_message, user_path
from kaos_env._core import Game, bare_name, game_type, make_game
from kaos_env._play import Policy, Pool, RandomPolicy

from .network import WEIGHTS_FILE, BaseNetwork
from .own_network import CustomModuleBase, ModuleFactory
from .roster import Shipped, roster_of
from .search import Search, SearchOptions, make_search
from .weights import read_network

Source = str | os.PathLike[str]
_CHAMPIONS = {
    "champion": (0, ""),
    "champion_v0": (0, ""),
    "champion_v1": (0, "_champion_v1"),
    "champion_v2": (1, "_champion_v2"),
}
"""The version of the game that each champion reads, and the suffix of its weights file.

An example of such a file is `kaos_v0_champion_v1.safetensors`. A game that lacks the version also
lacks the champion.
"""
STRONGEST = Shipped("the strongest champion")
"""A default policy that stands for each game's newest champion."""
_CHAMPIONS_FOLDER = Path(__file__).parents[1] / "weights"
_DOTTED_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"


class _NetworkOptions(Schema):
    """The parameters that may follow a network's name, as in `champion,greedy=true`."""

    greedy: bool = False
    network: str | None = None
    """The `module:name` of a custom torch module. The command line imports it before loading."""


def load(
    name: Source, game: str, *, network: ModuleFactory | None = None, **settings: Any
) -> Policy:
    """Load a built-in policy by name, or a trained network from a run folder or a weights file.

    Every policy has `act(observation, action_mask, rng)`. A recurrent policy also has
    `initial_state(n)`, and its `act` takes and returns the recurrent state.

    Args:
        name: A built-in name, such as `timed`, `champion_v2`, `search` or `random`, or the path of
            a run folder or a weights file. A string may end in parameters, as in `timed,dump_at=4`
            or `champion,greedy=true`. A `pathlib.Path` is always treated as a path.
        game: `kaos`, `super_kaos` or `spin_race`, or a version such as `super_kaos_v1`. A network
            always reads the observations of the version that it was trained on.
        network: The class or function that was passed to `kaos_train.train` as `network`. Give it
            only for a run that trained a custom torch module.
        **settings: The game's settings. The policy uses them when you call it yourself. When
            kaos-env runs the policy, the policy uses the settings of the game being played. The
            bot `optimal` can be loaded only with `num_players=2`.

    Returns:
        The policy.

    Raises:
        ValueError: If the name, a parameter or a setting is invalid, or if the weights are damaged
            or belong to another game. A name is ambiguous, and so invalid, if it matches both a
            built-in policy and a run in the current folder. Load such a run by its path, such as
            `./timed`.
    """
    return load_policy(name, make_game(game, settings), network)


def load_policy(name: Source, game: Game, factory: ModuleFactory | None = None) -> Policy:
    """Load a policy as `load` does, for a `Game` object. `factory` builds a custom module."""
    if name == STRONGEST:
        name = Shipped([n for n in names(game.name) if n in _CHAMPIONS][-1])
    policy, (base_name, parameters) = _load(name, game, factory), split_name(name)
    if not hasattr(policy, "act"):
        raise ValueError(
            f"{base_name!r} contains the weights of a custom torch module, but not its code. "
            "Supply the module with kaos_agents.load(..., network=MyModule) in Python, or with "
            f"{base_name},network=module:name on the command line"
        )
    if (factory or "network" in parameters) and not isinstance(policy, CustomModuleBase | Search):
        raise ValueError(f"{base_name!r} is not a custom torch module, so load it without network=")
    return cast(Policy, policy)


def load_weights(name: Source, game: Game) -> BaseNetwork:
    """Load the network that a training config names in `start_from`.

    A custom torch module is loaded as its weights alone, so the result may be unable to act.
    """
    if not isinstance(network := _load(name, game, None), BaseNetwork):
        raise ValueError(f"start_from is {os.fspath(name)!r}, which is not a network")
    return network


def _load(name: Source, game: Game, factory: ModuleFactory | None) -> Any:
    if not isinstance(name, str | os.PathLike):
        problem = f"the policy is {short_repr(name)}"
        raise ValueError(f"{problem}; give a name, a run folder or a weights file")
    base_name, parameters = split_name(name)
    bots, lookup_name = roster_of(game.name).bots, _lookup_name(name, base_name)
    _reject_if_ambiguous(name, game.name)
    is_path = _exists(base_name) or os.path.dirname(base_name) or not isinstance(name, str)
    if lookup_name not in names(game.name) and not is_path:
        description = f"{bare_name(game.name)} policy"
        raise ValueError(
            unknown_name_message(description, base_name, names(game.name))
            + ", a run folder or a weights file"
        )
    policy: Any
    try:
        if lookup_name == "random":
            Schema.checked(parameters)
            policy = RandomPolicy()
        elif lookup_name in bots:
            policy = bots[lookup_name](game, bots[lookup_name].Parameters.checked(parameters))
        elif lookup_name == "search":
            policy = _load_search(parameters, game, factory)
        else:
            policy = (
                _load_champion(lookup_name, game)
                if lookup_name in names(game.name)
                else _load_network(base_name, game, factory)
            )
            policy.greedy = _NetworkOptions.checked(parameters).greedy
    except ValueError as error:
        raise ValueError(f"cannot load the policy {os.fspath(name)!r}: {error}") from None
    # A policy from Path("champion") is named "./champion", to tell it from the built-in policy.
    needs_prefix = not lookup_name and base_name.lower() in names(game.name)
    policy.name = f"./{base_name}" if needs_prefix else str(os.fspath(name))
    return policy


def names(game: str) -> list[str]:
    """Return the names of a game's built-in policies."""
    num_versions = len(game_type(game).versions)
    champions = [name for name, (version, _) in _CHAMPIONS.items() if version < num_versions]
    return ["random", *roster_of(game).bots, *champions, "search"]


def is_import_path(name: str) -> bool:
    """Return whether `name` has the form `module:name` and is not an existing path.

    Only the command line imports such names.
    """
    return bool(
        re.fullmatch(rf"(?:{_DOTTED_NAME}|.+\.py):{_DOTTED_NAME}", name)
    ) and not os.path.exists(name)


def needs_import(name: str) -> bool:
    """Return whether `name` is a `module:name` or has the parameter `network=module:name`."""
    return is_import_path(name) or "network" in split_name(name)[1]


def stored_game(name: Source, game: str | None) -> Game | None:
    """Return the game, with its settings, that a run folder or a weights file was trained on.

    For `search,base=PATH`, return the game that PATH was trained on. Return None if `name` is not
    an existing path, or if `load` would treat it as a built-in policy of `game`.
    """
    base_name, parameters = split_name(name)
    lookup_name = _lookup_name(name, base_name)
    if lookup_name == "search" and "base" in parameters:
        return stored_game(str(parameters["base"]), game)
    if game:
        _reject_if_ambiguous(name, game)
    if isinstance(name, Shipped) or not _exists(base_name) or (game and lookup_name in names(game)):
        return None
    network: BaseNetwork = read_network(user_path(base_name))
    _reject_if_ambiguous(name, network.game)
    return network.trained_on


def training_pool(game: str, **settings: Any) -> Pool:
    """Create a pool of the varied bots that are used as opponents in training.

    In Kaos and Super Kaos, the pool contains heuristic bots with a range of parameters. In the
    spinning-top race, it contains `lookahead` and `random`.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        **settings: The game's settings. They matter only when you call the bots yourself. When
            kaos-env runs a bot, the bot uses the settings of the game being played.

    Returns:
        A new `Pool`, which you may modify.
    """
    policies, weights = zip(*roster_of(game).training_bots(make_game(game, settings)), strict=True)
    return Pool(policies, weights)


def _load_search(parameters: dict[str, Any], game: Game, factory: ModuleFactory | None) -> Search:
    policy_names = {key: str(parameters[key]) for key in ("base", "rivals") if key in parameters}
    options = SearchOptions.checked(parameters | policy_names)
    base = load_policy(policy_names.get("base", Shipped(options.base)), game, factory)
    return make_search(game, base, as_rivals(options.rivals or None, base, game), options)


def as_rivals(rivals: Any, base: Policy, game: Game) -> Any:
    """Load the names in a model of the rivals. A repeated name is loaded only once."""
    load_once: Any = functools.cache(lambda name: load_policy(name, game))

    def as_policy(entry: Any) -> Any:
        return load_once(entry) if isinstance(entry, str | os.PathLike) else entry

    if isinstance(rivals, str) and "+" in rivals and not _exists(rivals):
        rivals = rivals.split("+")
    if isinstance(rivals, list | tuple):
        if not rivals:
            raise ValueError("rivals is empty; give a policy for each rival, or None for base")
        return list(map(as_policy, rivals))
    return base if rivals is None else as_policy(rivals)


def _load_champion(name: str, game: Game) -> Any:
    version, suffix = _CHAMPIONS[name]
    champion = read_network(_CHAMPIONS_FOLDER / f"{game.versions[version]}{suffix}.safetensors")
    champion.is_shipped = True
    return champion


def _load_network(path: str, game: Game, factory: ModuleFactory | None) -> Any:
    network = read_network(user_path(path), factory)
    if network.game not in game.versions:
        raise ValueError(f"it was trained for {network.game}, not for {game.name}")
    return network


def _lookup_name(name: Source, base_name: str) -> str:
    """Return `base_name` stripped and in lower case, for comparison with the built-in names.

    A path object never names a built-in policy, so it gives "".
    """
    return base_name.strip().lower() if isinstance(name, str) else ""


def _reject_if_ambiguous(name: Source, game: str) -> None:
    """Raise `ValueError` if `name` is both a built-in policy and the path of some weights."""
    base_name = split_name(name)[0]
    # A folder's name may itself look like a name with parameters, such as `timed,dump_at=4`.
    policy_name, *parameters = _lookup_name(name, base_name).split(",")
    is_built_in = policy_name in names(game) and all("=" in parameter for parameter in parameters)
    if is_built_in and not isinstance(name, Shipped) and _contains_weights(Path(base_name)):
        raise ValueError(
            f"{base_name!r} names both a built-in policy and weights in the current folder; write "
            f"./{base_name} to use the weights, or rename them to use the built-in policy"
        )


def _contains_weights(path: Path) -> bool:
    try:
        return (path / WEIGHTS_FILE).is_file() or bool(path.is_file() and read_network(path))
    except ValueError:  # the file is not a weights file
        return False


def _exists(path: str) -> bool:
    return bool(path) and os.path.exists(user_path(path))


def split_name(name: Source) -> tuple[str, dict[str, Any]]:
    """Split a string such as `timed,dump_at=4` into its base name and a dict of its parameters.

    Commas that belong to a path are not treated as separators.
    """
    base_name = os.fspath(name)
    parameters: dict[str, Any] = {}
    while isinstance(name, str) and "," in base_name and not _exists(base_name):
        base_name, _, item = base_name.rpartition(",")
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals and os.path.dirname(name):
            return os.fspath(name), {}
        if not equals or key in parameters:
            problem = f"{key} is given twice" if equals else f"{item!r} is not a parameter"
            raise ValueError(
                f"in the policy {name!r}, {problem}; write each parameter as key=value. Commas "
                "separate parameters, so use a decimal point in numbers, as in timed,answer=0.5"
            )
        parameters[key] = _parse_value(value)
    return base_name, parameters


def _parse_value(text: str) -> object:
    """Parse a parameter's value as an int, a float or a bool, or else return the text."""
    for number_type in int, float:
        try:
            return number_type(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)
