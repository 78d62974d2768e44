"""`kaos dump-report`."""

from pathlib import Path

from kaos_env._play import Pool
from kaos_train import _dump

from . import options
from .choosing import choose_game, policy_from_option
from .options import argument, count, option
from .output import delivering


def dump_report(
    policies: list[str] = argument(
        "POLICY...", f"Each is {options.POLICY_FORMS}. Several are compared."
    ),
    game: str | None = option("--game G", "A game with bonus sets. By default Super Kaos."),
    players: int | None = options.PLAYERS,
    against: list[str] | None = option(
        "--against POLICY ...",
        f"The opponents; of several, each seat draws one. By default {_dump.AGAINST}.",
    ),
    games: int = count("--games N", "Games to play. 0 leaves them out.", _dump.GAMES),
    positions: int = count(
        "--positions N",
        "Fixed positions for each count of picture cards. 0 leaves them out.",
        _dump.POSITIONS,
    ),
    rollouts: int = count(
        "--rollouts N",
        "Pairs of rollouts from each position and tick. 0 leaves them out.",
        _dump.ROLLOUTS,
    ),
    win_rates: bool = option("--win-rates", "Play the rollouts on to the end of the game.", False),
    clock_games: int | None = count(
        "--clock-games N",
        f"Games for each fixed clock; by default --games, up to {_dump.CLOCK_GAMES}. 0 leaves "
        "the clock test out.",
    ),
    clock_from: int | None = count(
        "--clock-from N",
        "The fewest picture cards with which a clock binds. By default one short of the bonus.",
    ),
    seed: int = options.SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    as_json: bool = options.JSON,
    picture: Path | None = options.PICTURE,
    records: Path | None = options.RECORDS,
) -> None:
    """Show when a policy dumps its bonus set, and when it should.

    To dump is to make or repeat an offer whose remaining cards hold no bonus set. The report counts
    that in played games and in fixed positions, and plays dump against hold from those positions.
    The clock test sets the policy's own timing against each fixed clock.
    """
    with delivering(as_json, picture, records) as deliver:
        setup = choose_game(game, players, settings, overrides, policies, fallback=_dump.GAME)
        loaded = [policy_from_option(name, setup.game) for name in policies]
        rivals = [policy_from_option(name, setup.game) for name in against or ()]
        report = _dump.dump_report(
            loaded if loaded[1:] else loaded[0],
            setup,
            against=Pool(rivals) if rivals else _dump.AGAINST,
            games=games,
            positions=positions,
            rollouts=rollouts,
            win_rates=win_rates,
            clock_games=clock_games,
            clock_from=clock_from,
            seed=seed,
            progress=True,
        )
        deliver(report)
