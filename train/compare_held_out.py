"""Compare the suite's held-out networks:  python train/compare_held_out.py super_kaos

The held-out networks are the benchmark suite's test opponents. This script checks that they play in
different styles. Each of them, and the champion, plays against a scripted bot. The script prints
each network's strength, and how often it does things such as offering three cards or pushing.

It then shows all the networks the same observations, sampled from those games. For each pair of
networks, it prints the mean total variation distance between their action probabilities.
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

REFERENCE_BOTS = {"super_kaos": "timed", "kaos": "collector", "spin_race": "lookahead"}
NUM_OBSERVATIONS = 20_000


class Recorder:
    """A policy that wraps a network and records a random 5% of its decisions."""

    def __init__(self, network: Any) -> None:
        self.network, self.samples = network, list[tuple[Array, Array, Array]]()
        self._rng = np.random.default_rng(0)

    def act(self, observation: Array, action_mask: Array, rng: Generator) -> Array:
        actions: Array = self.network.act(observation, action_mask, rng)
        chosen = self._rng.random(len(actions)) < 0.05
        self.samples.append((observation[chosen], action_mask[chosen], actions[chosen]))
        return actions


def kaos_behaviours(obs: Array, actions: Array) -> dict[str, Array]:
    """Return a boolean array for each behaviour, which is True where a decision showed it.

    The array for "pushes" covers only the bonus choices, and the other arrays cover only trading
    decisions. "keeps a set" is further limited to hands with too few picture cards for the bonus.

    "withholds" means keeping at least two cards that the leading rival needs. "keeps a set" means
    keeping a bonus set without enough picture cards for the bonus.
    """
    trading, choosing = KAOS.integers(obs, "trading") > 0, KAOS.integers(obs, "choosing") > 0
    counts = offered_slots(obs, actions).sum(axis=1)[trading].clip(max=5)
    behaviours = {f"offers {n}" + "+" * (n == 5): counts == n for n in range(6)}
    behaviours["withholds"] = withheld_cards(obs, actions)[trading] >= 2
    if choosing.any():
        too_few = trading & (KAOS.integers(obs, "hand")[:, 0] < kaos.RULEBOOK.bonus_from)
        behaviours["keeps a set"] = kept_cards(obs, actions).max(axis=1)[too_few] >= kaos.BONUS_SET
        behaviours["pushes"] = actions[choosing] != kaos.TAKE_BONUS
    return behaviours


def race_behaviours(_: Array, actions: Array) -> dict[str, Array]:
    """Return a boolean array for each spin strength and for passing, True where it was chosen."""
    strengths = (actions - spin_race.FIRST_SPIN) // 2  # each strength has two directions
    behaviours = {name: strengths == n for n, name in enumerate(spin_race.STRENGTHS)}
    return behaviours | {"passes": actions == spin_race.PASS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=REFERENCE_BOTS)
    parser.add_argument("--games", type=int, default=10_000, help="games per network")
    args = parser.parse_args()
    game, behaviours_of = (
        args.game,
        race_behaviours if args.game == "spin_race" else kaos_behaviours,
    )
    networks = {name: held_out(f"{game}_v0", name) for name in HELD_OUT[f"{game}_v0"]}
    networks["champion"] = kaos_agents.load("champion", game)
    samples = []
    for name, network in networks.items():
        recorder = Recorder(network)
        result = kaos_train.evaluate(
            recorder, game, against=REFERENCE_BOTS[game], games=args.games
        )[0]
        obs, masks, actions = map(np.concatenate, zip(*recorder.samples, strict=True))
        samples.append((obs, masks))
        ratio, low, high = result.ratio, result.ratio_ci_low, result.ratio_ci_high
        behaviours = ", ".join(
            f"{k} {v.mean():.0%}" for k, v in behaviours_of(obs, actions).items()
        )
        print(f"{name}: {ratio:.2f} ({low:.2f}-{high:.2f}) times the fair share; {behaviours}")
    obs, masks = map(np.concatenate, zip(*samples, strict=True))
    subset = np.random.default_rng(0).permutation(len(obs))[:NUM_OBSERVATIONS]
    probs = {name: net.probabilities(obs[subset], masks[subset]) for name, net in networks.items()}
    print("Total variation distance between action probabilities:", *probs)
    for name, first in probs.items():
        print(
            name,
            *(f"{abs(first - second).sum(axis=1).mean() / 2:.2f}" for second in probs.values()),
        )


if __name__ == "__main__":
    main()
