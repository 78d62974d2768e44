"""The agents of the race."""

from kaos_agents._roster import Roster
from kaos_agents.spin_race._lookahead import Lookahead
from kaos_agents.spin_race._optimal import Optimal
from kaos_env._game import Game
from kaos_env._policy import Policy, RandomPolicy


def _training_bots(game: Game) -> list[tuple[Policy, float]]:
    """`optimal` is left out, so that it stays a judge that no learner has met."""
    lookahead = Lookahead(game, Lookahead.Parameters())
    lookahead.name = "lookahead"
    return [(lookahead, 4.0), (RandomPolicy(), 1.0)]


SPIN_RACE = Roster(
    bots={"lookahead": Lookahead, "optimal": Optimal},
    yardsticks=("random", "lookahead"),
    training_bots=_training_bots,
)
