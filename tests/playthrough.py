"""One short game of each kind as text, so that any change of behaviour shows as a diff.

After a change that is meant, `python tests/playthrough.py` writes the files anew.
"""

import json
import zlib
from pathlib import Path

import numpy as np

from every_game import GAMES, legal, started
from kaos_env._core import first_version
from kaos_env.kaos._cards import MOTIFS

FOLDER = Path(__file__).with_name("playthroughs")
SHORT_BOARD = [[MOTIFS[(lane + 3 * square) % 8] for square in range(4)] for lane in range(4)]
SHORTER = {
    "kaos_v0": {"ticks_per_round": 3, "board": SHORT_BOARD, "card_reward": 0.125},
    "super_kaos_v0": {"ticks_per_round": 3, "board": SHORT_BOARD, "card_reward": 0.125},
    "spin_race_v0": {"track": "...G..B..R.." * 2},
}


def read(game):
    """The seed, the settings and the actions of the committed playthrough."""
    lines = (FOLDER / f"{game}.txt").read_text().splitlines()
    seed, settings, *actions = (
        json.loads(line.split(" ", 1)[1]) for line in lines if line[0] != " "
    )
    return seed, settings, actions


def transcript(game, seed, settings, actions):
    """What is given starts a line, and what follows from it is indented."""
    batch, shown = started(game, seed=seed, autoreset=False, **settings), {}
    lines = [f"seed {seed}", f"settings {json.dumps(settings)}"]
    for played in [None, *actions]:
        if played:
            batch.step([played])
            lines.append(f"actions {played}")
        facts = batch.snapshot(0) | {f"events.{k}": v[0].tolist() for k, v in batch.events.items()}
        facts["reward"] = (batch.reward[0].round(6) + 0.0).tolist()
        for name in "observation", "action_mask":
            facts[f"crc32 of {name}"] = f"{zlib.crc32(getattr(batch, name)):08x}"
        lines += [f"    {key} {value}" for key, value in facts.items() if shown.get(key) != value]
        shown = facts
    return "\n".join(lines) + "\n"


def random_game(game, seed, settings):
    """The kinds of event that a game of random play shows, and its actions."""
    batch, rng = started(game, seed=seed, autoreset=False, **settings), np.random.default_rng(seed)
    blank = {name: values.copy() for name, values in batch.events.items()}
    kinds, actions = set(), []
    while not batch.terminated[0]:
        actions += legal(batch.action_mask, rng).tolist()
        batch.step(actions[-1:])
        kinds |= {name for name, values in batch.events.items() if (values != blank[name]).any()}
    return kinds, actions


def record(game):
    """Of many games, one of about ten steps with the most kinds of event."""
    settings = {"num_players": 4, "progress_reward": 0.25, **SHORTER[first_version(game)]}
    games = [random_game(game, seed, settings) for seed in range(400)]
    seed = max(range(len(games)), key=lambda i: (len(games[i][0]), -abs(len(games[i][1]) - 10)))
    (FOLDER / f"{game}.txt").write_text(transcript(game, seed, settings, games[seed][1]))


if __name__ == "__main__":
    for game in GAMES:
        record(game)
