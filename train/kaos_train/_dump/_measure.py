"""`dump_report`: checks what is asked, and runs the three measurements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kaos_env._policy import Pool, policy_name, weights_hash
from kaos_env._registry import make_game
from kaos_train._dump._hands import PICTURE_CARDS
from kaos_train._dump._played import play_games
from kaos_train._dump._positions import fixed_positions
from kaos_train._dump._report import DumpReport, ticks_shown
from kaos_train._dump._rollouts import ARMS, TRIAL, try_positions
from kaos_train._match import check_count
from kaos_train._policies import PolicyLike, as_policy, everyone_at, seated
from kaos_train._report import fixed_seed
from kaos_train._setup import Setup, choose_setup, keyword_assignments, provenance
from kaos_train._tables import progress_bar

GAME = "super_kaos"
AGAINST = "timed"
GAMES = 10_000
POSITIONS = 1_000
ROLLOUTS = 2

MOST_GAMES = 200_000
MOST_POSITIONS = 20_000
MOST_PAIRS = 200_000
"""In a cell. These limits keep the raw rows within a few GB."""


def dump_report(
    policy: PolicyLike,
    game: str | Setup = GAME,
    *,
    against: PolicyLike | Pool | Sequence[PolicyLike] = AGAINST,
    games: int = GAMES,
    positions: int = POSITIONS,
    rollouts: int = ROLLOUTS,
    win_rates: bool = False,
    seed: int | None = 0,
    progress: bool = False,
    **settings: Any,
) -> DumpReport:
    """Find when a policy dumps its bonus set, and what dumping is worth at each tick.

    The policy plays `games` games in one seat, with `against` in the others: a policy, a `Pool`
    or a list of N-1. It is then shown `positions` fixed positions for each count of picture cards,
    at each number of ticks left, and `rollouts` pairs are played from each, dump against hold.
    With `win_rates` these go on to the game's end, which takes many times as long.
    A count of 0 leaves its part out.
    """
    games, seed = check_count("games", games, 0, MOST_GAMES), fixed_seed(seed)
    positions = check_count("positions", positions, 0, MOST_POSITIONS)
    rollouts = check_count("rollouts", rollouts, 0, MOST_PAIRS // positions) if positions else 0
    if not (games or positions):
        raise ValueError("games and positions are both 0, which leaves nothing to measure")
    if win_rates and not rollouts:
        raise ValueError("win rates come from the rollouts; give positions and rollouts above 0")
    setup = choose_setup(game, [policy], keyword_assignments(settings)).for_measuring()
    rules = make_game(setup.game, setup.settings)
    if not getattr(rules, "bonus_rules", False):
        raise ValueError(f"{rules.title} has no bonus sets, so nothing to dump; give {GAME}")

    player, opponents = as_policy(policy, setup), seated(against, setup)
    rivals = everyone_at([opponents])
    facts = {
        "policy": policy_name(player),
        "weights_sha256": weights_hash(player),
        "against": " + ".join(map(policy_name, rivals)),
        "against_sha256": list(map(weights_hash, rivals)),
        **provenance(setup, seed, [player, *rivals]),
        "games": games,
        "positions": positions,
        "positions_sha256": None,
        "rollouts": rollouts,
        "win_rates": bool(win_rates),
    }
    with progress_bar("Playing games", games, progress) as advance:
        decisions, facts["truncated"] = play_games(player, rules, opponents, games, seed, advance)
    trials = np.zeros((0, 1, len(PICTURE_CARDS)), TRIAL)
    if positions:
        fixed = fixed_positions(rules, positions)
        facts["positions_sha256"] = fixed.sha256
        ticks = ticks_shown(facts["settings"]["ticks_per_round"])
        cap = max(rules.max_cycles, 2 * max(ticks) + rules.num_players)  # a rollout ends its round
        rolled = make_game(setup.game, {**setup.settings, "max_cycles": cap})
        with progress_bar("Trying positions", len(ticks) * max(rollouts, 1), progress) as advance:
            trials = try_positions(
                player, rolled, opponents, fixed, ticks, rollouts, win_rates, seed, advance
            )
    facts["truncated_rollouts"] = sum(int(trials[f"{arm}_truncated"].sum()) for arm in ARMS)
    return DumpReport(facts, decisions, trials)
