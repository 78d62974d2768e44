"""Score what `reset(observations=...)` knows of hidden cards:  python train/guess_hands.py

A policy fills every seat of real games. At each tick, games are drawn from seat 0's observation,
and forecast which rival holds each of the picture cards that the seat lacks. Their Brier score is
held against that of an even deal. The skill is the share of the even deal's avoidable error that
is gone: 0 for a guess that knows nothing, and 1 for one that is exact.
"""

import argparse

import numpy as np
from numpy.typing import NDArray

import kaos_agents
import kaos_env

TICKS = 15


def errors(
    policy: str, game: str, players: int, games: int, draws: int, seed: int
) -> NDArray[np.float64]:
    """Summed errors as [ours or even, first round or later, ticks played, game]."""
    real = kaos_env.make_batch(game, games, num_players=players, autoreset=False, max_cycles=150)
    drawn = kaos_env.make_batch(game, games * draws, num_players=players)
    player, rng = kaos_agents.load(policy, game, num_players=players), np.random.default_rng(seed)
    real.reset(seed)
    drawn.reset(seed + 1)
    summed = np.zeros((2, 2, TICKS, games))
    while real.deciding.any():
        truth = real.state_dict()
        trading = np.flatnonzero(real.deciding.all(axis=1))
        rows = real.observation[trading, 0]
        where = np.arange(drawn.num_games) < len(rows) * draws
        drawn.reset(where=where, observations=rows.repeat(draws, axis=0))
        pictures = np.array([kaos_env.decode(game, row).picture_motif for row in rows], int)
        held = truth["hands"][trading, 1:, pictures]
        guessed = drawn.state_dict()["hands"][np.flatnonzero(where), 1:, pictures.repeat(draws)]
        forecast = guessed.reshape(len(rows), draws, players - 1).mean(axis=1)
        later, played = (
            truth["revealed_hands"][trading].any(axis=(1, 2)),
            TICKS - truth["ticks_left"][trading],
        )
        for which, counts in enumerate([forecast, held.mean(axis=1, keepdims=True)]):
            # For n cards, the summed Brier score is this plus that of a forecast that is exact.
            excess = ((counts - held) ** 2).sum(axis=1) / np.maximum(held.sum(axis=1), 1)
            summed[which, later.astype(int), played, trading] += excess
        seen, masks = np.concatenate(real.observation), np.concatenate(real.action_mask)
        real.step(player.act(seen, masks, rng).reshape(games, players))
    return summed


def skill(ours: NDArray[np.float64], even: NDArray[np.float64]) -> tuple[float, float]:
    """The skill and the half-width of its 95% interval, from each game's summed errors."""
    ratio = ours.sum() / even.sum()
    return float(1 - ratio), float(1.96 * np.sqrt(((ours - ratio * even) ** 2).sum()) / even.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="champion")
    parser.add_argument("--game", default="super_kaos", choices=["kaos", "super_kaos"])
    parser.add_argument("--players", type=int, default=6)
    parser.add_argument("--games", type=int, default=400)
    parser.add_argument("--draws", type=int, default=64, help="for each forecast")
    parser.add_argument("--seed", type=int, default=1)
    ours, even = errors(**vars(parser.parse_args()))
    print("ticks played    first round   later rounds     all rounds")
    for tick in range(TICKS):
        rounds = [
            skill(ours[r, tick].sum(axis=0), even[r, tick].sum(axis=0)) for r in ([0], [1], [0, 1])
        ]
        print(f"{tick:>12}", *(f"{value:6.2f} +- {half:.2f}" for value, half in rounds))


if __name__ == "__main__":
    main()
