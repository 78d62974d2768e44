"""Drawing of the race."""

from .artist import RaceArtist
