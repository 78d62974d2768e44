"""How the suite's held-out networks play:  python train/compare_held_out.py super_kaos

Prints each one's strength and habits at the table of the game's yardstick bot, and how far apart
each two choose in the positions that they all reached there.
"""

import argparse
from typing import Any

import numpy as np
from numpy.random import Generator

import kaos_agents
import kaos_train
from kaos_env import kaos, spin_race
from kaos_train._suite import HELD_OUT, held_out
from train_held_out import KAOS, Array, kept_cards, offered_slots, withheld_cards

YARDSTICKS = {"super_kaos": "timed", "kaos": "collector", "spin_race": "lookahead"}
POSITIONS = 20_000


class Watched:
    """A network that keeps one in twenty of its decisions."""

    def __init__(self, network: Any) -> None:
        self.network, self.kept = network, list[tuple[Array, Array, Array]]()
        self._lots = np.random.default_rng(0)

    def act(self, observation: Array, action_mask: Array, rng: Generator) -> Array:
        actions: Array = self.network.act(observation, action_mask, rng)
        some = self._lots.random(len(actions)) < 0.05
        self.kept.append((observation[some], action_mask[some], actions[some]))
        return actions


def kaos_habits(seen: Array, actions: Array) -> dict[str, Array]:
    trading, choices = KAOS.integers(seen, "trading") > 0, KAOS.integers(seen, "choosing") > 0
    counts = offered_slots(seen, actions).sum(axis=1)[trading].clip(max=5)
    habits = {f"offers {n}" + "+" * (n == 5): counts == n for n in range(6)}
    habits["withholds"] = withheld_cards(seen, actions)[trading] >= 2
    if choices.any():
        too_few = trading & (KAOS.integers(seen, "hand")[:, 0] < kaos.RULEBOOK.bonus_from)
        habits["keeps a set"] = kept_cards(seen, actions).max(axis=1)[too_few] >= kaos.BONUS_SET
        habits["pushes"] = actions[choices] != kaos.TAKE_BONUS
    return habits


def race_habits(_: Array, actions: Array) -> dict[str, Array]:
    strengths = (actions - spin_race.FIRST_SPIN) // 2
    habits = {name: strengths == n for n, name in enumerate(spin_race.STRENGTHS)}
    return habits | {"passes": actions == spin_race.PASS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=YARDSTICKS)
    parser.add_argument("--games", type=int, default=10_000)
    given = parser.parse_args()
    game, habits_of = given.game, race_habits if given.game == "spin_race" else kaos_habits
    networks = {name: held_out(f"{game}_v0", name) for name in HELD_OUT[f"{game}_v0"]}
    networks["champion"] = kaos_agents.load("champion", game)
    reached = []
    for name, network in networks.items():
        watched = Watched(network)
        match = kaos_train.evaluate(watched, game, against=YARDSTICKS[game], games=given.games)[0]
        seen, masks, actions = map(np.concatenate, zip(*watched.kept, strict=True))
        reached.append((seen, masks))
        wins, low, high = match.ratio, match.ratio_ci_low, match.ratio_ci_high
        habits = ", ".join(f"{k} {v.mean():.0%}" for k, v in habits_of(seen, actions).items())
        print(f"{name}: {wins:.2f} ({low:.2f}-{high:.2f}) times its share; {habits}")
    seen, masks = map(np.concatenate, zip(*reached, strict=True))
    some = np.random.default_rng(0).permutation(len(seen))[:POSITIONS]
    probs = {name: net.probabilities(seen[some], masks[some]) for name, net in networks.items()}
    print("Total variation distance of the choices:", *probs)
    for name, own in probs.items():
        print(name, *(f"{abs(own - other).sum(axis=1).mean() / 2:.2f}" for other in probs.values()))


if __name__ == "__main__":
    main()
