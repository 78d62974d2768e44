"""A user's loss, reward, module with a further output, and stand-in for an experiment tracker."""

import json

import numpy as np
from stable_baselines3.common.logger import KVWriter
from torch import nn


def fewer_cards(batch):
    """Pulls the policy towards action 0."""
    return -batch.logits.log_softmax(dim=1)[:, 0].mean()


def by_progress(step):
    return np.where(step.terminated[:, None], step.progress / 10, 0)


def broken(_):
    return 1 / 0


class Guessing(nn.Module):
    def __init__(self, observation_space, action_space):
        super().__init__()
        self.body = nn.Linear(observation_space.shape[0], 8)
        self.policy, self.value = nn.Linear(8, action_space.n), nn.Linear(8, 1)
        self.guess = nn.Linear(8, 64)

    def forward(self, observation):
        features = self.body(observation).tanh()
        return self.policy(features), self.value(features), self.guess(features)


def guess_hands(batch):
    return (batch.extra - batch.state[:, :64]).square().mean()


class Tracker(KVWriter):
    """Keeps the rows that it is sent. With a folder, it writes them there when it is closed."""

    def __init__(self, folder=None):
        self.folder, self.rows, self.is_closed = folder, {}, False

    def write(self, key_values, key_excluded, step=0):
        self.rows[step] = dict(key_values)

    def close(self):
        self.is_closed = True
        if self.folder:
            (self.folder / "tracked.json").write_text(json.dumps(self.rows))
