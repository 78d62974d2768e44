"""The agents of Kaos and Super Kaos. Users reach them by name, through `load`."""

from ._encoder_arrays import action_logits, offer_inputs, offer_logits
from ._roster import KAOS, SUPER_KAOS
