"""Policies by name. Nothing here imports a module that a name or a file asks for."""

import os
import warnings
from importlib import resources
from pathlib import Path
from typing import Any

from kaos_agents._network import WEIGHTS_FILE, Network, read_network
from kaos_agents._roster import roster
from kaos_env._checks import Model, brief, unknown
from kaos_env._files import user_path
from kaos_env._game import Game
from kaos_env._policy import Policy, Pool, RandomPolicy
from kaos_env._registry import bare_name, make_game

Source = str | os.PathLike[str]


class _Playing(Model):
    greedy: bool = False


def load(name: Source, game: str, **settings: Any) -> Policy:
    """A policy for a game with these settings: by name, from a run folder or from a weights file.

    Parameters follow a name after commas, as in `timed,dump_at=4` or `champion,greedy=true`.
    A name wins over a folder of that name, which can be given as `./timed`.
    """
    if not isinstance(name, str | os.PathLike):
        raise ValueError(
            f"the policy is {brief(name)}; give a name, a run folder or a weights file"
        )
    rules = make_game(game, settings)
    base, parameters = _split(name)
    bots, known = roster(game).bots, _as_shipped(name, base)
    if known in names(game) and Path(base, WEIGHTS_FILE).is_file():
        warnings.warn(f"{base!r} names a shipped policy; give the run as ./{base}", stacklevel=2)
    policy: Any
    try:
        if known == "random":
            Model.checked(parameters)
            policy = RandomPolicy()
        elif known in bots:
            policy = bots[known](rules, bots[known].Parameters.checked(parameters))
        elif known == "champion" or _exists(base) or os.sep in base or not isinstance(name, str):
            policy = _network(base, known == "champion", rules)
            policy.greedy = _Playing.checked(parameters).greedy
        else:
            policy = None
    except ValueError as error:
        raise ValueError(f"cannot load the policy {os.fspath(name)!r}: {error}") from None
    if policy is None:
        kind = f"{bare_name(rules.name)} policy"
        raise ValueError(unknown(kind, base, names(game)) + ", a run folder or a weights file")
    policy.name = os.fspath(name)
    loaded: Policy = policy
    return loaded


def names(game: str) -> list[str]:
    return ["random", *roster(game).bots, "champion"]


def stored_game(name: Source, game: str | None) -> tuple[str, dict[str, Any]] | None:
    """The game and settings that a run folder or a weights file was trained on.

    None if the name is no path, or if `load` would take it as a shipped policy: one of `game`, or
    of the run's own game.
    """
    base, _ = _split(name)
    known = _as_shipped(name, base)
    if not _exists(base) or (game and known in names(game)):
        return None
    network = read_network(user_path(base))
    return None if known in names(network.game) else (network.game, network.settings)


def training_pool(game: str, **settings: Any) -> Pool:
    """The league's bots of varied habits, as a new pool."""
    policies, weights = zip(*roster(game).training_bots(make_game(game, settings)), strict=True)
    return Pool(policies, weights)


def _network(base: str, is_champion: bool, game: Game) -> Network:
    if is_champion:
        shipped = resources.files("kaos_agents") / "weights" / f"{game.name}.safetensors"
        with resources.as_file(shipped) as path:
            champion = read_network(path)
        champion.is_shipped = True
        return champion
    network = read_network(user_path(base))
    if network.game != game.name:
        raise ValueError(f"it was trained for {network.game}, not for {game.name}")
    return network


def _as_shipped(name: Source, base: str) -> str:
    """The name as `names` would list it. A path object never names a shipped policy."""
    return base.strip().lower() if isinstance(name, str) else ""


def _exists(path: str) -> bool:
    return bool(path) and os.path.exists(user_path(path))


def _split(name: Source) -> tuple[str, dict[str, Any]]:
    """`timed,dump_at=4` as a name and its parameters. A path may hold commas of its own."""
    base = os.fspath(name)
    parameters: dict[str, Any] = {}
    while isinstance(name, str) and "," in base and not _exists(base):
        base, _, last = base.rpartition(",")
        key, equals, value = (part.strip() for part in last.partition("="))
        if not equals and os.sep in os.fspath(name):
            return os.fspath(name), {}
        if not equals or key in parameters:
            fault = f"{key} is given twice" if equals else f"{last!r} is no parameter"
            raise ValueError(
                f"in the policy {name!r}, {fault}; write each as key=value, with a point in "
                "decimals, as in timed,answer=0.5"
            )
        parameters[key] = _value(value)
    return base, parameters


def _value(text: str) -> object:
    for number in int, float:
        try:
            return number(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)
