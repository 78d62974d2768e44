"""The `suite` function, which scores policies on the benchmark suite."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from kaos_agents._core import BaseNetwork, Bot, split_name
from kaos_env import __version__
from kaos_env._base import View, resolve_seed, short_repr, user_path
from kaos_env._core import first_version, is_rule
from kaos_env._play import Policy, RandomPolicy, policy_name, weights_hash
from kaos_train._config import Setup, choose_setup
from kaos_train._eval import (
    PolicyLike,
    answer_notes,
    as_policy,
    distinct_names,
    fair_share_stats,
    play_and_count_answers,
    play_match,
)
from kaos_train._parallel import Workers
from kaos_train._reports import changed_settings, progress_bar
from kaos_train._runs import CONFIG_FILE, OPPONENTS_FILE

from .report import Suite
from .scenarios import (
    HELD_OUT,
    ITSELF,
    SUITES,
    VERSION,
    Scenario,
    held_out,
    held_out_file_name,
    load_rival,
)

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
    """Score a policy on a game's benchmark suite, which is a fixed set of scenarios.

    A scenario sets the opponents and all the game's settings, whatever the policy was trained with.
    Some opponents are held-out networks, which exist only for this test. In each scenario, the
    policy gets a ratio: its win rate divided by the fair share. Its score is the mean ratio.

    In some scenarios the policy plays several seats. A win in any of those seats counts, and the
    fair share is that of all those seats together.

    Args:
        policy: The policy to score: an object with an `act` method, a built-in policy's name, a run
            folder or a weights file. To score a training method, give a list of up to 100 of its
            runs, such as one run folder for each seed.
        game: The game's name: `"kaos"`, `"super_kaos"` or `"spin_race"`. If None, the game is taken
            from the first run folder or weights file among the policies.
        versus: The runs of a second training method to compare with, in the same form as `policy`.
        quick: Whether to play only a tenth of the games. The confidence intervals are then about
            three times as wide.
        version: The suite version that you expect. The call fails if this release of kaos-env has
            another version.
        seed: The random seed. The same version and seed give the same result. If None, a random
            seed is chosen and recorded in the result.
        workers: The number of local worker processes. If None, it is chosen from the available
            cores.
        scheduler: The address of a Dask scheduler. If given, the work runs on that cluster instead
            of in local processes, with the same result. It cannot be combined with `workers`.
        progress: Whether to show a progress bar on standard error, if that is a terminal.

    Returns:
        A `Suite` with the overall score, the worst scenario and a row for each scenario.

    Raises:
        ValueError: If `version` is not supported, if `policy` or `versus` lists the same policy
            twice, or if a policy cannot play one of the scenarios.
    """
    seed, main_runs = resolve_seed(seed), _as_runs("policy", policy)
    entries = [*main_runs, *([] if versus is None else _as_runs("versus", versus))]
    game_name = choose_setup(game, entries, ()).game.name
    if type(version) is not int or version != VERSION:
        raise ValueError(
            f"the suite has no version {short_repr(version)}; this release has {VERSION}"
        )
    spec = SUITES[first_version(game_name)]
    games, scenarios = spec.quick_games if quick else spec.games, spec.scenarios
    adapted = [_load_for_scenarios(entry, scenarios, game_name) for entry in entries]
    policies = [per_scenario[0] for per_scenario in adapted]
    _check_no_duplicates(policies[: len(main_runs)])
    _check_no_duplicates(policies[len(main_runs) :])
    names = distinct_names(policies)
    jobs = [
        partial(
            play_and_count_answers,
            {name: player},
            partial(_play, player, scenario, game_name, games, _scenario_seed(seed, number)),
        )
        for name, per_scenario in zip(names, adapted, strict=True)
        for number, (player, scenario) in enumerate(zip(per_scenario, scenarios, strict=True))
    ]
    with (
        Workers(workers, scheduler) as pool,
        progress_bar("Playing", len(jobs), progress) as advance,
    ):
        pool.check(policies, len(jobs))
        matches, answer_counts = zip(*pool.map(jobs, advance), strict=True)
    rows = iter(matches)
    runs = [
        View(policy=name, weights_sha256=weights_hash(run), rows=[next(rows) for _ in scenarios])
        for name, run in zip(names, policies, strict=True)
    ]
    methods = runs[: len(main_runs)], runs[len(main_runs) :]
    notes = [*_network_warnings(policies, first_version(game_name)), *answer_notes(answer_counts)]
    for note in notes:
        warnings.warn(note, stacklevel=2)
    metadata = View(
        game=game_name, suite_version=version, quick=bool(quick), games=games, seed=seed
    )
    metadata.update(warnings=notes, version=__version__)
    return Suite(metadata, *methods)


def _as_runs(argument: str, value: Any) -> Sequence[PolicyLike]:
    """Return `value` as a list of policies. `argument` is its name, for the error message."""
    runs = value if isinstance(value, list | tuple) else [value]
    if not 1 <= len(runs) <= MAX_RUNS:
        raise ValueError(f"{argument} must list 1 to {MAX_RUNS} runs; got {len(runs)}")
    return runs


def _check_no_duplicates(runs: Sequence[Policy]) -> None:
    """Raise `ValueError` if a training method's runs include the same policy twice.

    A run that counted twice would make the method's confidence intervals too narrow.
    """
    runs_by_key: dict[object, Policy] = {}
    for run in runs:
        key: object = policy_name(run) if isinstance(run, Bot | RandomPolicy) else id(run)
        if isinstance(run, BaseNetwork):
            key = run.fingerprint()
        if key in runs_by_key:
            both = f"{policy_name(runs_by_key[key])} and {policy_name(run)}"
            raise ValueError(f"{both} are the same policy; list each run only once")
        runs_by_key[key] = run


def _load_for_scenarios(
    entry: PolicyLike, scenarios: Sequence[Scenario], game: str
) -> list[Policy]:
    """Load the policy once for each scenario, adapted to that scenario's rules."""
    players = []
    for scenario in scenarios:
        try:
            players.append(as_policy(entry, scenario.game(game)))
        except ValueError as error:
            where = f" (in the scenario {scenario.name})" * bool(players)
            raise ValueError(f"{error}{where}") from None
    return players


