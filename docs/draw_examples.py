"""Draw the two example positions of start/games.md into the images folder."""

from pathlib import Path
from types import ModuleType

from PIL import Image

import kaos_env

HANDS = [
    [3, 3, 1, 1, 0, 0, 0, 0],
    [1, 1, 1, 1, 1, 1, 1, 1],
    [0, 0, 1, 1, 2, 2, 1, 1],
    [0, 0, 1, 1, 1, 1, 2, 2],
]


def draw(file_name: str, game: ModuleType, ticks_left: int, offers: dict[str, str]) -> None:
    """Play one tick from a fixed position, and save the picture of the result."""
    env = game.parallel_env(num_players=4, render_mode="rgb_array")
    position = {"hands": HANDS, "lanes": [0, 1, 2, 3], "progress": [8, 5, 3, 10]}
    observations, _ = env.reset(seed=0, options={"position": position | {"ticks_left": ticks_left}})
    actions = dict.fromkeys(env.agents, 0)
    for agent, cards in offers.items():
        actions[agent] = kaos_env.offer_action(observations[agent], cards)
    env.step(actions)
    Image.fromarray(env.render()).save(Path(__file__).parent / "images" / file_name)


if __name__ == "__main__":
    swap = {"player_0": "hamburger, teddy", "player_1": "computer, bicycle", "player_2": "bicycle"}
    draw("trading.png", kaos_env.kaos_v0, 12, swap)
    draw("dilemma.png", kaos_env.super_kaos_v0, 3, {"player_0": "glass, teddy"})
