"""Train a held-out network:  python train/train_held_out.py super_kaos wrecker

The held-out networks are opponents that exist only for the benchmark suite. Each one trains from
scratch with a preset, and never against a champion or another held-out network. Most also
get an extra reward, which gives them a distinctive style of play.

This script writes a new run folder. It does not replace the weights files that the suite uses.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.callbacks import BaseCallback

import kaos_train
from kaos_env import kaos, spin_race

Array = NDArray[Any]
ExtraReward = Callable[[Array, Array, Array], Array]
"""A function from (observations, actions, next observations) to a reward for each decision."""

# The observation layouts. `KAOS.integers(obs, name)` reads one field of each observation.
KAOS, RACE = kaos.LAYOUT, spin_race.LAYOUT


def offered_slots(obs: Array, actions: Array) -> Array:
    """Return an `[n, 8]` array with 1 for each hand slot that the action offers.

    An offer's action number is a bit mask of slots. Any other action, such as choosing which rivals
    to accept, counts as offering the cards of the seat's current call again.
    """
    slots = actions[:, None] >> np.arange(8) & 1
    return np.where(actions[:, None] < kaos.NUM_OFFERS, slots, KAOS.integers(obs, "own_call"))


def kept_cards(obs: Array, actions: Array) -> Array:
    """Return how many cards of each motif the seat does not offer, as an `[n, 8]` array.

    The seat's picture cards are not counted.
    """
    motifs = KAOS.integers(obs, "slot_motifs")
    kept = (motifs != KAOS.integers(obs, "picture_motif")[:, None]) > offered_slots(obs, actions)
    return np.asarray((kept[:, :, None] & (motifs[:, :, None] == np.arange(8))).sum(axis=1))


def withheld_cards(obs: Array, actions: Array) -> Array:
    """Return how many cards of the leading rival's picture motif the seat does not offer."""
    rows, leader = np.arange(len(obs)), KAOS.integers(obs, "rival_progress").argmax(axis=1)
    motif = KAOS.integers(obs, "rival_pictures")[rows, leader]
    return np.asarray(kept_cards(obs, actions)[rows, motif])


def withhold_from_leader(obs: Array, actions: Array, _: Array) -> Array:
    """Reward keeping the cards that the leading rival needs."""
    return np.asarray(0.005 * withheld_cards(obs, actions))


def withhold_and_push_leader(obs: Array, actions: Array, _: Array) -> Array:
    """Reward keeping the cards that the leading rival needs, and pushing that rival back."""
    # The action PUSH + k pushes rival k, whose progress is at index k - 1.
    push = kaos.constants.PUSH + 1 + KAOS.integers(obs, "rival_progress").argmax(axis=1)
    return np.asarray(0.02 * withheld_cards(obs, actions) + 0.6 * (actions == push))


def keep_no_set(obs: Array, actions: Array, _: Array) -> Array:
    """Penalise keeping a bonus set while the hand has too few picture cards for the bonus.

    A set that earns the bonus is not penalised, because a network that avoids the bonus is too
    weak an opponent. One such network won only 0.4 times its fair share.
    """
    too_few = KAOS.integers(obs, "hand")[:, 0] < kaos.RULEBOOK.bonus_from
    return np.asarray(-0.2 * too_few * (kept_cards(obs, actions).max(axis=1) >= kaos.BONUS_SET))


def never_call_three(obs: Array, actions: Array, _: Array) -> Array:
    """Penalise offers of three cards, which is the count that the bots prefer."""
    return np.asarray(-0.1 * (offered_slots(obs, actions).sum(axis=1) == 3))


def slow_down_leader(obs: Array, _: Array, next_obs: Array) -> Array:
    """Penalise each square by which the leading rival advances in the race."""
    before, after = (RACE.integers(batch, "rival_squares").max(axis=1) for batch in (obs, next_obs))
    return np.asarray(-0.03 * (after - before))


class AddExtraReward(BaseCallback):
    """An SB3 callback that adds an extra reward to each step's rewards."""

    def __init__(self, extra_reward: ExtraReward) -> None:
        super().__init__()
        self.extra_reward = extra_reward

    def _on_step(self) -> bool:
        step = self.locals
        extra = self.extra_reward(step["obs_tensor"].numpy(), step["actions"], step["new_obs"])
        # When a game has ended, new_obs already belongs to the next game, so add nothing.
        step["rewards"] += np.where(step["dones"], 0, extra)
        return True


def league(**shares: float | list[float]) -> str:
    """Return the config override that sets the training opponents and their shares."""
    return f"league.opponents={shares}"


STEPS = {"super_kaos": 14_000_000, "kaos": 12_000_000, "spin_race": 10_000_000}
PLAYER_COUNTS = {
    "super_kaos": "league.players=[4, 5, 6, 6, 6, 6, 7, 8]",
    "kaos": "league.players=[3, 4, 5, 6, 6, 6, 7, 8]",
    "spin_race": "league.players=[2, 3, 4, 4, 5, 6]",
}
SUPER_KAOS_BOTS = league(bots=0.2, timed=[0.1, 0.6], miser=[0.6, 0.2])
TWO_LEARNER_SEATS = "league.learner_seats=2", "ppo.games=2048"
# For each game and network name: the config overrides, and the extra reward if there is one.
# An `insider` has no extra reward. Its style comes from training mostly against itself.
NETWORKS: dict[tuple[str, str], tuple[list[str], ExtraReward | None]] = {
    ("super_kaos", "insider"): (
        [league(bots=0.1, timed=0.15, miser=[0.3, 0], latest=[0.45, 0.75]), *TWO_LEARNER_SEATS],
        None,
    ),
    ("super_kaos", "wrecker"): ([SUPER_KAOS_BOTS], withhold_and_push_leader),
    ("super_kaos", "abstainer"): ([SUPER_KAOS_BOTS], keep_no_set),
    ("super_kaos", "contrarian"): ([SUPER_KAOS_BOTS], never_call_three),
    ("kaos", "insider"): ([league(bots=0.1, collector=0.2, latest=0.7), *TWO_LEARNER_SEATS], None),
    ("kaos", "wrecker"): ([], withhold_from_leader),
    ("spin_race", "insider"): ([league(lookahead=0.2, latest=0.8)], None),
    ("spin_race", "wrecker"): ([], slow_down_leader),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=PLAYER_COUNTS)
    parser.add_argument("name", choices=sorted({name for _, name in NETWORKS}))
    parser.add_argument(
        "--steps", type=int, help="decisions to train on (default: 10 to 14 million)"
    )
    parser.add_argument("--out", help="run folder (default: a new folder under runs/)")
    args = parser.parse_args()
    if (args.game, args.name) not in NETWORKS:
        parser.error(f"{args.game} has no held-out network {args.name}")
    overrides, extra_reward = NETWORKS[args.game, args.name]
    folder = kaos_train.train(
        "super_kaos_basic" if args.game == "super_kaos" else args.game,
        steps=STEPS[args.game] if args.steps is None else args.steps,
        seed=100 + list(NETWORKS).index((args.game, args.name)),
        out=args.out,
        overrides=[PLAYER_COUNTS[args.game], *overrides],
        callback=AddExtraReward(extra_reward) if extra_reward else None,
    )
    print(folder)


if __name__ == "__main__":
    main()
