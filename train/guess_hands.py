"""Measure how well `reset(observations=...)` guesses hidden cards:  python train/guess_hands.py

One policy plays all the seats of some real games. At each tick, the script samples games that are
consistent with seat 0's observation. From these samples, it forecasts which rivals hold the cards
of seat 0's picture motif.

The forecast's Brier score is compared with that of a uniform baseline, which spreads the cards
evenly over the rivals. The printed skill score is 0 for a forecast that is no better than the
baseline, and 1 for a forecast that matches the true hands.
"""

import argparse

import numpy as np
from numpy.typing import NDArray

import kaos_agents
import kaos_env

TICKS = 15  # the default number of ticks in a round
V0_SIZE = 192  # an observation of version 1 starts with that of version 0, which the policy reads


def forecast_errors(
    policy: str, game: str, players: int, games: int, draws: int, seed: int
) -> NDArray[np.float64]:
    """Play `games` games, and return the summed Brier errors of the forecast and the baseline.

    An error is a Brier score minus the score that the true hands would get. Each game is truncated
    after 150 steps, and each forecast averages `draws` sampled games. The result has shape
    `[2, 2, TICKS, games]`, and these axes:

    0. The method: 0 is the forecast, and 1 is the baseline.
    1. The round: 0 is the first round, and 1 is all later rounds.
    2. The number of ticks already played in the round.
    3. The game.
    """
    real = kaos_env.make_batch(game, games, num_players=players, autoreset=False, max_cycles=150)
    sampled = kaos_env.make_batch(game, games * draws, num_players=players)
    player, rng = (
        kaos_agents.load(policy, game.removesuffix("_v1"), num_players=players),
        np.random.default_rng(seed),
    )
    real.reset(seed)
    sampled.reset(seed + 1)
    totals = np.zeros((2, 2, TICKS, games))
    while real.deciding.any():
        true_state = real.state_dict()
        trading = np.flatnonzero(real.deciding.all(axis=1))
        obs = real.observation[trading, 0]
        in_use = np.arange(sampled.num_games) < len(obs) * draws
        sampled.reset(where=in_use, observations=obs.repeat(draws, axis=0))
        motifs = kaos_env.decode(game, obs).picture_motif
        true_counts = true_state["hands"][trading, 1:, motifs]
        sampled_counts = sampled.state_dict()["hands"][
            np.flatnonzero(in_use), 1:, motifs.repeat(draws)
        ]
        forecast = sampled_counts.reshape(len(obs), draws, players - 1).mean(axis=1)
        is_later_round, ticks_played = (
            true_state["revealed_hands"][trading].any(axis=(1, 2)),
            TICKS - true_state["ticks_left"][trading],
        )
        for method, counts in enumerate([forecast, true_counts.mean(axis=1, keepdims=True)]):
            # Dividing `counts` by their total gives the probability that each rival holds a given
            # card. `excess` is the Brier score of these probabilities, summed over the cards,
            # minus the score that the true counts would get.
            excess = ((counts - true_counts) ** 2).sum(axis=1) / np.maximum(
                true_counts.sum(axis=1), 1
            )
            totals[method, is_later_round.astype(int), ticks_played, trading] += excess
        all_obs, masks = np.concatenate(real.observation), np.concatenate(real.action_mask)
        all_obs = all_obs[:, :V0_SIZE]
        real.step(player.act(all_obs, masks, rng).reshape(games, players))
    return totals


def skill(forecast: NDArray[np.float64], baseline: NDArray[np.float64]) -> tuple[float, float]:
    """Return the skill score and the half-width of its 95% interval, from per-game errors."""
    ratio = forecast.sum() / baseline.sum()
    return float(1 - ratio), float(
        1.96 * np.sqrt(((forecast - ratio * baseline) ** 2).sum()) / baseline.sum()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--policy", default="champion", help="a policy for version 0, without memory"
    )
    parser.add_argument(
        "--game", default="super_kaos", choices=["kaos", "super_kaos", "kaos_v1", "super_kaos_v1"]
    )
    parser.add_argument("--players", type=int, default=6)
    parser.add_argument("--games", type=int, default=400)
    parser.add_argument("--draws", type=int, default=64, help="sampled games per forecast")
    parser.add_argument("--seed", type=int, default=1)
    forecast, baseline = forecast_errors(**vars(parser.parse_args()))
    print("ticks played    first round   later rounds     all rounds")
    for tick in range(TICKS):
        rounds = [
            skill(forecast[r, tick].sum(axis=0), baseline[r, tick].sum(axis=0))
            for r in ([0], [1], [0, 1])
        ]
        print(f"{tick:>12}", *(f"{value:6.2f} +- {half_width:.2f}" for value, half_width in rounds))


if __name__ == "__main__":
    main()
