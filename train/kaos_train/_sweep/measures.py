"""What a sweep asks of each trained run."""

import json
import warnings
from collections.abc import Iterable
from typing import Any

from kaos_agents._core import Bot
from kaos_env._base import brief, checksum, unknown
from kaos_env._core import Game, letters
from kaos_env._play import RandomPolicy, policy_name, weights_hash
from kaos_train import _dump
from kaos_train._eval import UNTRAINED_SEED, check_count, evaluate
from kaos_train._reports import MIXED_RUNS, provenance
from kaos_train._suite import VERSION as SUITE_VERSION
from kaos_train._suite import suite

from .planning import Run

WIN_RATES = "win_rates"
_DUMP_KEYS = {
    "dump": ("against", "games", "truncated", "seed", "dump_time", "timing_test"),
    "clock": ("against", "seed", "clock_test"),
}
"""The measures that come from a dump report, and what each keeps of it."""
MEASURES = "suite", "quick_suite", *_DUMP_KEYS


def checked_measures(given: Any, games: Iterable[Game], count: int) -> list[str]:
    """The measures' names, if they can be taken in all these games with `count` games a figure."""
    if not isinstance(given, Iterable):
        raise ValueError(f"measures is {brief(given)}; give a list out of {', '.join(MEASURES)}")
    known = {letters(name): name for name in MEASURES}
    chosen = set()
    for name in [given] if isinstance(given, str) else given:
        if letters(str(name)) not in known:
            raise ValueError(unknown("measure", name, MEASURES))
        chosen.add(known[letters(name)])
    if {"suite", "quick_suite"} <= chosen:
        raise ValueError("give the measure suite or quick_suite, not both")
    for name in sorted(chosen & _DUMP_KEYS.keys()):
        check_count(f"games, with the measure {name},", count, 1, _dump.MAX_GAMES)
        for game in games:
            _dump.with_a_dilemma(game)
    return [name for name in MEASURES if name in chosen]


class Asked:
    """A trained run, with all that a worker needs to measure it."""

    def __init__(self, network: Any, run: Run, against: list[Any], games: int) -> None:
        network.name = run.name
        self._network, self._setup, self._against, self._games = network, run.setup, against, games
        self._seed = UNTRAINED_SEED + run.config.seed  # so that the intervals hold the deals' luck
        self._dump_rival = next((p for p in against if policy_name(p) == _dump.AGAINST), against[0])

    def question(self, measure: str) -> str | None:
        """A hash of all that the answer depends on. None for a user's code, which may change."""
        rivals = [self._dump_rival] if measure in _DUMP_KEYS else []
        rivals = self._against if measure == WIN_RATES else rivals
        policies = [self._network, *rivals]
        if not all(isinstance(p, Bot | RandomPolicy) or weights_hash(p) for p in policies):
            return None
        players = [[policy_name(p), weights_hash(p), getattr(p, "greedy", None)] for p in policies]
        size = self._games if rivals else f"suite {SUITE_VERSION}"
        asked = {"games": size, "players": players}
        return checksum(provenance(self._setup, self._seed) | asked)

    def answer(self, measure: str) -> Any:
        """As JSON."""
        network, setup = self._network, self._setup
        asked: dict[str, Any] = {"games": self._games, "seed": self._seed}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", MIXED_RUNS)  # the sweep has warned before it began
            if measure == WIN_RATES:
                return evaluate(network, setup, against=self._against, **asked).to_json()
            if measure not in _DUMP_KEYS:
                warnings.simplefilter("ignore", UserWarning)  # the answer holds them
                result = suite(network, setup.game.name, quick=measure != "suite", workers=1)
                return json.loads(result.json_text())
            asked["against"] = self._dump_rival
            if measure == "clock":
                asked |= {"games": 0, "clock_games": self._games}
            report = json.loads(_dump.dump_report(network, setup, positions=0, **asked).json_text())
        return {key: report[key] for key in _DUMP_KEYS[measure]}
