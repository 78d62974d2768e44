"""Tune the parameters of `timed`, one at a time:  python train/tune_timed.py

A candidate plays one seat of six. Its rivals are the league's varied bots and the best `timed`
so far, at mixed tables and at tables of one kind. A change is kept if it also wins in a second,
larger trial, so that luck in the first does not choose it.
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


def name(parameters: dict[str, float]) -> str:
    return ",".join(["timed", *(f"{key}={value}" for key, value in parameters.items())])


def win_rate(candidate: dict[str, float], best: dict[str, float], games: int, seed: int) -> float:
    pool = kaos_agents.training_pool(GAME)
    varied = [bot for bot in pool.policies if str(getattr(bot, "name", "")).startswith("timed,")]
    field = kaos_agents.Pool(
        [*varied, kaos_agents.load(name(best), GAME)],
        [1.0] * len(varied) + [len(varied) / 2],
        same_table=0.5,
    )
    result = kaos_train.evaluate(
        name(candidate), GAME, against=[field], games=games, seed=seed, max_cycles=400
    )
    return float(result[0].win_rate)


def tune(games: int, passes: int) -> dict[str, float]:
    best, seeds = START, itertools.count(100)
    for _, (key, values) in itertools.product(range(passes), CHOICES.items()):
        seed = next(seeds)
        rates = {value: win_rate(best | {key: value}, best, games, seed) for value in values}
        print(key, {value: f"{rate:.1%}" for value, rate in rates.items()}, flush=True)
        leader, seed = best | {key: max(rates, key=rates.__getitem__)}, next(seeds)
        if leader != best and win_rate(leader, best, 2 * games, seed) > win_rate(
            best, best, 2 * games, seed
        ):
            best = leader
            print("  now", name(best), flush=True)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=4096, help="for each candidate")
    parser.add_argument("--passes", type=int, default=2)
    arguments = parser.parse_args()
    print(name(tune(arguments.games, arguments.passes)))


if __name__ == "__main__":
    main()
