"""Threads that share work which releases the GIL, as kernels and torch do."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from kaos_agents._core import Bot, Network, RecurrentNetwork
from kaos_env._play import RandomPolicy

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_safe(policies: Iterable[object]) -> bool:
    """Only our own code runs on several threads: a user's may have state, or draw numbers."""
    ours = Network, RecurrentNetwork, RandomPolicy
    return all(type(policy) in ours or isinstance(policy, Bot) for policy in policies)


class Crew:
    """The calling thread and some helpers. These sleep when idle, so busy cores do no harm.

    Each helper calls `prepare` before its first work.
    """

    def __init__(self, size: int = 1, prepare: Callable[[], None] | None = None) -> None:
        self.size = size
        self._helpers = ThreadPoolExecutor(max(size - 1, 1), "kaos-crew", prepare)

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Each thread takes the next item when it is free. The results are in the items' order."""
        results: dict[int, Result] = {}
        to_do = enumerate(items)

        def work() -> None:
            for index, item in to_do:
                results[index] = function(item)

        helpers = [self._helpers.submit(work) for _ in range(min(self.size, len(items)) - 1)]
        try:
            work()
        finally:
            deque(to_do, maxlen=0)  # after an error or Ctrl-C, no helper starts another item
            started = wait([helper for helper in helpers if not helper.cancel()]).done
        for helper in started:
            helper.result()
        return [results[index] for index in range(len(items))]
