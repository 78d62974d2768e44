"""Version 1 of Kaos and Super Kaos: the same games, with longer observations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_env._core import Actions, BatchArrays, Flags, Records, engine
from kaos_env._jit import Span, kernel
from kaos_env.stored import picklable

from ._cards import REDEALS, Variant
from ._game import Kaos, SuperKaos
from ._observation import Observations, decode
from ._observation_v1 import LAYOUT, observe, write_added_fields
from ._resample_swaps import resample
from ._rules import Rules, clear_events, deal, play, potential, resolve
from ._settings import BONUS_SETTINGS


@kernel
def _resample(
    games: Records, rules: Rules, observations: Observations, scratch: Any
) -> tuple[int, int]:
    return engine.resample_games(resample, observe, games, rules, observations, scratch)


@kernel
def _observe_games(arrays: BatchArrays, where: Flags) -> None:
    engine.observe_games(clear_events, observe, arrays, where)


@kernel
def _step(arrays: BatchArrays, actions: Actions, active: Flags, span: Span) -> None:
    engine.step_games(
        deal, clear_events, resolve, play, potential, observe, arrays, actions, active, span
    )


@picklable
class KaosV1(Kaos):
    """Kaos, in which a seat also observes the rivals' last swaps and the rule settings."""

    name = "kaos_v1"
    layout = LAYOUT
    kernels = Kaos.kernels._replace(
        resample=_resample, observe=_observe_games, step=_step, added_fields=write_added_fields
    )

    def observed_settings(self, observation: NDArray[np.float32]) -> dict[str, Any]:
        return super().observed_settings(observation) | {
            "redeal": self.decode(observation).rules.redeal
        }

    def decode(self, observation: NDArray[np.float32]) -> View:
        view = decode(observation, LAYOUT)
        if not 0 <= view.redeal < len(REDEALS):
            raise ValueError("the observation's redeal is invalid; has it been normalised?")
        keys = "ticks_per_round", "sand_spread", *BONUS_SETTINGS * view.bonus_rules
        vars(view)["rules"] = View({key: view[key] for key in keys}, redeal=REDEALS[view.redeal])
        return view

    def _variant_for(self, view: View | None) -> Variant:
        """Return the rules that the view itself states."""
        stated = {key: view[key] for key in Variant._fields if view and key in view}
        return super()._variant_for(view)._replace(**stated)


@picklable
class SuperKaosV1(KaosV1, SuperKaos):
    """Super Kaos, with the observations of `KaosV1`."""

    name = "super_kaos_v1"
