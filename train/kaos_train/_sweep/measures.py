"""The measures of a sweep: the tests that evaluate each run after training.

The measure `win_rates` is always computed. The user can add these extra measures:

- `suite` or `quick_suite`: the benchmark suite
- `dump`: the timing test of `dump_report`
- `clock`: the clock test of `dump_report`
"""

import json
import warnings
from collections.abc import Iterable
from typing import Any

from kaos_agents._core import Bot
from kaos_env._base import checksum, short_repr, unknown_name_message
from kaos_env._core import Game, normalise_name
from kaos_env._play import RandomPolicy, policy_name, weights_hash
from kaos_train import _dump
from kaos_train._eval import FIRST_EVAL_SEED, check_count, evaluate
from kaos_train._reports import MIXED_SETTINGS_WARNING, provenance
from kaos_train._suite import VERSION as SUITE_VERSION
from kaos_train._suite import suite

from .planning import Run

WIN_RATES = "win_rates"
_DUMP_KEYS = {
    "dump": ("against", "games", "truncated", "seed", "dump_time", "timing_test"),
    "clock": ("against", "seed", "clock_test"),
}
"""For each measure that calls `dump_report`, the keys of the report's JSON that it stores."""
MEASURES = "suite", "quick_suite", *_DUMP_KEYS


def checked_measures(requested: Any, games: Iterable[Game], num_games: int) -> list[str]:
    """Return the requested measures' names, spelt and ordered as in `MEASURES`.

    `games` has each run's game, and `num_games` is the number of evaluation games to play. Raises
    `ValueError` if a name is unknown, or if a measure does not support these games or this number.
    """
    if not isinstance(requested, Iterable):
        raise ValueError(
            f"measures must be a list of names from {', '.join(MEASURES)}; "
            f"got {short_repr(requested)}"
        )
    known = {normalise_name(name): name for name in MEASURES}
    chosen = set()
    for name in [requested] if isinstance(requested, str) else requested:
        if normalise_name(str(name)) not in known:
            raise ValueError(unknown_name_message("measure", name, MEASURES))
        chosen.add(known[normalise_name(name)])
    if {"suite", "quick_suite"} <= chosen:
        raise ValueError("measures may include suite or quick_suite, but not both")
    for name in sorted(chosen & _DUMP_KEYS.keys()):
        check_count(f"games (for the {name} measure)", num_games, 1, _dump.MAX_GAMES)
        for game in games:
            _dump.check_has_penalty_hands(game)
    return [name for name in MEASURES if name in chosen]


class RunEvaluator:
    """The evaluator that computes one trained run's measures. It can be sent to a worker."""

    def __init__(self, network: Any, run: Run, against: list[Any], games: int) -> None:
        network.name = run.name
        self._network, self._setup, self._against, self._games = (
            network,
            run.eval_setup,
            against,
            games,
        )
        # Each training seed is evaluated on different deals. The confidence intervals across the
        # seeds then also cover the randomness of the deals. The benchmark suite is the exception:
        # it ignores this seed, and gives every run the same deals.
        self._seed = FIRST_EVAL_SEED + run.config.seed
        self._dump_opponent = next(
            (p for p in against if policy_name(p) == _dump.AGAINST), against[0]
        )

    def cache_key(self, measure: str) -> str | None:
        """Return a hash of everything that the measure's output depends on.

        Returns None if an opponent is neither a built-in bot nor a policy with a weights hash. Such
        an opponent may have changed, so a stored output cannot be reused. A `Pool` or a list of
        policies always gives None.
        """
        opponents = [self._dump_opponent] if measure in _DUMP_KEYS else []
        opponents = self._against if measure == WIN_RATES else opponents
        policies = [self._network, *opponents]
        if not all(isinstance(p, Bot | RandomPolicy) or weights_hash(p) for p in policies):
            return None
        players = [[policy_name(p), weights_hash(p), getattr(p, "greedy", None)] for p in policies]
        size = self._games if opponents else f"suite {SUITE_VERSION}"
        inputs = {"games": size, "players": players}
        return checksum(provenance(self._setup, self._seed) | inputs)

    def measure(self, measure: str) -> Any:
        """Compute one measure, and return its output as data that can be written as JSON."""
        network, setup = self._network, self._setup
        kwargs: dict[str, Any] = {"games": self._games, "seed": self._seed}
        with warnings.catch_warnings():
            # The sweep already gave this warning before training.
            warnings.filterwarnings("ignore", MIXED_SETTINGS_WARNING)
            if measure == WIN_RATES:
                return evaluate(network, setup, against=self._against, **kwargs).to_json()
            if measure not in _DUMP_KEYS:
                warnings.simplefilter("ignore", UserWarning)  # the output contains the warnings
                result = suite(network, setup.game.name, quick=measure != "suite", workers=1)
                return json.loads(result.json_text())
            kwargs["against"] = self._dump_opponent
            if measure == "clock":
                kwargs |= {"games": 0, "clock_games": self._games}
            report = json.loads(
                _dump.dump_report(network, setup, positions=0, **kwargs).json_text()
            )
        return {key: report[key] for key in _DUMP_KEYS[measure]}
