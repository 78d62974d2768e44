"""`kaos dish`."""

from pathlib import Path

from kaos_train._reports import check_output

from . import options
from .choosing import choose_game
from .options import path
from .output import delivering


def dish(
    players: int | None = options.PLAYERS,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    rebuild: Path | None = path(
        "--rebuild FILE", "Simulate a table for 2-6 players, and store it."
    ),
    table: Path | None = path("--table FILE", "Show a stored table instead."),
    as_json: bool = options.JSON,
    picture: Path | None = options.PICTURE,
    records: Path | None = options.RECORDS,
) -> None:
    """Show what each spin of the race's top scores, or rebuild a dish's table."""
    from kaos_env import spin_race

    from .dish_report import DishReport

    if table and (rebuild or settings or overrides):
        raise ValueError(
            "--table brings its own dish, so leave out --rebuild, --settings and --set"
        )
    with delivering(as_json, picture, records) as deliver:
        if rebuild:
            rebuild = check_output(rebuild, (".safetensors",))
        game = choose_game(spin_race.SpinRace.name, players, settings, overrides).game
        assert isinstance(game, spin_race.SpinRace)
        seats, chosen = game.num_players, game.dish
        if rebuild:
            if not isinstance(chosen, spin_race.Dish):
                raise ValueError("--rebuild needs a dish of physical values; tallies have no table")
            spin_race.write_table(rebuild, spin_race.build_table(chosen, spin_race.PLAYER_COUNTS))
        if file := rebuild or table:
            stored = spin_race.read_table(file)
            if seats not in stored.by_players:
                counts = " or ".join(map(str, stored.by_players))
                raise ValueError(f"{file}: no spins for {seats} players; give --players {counts}")
            chosen, outcomes = stored.dish, stored.by_players[seats]
        else:
            outcomes = game.outcomes(seats)
        deliver(DishReport(chosen.model_dump(mode="json"), seats, outcomes.score_probs()))
