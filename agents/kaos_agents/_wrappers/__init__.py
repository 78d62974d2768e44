"""Wrappers that turn functions, language models and Stable-Baselines3 models into policies."""

from .function import from_function
from .sb3 import from_sb3
from .searching import search
from .text import from_text
