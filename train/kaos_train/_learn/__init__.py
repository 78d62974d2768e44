"""The PPO learner and `train`. Importing this loads torch."""

from .training import Interrupted, build_model, torch_threads, train, train_or_resume
