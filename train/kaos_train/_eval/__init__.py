"""Win rates: matches, `evaluate`, `tournament` and ratings."""

from .cross_play import TOURNAMENT_GAMES, tournament
from .evaluation import EVALUATION_GAMES, UNTRAINED_SEED, evaluate
from .match import (
    Outcomes,
    check_count,
    check_games,
    game_rows,
    match_summary,
    outcomes_at,
    play_match,
    share_figures,
    shares_of,
    truncations,
    wins,
    won,
)
from .policies import Opponent, PolicyLike, as_list, as_policy, distinct_names, seated
from .unreadable import answer_notes, counting_answers, refusing_unreadable
