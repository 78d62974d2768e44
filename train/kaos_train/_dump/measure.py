"""`dump_report`: checks what is asked, and runs the measurements."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, overload

import numpy as np

from kaos_agents._core import Shipped
from kaos_env._base import View, fixed_seed
from kaos_env._core import Game
from kaos_env._play import Opponents, Policy, Pool, policies_at, policy_name, weights_hash
from kaos_env.kaos import SuperKaos
from kaos_train._config import Setup, measuring_setup
from kaos_train._eval import (
    PolicyLike,
    answer_notes,
    as_policy,
    check_count,
    counting_answers,
    distinct_names,
    refusing_unreadable,
    seated,
    truncations,
)
from kaos_train._reports import progress_bar, provenance

from . import timing
from .cells import early_and_late, ticks_shown
from .clocks import clock_test
from .comparison import DumpComparison
from .hands import penalty_cards
from .played import DECISION, play_games
from .positions import Positions, fixed_positions
from .report import DumpReport
from .rollouts import ARMS, TRIAL, try_positions

GAME = "super_kaos"
AGAINST = Shipped("timed")
GAMES = 10_000
POSITIONS = 1_000
ROLLOUTS = 2

MAX_GAMES = 200_000
MAX_POSITIONS = 20_000
MAX_PAIRS = 200_000
"""In a cell. These limits keep the raw rows within a few GB."""
MAX_POLICIES = 10
"""Each has a colour of its own in the picture."""
Several: TypeAlias = list[Any] | tuple[PolicyLike, ...] | Mapping[str, PolicyLike]


@overload
def dump_report(policy: PolicyLike, game: str | Setup = ..., **options: Any) -> DumpReport: ...
@overload
def dump_report(policy: Several, game: str | Setup = ..., **options: Any) -> DumpComparison: ...
def dump_report(
    policy: PolicyLike | Several,
    game: str | Setup = GAME,
    *,
    against: PolicyLike | Pool | Sequence[PolicyLike] = AGAINST,
    games: int = GAMES,
    positions: int = POSITIONS,
    rollouts: int = ROLLOUTS,
    win_rates: bool = False,
    timing_test: bool = True,
    clock_games: int = 0,
    clock_from: int | None = None,
    seed: int | None = 0,
    progress: bool = False,
    **settings: Any,
) -> DumpReport | DumpComparison:
    """Test whether a policy has learned when to dump its bonus set, and show how it dumps.

    Args:
        policy: An object with `act`, a name, a run folder or a weights file. A list of them, or
            a mapping from names of your choice, gives one result with a report for each.
        game: A game with bonus sets.
        against: For the other seats: a policy, a `Pool` or a list of N-1 policies.
        games: Whole games for the timing test, in which its dumps are also counted; or 0.
        positions: Fixed positions for each count of picture cards, shown at each tick; or 0.
        rollouts: Pairs of rollouts, dump against hold, from each position and tick; or 0.
        win_rates: Whether rollouts go on to the game's end, which takes many times as long.
        timing_test: False leaves the test out, and still counts the dumps in the games.
        clock_games: Games for each clock of the clock test, which is left out by default.
        clock_from: The fewest picture cards with which a clock binds. By default it binds only
            one card short of the bonus.
        seed: One seed, one result. None draws one, which the result records.
        progress: Whether to show a progress bar.
        **settings: The game's settings. They overrule those that a run brings.
    """
    games, seed = check_count("games", games, 0, MAX_GAMES), fixed_seed(seed)
    positions = check_count("positions", positions, 0, MAX_POSITIONS)
    rollouts = check_count("rollouts", rollouts, 0, MAX_PAIRS // positions) if positions else 0
    clock_games = check_count("clock_games", clock_games, 0, MAX_GAMES)
    if not (games or positions or clock_games):
        raise ValueError("games and positions are both 0, which leaves nothing to measure")
    if clock_from is not None and not clock_games:
        raise ValueError("clock_from is for the clock test; give clock_games above 0")
    if win_rates and not rollouts:
        raise ValueError("win rates come from the rollouts; give positions and rollouts above 0")
    several = isinstance(policy, list | tuple | Mapping)
    given: Any = policy if several else [policy]
    entries = list(given.values() if isinstance(given, Mapping) else given)
    if not 1 <= len(entries) <= MAX_POLICIES:
        raise ValueError(f"a dump report takes 1 to {MAX_POLICIES} policies, not {len(entries)}")
    setup = measuring_setup(game, entries, settings)
    rules = with_a_dilemma(setup.game)
    most = penalty_cards(rules.variant)[-1]
    bound = check_count("clock_from", most if clock_from is None else clock_from, 1, most)

    players, opponents = [as_policy(entry, rules) for entry in entries], seated(against, rules)
    names = list(map(str, given)) if isinstance(given, Mapping) else distinct_names(players)
    rivals, ticks = policies_at([opponents]), rules.dump_settings()["ticks_per_round"]
    shared = {
        "against": " + ".join(map(policy_name, rivals)),
        "against_sha256": list(map(weights_hash, rivals)),
        **provenance(setup, seed, [*players, *rivals]),
        "games": games,
        "positions": positions,
        "positions_sha256": None,
        "rollouts": rollouts,
        "win_rates": bool(win_rates),
        "clock_games": clock_games,
        **early_and_late(ticks, rules.variant.sand_spread),
    }
    fixed = fixed_positions(rules, positions) if positions else None
    reports = []
    for name, player in zip(names, players, strict=True):
        facts = View(policy=name, weights_sha256=weights_hash(player), **shared)
        measure = partial(_measure, player, rules, opponents, facts, fixed, timing_test, bound)
        with refusing_unreadable(player, *rivals):
            report, answers = counting_answers({name: player}, partial(measure, progress))
        report.facts["warnings"] = [*facts.warnings, *answer_notes([answers])]
        reports.append(report)
    return DumpComparison(reports) if several else reports[0]


def has_a_dilemma(game: Game) -> bool:
    """Whether the game has sets that cost the penalty."""
    return isinstance(game, SuperKaos) and bool(penalty_cards(game.variant))


def with_a_dilemma(game: Game) -> SuperKaos:
    """The game, if `has_a_dilemma`. Otherwise it raises, with the cause."""
    if not isinstance(game, SuperKaos):
        raise ValueError(f"{game.title} has no bonus sets, so nothing to dump; give {GAME}")
    if not has_a_dilemma(game):
        raise ValueError(
            "bonus_from is 1, so no bonus set costs the penalty and there is nothing to dump; "
            "give 2 or more"
        )
    return game


def _measure(
    player: Policy,
    game: SuperKaos,
    opponents: Opponents,
    facts: View,
    fixed: Positions | None,
    tests_timing: bool,
    clock_from: int,
    progress: bool,
) -> DumpReport:
    seed, ticks = facts.seed, ticks_shown(facts.settings["ticks_per_round"])
    decisions, trials = np.zeros(0, DECISION), np.zeros((0, 1, 0), TRIAL)
    timed, clocked, facts["truncated"] = None, None, 0
    if facts.games and tests_timing:
        with progress_bar("Testing the timing", 2 * facts.games, progress) as advance:
            decisions, timed = timing.timing_test(
                player, game, opponents, facts.games, seed, advance, facts.against == AGAINST
            )
        facts["truncated"] = timed.true_time.truncated
    elif facts.games:
        with progress_bar("Playing games", facts.games, progress) as advance:
            decisions, outcomes = play_games(player, game, opponents, facts.games, seed, advance)
        facts["truncated"] = truncations(outcomes)
    if fixed:
        facts["positions_sha256"] = fixed.sha256
        cap = max(game.max_cycles, 2 * max(ticks) + game.num_players)  # a rollout ends its round
        rolled, pairs = game.with_settings({"max_cycles": cap}), facts.rollouts
        with progress_bar("Trying positions", len(ticks) * max(pairs, 1), progress) as advance:
            trials = try_positions(
                player, rolled, opponents, fixed, ticks, pairs, facts.win_rates, seed, advance
            )
    facts["truncated_rollouts"] = sum(int(trials[f"{arm}_truncated"].sum()) for arm in ARMS)
    if games := facts.clock_games:
        with progress_bar("Following clocks", games * (len(ticks) + 2), progress) as advance:
            clocked = clock_test(player, game, opponents, ticks, clock_from, games, seed, advance)
    return DumpReport(facts, decisions, trials, timed, clocked)
