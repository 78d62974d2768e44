"""Trains runs that take a moment, and compares them."""

from pathlib import Path

import numpy as np

import kaos_train
from command_line import TINY_RUN
from every_game import same
from kaos_train._runs import read_checkpoint

LEAGUE_RUN = TINY_RUN | {
    "league": {"players": [2, 3], "keep": 2, "every": 128, "same_table": 0.3},
    "ppo": TINY_RUN["ppo"] | {"minibatch": 32, "schedule_steps": 640, "optimizer": "soap"},
}
TWO_TABLES = ["game.name=super_kaos", "game.num_players=4", "league.players=[4]"]
TWO_TABLES += ["league.settings.penalty_steps=[2, 0]"]
"""Overrides with two sets of rules that need different bots, so that the run has two shards."""


def train(config=None, **arguments):
    return kaos_train.train(config, progress=False, **arguments)


def state(folder):
    """All of a checkpoint but the config and the clock."""
    arrays, facts = read_checkpoint(Path(folder))
    arrays["history"] = np.nan_to_num(np.delete(arrays["history"], 1, axis=1))
    return arrays, facts | {"config": None}


def metric(folder, name):
    arrays, facts = read_checkpoint(Path(folder))
    return arrays["history"][:, facts["metrics"].index(name)]


def resumes_exactly(*overrides, **arguments):
    """Returns the run that was never stopped."""
    whole = train(LEAGUE_RUN, overrides=overrides, steps=384, **arguments)
    parts = train(LEAGUE_RUN, overrides=overrides, steps=192, **arguments)
    assert same(state(whole), state(train(resume=parts, steps=384, **arguments)))
    return whole
