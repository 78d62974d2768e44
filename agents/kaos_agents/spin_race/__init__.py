"""The agents of the spinning-top race. Users load them by name with `kaos_agents.load`."""

from ._roster import SPIN_RACE
