"""Measurement of win rates: matches, `evaluate`, `tournament` and Elo ratings."""

from .cross_play import TOURNAMENT_GAMES, tournament
from .evaluation import EVALUATION_GAMES, FIRST_EVAL_SEED, evaluate
from .match import (
    Outcomes,
    check_count,
    check_games,
    fair_share_stats,
    fair_share_stats_of_row,
    game_rows,
    match_summary,
    play_match,
    table_outcomes,
    truncations,
    wins,
    won,
)
from .policies import (
    Opponent,
    PolicyLike,
    as_list,
    as_policy,
    as_policy_or_pool,
    distinct_members,
    distinct_names,
    load_opponent,
    numbered_names,
    weights_hashes,
)
from .unreadable import (
    answer_notes,
    play_and_count_answers,
    reject_unreadable,
    winners_after_forfeits,
)
