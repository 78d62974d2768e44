"""The PPO learner and `train`. Importing this package loads torch."""

# ruff: noqa: E402
from kaos_agents._core import require_libraries

require_libraries()

from .hardware import torch_threads
from .offer_head import OfferHead
from .training import Interrupted, build_model, train, train_or_resume
