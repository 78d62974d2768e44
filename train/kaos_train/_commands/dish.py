"""The `kaos dish` command."""

from pathlib import Path

from kaos_train._reports import check_output

from . import options
from .from_options import setup_from_options
from .options import integer, path
from .output import report_writer


def dish(
    players: int | None = integer(
        "--players N",
        "The number of players, which is the number of balls in the dish. Default: 4.",
    ),
    settings: Path | None = path(
        "--settings FILE", "A YAML file of race settings, such as your own dish."
    ),
    overrides: list[str] | None = options.SET,
    rebuild: Path | None = path(
        "--rebuild FILE",
        "Simulate the dish for 2 to 6 players, save the spins as a dish table in this "
        ".safetensors file, and show their probabilities. This takes several minutes.",
    ),
    table: Path | None = path(
        "--table FILE",
        "Read the spins from this dish table, as --rebuild saves it. This option cannot be "
        "combined with --rebuild, --settings or --set.",
    ),
    as_json: bool = options.JSON,
    picture: Path | None = options.picture("the score probabilities"),
    records: Path | None = options.records("each spin and score"),
) -> None:
    """Show the score probabilities of each spin in the race.

    A ball scores the number of the pit in which it stops. For each strength and direction of a
    spin, the command shows the probability of each score for one ball, and the mean score.

    The probabilities come from a dish table, which is a file of simulated spins. If your settings
    describe the dish by tallies (counts of how often each score occurred), the probabilities come
    from those tallies instead.
    """
    from kaos_env import spin_race

    from .dish_report import DishReport

    if table and (rebuild or settings or overrides):
        raise ValueError(
            "--table cannot be combined with --rebuild, --settings or --set, because the file "
            "already defines the dish"
        )
    with report_writer(as_json, picture, records) as write_report:
        if rebuild:
            rebuild = check_output(rebuild, (".safetensors",))
        game = setup_from_options(spin_race.SpinRace.name, players, settings, overrides).game
        assert isinstance(game, spin_race.SpinRace)
        num_players, shown_dish = game.num_players, game.dish
        if rebuild:
            if not isinstance(shown_dish, spin_race.Dish):
                raise ValueError(
                    "--rebuild needs a dish with physical parameters to simulate; "
                    "got a dish of score tallies"
                )
            spin_race.write_table(
                rebuild, spin_race.build_table(shown_dish, spin_race.PLAYER_COUNTS)
            )
        if file := rebuild or table:
            stored = spin_race.read_table(file)
            if num_players not in stored.by_players:
                counts = " or ".join(map(str, stored.by_players))
                raise ValueError(
                    f"{file} has no spins for {num_players} players; give --players {counts}"
                )
            shown_dish, outcomes = stored.dish, stored.by_players[num_players]
        else:
            outcomes = game.outcomes(num_players)
        write_report(
            DishReport(shown_dish.model_dump(mode="json"), num_players, outcomes.score_probs())
        )
