"""`kaos dish`."""

from pathlib import Path
from typing import Annotated

from kaos_env._registry import make_game
from kaos_train._commands import _options as options
from kaos_train._commands._output import Outputs
from kaos_train._commands._setup import choose_game
from kaos_train._report import check_output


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
    from kaos_env.spin_race import _spin_table as tables
    from kaos_env.spin_race._dish import Dish
    from kaos_env.spin_race._game import SpinRace
    from kaos_train._dish_report import DishReport

    if table and (rebuild or settings or overrides):
        raise ValueError(
            "--table brings its own dish, so leave out --rebuild, --settings and --set"
        )
    with Outputs(as_json, picture, records) as outputs:
        if rebuild:
            rebuild = check_output(rebuild, (".safetensors",))
        setup = choose_game(tables.GAME, players, settings, overrides)
        game = make_game(setup.game, setup.settings)
        assert isinstance(game, SpinRace)
        count, chosen = game.num_players, game.dish
        if rebuild:
            if not isinstance(chosen, Dish):
                raise ValueError("--rebuild needs a dish of physical values; tallies have no table")
            tables.write_table(rebuild, tables.build_table(chosen, tables.PLAYER_COUNTS))
        if path := rebuild or table:
            stored = tables.read_table(path)
            if count not in stored.by_players:
                counts = " or ".join(map(str, stored.by_players))
                raise ValueError(f"{path}: no spins for {count} players; give --players {counts}")
            chosen, outcomes = stored.dish, stored.by_players[count]
        else:
            outcomes = game.outcomes(count)
        outputs.deliver(DishReport(chosen.model_dump(mode="json"), count, outcomes.score_chances()))
