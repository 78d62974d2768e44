"""The games as pure functions of arrays, on which the JAX interface runs. Nothing here uses JAX."""

from .games import Buffers, PureGames
from .opponents import PureTable