def _scenario_seed(seed: int, number: int) -> int:
    """Return the seed of scenario `number`. Every policy uses it, and so gets the same deals."""
    return int(np.random.SeedSequence(seed, spawn_key=(1, number)).generate_state(1, np.uint64)[0])


def _play(player: Policy, scenario: Scenario, game_name: str, games: int, seed: int) -> View:
    """Play one scenario, and return its result row.

    In some scenarios `player` has several seats. A win in any of those seats counts.
    """
    game = scenario.game(game_name)
    loaded = {n: player if n == ITSELF else load_rival(n, game) for n in set(scenario.rivals)}
    lineup = [loaded[name] for name in scenario.rivals]
    outcomes = play_match(player, lineup if len(loaded) > 1 else lineup[0], game, games, seed)
    is_policy_seat = np.array([True, *(name == ITSELF for name in scenario.rivals)])
    decided = outcomes[outcomes["winner"] >= 0]
    wins = int(is_policy_seat[(decided["winner"] - decided["seat"]) % game.num_players].sum())
    truncated, seat_share = games - len(decided), float(is_policy_seat.mean())
    return View(
        scenario=scenario.name,
        rivals=list(scenario.rivals),
        settings=changed_settings(game) | {"num_players": game.num_players},
        games=games,
        wins=wins,
        win_rate=wins / games,
        seat_share=seat_share,
        fair_share=fair_share_stats(wins, games, truncated, seat_share)["fair_share"],
        truncated=truncated,
    )


def _network_warnings(players: Sequence[Policy], game: str) -> Iterator[str]:
    """Yield a warning for each reason why a network's score could be misleading."""
    hashes = {name: held_out(game, name).sha256 for name in HELD_OUT[game]}
    for network in (player for player in players if isinstance(player, BaseNetwork)):
        changed = changed_settings(network.trained_on)
        if rules := [key for key in changed if is_rule(key) and key != "num_players"]:
            yield (
                f"{network.name} was trained with non-default {', '.join(rules)}, but the suite "
                "uses the same settings for every policy."
            )
        searched_text = f"{network.sha256} {_run_folder_text(network)}"
        if leaked := [
            n
            for n, digest in hashes.items()
            if digest in searched_text or held_out_file_name(game, n) in searched_text
        ]:
            yield (
                f"{network.name} was trained against, fine-tuned from or copied from "
                f"{', '.join(leaked)}, which is held out for the suite."
            )


def _run_folder_text(network: BaseNetwork) -> str:
    """Return the run folder's list of opponents and its config, as one text.

    The result is "" if the network has no run folder with these two files.
    """
    path = user_path(split_name(network.name)[0])
    with suppress(OSError):
        folder = path.parent if path.is_file() else path
        files = folder / OPPONENTS_FILE, folder / CONFIG_FILE
        return " ".join(file.read_text("utf-8", errors="replace") for file in files)
    return ""
