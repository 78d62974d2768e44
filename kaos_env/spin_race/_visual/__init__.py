"""Rendering of the race, and its controls for a human player."""

from .artist import RaceArtist
from .controls import RaceControls
