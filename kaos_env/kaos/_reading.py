"""Observations and offers in the game's own terms, for people and hand-written bots."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._checks import brief, whole_number
from kaos_env._layout import View
from kaos_env.kaos._observation import LAYOUT
from kaos_env.kaos._terms import MOTIFS, NUM_MOTIFS

_BY_MOTIF = "hand", "steps_to_motif", "wanted", "swap_gave", "swap_got"
_BY_RIVAL = "rivals", "rival_pictures", "calls", "accepts", "rival_progress", "revealed"


def decode(observation: NDArray[np.float32]) -> View:
    """The layout's fields, with those by motif in index order and those by rival cut to N - 1."""
    view = LAYOUT.view(observation)
    if sorted(view.motif_order) != list(range(NUM_MOTIFS)):
        raise ValueError("this is no observation as the game gave it; has it been normalised?")
    ranks = [view.motif_order.index(motif) for motif in range(NUM_MOTIFS)]
    for name in _BY_MOTIF:
        view[name] = [view[name][rank] for rank in ranks]
    starts = range(0, len(view.revealed), NUM_MOTIFS)
    view["revealed"] = [[view.revealed[start + rank] for rank in ranks] for start in starts]
    for name in _BY_RIVAL:
        view[name] = view[name][: view.num_players - 1]
    del view["sand"]  # a share, and no integer
    return view


def offer_action(observation: Any, cards: Iterable[int]) -> int:
    """The action, in Kaos or Super Kaos, that offers `cards`: a list of motif indices.

    `observation` is the Dict, the Box, or what `decode` made of either.
    """
    view = observation if isinstance(observation, View) else decode(LAYOUT.checked(observation))
    if not isinstance(cards, Iterable):
        raise ValueError(f"cards is {brief(cards)}; give a list of motif indices")
    offered = [whole_number("a card's motif", card, 0, NUM_MOTIFS - 1) for card in cards]
    action = 0
    for motif in set(offered):
        count, held = offered.count(motif), view.hand[motif]
        if count > held:
            raise ValueError(
                f"cards has {count} of motif {motif} ({MOTIFS[motif]}), but the hand holds {held}"
            )
        action |= (1 << count) - 1 << view.slot_motifs.index(motif)
    return action
