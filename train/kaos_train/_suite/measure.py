"""`suite`: seats each policy in each scenario, and plays the matches."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from kaos_agents._core import BaseNetwork, Bot, split_name
from kaos_env import __version__
from kaos_env._base import View, brief, fixed_seed, user_path
from kaos_env._core import is_rule
from kaos_env._play import Policy, RandomPolicy, policy_name, weights_hash
from kaos_train._config import Setup, choose_setup
from kaos_train._eval import (
    PolicyLike,
    answer_notes,
    as_policy,
    counting_answers,
    distinct_names,
    play_match,
    share_figures,
)
from kaos_train._parallel import Workers
from kaos_train._reports import changed_settings, progress_bar
from kaos_train._runs import CONFIG_FILE, OPPONENTS_FILE

from .report import Suite
from .scenarios import HELD_OUT, ITSELF, SUITES, VERSION, Scenario, file_name, held_out, rival

MAX_RUNS = 100
Runs = PolicyLike | Sequence[PolicyLike]


def suite(
    policy: Runs,
    game: str | Setup | None = None,
    *,
    versus: Runs | None = None,
    quick: bool = False,
    version: int = VERSION,
    seed: int | None = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Suite:
    """Score a policy in a game's frozen scenarios.

    Args:
        policy: An object with `act`, a name, a run folder or a weights file; or a list with
            several runs of one recipe.
        game: The game's name. By default that of the first run folder or weights file given.
        versus: The runs of another recipe, to compare with.
        quick: Whether to play a tenth of the games.
        version: The suite's version. A release has one, and refuses to score in another.
        seed: One version and seed, one result. None draws one, which the result records.
        workers: Local processes, by default as many as the cores allow.
        scheduler: The address of a Dask cluster to work on instead. The result is the same.
        progress: Whether to show a progress bar.
    """
    seed, ours = fixed_seed(seed), _as_runs("policy", policy)
    entries = [*ours, *([] if versus is None else _as_runs("versus", versus))]
    name = choose_setup(game, entries, ()).game.name
    if type(version) is not int or version != VERSION:
        raise ValueError(f"the suite has no version {brief(version)}; this release has {VERSION}")
    frozen = SUITES[name]
    games, scenarios = frozen.quick_games if quick else frozen.games, frozen.scenarios
    players = [_seated(entry, scenarios, name) for entry in entries]
    firsts = [seated[0] for seated in players]
    _refuse_twins(firsts[: len(ours)])
    _refuse_twins(firsts[len(ours) :])
    names = distinct_names(firsts)
    jobs = [
        partial(
            counting_answers,
            {called: player},
            partial(_play, player, scenario, name, games, _own_seed(seed, number)),
        )
        for called, seated in zip(names, players, strict=True)
        for number, (player, scenario) in enumerate(zip(seated, scenarios, strict=True))
    ]
    with Workers(workers, scheduler) as pool, progress_bar("Playing", len(jobs), progress) as done:
        pool.check(firsts, len(jobs))
        matches, answers = zip(*pool.map(jobs, done), strict=True)
    rows = iter(matches)
    runs = [
        View(policy=called, weights_sha256=weights_hash(run), rows=[next(rows) for _ in scenarios])
        for called, run in zip(names, firsts, strict=True)
    ]
    recipes = runs[: len(ours)], runs[len(ours) :]
    notes = [*_cautions(firsts, name), *answer_notes(answers)]
    for note in notes:
        warnings.warn(note, stacklevel=2)
    facts = View(game=name, suite_version=version, quick=bool(quick), games=games, seed=seed)
    facts.update(warnings=notes, version=__version__)
    return Suite(facts, *recipes)


def _as_runs(argument: str, given: Any) -> Sequence[PolicyLike]:
    runs = given if isinstance(given, list | tuple) else [given]
    if not 1 <= len(runs) <= MAX_RUNS:
        raise ValueError(f"{argument} lists {len(runs)} runs; give 1 to {MAX_RUNS}")
    return runs


def _refuse_twins(runs: Sequence[Policy]) -> None:
    """A run that counted twice would make its recipe's intervals too narrow."""
    seen: dict[object, Policy] = {}
    for run in runs:
        key: object = policy_name(run) if isinstance(run, Bot | RandomPolicy) else id(run)
        if isinstance(run, BaseNetwork):
            key = run.fingerprint()
        if key in seen:
            both = f"{policy_name(seen[key])} and {policy_name(run)}"
            raise ValueError(f"{both} are the same policy; give each run of a recipe once")
        seen[key] = run


def _seated(entry: PolicyLike, scenarios: Sequence[Scenario], game: str) -> list[Policy]:
    """The policy for each scenario, fitted to its rules."""
    players = []
    for scenario in scenarios:
        try:
            players.append(as_policy(entry, scenario.game(game)))
        except ValueError as error:
            where = f" (in the scenario {scenario.name})" * bool(players)
            raise ValueError(f"{error}{where}") from None
    return players


def _own_seed(seed: int, number: int) -> int:
    """Each scenario has deals of its own, which are the same for every policy."""
    return int(np.random.SeedSequence(seed, spawn_key=(1, number)).generate_state(1, np.uint64)[0])


def _play(player: Policy, scenario: Scenario, name: str, games: int, seed: int) -> View:
    game = scenario.game(name)
    loaded = {n: player if n == ITSELF else rival(n, game) for n in set(scenario.rivals)}
    table = [loaded[each] for each in scenario.rivals]
    outcomes = play_match(player, table if len(loaded) > 1 else table[0], game, games, seed)
    own = np.array([True, *(each == ITSELF for each in scenario.rivals)])
    decided = outcomes[outcomes["winner"] >= 0]
    wins = int(own[(decided["winner"] - decided["seat"]) % game.num_players].sum())
    truncated, seat_share = games - len(decided), float(own.mean())
    return View(
        scenario=scenario.name,
        rivals=list(scenario.rivals),
        settings=changed_settings(game) | {"num_players": game.num_players},
        games=games,
        wins=wins,
        win_rate=wins / games,
        seat_share=seat_share,
        fair_share=share_figures(wins, games, truncated, seat_share)["fair_share"],
        truncated=truncated,
    )


def _cautions(players: Sequence[Policy], game: str) -> Iterator[str]:
    """What would make a network's score mislead."""
    hashes = {name: held_out(game, name).sha256 for name in HELD_OUT[game]}
    for network in (player for player in players if isinstance(player, BaseNetwork)):
        changed = changed_settings(network.trained_on)
        if rules := [key for key in changed if is_rule(key) and key != "num_players"]:
            yield (
                f"{network.name} was trained with its own {', '.join(rules)}, but the suite plays "
                "the same scenarios for all."
            )
        told = f"{network.sha256} {_description(network)}"
        if met := [n for n, known in hashes.items() if known in told or file_name(game, n) in told]:
            yield f"{network.name} is, has met or started from {', '.join(met)}, which is held out."


def _description(network: BaseNetwork) -> str:
    """The opponents and the config in the run folder that it was loaded from, if there is one."""
    path = user_path(split_name(network.name)[0])
    with suppress(OSError):
        folder = path.parent if path.is_file() else path
        files = folder / OPPONENTS_FILE, folder / CONFIG_FILE
        return " ".join(file.read_text("utf-8", errors="replace") for file in files)
    return ""
