"""Drawing and human controls for Kaos and Super Kaos."""

from .artist import KaosArtist
from .controls import KaosControls
