"""Runs of several seeds and settings, summed up across the seeds."""

from .runner import GAMES, SEEDS, sweep
