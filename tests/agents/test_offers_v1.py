"""What the `offers_v1` network and its critic are told."""

import hashlib

import numpy as np
import pytest

import kaos_agents
import kaos_train
from command_line import TINY_RUN
from kaos_agents._core import NetworkConfig
from kaos_env._core import InnerBatch, make_game
from kaos_env._play import JoinedBatches
from kaos_env.kaos import SEAT_STATE

ENCODER = NetworkConfig(kind="offers_v1").encoder("super_kaos")


def played(players):
    """The observations and the states of all seats, at each step of some games among bots."""
    batch = InnerBatch(make_game("super_kaos", {"num_players": players}), 8)
    live, rng = JoinedBatches([batch]), np.random.default_rng(0)
    bot, steps = kaos_agents.load("timed", "super_kaos"), []
    batch.reset(0)
    for _ in range(120):
        steps.append((live.observations.copy(), live.states(np.arange(8 * players))))
        batch.step(bot.act(live.observations, live.masks, rng).reshape(8, players))
    return map(np.concatenate, zip(*steps, strict=True))


def test_the_critic_is_not_told_how_a_hand_scores():
    _, states = played(6)
    blanked = states.copy()
    for field in "steps", "bonus", "penalty", "next_cards":
        assert states[:, SEAT_STATE.slices[field]].any()
        blanked[:, SEAT_STATE.slices[field]] = 0
    assert (ENCODER.encode_critic_state(states) == ENCODER.encode_critic_state(blanked)).all()


def test_the_encoding_is_frozen():
    """Weights depend on it. Rounding leaves room for another CPU's last bit."""
    digest = hashlib.sha256()
    for players in 4, 6, 8:
        observations, states = played(players)
        for array in *ENCODER.hide_and_encode(observations), ENCODER.encode_critic_state(states):
            digest.update(np.rint(array.astype(np.float64) * 1680).astype("<i4").tobytes())
    assert digest.hexdigest()[:16] == "1869f7370bf40bdd"


@pytest.mark.slow
@pytest.mark.usefixtures("scratch_folder", "no_curves")
def test_numpy_judges_as_the_learner_did():
    from kaos_train._config import load_config
    from kaos_train._learn.trainer import Trainer

    overrides = ["network.kind=offers_v1", "network.critic=state", "league.max_cycles=6"]
    folder = kaos_train.train(TINY_RUN, overrides=overrides, progress=False)
    trainer = Trainer(load_config(TINY_RUN, [*overrides, f"start_from={folder}"]))
    trainer.start()
    judged = trainer.network().value(trainer.model._last_obs, global_state=trainer.env.state())
    trainer.advance()
    assert judged == pytest.approx(trainer.model.rollout_buffer.values[0], abs=1e-5)
    assert judged.std() > 0
