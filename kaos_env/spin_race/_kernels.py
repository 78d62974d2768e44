"""The rules and the observation, put into the engine's templates."""

import numpy as np
from numpy.typing import NDArray

from kaos_env._engine import Arrays, Flags, Games, deal_games, first_refused, show_games, step_games
from kaos_env._game import Kernels
from kaos_env._jit import kernel
from kaos_env._threads import Work, all_done
from kaos_env.spin_race._observation import observe
from kaos_env.spin_race._rules import clear_events, deal, play, potential, resolve
from kaos_env.spin_race._terms import Rules


@kernel
def _deal(games: Games, rules: Rules) -> None:
    deal_games(deal, games, rules)


def _refresh(games: Games, rules: Rules) -> None:
    """The record keeps nothing that follows from the position."""


@kernel
def _show(arrays: Arrays, where: Flags) -> None:
    show_games(clear_events, observe, arrays, where)


@kernel
def _first_refused(games: Games, actions: NDArray[np.int64], active: Flags) -> int:
    return first_refused(resolve, games, actions, active)


@kernel
def _step(
    arrays: Arrays, actions: NDArray[np.int64], active: Flags, work: Work, thread: int
) -> bool:
    step_games(
        deal, clear_events, resolve, play, potential, observe, arrays, actions, active, work, thread
    )
    return all_done(work, thread)


KERNELS = Kernels(_deal, _refresh, _show, _first_refused, _step)
