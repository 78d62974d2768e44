"""Runs of several seeds and settings, summed up across the seeds."""

from kaos_train._sweep._course import GAMES, SEEDS, sweep

__all__ = ["GAMES", "SEEDS", "sweep"]
