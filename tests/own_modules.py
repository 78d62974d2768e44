"""Torch modules as a user would write them. The command line can import them."""

import torch
from torch import nn

import kaos_train


class Plain(nn.Module):
    """It has buffers, draws random numbers in training, and has a part that is not trained."""

    def __init__(self, observation_space, action_space):
        super().__init__()
        self.fixed = nn.Linear(observation_space.shape[0], 8).requires_grad_(False)
        self.body = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Dropout(0.1))
        self.policy, self.value = nn.Linear(8, action_space.n), nn.Linear(8, 1)

    def forward(self, observation):
        features = self.body(self.fixed(observation))
        return self.policy(features), self.value(features)


class Remembering(nn.Module):
    """For the Kaos games. Its first state is not 0, and has two axes."""

    def __init__(self, observation_space, action_space):
        super().__init__()
        self.head, self.value = kaos_train.OfferHead(4), nn.Linear(4, 1)
        self.cell = nn.LSTMCell(self.head.num_inputs, 4)

    def initial_state(self, count):
        return torch.full((count, 2, 4), 0.5)

    def forward(self, observation, state):
        hidden, cell = self.cell(self.head.inputs(observation), state.unbind(1))
        logits, value = self.head(hidden, observation), self.value(hidden).ravel()
        return logits, value, torch.stack([hidden, cell], dim=1)
