"""Users' results cite the bots, so what each one plays never changes."""

import zlib

import numpy as np
import pytest

import kaos_agents
from every_game import GAMES, started
from kaos_agents._core import roster_of
from kaos_env._core import first_version

FINGERPRINTS = {
    "kaos_v0": {"training_pool": 598391817, "random": 2936841417, "collector": 1227306578},
    "super_kaos_v0": {
        "training_pool": 3679568671,
        "random": 292300159,
        "collector": 1777893862,
        "gambler": 228434041,
        "cautious": 2507749160,
        "timed": 4143487893,
        "miser": 1083638573,
        "planner": 3358819859,
        "sniper": 2734232262,
        "spoiler": 1154148224,
    },
    "spin_race_v0": {
        "training_pool": 379252256,
        "random": 929051073,
        "lookahead": 1009434283,
        "optimal": 3770536902,
    },
}


def fingerprint(policies, game, players):
    """A checksum of the actions in some games, with the policies taking turns at the seats."""
    batch, rng, checksum = started(game, 16, num_players=players), np.random.default_rng(0), 0
    for step in range(130):
        seen = (part.reshape(16 * players, -1) for part in (batch.observation, batch.action_mask))
        actions = policies[step % len(policies)].act(*seen, rng)
        checksum = zlib.crc32(actions.astype("<i8").tobytes(), checksum)
        batch.step(actions.reshape(16, players))
    return checksum


def fingerprints(game):
    found = {"training_pool": fingerprint(kaos_agents.training_pool(game).policies, game, 5)}
    for name in "random", *roster_of(game).bots:
        players = 2 if name == "optimal" else 5
        found[name] = fingerprint(
            [kaos_agents.load(name, game, num_players=players)], game, players
        )
    return found


@pytest.mark.parametrize("game", GAMES)
def test_the_bots_play_as_they_were_released(game):
    assert fingerprints(game) == FINGERPRINTS[first_version(game)]
