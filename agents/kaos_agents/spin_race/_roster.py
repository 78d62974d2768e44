"""The bots and training opponents of the spinning-top race."""

from kaos_agents._core import Roster, Shipped
from kaos_env._core import Game
from kaos_env._play import Policy, RandomPolicy

from ._lookahead import Lookahead
from ._optimal import Optimal


def _training_bots(game: Game) -> list[tuple[Policy, float]]:
    """Return the league's bots with their sampling weights. `optimal` is held out for testing."""
    lookahead = Lookahead(game, Lookahead.Parameters())
    lookahead.name = "lookahead"
    return [(lookahead, 4.0), (RandomPolicy(), 1.0)]


SPIN_RACE = Roster(
    bots={"lookahead": Lookahead, "optimal": Optimal},
    baselines=(Shipped("random"), Shipped("lookahead")),
    training_bots=_training_bots,
    round_ended=lambda batch: batch.events["score"][:, 0] >= 0,  # it is -1 unless there was a spin
)
