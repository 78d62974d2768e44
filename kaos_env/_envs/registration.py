"""Enters the games in the frameworks' registries."""

import gymnasium
import pettingzoo

from kaos_env._core import GAMES


def gymnasium_id(name: str) -> str:
    """`kaos/SuperKaos-v0` for `super_kaos_v0`."""
    *words, version = name.split("_")
    return f"kaos/{''.join(word.capitalize() for word in words)}-{version}"


def register_games() -> None:
    for name in GAMES:
        gymnasium.register(
            gymnasium_id(name),
            entry_point="kaos_env.stored:SeatEnv",
            vector_entry_point="kaos_env.stored:SeatVectorEnv",
            kwargs={"game": name},
        )
        if hasattr(pettingzoo, "register"):  # new in PettingZoo 1.27
            identifier = "kaos/" + "-".join(name.rsplit("_", 1))
            pettingzoo.register("aec", identifier, f"kaos_env.{name}:env")
            pettingzoo.register("parallel", identifier, f"kaos_env.{name}:parallel_env")
