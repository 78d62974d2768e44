"""When a policy gives up its bonus set to escape the penalty, and when it should."""

from .measure import AGAINST, GAME, GAMES, POSITIONS, ROLLOUTS, dump_report
