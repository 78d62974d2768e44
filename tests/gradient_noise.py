"""Measure the noise that `ppo.trials` removes:  python tests/gradient_noise.py

The weights stay fixed. Each estimate comes from a minibatch of 1,024 new decisions.
"""

import time

import numpy as np
from stable_baselines3.common.callbacks import CallbackList

from kaos_train._config import load_config
from kaos_train._learn.buffer import RolloutTensors
from kaos_train._learn.loss import Objective
from kaos_train._learn.trainer import Trainer

WARM_UP, ROLLOUTS = 4, 12


def noise(trials, gae_lambda):
    """The variance, summed over the policy's weights, and the CPU seconds of the rollouts."""
    ppo = {"games": 2048, "rollout_steps": 8, "minibatch": 1024, "gamma": 1}
    config = {
        "game": "super_kaos_v1",
        "start_from": "champion_v2",
        "ppo": ppo | {"trials": trials, "gae_lambda": gae_lambda},
        "league": {"opponents": {"champion_v1": 1}},
    }
    (trainer := Trainer(load_config(config))).start()
    model, callback, gradients, seconds = trainer.model, CallbackList([]), [], 0.0
    model.normalize_advantage, model.threads = False, 1
    callback.init_callback(model)
    for rollout in range(-WARM_UP, ROLLOUTS):
        started = time.process_time()
        model.collect_rollouts(trainer.env, callback, model.rollout_buffer, model.n_steps)
        if rollout >= 0:
            seconds += time.process_time() - started
            for batch in model._minibatches(RolloutTensors(model.rollout_buffer)):
                model.backend.backward(batch, Objective(0.2, 0.5, 0.0, 0.0), np.inf)
                gradients.append(model.backend._policy.gradient.copy())
    return np.var(gradients, axis=0, ddof=1).sum(), seconds


if __name__ == "__main__":
    for gae_lambda in 0.2, 0.4:
        variance, seconds = np.divide(noise(6, gae_lambda), noise(1, gae_lambda))
        print(f"gae_lambda {gae_lambda}: {variance:.2f} of the variance, {seconds:.2f} of the time")
