"""Sweeps: training runs over several seeds and settings, aggregated over the seeds."""

from .runner import GAMES, SEEDS, sweep
