"""PettingZoo's AEC form: the agents hand in their actions one by one, and then all are played."""

from typing import Any

from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from kaos_env._checks import brief
from kaos_env._parallel import ParallelGame

_SET_BY_RESET = "agents", "agent_selection", "rewards", "terminations", "truncations", "infos"


class AECGame(parallel_to_aec_wrapper):  # type: ignore[misc]
    """PettingZoo's converter, made to refuse a bad action at once and to pass on `max_cycles`."""

    env: ParallelGame

    def __init__(self, game: str, /, **settings: Any) -> None:
        super().__init__(ParallelGame(game, **settings))

    def __getattr__(self, name: str) -> Any:
        if name in _SET_BY_RESET:
            raise AttributeError(f"{name} cannot be read before reset()")
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    @property
    def max_cycles(self) -> int:
        """The number of cycles through all agents after which the game is truncated."""
        return self.env.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.env.max_cycles = steps

    def step(self, action: Any) -> None:
        self.env._batch._require_reset()
        if not self.agents:
            raise RuntimeError("the game has ended: call reset() to start another")
        if self.env.agents:
            self.env._check_alone(self.agent_selection, action)
            action = int(action)
        elif action is not None:
            raise ValueError(
                f"{self.agent_selection} played action {brief(action)}: "
                "the game has ended, so the only action is None"
            )
        super().step(action)

    def observe(self, agent: str) -> Any:
        self.env._batch._require_reset()
        seen = super().observe(agent)
        return {k: v.copy() for k, v in seen.items()} if isinstance(seen, dict) else seen.copy()

    def snapshot(self) -> dict[str, Any]:
        """The position before this cycle's actions."""
        return self.env.snapshot()

    def render(self, mode: object = None) -> Any:
        return self.env.render()
