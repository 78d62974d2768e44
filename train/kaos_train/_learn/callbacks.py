"""A user's SB3 callbacks, in a run that can only stop and resume between two rollouts."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from stable_baselines3.common.callbacks import BaseCallback, CallbackList

from kaos_env._base import brief

Callbacks: TypeAlias = BaseCallback | Sequence[BaseCallback] | None


class RunCallbacks(CallbackList):
    """Once one returns False, the rollout is finished with no more calls of `on_step`."""

    asked_to_stop = False

    def __init__(self, callback: Callbacks) -> None:
        given: Any = callback if isinstance(callback, list | tuple | None) else [callback]
        for each in given or ():
            if not isinstance(each, BaseCallback):
                advice = "give an instance of SB3's BaseCallback, or a list of them"
                raise ValueError(f"callback is {brief(each)}; {advice}")
        super().__init__(list(given or ()))

    def start(self, model: Any, total: int) -> None:
        """The callbacks find the locals of the stock `learn`."""
        self.init_callback(model)
        options = {"log_interval": 1, "tb_log_name": "MaskablePPO", "progress_bar": False}
        options |= {"reset_num_timesteps": not model.num_timesteps, "use_masking": True}
        given = {"self": model, "callback": self, "total_timesteps": total, "iteration": 0}
        self.on_training_start(given | options, {})

    def _init_callback(self) -> None:
        super()._init_callback()
        _count_on(self, self.model.num_timesteps // self.model.n_envs)

    def _on_step(self) -> bool:
        self.asked_to_stop = self.asked_to_stop or not super()._on_step()
        return True


def _count_on(callback: BaseCallback, calls: int) -> None:
    """Have a callback of a resumed run fire at the steps at which it would have."""
    callback.n_calls = calls or callback.n_calls
    for child in callback.callbacks if isinstance(callback, CallbackList) else ():
        _count_on(child, calls)
