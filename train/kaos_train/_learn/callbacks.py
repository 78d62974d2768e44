"""Support for a user's SB3 callbacks in a training run."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from stable_baselines3.common.callbacks import BaseCallback, CallbackList

from kaos_env._base import short_repr

Callbacks: TypeAlias = BaseCallback | Sequence[BaseCallback] | None


class RunCallbacks(CallbackList):
    """The user's callbacks, adapted to a run that can stop only between two rollouts.

    When a callback returns False, `asked_to_stop` is set. The rollout is then completed without
    further calls to the callbacks' `on_step`.
    """

    asked_to_stop = False

    def __init__(self, callback: Callbacks) -> None:
        callbacks: Any = callback if isinstance(callback, list | tuple | None) else [callback]
        for item in callbacks or ():
            if not isinstance(item, BaseCallback):
                allowed = "an instance of SB3's BaseCallback, or a list of them"
                raise ValueError(f"callback must be {allowed}; got {short_repr(item)}")
        super().__init__(list(callbacks or ()))

    def start(self, model: Any, total_steps: int) -> None:
        """Call `on_training_start` with the same local variables that SB3's `learn` would pass."""
        self.init_callback(model)
        options = {"log_interval": 1, "tb_log_name": "MaskablePPO", "progress_bar": False}
        options |= {"reset_num_timesteps": not model.num_timesteps, "use_masking": True}
        arguments = {
            "self": model,
            "callback": self,
            "total_timesteps": total_steps,
            "iteration": 0,
        }
        self.on_training_start(arguments | options, {})

    def _init_callback(self) -> None:
        super()._init_callback()
        _restore_n_calls(self, self.model.num_timesteps // self.model.n_envs)

    def _on_step(self) -> bool:
        self.asked_to_stop = self.asked_to_stop or not super()._on_step()
        return True


def _restore_n_calls(callback: BaseCallback, calls: int) -> None:
    """Set `n_calls` after a resume, so that periodic callbacks fire at their usual steps."""
    callback.n_calls = calls or callback.n_calls
    for child in callback.callbacks if isinstance(callback, CallbackList) else ():
        _restore_n_calls(child, calls)
