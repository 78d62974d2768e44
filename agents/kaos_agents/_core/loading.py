"""Policies by name. Nothing here imports a module that a name or a file asks for."""

import os
import re
from pathlib import Path
from typing import Any, cast

from kaos_env._base import Schema, brief, unknown, user_path
from kaos_env._core import Game, bare_name, make_game
from kaos_env._play import Policy, Pool, RandomPolicy

from .network import WEIGHTS_FILE, BaseNetwork
from .own_network import MakeModule, OwnBase
from .roster import Shipped, roster_of
from .search import RecurrentSearch, Search, SearchOptions
from .weights import read_network

Source = str | os.PathLike[str]
_CHAMPIONS = {"champion": "", "champion_v0": "", "champion_v1": "_champion_v1"}
"""How each one's file is named, after its game."""
_SHIPPED_WEIGHTS = Path(__file__).parents[1] / "weights"
_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"


class _NetworkOptions(Schema):
    greedy: bool = False
    network: str | None = None
    """The module, which the command line has imported by this name."""


def load(name: Source, game: str, *, network: MakeModule | None = None, **settings: Any) -> Policy:
    """Load a policy by name, from a run folder or from a weights file.

    Args:
        name: A bot, a champion, `search`, `random` or a path. Parameters follow after commas, as
            in `timed,dump_at=4`. A name that is also a run folder is refused; give `./timed`.
        game: `kaos`, `super_kaos` or `spin_race`.
        network: For the weights of a module of your own: what `train` was given to make it.
        **settings: The game's settings, for when you call `act` yourself. Wherever we seat the
            policy, it plays by the rules of that table.
    """
    return load_policy(name, make_game(game, settings), network)


def load_policy(name: Source, game: Game, make: MakeModule | None = None) -> Policy:
    policy, (base, parameters) = _load(name, game, make), split_name(name)
    if not hasattr(policy, "act"):
        raise ValueError(
            f"{base!r} holds the weights of a module of your own, and no file makes us "
            "import code. Name the module again: kaos_agents.load(..., network=make) in Python, or "
            f"{base},network=module:name on the command line"
        )
    if (make or "network" in parameters) and not isinstance(policy, OwnBase | Search):
        raise ValueError(f"{base!r} is no module of your own, so it takes no network=")
    return cast(Policy, policy)


def load_weights(name: Source, game: Game) -> BaseNetwork:
    """A network to start from. That of the kind `own` cannot play."""
    if not isinstance(network := _load(name, game, None), BaseNetwork):
        raise ValueError(f"start_from is {os.fspath(name)!r}, which is no network")
    return network


def _load(name: Source, game: Game, make: MakeModule | None) -> Any:
    if not isinstance(name, str | os.PathLike):
        fault = f"the policy is {brief(name)}"
        raise ValueError(f"{fault}; give a name, a run folder or a weights file")
    base, parameters = split_name(name)
    bots, known = roster_of(game.name).bots, _as_shipped(name, base)
    _refuse_if_ambiguous(name, game.name)
    is_path = _exists(base) or os.path.dirname(base) or not isinstance(name, str)
    if known not in names(game.name) and not is_path:
        kind = f"{bare_name(game.name)} policy"
        raise ValueError(unknown(kind, base, names(game.name)) + ", a run folder or a weights file")
    policy: Any
    try:
        if known == "random":
            Schema.checked(parameters)
            policy = RandomPolicy()
        elif known in bots:
            policy = bots[known](game, bots[known].Parameters.checked(parameters))
        elif known == "search":
            policy = _search(parameters, game, make)
        else:
            policy = _champion(known, game) if known in _CHAMPIONS else _network(base, game, make)
            policy.greedy = _NetworkOptions.checked(parameters).greedy
    except ValueError as error:
        raise ValueError(f"cannot load the policy {os.fspath(name)!r}: {error}") from None
    is_namesake = not known and base.lower() in names(game.name)  # a path such as Path("champion")
    policy.name = f"./{base}" if is_namesake else str(os.fspath(name))
    return policy


