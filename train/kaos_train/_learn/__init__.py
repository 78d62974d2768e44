"""The PPO learner and `train`. Importing this loads torch."""

from .hardware import threads_a_shard, torch_threads
from .offer_head import OfferHead
from .training import Interrupted, build_model, train, train_or_resume
