"""`kaos dump-report`."""

from pathlib import Path

from kaos_env._play import Pool
from kaos_train import _dump
from kaos_train._reports import PICTURE_TYPES, check_output

from . import options
from .choosing import choose_game, policy_from_option
from .options import argument, count, option, path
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
    games: int = count("--games N", "Games for the timing test. 0 leaves them out.", _dump.GAMES),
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
    no_timing_test: bool = option(
        "--no-timing-test", "Only count the dumps in the games, and give no verdict.", False
    ),
    clock_games: int = count("--clock-games N", "Add the clock test, with N games a clock.", 0),
    clock_from: int | None = count(
        "--clock-from N",
        "The fewest picture cards with which a clock binds. By default one short of the bonus.",
    ),
    seed: int = options.SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    as_json: bool = options.JSON,
    picture: Path | None = options.PICTURE,
    details: Path | None = path(
        "--details-picture FILE", "Draw the curves by picture cards, and what a dump gains."
    ),
    records: Path | None = options.RECORDS,
) -> None:
    """Test whether a policy has learned when to dump its bonus set.

    To dump is to make or repeat an offer whose remaining cards hold no bonus set. The timing test
    changes only the time that the policy is shown. The report also counts dumps in played games
    and in fixed positions, and plays dump against hold from those positions.
    """
    details = details and check_output(details, PICTURE_TYPES)
    if details and details.resolve() in [file.resolve() for file in (picture, records) if file]:
        raise ValueError(f"{details}: the details picture needs a file of its own")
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
            timing_test=not no_timing_test,
            clock_games=clock_games,
            clock_from=clock_from,
            seed=seed,
            progress=True,
        )
        deliver(report)
        if details:
            report.save_details_picture(details)
