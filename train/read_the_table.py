"""Measure what champion_v2 gains by reading the table:  python train/read_the_table.py super_kaos

The script plays the champion as it is, with its memory wiped before every decision, and with the
rivals' swaps blanked. All three get the same deals. In Super Kaos, it also shows the champion the
same penalty hands under different rules, and reports how often it dumps.
"""

import argparse
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kaos_agents
import kaos_train
from kaos_agents.kaos import dumping_actions, is_trading_with_penalty_hand, would_go_back
from kaos_env._core import game_type
from kaos_env.kaos import RULEBOOK
from kaos_train._reports import mean_interval, paired_interval

OPPONENTS = {"super_kaos": ["champion_v1", "timed", "miser"], "kaos": ["champion_v1", "collector"]}
NO_SWAPS = {"rival_swap_partner": -1, "rival_swap_size": 0, "rival_swap_age": 0}
SHOWN_RULES: list[dict[str, int]] = [
    {},
    {"penalty_steps": 0},
    {"penalty_steps": 6},
    {"sand_spread": 5},
    {"push_steps": 6},  # a control: training never varies this setting
]
PLAYERS = 6


def with_fields(observation: NDArray[np.float32], fields: Mapping[str, int]) -> NDArray[np.float32]:
    """Return a copy of the observations with the given fields overwritten."""
    layout, changed = game_type("super_kaos_v1").layout, np.array(observation)
    for name, value in fields.items():
        changed[:, layout.slices[name]] = value / layout.fields[name].scale
    return changed


class Ablated:
    """A recurrent policy that loses its memory, or is shown altered fields, or both."""

    game_version = 1

    def __init__(self, policy: Any, name: str, wipe: bool, fields: Mapping[str, int]) -> None:
        self.policy, self.name, self.wipe, self.fields = policy, name, wipe, fields

    def initial_state(self, count: int) -> Any:
        return self.policy.initial_state(count)

    def act(self, observation: Any, action_mask: Any, rng: Any, state: Any) -> Any:
        state = self.initial_state(len(state)) if self.wipe else state
        return self.policy.act(with_fields(observation, self.fields), action_mask, rng, state)


def print_strengths(champion: Any, game: str, games: int, seed: int) -> None:
    """Print each version's wins over the fair share, and how much it loses to the first."""
    versions = [
        Ablated(champion, "as it is", False, {}),
        Ablated(champion, "memory wiped", True, {}),
        Ablated(champion, "swaps blanked", False, NO_SWAPS),
    ]
    for opponent in OPPONENTS[game]:
        first = None
        for policy in versions:
            result = kaos_train.evaluate(policy, game, against=opponent, games=games, seed=seed)
            columns, rows = result.records()
            won = np.array([row[columns.index("won")] for row in rows])
            first = won if first is None else first
            loss, low, high = PLAYERS * np.array(paired_interval(first - won))
            ratio, change = PLAYERS * won.mean(), f"loses {loss:.2f} ({low:.2f} to {high:.2f})"
            print(f"{opponent:12} {policy.name:14} {ratio:.2f}  {change}", flush=True)


def print_dump_rates(champion: Any, games: int, seed: int) -> None:
    """Print the probability of a dump in the same penalty hands, under each of `SHOWN_RULES`.

    The hands are from games against `timed`, and the penalty would move the pawn back in each.
    """
    recording = kaos_train.record([champion, "timed"], "super_kaos_v1", games, seed=seed)
    means = []
    for game in recording:
        rows, masks = (
            game[name][game.deciding[:, 0], 0] for name in ("observation", "action_mask")
        )
        states, rng = [champion.initial_state(1)], np.random.default_rng(0)
        for row, mask in zip(rows[:-1, None], masks[:-1, None], strict=True):
            states.append(champion.act(row, mask, rng, states[-1])[1])
        tested = is_trading_with_penalty_hand(rows, RULEBOOK) & would_go_back(rows, RULEBOOK)
        if tested.any():
            rows, masks, state = rows[tested], masks[tested], np.concatenate(states)[tested]
            probs = [
                champion.probabilities(with_fields(rows, r), masks, state) for r in SHOWN_RULES
            ]
            means.append((probs * dumping_actions(rows)).sum(axis=2).mean(axis=1))
    by_game = 100 * np.array(means)
    for rules, rates in zip(SHOWN_RULES, by_game.T, strict=True):
        change, low, high = mean_interval(rates - by_game[:, 0])
        shown = ", ".join(f"{key}={value}" for key, value in rules.items()) or "the true rules"
        print(f"{shown:16} dumps {rates.mean():.1f}%, {change:+.1f} ({low:+.1f} to {high:+.1f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=list(OPPONENTS))
    parser.add_argument("--games", type=int, default=10_000, help="games against each opponent")
    parser.add_argument("--seed", type=int, default=3000)
    args = parser.parse_args()
    if args.games < 100:
        parser.error("--games must be at least 100")
    champion = kaos_agents.load("champion_v2", args.game)
    print_strengths(champion, args.game, args.games, args.seed)
    if args.game == "super_kaos":
        print_dump_rates(champion, args.games // 20, args.seed)


if __name__ == "__main__":
    main()