def names(game: str) -> list[str]:
    return ["random", *roster_of(game).bots, *_CHAMPIONS, "search"]


def names_an_import(name: str) -> bool:
    """Whether it has the form `module:name`, which only the command line follows."""
    return bool(re.fullmatch(rf"(?:{_NAME}|.+\.py):{_NAME}", name)) and not os.path.exists(name)


def names_code(name: str) -> bool:
    """Likewise, or whether it is a run with `network=module:name`."""
    return names_an_import(name) or "network" in split_name(name)[1]


def stored_game(name: Source, game: str | None) -> Game | None:
    """The game and settings that a run folder or a weights file was trained on.

    None if the name is no path, or if `load` would take it as a shipped policy of `game`.
    """
    base, parameters = split_name(name)
    known = _as_shipped(name, base)
    if known == "search" and "base" in parameters:
        return stored_game(str(parameters["base"]), game)
    if game:
        _refuse_if_ambiguous(name, game)
    if isinstance(name, Shipped) or not _exists(base) or (game and known in names(game)):
        return None
    network: BaseNetwork = read_network(user_path(base))
    _refuse_if_ambiguous(name, network.game)
    return network.trained_on


def training_pool(game: str, **settings: Any) -> Pool:
    """Make a new pool of the varied bots that the league trains against.

    Args:
        game: `kaos`, `super_kaos` or `spin_race`.
        **settings: The game's settings, as for `load`.
    """
    policies, weights = zip(*roster_of(game).training_bots(make_game(game, settings)), strict=True)
    return Pool(policies, weights)


def _search(parameters: dict[str, Any], game: Game, make: MakeModule | None) -> Search:
    named = {key: str(parameters[key]) for key in ("base", "rivals") if key in parameters}
    options = SearchOptions.checked(parameters | named)
    base = load_policy(named.get("base", Shipped(options.base)), game, make)
    rivals = load_policy(options.rivals, game) if options.rivals else base
    if isinstance(base, Search) or isinstance(rivals, Search):
        raise ValueError("a search inside a search would take hours a move; name another policy")
    kind = RecurrentSearch if hasattr(base, "initial_state") else Search
    return kind(game, base, rivals, options)


def _champion(name: str, game: Game) -> Any:
    champion = read_network(_SHIPPED_WEIGHTS / f"{game.name}{_CHAMPIONS[name]}.safetensors")
    champion.is_shipped = True
    return champion


def _network(base: str, game: Game, make: MakeModule | None) -> Any:
    network = read_network(user_path(base), make)
    if network.game != game.name:
        raise ValueError(f"it was trained for {network.game}, not for {game.name}")
    return network


def _as_shipped(name: Source, base: str) -> str:
    """The name as `names` would list it; empty for a path object, which is no shipped policy."""
    return base.strip().lower() if isinstance(name, str) else ""


def _refuse_if_ambiguous(name: Source, game: str) -> None:
    base = split_name(name)[0]
    first, *others = _as_shipped(name, base).split(",")  # a folder may be `timed,dump_at=4`
    is_shipped = first in names(game) and all("=" in other for other in others)
    if is_shipped and not isinstance(name, Shipped) and _holds_weights(Path(base)):
        raise ValueError(
            f"{base!r} names both a shipped policy and weights in the current folder; give those "
            f"as ./{base}, or rename them to use the shipped policy"
        )


def _holds_weights(path: Path) -> bool:
    try:
        return (path / WEIGHTS_FILE).is_file() or bool(path.is_file() and read_network(path))
    except ValueError:  # some other file
        return False


def _exists(path: str) -> bool:
    return bool(path) and os.path.exists(user_path(path))


def split_name(name: Source) -> tuple[str, dict[str, Any]]:
    """`timed,dump_at=4` as a name and its parameters. A path may hold commas of its own."""
    base = os.fspath(name)
    parameters: dict[str, Any] = {}
    while isinstance(name, str) and "," in base and not _exists(base):
        base, _, last = base.rpartition(",")
        key, equals, value = (part.strip() for part in last.partition("="))
        if not equals and os.path.dirname(name):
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
