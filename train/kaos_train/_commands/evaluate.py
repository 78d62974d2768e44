"""`kaos evaluate`."""

from kaos_train import _evaluate
from kaos_train._commands import _options as options
from kaos_train._commands._output import Outputs
from kaos_train._commands._setup import choose_game, load_policy


def evaluate(
    policy: options.PolicyArgument,
    game: options.GameOption = None,
    players: options.PlayersOption = None,
    against: options.AgainstOption = None,
    games: options.GamesOption = _evaluate.GAMES,
    seed: options.SeedOption = 0,
    settings: options.SettingsOption = None,
    overrides: options.SetOption = None,
    as_json: options.JsonOption = False,
    picture: options.PictureOption = None,
    records: options.RecordsOption = None,
) -> None:
    """Measure how often a policy wins.

    It goes round the seats, against a table of each opponent: by default the game's bots.
    """
    with Outputs(as_json, picture, records) as outputs:
        setup = choose_game(game, players, settings, overrides, [policy, *(against or ())])
        result = _evaluate.evaluate(
            load_policy(policy, setup),
            setup,
            against=against and [load_policy(name, setup) for name in against],
            games=games,
            seed=seed,
            progress=True,
        )
        outputs.deliver(result)
