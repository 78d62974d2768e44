"""`kaos dish`."""

from pathlib import Path
from typing import Annotated

from kaos_train._reports import check_output

from . import options
from .choosing import choose_game
from .output import Outputs


def dish(
    players: options.PlayersOption = None,
    settings: options.SettingsOption = None,
    overrides: options.SetOption = None,
    rebuild: Annotated[
        Path | None,
        options.path_option("--rebuild", "FILE", "Simulate a table for 2-6 players, and store it."),
    ] = None,
    table: Annotated[
        Path | None, options.path_option("--table", "FILE", "Show a stored table instead.")
    ] = None,
    as_json: options.JsonOption = False,
    picture: options.PictureOption = None,
    records: options.RecordsOption = None,
) -> None:
    """Show what each spin of the race's top scores, or rebuild a dish's table."""
    from kaos_env import spin_race

    from .dish_report import DishReport

    if table and (rebuild or settings or overrides):
        raise ValueError(
            "--table brings its own dish, so leave out --rebuild, --settings and --set"
        )
    with Outputs(as_json, picture, records) as outputs:
        if rebuild:
            rebuild = check_output(rebuild, (".safetensors",))
        game = choose_game(spin_race.SpinRace.name, players, settings, overrides).game
        assert isinstance(game, spin_race.SpinRace)
        count, chosen = game.num_players, game.dish
        if rebuild:
            if not isinstance(chosen, spin_race.Dish):
                raise ValueError("--rebuild needs a dish of physical values; tallies have no table")
            spin_race.write_table(rebuild, spin_race.build_table(chosen, spin_race.PLAYER_COUNTS))
        if path := rebuild or table:
            stored = spin_race.read_table(path)
            if count not in stored.by_players:
                counts = " or ".join(map(str, stored.by_players))
                raise ValueError(f"{path}: no spins for {count} players; give --players {counts}")
            chosen, outcomes = stored.dish, stored.by_players[count]
        else:
            outcomes = game.outcomes(count)
        outputs.deliver(DishReport(chosen.model_dump(mode="json"), count, outcomes.score_probs()))
