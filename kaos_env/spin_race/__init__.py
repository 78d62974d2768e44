"""The spinning-top race. Users reach it through `spin_race_v0` and `make_batch`."""
