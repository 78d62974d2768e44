"""The agents of the spinning-top race. Users reach them through `kaos_agents.load`."""

from ._roster import SPIN_RACE
