"""The pictures and the controls of Kaos and Super Kaos."""

from .artist import KaosArtist
from .controls import KaosControls
