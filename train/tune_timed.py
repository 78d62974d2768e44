"""Tune the parameters of the `timed` bot, one at a time:  python train/tune_timed.py

A candidate is a set of parameter values. It plays one seat in six-player games. Its opponents are
the best candidate so far, and the variants of `timed` in `kaos_agents.training_pool`. In half of
the games, one opponent fills all the other seats.

A new value could win by luck, so it is kept only if it also wins a second trial with twice as many
games. docs/reference/policies.md explains the parameters.
"""

import argparse
import itertools

import kaos_agents
import kaos_train

GAME = "super_kaos"
CHOICES: dict[str, list[float]] = {
    "repeat": [0, 0.5],
    "favourite": [2, 3, 4],
    "dump_count": [0, 1, 2],
    "dump_at": [3, 4, 5, 6, 8],
    "stop_at": [1, 2, 3],
    "build_from": [0, 2, 3],
    "answer": [0.7, 1],
    "patience": [0, 0.3],
    "foresight": [0, 4],
    "push_within": [0, 4],
}
START = dict(zip(CHOICES, [0, 3, 1, 5, 2, 2, 1, 0.3, 4, 0], strict=True))


def bot_name(parameters: dict[str, float]) -> str:
    """Return the policy name of `timed` with these parameters, such as "timed,dump_at=4"."""
    return ",".join(["timed", *(f"{key}={value}" for key, value in parameters.items())])


def win_rate(candidate: dict[str, float], best: dict[str, float], games: int, seed: int) -> float:
    """Return the candidate's win rate against a pool of `best` and other variants of `timed`."""
    pool = kaos_agents.training_pool(GAME)
    variants = [bot for bot in pool.policies if str(getattr(bot, "name", "")).startswith("timed,")]
    opponents = kaos_agents.Pool(
        [*variants, kaos_agents.load(bot_name(best), GAME)],
        [1.0] * len(variants) + [len(variants) / 2],
        same_table=0.5,
    )
    result = kaos_train.evaluate(
        bot_name(candidate), GAME, against=[opponents], games=games, seed=seed, max_cycles=400
    )
    return float(result[0].win_rate)


def tune(games: int, passes: int) -> dict[str, float]:
    """Tune each parameter in turn, `passes` times over, and return the best parameters."""
    best, seeds = START, itertools.count(100)
    for _, (key, values) in itertools.product(range(passes), CHOICES.items()):
        seed = next(seeds)
        rates = {value: win_rate(best | {key: value}, best, games, seed) for value in values}
        print(key, {value: f"{rate:.1%}" for value, rate in rates.items()}, flush=True)
        challenger, seed = best | {key: max(rates, key=rates.__getitem__)}, next(seeds)
        if challenger != best and win_rate(challenger, best, 2 * games, seed) > win_rate(
            best, best, 2 * games, seed
        ):
            best = challenger
            print("  new best:", bot_name(best), flush=True)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=4096, help="games per candidate")
    parser.add_argument("--passes", type=int, default=2, help="passes over all the parameters")
    args = parser.parse_args()
    print(bot_name(tune(args.games, args.passes)))


if __name__ == "__main__":
    main()
