"""`dump_report`, which validates its arguments and runs the measurements."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, overload

import numpy as np

from kaos_agents._core import Shipped
from kaos_agents.kaos import penalty_card_counts
from kaos_env._base import View, resolve_seed
from kaos_env._core import Game
from kaos_env._play import Opponents, Policy, Pool, flatten_policies, policy_name, weights_hash
from kaos_env.kaos import SuperKaos
from kaos_train._config import (
    ReplayPaths,
    ReplaySet,
    Setup,
    evaluation_setup,
    keyword_assignments,
    load_replays,
)
from kaos_train._eval import (
    PolicyLike,
    answer_notes,
    as_policy,
    check_count,
    distinct_names,
    load_opponent,
    play_and_count_answers,
    reject_unreadable,
    truncations,
)
from kaos_train._reports import progress_bar, provenance

from . import timing
from .cells import early_and_late_thresholds, ticks_shown
from .clocks import clock_test
from .comparison import DumpComparison
from .played import DECISION, play_games
from .positions import Positions, fixed_positions
from .replayed import replay_reports
from .report import DumpReport
from .rollouts import ARMS, TRIAL, run_trials

# The defaults of `dump_report`, which the command line shares.
GAME = "super_kaos"
AGAINST = Shipped("timed")
GAMES = 10_000
POSITIONS = 1_000
ROLLOUTS = 2

# These three limits keep the raw data within a few GB.
MAX_GAMES = 200_000
MAX_POSITIONS = 20_000
MAX_PAIRS = 200_000
"""The limit on `positions * rollouts`."""
MAX_POLICIES = 10
"""The plots have this many distinct colours, and use one for each policy."""
PolicyCollection: TypeAlias = list[Any] | tuple[PolicyLike, ...] | Mapping[str, PolicyLike]


@overload
def dump_report(
    policy: PolicyLike, game: str | Setup = ..., *, replays: None = ..., **options: Any
) -> DumpReport: ...
@overload
def dump_report(
    policy: PolicyCollection, game: str | Setup = ..., **options: Any
) -> DumpComparison: ...
@overload
def dump_report(
    policy: PolicyLike | PolicyCollection | None = ...,
    game: str | Setup = ...,
    *,
    replays: ReplayPaths | ReplaySet,
    **options: Any,
) -> DumpComparison: ...
def dump_report(
    policy: PolicyLike | PolicyCollection | None = None,
    game: str | Setup = GAME,
    *,
    replays: ReplayPaths | ReplaySet | None = None,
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
    """Test whether a Super Kaos policy has learned when to dump its bonus set.

    A *penalty hand* has a bonus set and too few picture cards for the bonus (1 to 3 by default), so
    it would cost the penalty if the time ran out. To *dump* is to make an offer that would leave
    such a hand without a bonus set. To *hold* is to keep the set.

    The verdict comes from the *timing test*, which changes only the time in the policy's
    observation. To pass, the policy must meet two conditions:

    1. Given the same hand, it dumps more often when it is shown the last tick than when it is shown
       an early tick.
    2. It wins fewer games when it is shown a wrong time.

    The report also gives the dump rates in the played games and in the *fixed positions*. These are
    prepared positions with a penalty hand, and are the same for every policy. Rollouts from them
    measure how much a dump gains over a hold.

    Args:
        policy: The policy to test. It can be an object with an `act` method, the name of a
            built-in policy, a run folder or a weights file. To compare up to 10 policies, give a
            list of them or a mapping from names to policies. With `replays`, it can be left out.
        game: The name of a game that has bonus sets.
        replays: A replay file, a folder of them, or a list of either. The result then also has the
            reports `"people"`, `"people with hints"` and, for each agent that played, one such as
            `"timed in the replays"`. They count the dumps in those games, except in defaults that
            were played for someone who was away, and have no timing test. The replays must have the
            same rules, which `policy` then plays too. `game` and `settings` select among them.
        against: The opponents in the other seats. Give one policy, a `Pool`, or a list with a
            policy for each of the other seats. The default is the bot `timed`.
        games: The number of complete games in which dumps are counted. The timing test plays them
            twice, once with the true time and once with a wrong time. 0 skips these games and the
            timing test.
        positions: How many fixed positions to test for each picture-card count. Under the default
            rules, that many positions are tested with 1, with 2 and with 3 picture cards. Each
            position is shown at every tick of the round. If a round has more than 16 ticks, at most
            16 of them are used. 0 skips the positions and the rollouts.
        rollouts: The number of rollout pairs for each position and number of ticks left. One
            rollout of a pair starts with a dump, and the other with a hold. 0 skips the rollouts.
        win_rates: Whether the rollouts continue to the end of the game and measure win rates,
            which takes many times as long. By default they stop at the end of the round.
        timing_test: Whether to run the timing test. If False, the report still counts the dumps in
            the played games, but gives no verdict.
        clock_games: The number of games for each clock in the *clock test*. *Clock d* forces the
            policy to hold until d ticks are left, and then to dump. The test measures the win rate
            under each clock. The default of 0 skips the test.
        clock_from: The clocks apply to penalty hands with at least this many picture cards. By
            default, they apply only to hands that are one picture card short of the bonus.
        seed: The random seed. The same seed gives the same result. With None, a seed is sampled
            and recorded in the result.
        progress: Whether to show progress bars.
        **settings: The game's settings. They override the settings stored with a run folder or a
            weights file.

    Returns:
        A `DumpReport` for a single policy. For a list, a mapping or `replays`, a `DumpComparison`
        that contains one report per policy.

    Raises:
        ValueError: If no hand can cost the penalty in this game, if a count is out of range, or if
            the arguments leave nothing to measure.
    """
    games, seed = check_count("games", games, 0, MAX_GAMES), resolve_seed(seed)
    positions = check_count("positions", positions, 0, MAX_POSITIONS)
    rollouts = check_count("rollouts", rollouts, 0, MAX_PAIRS // positions) if positions else 0
    clock_games = check_count("clock_games", clock_games, 0, MAX_GAMES)
    if not (games or positions or clock_games):
        raise ValueError(
            "there is nothing to measure; give games, positions or clock_games above 0"
        )
    if clock_from is not None and not clock_games:
        raise ValueError("clock_from applies only to the clock test; give clock_games above 0")
    if win_rates and not rollouts:
        raise ValueError("win rates come from the rollouts; give positions and rollouts above 0")
    is_collection = isinstance(policy, list | tuple | Mapping)
    policies: Any = policy if is_collection else [] if policy is None else [policy]
    entries = list(policies.values() if isinstance(policies, Mapping) else policies)
    if not (replays is None) <= len(entries) <= MAX_POLICIES:
        problem = f"a dump report takes 1 to {MAX_POLICIES} policies, not {len(entries)}"
        raise ValueError(problem if entries else f"{problem}; give a policy or replays")
    if not (replays is None or isinstance(replays, ReplaySet)):
        replays = load_replays(replays, str(game), keyword_assignments(settings))
    setup = replays.setup if replays else evaluation_setup(game, entries, settings)
    super_kaos = check_has_penalty_hands(setup.game)
    max_cards = penalty_card_counts(super_kaos.variant)[-1]
    min_cards = check_count(
        "clock_from", max_cards if clock_from is None else clock_from, 1, max_cards
    )

    loaded = [as_policy(entry, super_kaos) for entry in entries]
    opponents = load_opponent(against, super_kaos)
    names = list(map(str, policies)) if isinstance(policies, Mapping) else distinct_names(loaded)
    opponent_policies = flatten_policies([opponents])
    ticks = super_kaos.dump_settings()["ticks_per_round"]
    common_facts: dict[str, Any] = {
        "against": " + ".join(map(policy_name, opponent_policies)),
        "against_sha256": list(map(weights_hash, opponent_policies)),
        **provenance(setup, seed, [*loaded, *opponent_policies]),
        "games": games,
        "positions": positions,
        "positions_sha256": None,
        "rollouts": rollouts,
        "win_rates": bool(win_rates),
        "clock_games": clock_games,
        **early_and_late_thresholds(ticks, super_kaos.variant.sand_spread),
    }
    from_replays = []
    if replays:
        common_facts["warnings"] = [*common_facts["warnings"], *replays.notes]
        from_replays = replay_reports(replays, common_facts)
    if (count := len(entries) + len(from_replays)) > MAX_POLICIES:
        raise ValueError(
            f"a dump report compares at most {MAX_POLICIES} players, but the policies and the "
            f"players in the replays are {count}; give fewer of either"
        )
    position_set = fixed_positions(super_kaos, positions) if positions and entries else None
    reports = []
    for name, tested_policy in zip(names, loaded, strict=True):
        facts = View(policy=name, weights_sha256=weights_hash(tested_policy), **common_facts)
        measure = partial(
            _measure,
            tested_policy,
            super_kaos,
            opponents,
            facts,
            position_set,
            timing_test,
            min_cards,
        )
        players = [tested_policy, *opponent_policies]
        by_name = dict(zip(distinct_names(players)[1:], opponent_policies, strict=True))
        by_name[name] = tested_policy
        with reject_unreadable(*players):
            report, answer_counts = play_and_count_answers(by_name, partial(measure, progress))
        report.facts["warnings"] = [*facts.warnings, *answer_notes([answer_counts])]
        reports.append(report)
    return DumpComparison([*reports, *from_replays]) if is_collection or replays else reports[0]


def has_penalty_hands(game: Game) -> bool:
    """Return whether a bonus set can cost the penalty in this game."""
    return isinstance(game, SuperKaos) and bool(penalty_card_counts(game.variant))


def check_has_penalty_hands(game: Game) -> SuperKaos:
    """Return the game if it has penalty hands. Otherwise raise `ValueError` with the reason."""
    if not isinstance(game, SuperKaos):
        raise ValueError(f"{game.title} has no bonus sets, so there is nothing to dump; use {GAME}")
    if not has_penalty_hands(game):
        raise ValueError(
            "bonus_from is 1, so no bonus set costs the penalty and there is nothing to dump; "
            "set bonus_from to 2 or more"
        )
    return game


def _measure(
    policy: Policy,
    game: SuperKaos,
    opponents: Opponents,
    facts: View,
    positions: Positions | None,
    run_timing_test: bool,
    min_cards: int,
    progress: bool,
) -> DumpReport:
    """Run the measurements for one policy, and return its report.

    `facts` is the report's metadata, which says how many games, positions and rollouts to use.
    The hash of the positions and the counts of truncated games and rollouts are added to it.
    The clock test applies to penalty hands with at least `min_cards` picture cards.
    """
    seed, ticks = facts.seed, ticks_shown(facts.settings["ticks_per_round"])
    decisions, trials = np.zeros(0, DECISION), np.zeros((0, 1, 0), TRIAL)
    timing_result, clock_result, facts["truncated"] = None, None, 0
    if facts.games and run_timing_test:
        with progress_bar("Running the timing test", 2 * facts.games, progress) as advance:
            decisions, timing_result = timing.timing_test(
                policy, game, opponents, facts.games, seed, advance, facts.against == AGAINST
            )
        facts["truncated"] = timing_result.true_time.truncated
    elif facts.games:
        with progress_bar("Playing games", facts.games, progress) as advance:
            decisions, outcomes = play_games(policy, game, opponents, facts.games, seed, advance)
        facts["truncated"] = truncations(outcomes)
    if positions:
        facts["positions_sha256"] = positions.sha256
        # Raise the step limit if necessary, so that every rollout can finish its round.
        step_limit = max(game.max_cycles, 2 * max(ticks) + game.num_players)
        rollout_game, pairs = game.with_settings({"max_cycles": step_limit}), facts.rollouts
        with progress_bar("Evaluating positions", len(ticks) * max(pairs, 1), progress) as advance:
            trials = run_trials(
                policy,
                rollout_game,
                opponents,
                positions,
                ticks,
                pairs,
                facts.win_rates,
                seed,
                advance,
            )
    facts["truncated_rollouts"] = sum(int(trials[f"{arm}_truncated"].sum()) for arm in ARMS)
    if games := facts.clock_games:
        with progress_bar("Running the clock test", games * (len(ticks) + 2), progress) as advance:
            clock_result = clock_test(
                policy, game, opponents, ticks, min_cards, games, seed, advance
            )
    return DumpReport(facts, decisions, trials, timing_result, clock_result)
