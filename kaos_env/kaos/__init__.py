"""Kaos and Super Kaos. Users reach them through `kaos_v0`, `super_kaos_v0` and `make_batch`."""
