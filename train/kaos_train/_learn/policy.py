"""An `ActorCritic` as an SB3 policy, which any MaskablePPO can train, save and play."""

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
    MakeModule,
    NetworkConfig,
    call_module,
    initial_memory,
    make_module,
    make_network,
)
from kaos_env._base import Arrays, brief
from kaos_env._core import Game

from .actor_critic import ActorCritic, OwnActorCritic


def stored_array(name: str, value: Any) -> NDArray[Any]:
    """A copy of an entry of a `state_dict()`, with float32 for bfloat16, which NumPy lacks."""
    is_tensor = isinstance(value, Tensor)
    if not is_tensor or value.is_sparse or value.is_complex() or value.is_quantized:
        found = f"a {value.dtype} tensor ({value.layout})" if is_tensor else brief(value)
        raise ValueError(
            f"the state_dict() holds {found} as {name}; a run's files can hold only dense tensors "
            "of real numbers, integers or booleans"
        )
    return np.array((value.float() if value.dtype == torch.bfloat16 else value).numpy(force=True))


class ActorCriticPolicy(MaskableActorCriticPolicy):
    """`ActorCritic` does the work of SB3's extractor and of both heads."""

    make: MakeModule | None

    def __init__(
        self,
        *args: Any,
        game: str,
        network: Mapping[str, Any],
        make: MakeModule | None = None,
        **kwargs: Any,
    ) -> None:
        self.game = game
        vars(self)["make"] = make  # past torch, which would take a module for a part
        self.config = NetworkConfig.checked(network)
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        shape = self.game, self.config
        self.mlp_extractor: Any = (
            OwnActorCritic(*shape, self.make) if self.make else ActorCritic(*shape)
        )
        self.action_net = nn.Identity()
        self.value_net: Any = nn.Identity()
        options: Any = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.trained_parameters(), **options)

    def trained_parameters(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        ours = {"game": self.game, "network": self.config.model_dump(), "make": self.make}
        return super()._get_constructor_parameters() | ours

    @torch.no_grad()
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """As in SB3, where a recurrent model's `state` is a tuple of arrays."""
        self.set_training_mode(False)
        rows, is_batch = self.obs_to_tensor(observation)
        memory = self.mlp_extractor.initial_state(len(rows))
        if state is not None and memory.numel():
            goes_on = ~np.broadcast_to(np.asarray(episode_start, np.bool_), len(rows))
            kept = np.where(goes_on, state[0].T, memory.numpy(force=True).T).T
            memory = torch.as_tensor(kept, device=self.device)
        logits, _, memory = self.mlp_extractor.one_step(rows, memory)
        distribution = self._get_action_dist_from_latent(logits)
        distribution.apply_masking(action_masks)
        actions = distribution.get_actions(deterministic).numpy(force=True)
        state = (memory.numpy(force=True),) if memory.numel() else state
        return actions if is_batch else actions.squeeze(axis=0), state

    def frozen(self, game: Game) -> BaseNetwork:
        """A copy of the weights as they are now, which plays on the CPU."""
        weights = self.mlp_extractor.state_dict()
        return self._network(game, {key: stored_array(key, t) for key, t in weights.items()})

    def check_loading(self, game: Game, observations: Floats) -> None:
        """Refuse a user's module unless a new one with its weights plays as it does."""
        assert self.make
        self.set_training_mode(False)
        arrays, given = self.frozen(game).arrays, torch.tensor(observations).to(self.device)
        loaded = make_network(game, self.config, arrays, make_module(self.make, type(game))).module
        modules = self.mlp_extractor.module, loaded.to(self.device)
        logits = []
        for module in modules:
            torch.manual_seed(0)
            memory = initial_memory(module, len(given)).to(self.device).detach().clone()
            with torch.no_grad():
                logits.append(call_module(module, given.clone(), memory, game.num_actions)[0])
        if not torch.allclose(logits[0], logits[1], rtol=1e-3, atol=1e-5, equal_nan=True):
            raise ValueError(
                "a new module that is given this one's state_dict() computes other logits, so the "
                "run could not be loaded. Keep each random or changing value in a parameter or a "
                "buffer (register_buffer), and each layer in an attribute, a ModuleList or a "
                "ModuleDict; and use methods in place of lambdas that refer to the module"
            )

    def _network(self, game: Game, arrays: Arrays) -> BaseNetwork:
        module = getattr(self.mlp_extractor, "module", None)
        network: BaseNetwork = make_network(game, self.config, arrays, module)
        return network

    def take_weights(self, game: Game, arrays: Arrays) -> None:
        self._network(game, arrays)  # which checks them
        own = self.mlp_extractor.state_dict()
        self.mlp_extractor.load_state_dict({key: torch.tensor(arrays[key]) for key in own})
