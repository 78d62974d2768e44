"""The `kaos dump-report` command."""

from pathlib import Path

from kaos_env._play import Pool
from kaos_train import _dump
from kaos_train._config import load_replays
from kaos_train._reports import PLOT_SUFFIXES, check_output

from . import options
from .from_options import game_assignments, policy_from_option, setup_from_options
from .options import argument, integer, option, path
from .output import report_writer


def dump_report(
    policies: list[str] | None = argument(
        "POLICY",
        f"The policy to test, or up to 10 policies to compare. {options.POLICY_HELP} A .json file "
        "counts as one of the --replays.",
        None,
    ),
    replays: list[str] | None = option(
        "--replays PATH ...",
        "Replay files, or folders of them, such as those of kaos play. The report counts the dumps "
        "of the people and the agents in them, and any POLICY plays by their rules. If the rules "
        "differ, select replays with --players, --set or --settings.",
    ),
    game: str | None = option(
        "--game G",
        "The game, which must have bonus sets. Default: the game of the first run folder or "
        "weights file that you test, or super_kaos if there is none.",
    ),
    players: int | None = integer(
        "--players N",
        "The number of players. Default: the number in your settings or run folder, or else 6.",
    ),
    against: list[str] | None = options.against(
        "The opponents in the other seats. If you name several, each seat gets a random one. "
        f"Default: {_dump.AGAINST}."
    ),
    games: int = integer(
        "--games N",
        "The number of games for the timing test and for counting the dumps. 0 skips both.",
        _dump.GAMES,
    ),
    positions: int = integer(
        "--positions N",
        "The number of fixed positions to test per picture-card count. Under the default rules, "
        "there are N positions each with 1, 2 and 3 picture cards. 0 skips the fixed positions and "
        "their rollouts.",
        _dump.POSITIONS,
    ),
    rollouts: int = integer(
        "--rollouts N",
        "The number of pairs of rollouts from each fixed position, at each number of ticks left. "
        "In a pair, one rollout starts with a dump and the other with a hold. 0 skips the "
        "rollouts.",
        _dump.ROLLOUTS,
    ),
    win_rates: bool = option(
        "--win-rates",
        "Play the rollouts to the end of the game instead of the end of the round, and report "
        "their win rates. This takes many times as long.",
        False,
    ),
    no_timing_test: bool = option(
        "--no-timing-test",
        "Skip the timing test and its verdict. The dumps in the games are still counted.",
        False,
    ),
    clock_games: int = integer(
        "--clock-games N",
        "Add the clock test, with N games for each clock. A clock is a fixed rule: clock 3 forces "
        "the policy to hold until 3 ticks are left, and then to dump. The test compares each "
        "clock's win rate with the win rate of the unforced policy. 0 skips the test.",
        0,
    ),
    clock_from: int | None = integer(
        "--clock-from N",
        "In the clock test, apply the clock only to penalty hands with at least N picture cards. "
        "Default: one card fewer than the bonus needs.",
    ),
    seed: int = options.SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    as_json: bool = options.JSON,
    picture: Path | None = options.picture(
        "the timing test (or of the other results, if that test is skipped)"
    ),
    details: Path | None = path(
        "--details-picture FILE",
        "Save a more detailed plot to a .png, .svg or .pdf file. It shows the dump rates for each "
        "number of picture cards, and the advantage of a dump over a hold.",
    ),
    records: Path | None = options.records(
        "each decision in the games, and each trial of a fixed position"
    ),
) -> None:
    """Test whether a policy has learned when to dump its bonus set.

    In Super Kaos, a player gets a penalty for ending a round with a bonus set and some picture
    cards, but too few for the bonus. To dump is to make an offer that would leave the player
    without a bonus set.

    The verdict comes from the timing test, which changes only the remaining time that the policy
    observes. The policy passes if it dumps more often when it sees little time left, and wins fewer
    games when it sees a wrong time.

    The report also counts the dumps in played games and in fixed positions. A fixed position is a
    prepared game state that is the same for every policy. From each fixed position, the report
    compares a rollout that dumps with a rollout that holds the set.

    With --replays, it shows when the people and the agents in saved games dumped.
    """
    details = details and check_output(details, PLOT_SUFFIXES)
    if details and details.resolve() in [file.resolve() for file in (picture, records) if file]:
        raise ValueError(
            f"--details-picture must differ from --picture and --records; got {details} twice"
        )
    with report_writer(as_json, picture, records) as write_report:
        files = [name for name in policies or () if name.lower().endswith(".json")]
        names = [name for name in policies or () if name not in files]
        replay_set = None
        if paths := [*files, *(replays or ())]:
            assignments = game_assignments(players, settings, overrides)
            replay_set = load_replays(paths, game or _dump.GAME, assignments)
            setup = replay_set.setup
        else:
            setup = setup_from_options(game, players, settings, overrides, names, _dump.GAME)
        loaded = [policy_from_option(name, setup.game) for name in names]
        opponents = [policy_from_option(name, setup.game) for name in against or ()]
        report = _dump.dump_report(
            loaded[0] if len(loaded) == 1 else loaded,
            setup,
            replays=replay_set,
            against=Pool(opponents) if opponents else _dump.AGAINST,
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
        write_report(report)
        if details:
            report.save_details_picture(details)
