"""The PPO learner and `train`. Importing this loads torch."""

# ruff: noqa: E402
from kaos_agents._core import require

require()

from .hardware import threads_a_shard, torch_threads
from .offer_head import OfferHead
from .training import Interrupted, build_model, train, train_or_resume
