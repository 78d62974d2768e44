"""The agents of Kaos and Super Kaos. Users reach them by name, through `load`."""

from ._roster import KAOS, SUPER_KAOS
