"""The agents of Kaos and Super Kaos. Users load them by name with `kaos_agents.load`."""

from ._encoder_arrays import check_observation_shape, offer_inputs, offer_logits
from ._hands import (
    Integers,
    dumping_actions,
    dumps,
    hand_counts,
    is_penalty_hand,
    is_trading_with_penalty_hand,
    paired_offers,
    penalty_card_counts,
    ticks_left,
    with_ticks_left,
    would_go_back,
)
from ._roster import KAOS, SUPER_KAOS
