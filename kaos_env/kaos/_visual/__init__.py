"""Drawing of Kaos and Super Kaos."""

from .artist import KaosArtist
