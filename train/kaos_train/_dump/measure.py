"""`dump_report`: checks what is asked, and runs the three measurements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kaos_env._base import fixed_seed
from kaos_env._play import Pool, policies_at, policy_name, weights_hash
from kaos_env.kaos import SuperKaos
from kaos_train._config import Setup, measuring_setup
from kaos_train._eval import PolicyLike, as_policy, check_count, seated
from kaos_train._reports import progress_bar, provenance

from .cells import ticks_shown
from .hands import penalty_cards
from .played import play_games
from .positions import fixed_positions
from .report import DumpReport
from .rollouts import ARMS, TRIAL, try_positions

GAME = "super_kaos"
AGAINST = "timed"
GAMES = 10_000
POSITIONS = 1_000
ROLLOUTS = 2

MAX_GAMES = 200_000
MAX_POSITIONS = 20_000
MAX_PAIRS = 200_000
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
    """Find when a policy dumps its bonus set, and what dumping gains at each tick.

    Args:
        policy: An object with `act`, a name, a run folder or a weights file.
        game: A game with bonus sets.
        against: For the other seats: a policy, a `Pool` or a list of N-1 policies.
        games: Whole games in which its dumps are counted. 0 leaves them out.
        positions: Fixed positions for each count of picture cards, shown at each tick; or 0.
        rollouts: Pairs of rollouts, dump against hold, from each position and tick; or 0.
        win_rates: Whether rollouts go on to the game's end, which takes many times as long.
        seed: One seed, one result. None draws one, which the result records.
        progress: Whether to show a progress bar.
        **settings: The game's settings. They overrule those that a run brings.
    """
    games, seed = check_count("games", games, 0, MAX_GAMES), fixed_seed(seed)
    positions = check_count("positions", positions, 0, MAX_POSITIONS)
    rollouts = check_count("rollouts", rollouts, 0, MAX_PAIRS // positions) if positions else 0
    if not (games or positions):
        raise ValueError("games and positions are both 0, which leaves nothing to measure")
    if win_rates and not rollouts:
        raise ValueError("win rates come from the rollouts; give positions and rollouts above 0")
    setup = measuring_setup(game, [policy], settings)
    rules = setup.game
    if not isinstance(rules, SuperKaos):
        raise ValueError(f"{rules.title} has no bonus sets, so nothing to dump; give {GAME}")
    if not (cards := penalty_cards(rules.variant)):
        raise ValueError(
            "bonus_from is 1, so no bonus set costs the penalty and there is nothing to dump; "
            "give 2 or more"
        )

    player, opponents = as_policy(policy, setup.game), seated(against, setup.game)
    rivals = policies_at([opponents])
    metadata = {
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
        decisions, metadata["truncated"] = play_games(
            player, rules, opponents, games, seed, advance
        )
    trials = np.zeros((0, 1, len(cards)), TRIAL)
    if positions:
        fixed = fixed_positions(rules, positions)
        metadata["positions_sha256"] = fixed.sha256
        ticks = ticks_shown(metadata["settings"]["ticks_per_round"])
        cap = max(rules.max_cycles, 2 * max(ticks) + rules.num_players)  # a rollout ends its round
        rolled = rules.with_settings({"max_cycles": cap})
        with progress_bar("Trying positions", len(ticks) * max(rollouts, 1), progress) as advance:
            trials = try_positions(
                player, rolled, opponents, fixed, ticks, rollouts, win_rates, seed, advance
            )
    metadata["truncated_rollouts"] = sum(int(trials[f"{arm}_truncated"].sum()) for arm in ARMS)
    return DumpReport(metadata, decisions, trials)
