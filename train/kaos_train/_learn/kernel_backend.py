"""A faster replacement for `TorchBackend`, for a built-in network on the CPU."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kaos_agents._core import (
    BLOCK,
    FeatureIds,
    Floats,
    PolicyInputs,
    block_matrix,
    next_recurrent_state,
    pack_mlp,
    run_mlp,
    set_layers,
    softmax_scratch,
)
from kaos_env._jit import GRAIN, run_in_threads, take_rows, thread_count
from kaos_env._play import Indices, Masks

from .actor_critic import ActorCritic
from .buffer import Minibatch, Rollout, RolloutTensors
from .gradient_kernels import Decisions, MlpTask, chunk_gradients, masked_logits, sum_chunks
from .loss import METRICS, LossFunction, Objective, extra_term
from .torch_backend import StepInputs, TorchBackend

_MAX_CHUNKS = 8
"""The most chunks per MLP. Up to twice as many threads can share a minibatch."""
_MIN_CHUNK_SIZE = 256
_MAX_GRADIENT_FLOATS = 2**25
"""A limit on the size of all the chunks' gradients together. A huge network gets fewer chunks."""


class _MlpCopy:
    """A copy of a torch MLP in the kernels' layout, with the buffers for its gradient."""

    def __init__(self, layers: nn.ModuleList) -> None:
        self._parameters = [(m.get_parameter("weight"), m.get_parameter("bias")) for m in layers]
        self.read_parameters()
        self.mlp = pack_mlp(self._arrays)
        self._first_units: list[int] = self.mlp.starts[1:-1].tolist()
        shape = len(self.mlp.biases), int(np.diff(self.mlp.starts[:-1]).max())
        self._transposed = block_matrix(*shape)
        self.max_chunks = min(max(_MAX_GRADIENT_FLOATS // self._transposed.size, 1), _MAX_CHUNKS)
        self._gradients = block_matrix(self.max_chunks, *shape)
        self._scratch = block_matrix(0, 0, 0, 0)
        self._shapes = np.array([weight.shape for weight, _ in self._arrays], np.intp)
        sizes = [array.size for layer in self._arrays for array in layer]
        self.gradient = np.zeros(sum(sizes), np.float32)
        """The gradients of all the parameters. Each parameter's `grad` is a view of this array."""
        parts = torch.from_numpy(self.gradient).split(sizes)
        self._grads = [(p, g.view_as(p)) for p, g in zip(layers.parameters(), parts, strict=True)]

    def read_parameters(self) -> None:
        """Get views of the parameters again, in case a callback has replaced their `data`."""
        self._arrays = [(w.detach().numpy(), b.detach().numpy()) for w, b in self._parameters]

    def refresh(self) -> None:
        set_layers(self.mlp, layers := self._arrays)
        for (weight, _), first in zip(layers[1:], self._first_units[1:], strict=True):
            self._transposed[first : first + len(weight), : weight.shape[1]] = weight

    def task(self, inputs: Floats, positions: Indices, chunks: int) -> MlpTask:
        if len(self._scratch) < thread_count():
            self._scratch = block_matrix(thread_count(), 3, BLOCK, len(self.mlp.biases))
        gradients = self._gradients[:chunks]
        return MlpTask(self.mlp, self._transposed, inputs, positions, gradients, self._scratch)

    def set_grads(self, chunks: int) -> None:
        """Sum the chunks' gradients, and store the result in the trained parameters' `grad`."""
        arguments = self._gradients[:chunks], self.mlp.starts, self._shapes, self.gradient
        run_in_threads(sum_chunks, arguments, int(self._shapes[:, 0].max()), GRAIN // 4)
        for parameter, grad in self._grads:
            if not parameter.requires_grad:
                grad.zero_()
            elif parameter.grad is not grad:
                parameter.grad = grad


@dataclass
class _Extra:
    """A user's term, and its gradients. Whatever does not apply is empty."""

    term: Sequence[float] = ()
    for_logits: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))
    for_values: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    for_parameters: Sequence[tuple[Any, Tensor]] = ()
    """The gradients for the parameters that the term reads directly, as a weight penalty does."""


class KernelBackend(TorchBackend):
    """The same computations as in `TorchBackend`, in kernels that run on all the run's threads.

    The gradients of a recurrent network are still left to torch.
    """

    def __init__(self, network: ActorCritic, extra_loss: LossFunction | None) -> None:
        super().__init__(network, extra_loss)
        self._policy, self._value = _MlpCopy(network.policy), _MlpCopy(network.value)
        self._memory = _MlpCopy(network.memory) if network.config.memory else None
        self._head = network.encoder.head
        self._tensors: RolloutTensors | None = None
        self._value_inputs = np.empty((0, 0), np.float32)
        """The value MLP's inputs for the whole rollout in `_tensors`."""

    def refresh(self) -> None:
        for copy in filter(None, (self._policy, self._value, self._memory)):
            copy.read_parameters()
            copy.refresh()

    def step(self, step: StepInputs, masks: Masks) -> tuple[PolicyInputs, Floats, Floats]:
        features, state = self._features(step)
        mlp, rows = self._policy.mlp, np.arange(len(masks))
        policy = PolicyInputs(mlp, self._head, features, step.feature_ids, masks, rows)
        return policy, self._values(features, step.critic_inputs), state

    def values(self, step: StepInputs) -> Floats:
        return self._values(self._features(step)[0], step.critic_inputs)

    def _features(self, step: StepInputs) -> tuple[Floats, Floats]:
        """Return the policy MLP's inputs and the next recurrent state."""
        if not self._memory:
            return step.inputs, step.recurrent_state
        state = next_recurrent_state(self._memory.mlp, step.inputs, step.recurrent_state)
        return _joined(step.inputs, state), state

    def _values(self, features: Floats, critic_inputs: Floats) -> Floats:
        return run_mlp(self._value.mlp, _joined(features, critic_inputs)).ravel()

    def backward(self, batch: Minibatch, objective: Objective, max_grad_norm: float) -> Tensor:
        if self._memory:
            return super().backward(batch, objective, max_grad_norm)
        rollout, indices = batch.tensors.rollout, batch.indices.numpy()
        inputs, focus_rows = rollout.flat(rollout.inputs), batch.focus_rows
        if self._tensors is batch.tensors:
            self._policy.refresh()
            self._value.refresh()
        else:  # this is the first minibatch of an update
            self.refresh()
            self._tensors = batch.tensors
            self._value_inputs = _joined(inputs, rollout.flat(rollout.critic_inputs))
        value_inputs, in_focus = self._value_inputs, np.zeros(len(indices), np.bool_)
        in_focus[focus_rows if isinstance(focus_rows, slice) else focus_rows.numpy()] = True
        extra = self._extra_gradients(batch, inputs, value_inputs)
        advantages = batch.advantage if batch.trial_advantage is None else batch.trial_advantage
        decisions = Decisions(
            *_policy_arrays(rollout),
            *rollout.samples(),
            rollout.returns.ravel(),
            indices,
            np.ascontiguousarray(advantages.reshape(len(indices), -1)),
            in_focus,
            extra.for_logits,
            extra.for_values,
        )
        everything, num_in_focus = np.arange(len(indices)), np.count_nonzero(in_focus)
        for_policy = np.flatnonzero(in_focus | (everything < len(extra.for_logits)))
        limits = self._policy.max_chunks, self._value.max_chunks
        chunks = min(-(-len(indices) // _MIN_CHUNK_SIZE), *limits)
        tasks = (
            self._policy.task(inputs, for_policy, chunks),
            self._value.task(value_inputs, everything, chunks),
        )
        sums = np.zeros((2 * chunks, 16))  # wide rows, so that the threads share no cache line
        scratch = softmax_scratch(decisions.masks.shape[1])
        arguments = tasks, decisions, self._head, self._prior.numpy(), objective, scratch, sums
        run_in_threads(chunk_gradients, arguments, 2 * chunks)
        self._policy.set_grads(chunks)
        self._value.set_grads(chunks)
        for parameter, gradient in extra.for_parameters:
            parameter.grad.add_(gradient)
        _clip_norm([self._policy.gradient, self._value.gradient], max_grad_norm)
        counts = [len(indices) if name == "value_loss" else num_in_focus for name in METRICS]
        return torch.from_numpy(np.append(sums.sum(axis=0)[: len(METRICS)] / counts, extra.term))

    def _extra_gradients(self, batch: Minibatch, inputs: Floats, value_inputs: Floats) -> _Extra:
        """Compute the logits and values, call the user's loss function, and differentiate it."""
        if self.extra_loss is None:
            return _Extra()
        shown = batch.select(batch.sample_rows)  # a copy, which the user's function may modify
        indices, (feature_ids, masks) = shown.indices.numpy(), _policy_arrays(batch.tensors.rollout)
        outputs = run_mlp(self._policy.mlp, take_rows(inputs, indices))
        values = run_mlp(self._value.mlp, take_rows(value_inputs, indices)).ravel()
        logits = np.empty((len(indices), masks.shape[1]), np.float32)
        scratch = softmax_scratch(masks.shape[1])
        arguments = outputs, self._head, feature_ids, masks, indices, scratch, logits
        run_in_threads(masked_logits, arguments, len(indices), GRAIN)
        leaves = [torch.from_numpy(array).requires_grad_() for array in (logits, values)]
        shown.logits, shown.value = (leaf.clone() for leaf in leaves)
        term = extra_term(self.extra_loss, shown)
        extra = _Extra([term.item()])
        if not term.requires_grad:
            return extra
        parameters = [p for p in self.network.parameters() if p.requires_grad]
        gradients = torch.autograd.grad(term, [*leaves, *parameters], allow_unused=True)
        for name, gradient in zip(("for_logits", "for_values"), gradients, strict=False):
            if gradient is not None:
                setattr(extra, name, gradient.contiguous().numpy())
        pairs = zip(parameters, gradients[2:], strict=True)
        extra.for_parameters = [pair for pair in pairs if pair[1] is not None]
        return extra


def _clip_norm(gradients: list[Floats], max_norm: float) -> None:
    """Do what `torch.nn.utils.clip_grad_norm_` does."""
    with np.errstate(all="ignore"):  # a NaN or an infinity is reported after the update
        norm = np.sqrt(sum(np.square(gradient).sum() for gradient in gradients))
        if not (scale := np.float32(max_norm / (norm + 1e-6))) >= 1:
            for gradient in gradients:
                gradient *= scale


def _policy_arrays(rollout: Rollout) -> tuple[FeatureIds, Masks]:
    """Return the rollout's flattened action feature indices and action masks."""
    return rollout.flat(rollout.feature_ids), rollout.flat(rollout.action_masks)


def _joined(left: Floats, right: Floats) -> Floats:
    return np.concatenate([left, right], axis=1) if right.shape[1] else left
