"""Registration of the games with Gymnasium and PettingZoo."""

import warnings

import gymnasium
import pettingzoo

from kaos_env._core import GAMES


def gymnasium_id(name: str) -> str:
    """Return a game's Gymnasium ID, such as `kaos/SuperKaos-v0` for `super_kaos_v0`."""
    *parts, version = name.split("_")
    return f"kaos/{''.join(part.capitalize() for part in parts)}-{version}"


def register_games() -> None:
    # Gymnasium calls an ID out of date as soon as a later version exists. Ours stay supported.
    warnings.filterwarnings("ignore", r".*environment kaos/\w+-v\d+ is out of date")
    for name in GAMES:
        gymnasium.register(
            gymnasium_id(name),
            entry_point="kaos_env.stored:SeatEnv",
            vector_entry_point="kaos_env.stored:SeatVectorEnv",
            kwargs={"game": name},
        )
        if hasattr(pettingzoo, "register"):  # new in PettingZoo 1.27
            pettingzoo_id = "kaos/" + "-".join(name.rsplit("_", 1))
            pettingzoo.register("aec", pettingzoo_id, f"kaos_env.{name}:env")
            pettingzoo.register("parallel", pettingzoo_id, f"kaos_env.{name}:parallel_env")
