"""An SB3 policy that wraps an `ActorCritic`, so that any MaskablePPO can train and save it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from kaos_agents._core import (
    BaseNetwork,
    Floats,
    ModuleFactory,
    NetworkConfig,
    call_module,
    initial_module_state,
    make_module,
    make_network,
)
from kaos_env._base import Arrays, short_repr
from kaos_env._core import Game

from .actor_critic import ActorCritic, CustomActorCritic


def to_stored_array(name: str, value: Any) -> NDArray[Any]:
    """Copy a `state_dict()` entry to a NumPy array, or raise `ValueError` if it cannot be stored.

    NumPy has no bfloat16, so that type is converted to float32.
    """
    is_tensor = isinstance(value, Tensor)
    if not is_tensor or value.is_sparse or value.is_complex() or value.is_quantized:
        description = f"a {value.dtype} tensor ({value.layout})" if is_tensor else short_repr(value)
        raise ValueError(
            f"the state_dict() contains {description} under the key {name}; a run can store only "
            "dense tensors of real numbers, integers or booleans"
        )
    return np.array((value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True))


class ActorCriticPolicy(MaskableActorCriticPolicy):
    """An SB3 policy whose `mlp_extractor` is an `ActorCritic`.

    The `ActorCritic` computes the logits and values itself, so SB3's action and value heads are
    `nn.Identity`. `make` builds a user-supplied module, and is None for a built-in network.
    """

    module_factory: ModuleFactory | None

    def __init__(
        self,
        *args: Any,
        game: str,
        network: Mapping[str, Any],
        make: ModuleFactory | None = None,
        **kwargs: Any,
    ) -> None:
        self.game = game
        # Bypass torch's `__setattr__`, which would register a module instance as a submodule.
        vars(self)["module_factory"] = make
        self.config = NetworkConfig.checked(network)
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        network_args = self.game, self.config
        self.mlp_extractor: Any = (
            CustomActorCritic(*network_args, self.module_factory)
            if self.module_factory
            else ActorCritic(*network_args)
        )
        self.action_net = nn.Identity()
        self.value_net: Any = nn.Identity()
        options: Any = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        self.optimizer = self.optimizer_class(trained, **options)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        extra = {
            "game": self.game,
            "network": self.config.model_dump(),
            "make": self.module_factory,
        }
        return super()._get_constructor_parameters() | extra

    @torch.no_grad()
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """Choose actions, as SB3's `predict` does.

        For a recurrent network, `state` is a tuple that contains one array.
        """
        self.set_training_mode(False)
        observations, is_batch = self.obs_to_tensor(observation)
        recurrent_state = self.mlp_extractor.initial_state(len(observations))
        if state is not None and recurrent_state.numel():
            continues = ~np.broadcast_to(np.asarray(episode_start, np.bool_), len(observations))
            carried = np.where(continues, state[0].T, recurrent_state.numpy(force=True).T).T
            recurrent_state = torch.as_tensor(carried, device=self.device)
        logits, _, recurrent_state = self.mlp_extractor.one_step(observations, recurrent_state)
        distribution = self._get_action_dist_from_latent(logits)
        distribution.apply_masking(action_masks)
        actions = distribution.get_actions(deterministic).numpy(force=True)
        state = (recurrent_state.numpy(force=True),) if recurrent_state.numel() else state
        return actions if is_batch else actions.squeeze(axis=0), state

    def frozen(self, game: Game) -> BaseNetwork:
        """Return a kaos-env policy that plays on the CPU with a copy of the current weights."""
        weights = self.mlp_extractor.state_dict()
        return self._network(game, {key: to_stored_array(key, t) for key, t in weights.items()})

    def check_reloadable(self, game: Game, observations: Floats) -> None:
        """Check that a user-supplied module can be rebuilt from its `state_dict()`.

        Raises `ValueError` if a new module with the same weights computes different logits for
        these observations.
        """
        assert self.module_factory
        self.set_training_mode(False)
        arrays, batch = self.frozen(game).arrays, torch.tensor(observations).to(self.device)
        reloaded = make_network(
            game, self.config, arrays, make_module(self.module_factory, type(game))
        ).module
        modules = self.mlp_extractor.module, reloaded.to(self.device)
        logits = []
        for module in modules:
            torch.manual_seed(0)
            state = initial_module_state(module, len(batch)).to(self.device).detach().clone()
            with torch.no_grad():
                logits.append(call_module(module, batch.clone(), state, game.num_actions)[0])
        if not torch.allclose(logits[0], logits[1], rtol=1e-3, atol=1e-5, equal_nan=True):
            raise ValueError(
                "a new module computes different logits after loading this module's state_dict(), "
                "so a saved run would not load correctly. Store each random or changing value in "
                "a parameter or a buffer (register_buffer). Store each layer in an attribute, a "
                "ModuleList or a ModuleDict. Use methods instead of lambdas that refer to the "
                "module"
            )

    def _network(self, game: Game, arrays: Arrays) -> BaseNetwork:
        module = getattr(self.mlp_extractor, "module", None)
        network: BaseNetwork = make_network(game, self.config, arrays, module)
        return network

    def load_weights(self, game: Game, arrays: Arrays) -> None:
        """Load weights from NumPy arrays. Raise `ValueError` if they do not fit the network."""
        self._network(game, arrays)  # called only to validate the arrays
        current = self.mlp_extractor.state_dict()
        self.mlp_extractor.load_state_dict({key: torch.tensor(arrays[key]) for key in current})
