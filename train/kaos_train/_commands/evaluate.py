"""`kaos evaluate`."""

from kaos_train import _eval

from . import options
from .choosing import choose_game, policy_from_option
from .output import Outputs


def evaluate(
    policy: options.PolicyArgument,
    game: options.GameOption = None,
    players: options.PlayersOption = None,
    against: options.AgainstOption = None,
    games: options.GamesOption = _eval.EVALUATION_GAMES,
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
        result = _eval.evaluate(
            policy_from_option(policy, setup.game),
            setup,
            against=against and [policy_from_option(name, setup.game) for name in against],
            games=games,
            seed=seed,
            progress=True,
        )
        outputs.deliver(result)
