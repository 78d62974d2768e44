"""The agents of Kaos and Super Kaos. Users reach them by name, through `load`."""
