"""The recipes of the suite's held-out networks:  python train/train_held_out.py super_kaos wrecker

Each is its game's preset with another league, and most have a *habit*: a reward of their own that
is added to the game's. All start from scratch, and none meets a champion or another of them.
The shipped files are frozen, so this makes another network of the kind and replaces none.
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
Habit = Callable[[Array, Array, Array], Array]
"""A reward for each decision, from the observations before it, the actions and those after."""

KAOS, RACE = kaos.LAYOUT, spin_race.LAYOUT


def offered_slots(seen: Array, actions: Array) -> Array:
    """`[n, 8]`: 1 for each card on offer. A partner action repeats the standing call."""
    slots = actions[:, None] >> np.arange(8) & 1
    return np.where(actions[:, None] < kaos.NUM_OFFERS, slots, KAOS.integers(seen, "own_call"))


def kept_cards(seen: Array, actions: Array) -> Array:
    """`[n, 8]`: by motif, the cards that are not on offer. The picture motif counts as none."""
    motifs = KAOS.integers(seen, "slot_motifs")
    kept = (motifs != KAOS.integers(seen, "picture_motif")[:, None]) > offered_slots(seen, actions)
    return np.asarray((kept[:, :, None] & (motifs[:, :, None] == np.arange(8))).sum(axis=1))


def withheld_cards(seen: Array, actions: Array) -> Array:
    """The leading rival's picture cards that are not on offer."""
    rows, leader = np.arange(len(seen)), KAOS.integers(seen, "rival_progress").argmax(axis=1)
    motif = KAOS.integers(seen, "rival_pictures")[rows, leader]
    return np.asarray(kept_cards(seen, actions)[rows, motif])


def starve_the_leader(seen: Array, actions: Array, _: Array) -> Array:
    return np.asarray(0.005 * withheld_cards(seen, actions))


def starve_and_push_the_leader(seen: Array, actions: Array, _: Array) -> Array:
    push = kaos.terms.PUSH + 1 + KAOS.integers(seen, "rival_progress").argmax(axis=1)
    return np.asarray(0.02 * withheld_cards(seen, actions) + 0.6 * (actions == push))


def keep_no_set(seen: Array, actions: Array, _: Array) -> Array:
    """Unless it is a bonus already. With no bonus at all, it won only 0.4 of its share."""
    too_few = KAOS.integers(seen, "hand")[:, 0] < kaos.RULEBOOK.bonus_from
    return np.asarray(-0.2 * too_few * (kept_cards(seen, actions).max(axis=1) >= kaos.BONUS_SET))


def never_call_three(seen: Array, actions: Array, _: Array) -> Array:
    """The count that the bots favour."""
    return np.asarray(-0.1 * (offered_slots(seen, actions).sum(axis=1) == 3))


def slow_the_leader(seen: Array, _: Array, after: Array) -> Array:
    before, now = (RACE.integers(rows, "rival_squares").max(axis=1) for rows in (seen, after))
    return np.asarray(-0.03 * (now - before))


class AddHabit(BaseCallback):
    def __init__(self, habit: Habit) -> None:
        super().__init__()
        self.habit = habit

    def _on_step(self) -> bool:
        step = self.locals
        extra = self.habit(step["obs_tensor"].numpy(), step["actions"], step["new_obs"])
        step["rewards"] += np.where(step["dones"], 0, extra)  # an ended game shows its successor
        return True


def league(**shares: float | list[float]) -> str:
    return f"league.opponents={shares}"


STEPS = {"super_kaos": 14_000_000, "kaos": 12_000_000, "spin_race": 10_000_000}
TABLES = {
    "super_kaos": "league.players=[4, 5, 6, 6, 6, 6, 7, 8]",
    "kaos": "league.players=[3, 4, 5, 6, 6, 6, 7, 8]",
    "spin_race": "league.players=[2, 3, 4, 4, 5, 6]",
}
SUPER_BOTS = league(bots=0.2, timed=[0.1, 0.6], miser=[0.6, 0.2])
TWO_SEATS = "league.learner_seats=2", "ppo.games=2048"
RECIPES: dict[tuple[str, str], tuple[list[str], Habit | None]] = {
    ("super_kaos", "insider"): (
        [league(bots=0.1, timed=0.15, miser=[0.3, 0], latest=[0.45, 0.75]), *TWO_SEATS],
        None,
    ),
    ("super_kaos", "wrecker"): ([SUPER_BOTS], starve_and_push_the_leader),
    ("super_kaos", "abstainer"): ([SUPER_BOTS], keep_no_set),
    ("super_kaos", "contrarian"): ([SUPER_BOTS], never_call_three),
    ("kaos", "insider"): ([league(bots=0.1, collector=0.2, latest=0.7), *TWO_SEATS], None),
    ("kaos", "wrecker"): ([], starve_the_leader),
    ("spin_race", "insider"): ([league(lookahead=0.2, latest=0.8)], None),
    ("spin_race", "wrecker"): ([], slow_the_leader),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=TABLES)
    parser.add_argument("name", choices=sorted({name for _, name in RECIPES}))
    parser.add_argument("--steps", type=int)
    parser.add_argument("--out")
    given = parser.parse_args()
    if (given.game, given.name) not in RECIPES:
        parser.error(f"{given.game} has no held-out network {given.name}")
    overrides, habit = RECIPES[given.game, given.name]
    folder = kaos_train.train(
        given.game,
        steps=STEPS[given.game] if given.steps is None else given.steps,
        seed=100 + list(RECIPES).index((given.game, given.name)),
        out=given.out,
        overrides=["threads=1", "ppo.shards=1", TABLES[given.game], *overrides],
        callback=AddHabit(habit) if habit else None,
    )
    print(folder)


if __name__ == "__main__":
    main()
