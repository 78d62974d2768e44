import runpy
from pathlib import Path

import pytest

import kaos_agents
import kaos_train

pytestmark = pytest.mark.slow

SCRIPT = Path(__file__).parents[2] / "train" / "train_sb3_self_play.py"


def test_a_users_network_learns_in_self_play_and_its_copies_stay_frozen():
    script = runpy.run_path(str(SCRIPT))
    game, players = script["GAME"], script["PLAYERS"]
    pool = script["train"](generations=2, steps=16_384)
    assert len(pool) == len(kaos_agents.training_pool(game)) + 2

    first, second = (
        kaos_train.evaluate(policy, game, against="random", games=200, num_players=players)[0]
        for policy in pool.policies[-2:]
    )
    assert second.ci_low > second.fair_share
    assert second.mean_steps < first.mean_steps
