"""The pictures and the controls of the race."""

from .artist import RaceArtist
from .controls import RaceControls
