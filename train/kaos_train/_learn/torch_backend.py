"""Acting and computing gradients with torch, for any network on any device."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kaos_agents._core import FeatureIds, Floats, Head, PolicyInputs, pack_mlp
from kaos_env._play import Masks

from .actor_critic import ActorCritic, SequenceBatch
from .buffer import Minibatch
from .loss import MASKED_LOGIT, LossFunction, Objective, extra_term, ppo_loss


class StepInputs(NamedTuple):
    """The network's inputs for one step of some environments."""

    inputs: Floats
    feature_ids: FeatureIds
    critic_inputs: Floats
    recurrent_state: Floats


class TorchBackend:
    """The learner's computations on an `ActorCritic`. `extra_loss` is the user's loss function."""

    def __init__(self, network: ActorCritic, extra_loss: LossFunction | None) -> None:
        self.network, self.extra_loss = network, extra_loss
        self._device = network.parts.device
        self._prior = torch.as_tensor(network.encoder.prior(), device=self._device)
        self._identity = pack_mlp([], network.encoder.game.num_actions)

    def refresh(self) -> None:
        """Take note that the network's weights may have changed."""

    def step(self, step: StepInputs, masks: Masks) -> tuple[PolicyInputs, Floats, Floats]:
        """Return the policy to sample from, the values, and the next recurrent state."""
        logits, values, state = self._forward(step, slice(None))
        rows = np.arange(len(masks))
        policy = PolicyInputs(self._identity, Head(), logits, step.feature_ids, masks, rows)
        return policy, values, state

    def values(self, step: StepInputs) -> Floats:
        return self._forward(step, slice(0))[1]

    @torch.no_grad()
    def _forward(self, step: StepInputs, policy_rows: slice) -> list[NDArray[np.float32]]:
        inputs, ids, critic_inputs, state = (torch.as_tensor(a, device=self._device) for a in step)
        batch = SequenceBatch.of_one_step(inputs, ids, critic_inputs, state)
        outputs = self.network.evaluate(batch, policy_rows)
        return [tensor.contiguous().numpy(force=True) for tensor in outputs[:3]]

    def backward(self, batch: Minibatch, objective: Objective, max_grad_norm: float) -> Tensor:
        """Set the `grad` of the trained parameters for one minibatch, and clip its norm.

        Returns:
            The `METRICS`, followed by the user's term if there is one.
        """
        names = "inputs", "feature_ids", "critic_inputs", "episode_starts"
        steps, focus_rows = batch.steps, batch.focus_rows
        seats = len(batch.indices) // steps
        first_states = batch.tensors["first_recurrent_state"]
        inputs, ids, critic_inputs, starts = (
            batch.take(name).unflatten(0, (steps, seats)) for name in names
        )
        state = first_states[batch.indices[:seats] % len(first_states)]
        sequences = SequenceBatch(inputs, ids, critic_inputs, starts, state)
        has_term = self.extra_loss is not None
        focus, rows = batch.select(focus_rows), slice(None) if has_term else focus_rows
        logits, batch.value, _, extra = self.network.evaluate(sequences, rows)
        focus_logits = logits[focus_rows] if has_term else logits
        focus.logits = focus_logits.where(focus.action_mask, MASKED_LOGIT)
        loss, metrics = ppo_loss(batch, focus, self._prior, objective)
        if self.extra_loss is not None:
            sample = batch.sample_rows
            shown = batch.select(sample)  # a copy, which the user's function may modify
            shown.logits = logits[sample].where(shown.action_mask, MASKED_LOGIT)
            shown.value, shown.extra = batch.value[sample].clone(), extra
            term = extra_term(self.extra_loss, shown)
            loss, metrics = loss + term, torch.cat([metrics, term.detach()[None].to(metrics)])
        parameters = [p for p in self.network.parameters() if p.requires_grad]
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            # Copy the gradient, because autograd may return the same tensor for two parameters.
            parameter.grad = gradient.to_dense().clone(memory_format=torch.contiguous_format)
        torch.nn.utils.clip_grad_norm_(parameters, max_grad_norm)
        return metrics
