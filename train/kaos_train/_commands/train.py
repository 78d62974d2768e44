"""The `kaos train` command."""

import shlex
import subprocess
import sys
from pathlib import Path

from kaos_agents._core import load_policy, needs_import, require_libraries
from kaos_train._config import Assignment, Document, checked_config, load_config
from kaos_train._eval import check_games
from kaos_train._reports import printable
from kaos_train._runs import CHECKPOINT_FILE, read_checkpoint

from . import options
from .final_evaluation import EVALUATION_GAMES, run_final_evaluation
from .from_options import (
    code_from_options,
    config_overrides,
    policy_from_option,
    setup_from_options,
)
from .options import argument, integer, option, path
from .output import fail, report_writer, stdout_error_context

_OPPONENTS_KEY = "league", "opponents"


def train(
    config: str | None = argument(
        "CONFIG", f"{options.CONFIG_HELP} Leave it out when you use --resume.", None
    ),
    steps: int | None = integer(
        "--steps N",
        "The length of training, in agent-steps of the learner (for example, 2e6). It is rounded "
        "up to whole PPO rollouts. With --resume, it includes the steps already trained. Default: "
        "the config's steps.",
    ),
    seed: int | None = integer(
        "--seed S",
        "The random seed. The same seed gives the same run. Default: the config's seed.",
    ),
    out: Path | None = path(
        "--out DIR",
        "The run folder to write. Default: a new folder under runs/, named after the game.",
    ),
    resume: Path | None = path(
        "--resume DIR",
        "Continue the run in this folder from its checkpoint. The run keeps its config and seed. "
        "Add a higher --steps to extend a finished run.",
    ),
    players: int | None = options.CONFIG_PLAYERS,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET_CONFIG,
    network: str | None = options.NETWORK,
    loss: str | None = options.LOSS,
    reward: str | None = options.REWARD,
    loggers: list[str] | None = options.LOGGER,
    opponents: list[str] | None = option(
        "--opponents POLICY ...",
        "Replace the league with these opponents, in equal shares. Each is a policy or one of "
        "these names: bots (a pool of scripted bots), latest (the learner itself), earlier (older "
        "copies of the learner). A config alone cannot import code. If its league lists a "
        "module:name policy, name that policy here to allow the import. The league is then kept, "
        "and every name that you give must be in it.",
    ),
    games: int = integer(
        "--games N",
        "The number of games against each opponent in the final evaluation. The timing test "
        "uses at most 16 x N games, and plays each with the true time and with a wrong time. It "
        "uses fewer if the games are long, or if the agent's win rate against timed is far from "
        "50%. If only the gain of a strong agent is unclear, the test is repeated with 4 times the "
        "games. With --games 0, the evaluation and the timing test are skipped.",
        EVALUATION_GAMES,
    ),
    as_json: bool = option(
        "--json",
        "Print the final evaluation as JSON instead of a table. All other output goes to "
        "standard error.",
        False,
    ),
) -> None:
    """Train an agent with PPO, and then evaluate it.

    The agent trains against a league, which is the config's mix of opponents. Afterwards it is
    evaluated against the game's baseline bots and champion. A Super Kaos agent also takes the
    timing test of kaos dump-report, which shows whether it has learned when to dump its bonus set.

    The weights, logs and results go to a run folder, which other commands accept as a policy.
    Ctrl-C writes a checkpoint and stops the run, and --resume continues from that checkpoint.
    """
    require_libraries()  # Fail early if the training libraries are not installed.
    assignments = config_overrides(config, players, settings, overrides)
    if games:
        check_games(games)
    names, train_config = opponents or [], None
    to_import = [
        name for name in [*names, *_opponents_from_set_option(assignments)] if needs_import(name)
    ]
    if config is not None and resume is None:
        # Load the config here, so that its errors are reported before the slow import of torch.
        train_config = load_config(config, assignments)
        # --opponents replaces the league, unless it names user code that is already in the league.
        if names and not any(
            name in train_config.league.opponents for name in names if name in to_import
        ):
            assignments.append(Assignment(_OPPONENTS_KEY, dict.fromkeys(names, 1), "--opponents"))
            train_config = load_config(config, assignments)
    elif (names or to_import) and resume and (resume / CHECKPOINT_FILE).is_file():
        train_config = checked_config(Document(read_checkpoint(resume)[1].get("config", {})))
    imported_opponents = {}
    # If the config or the checkpoint is missing, the call to `_learn.train` reports that later.
    if train_config:
        if not_in_league := set(names) - train_config.league.opponents.keys():
            raise ValueError(
                f"--opponents names {min(not_in_league)!r}, which is not in the league; "
                "league.opponents contains only " + ", ".join(train_config.league.opponents)
            )
        imported_opponents = {
            name: policy_from_option(name, train_config.game) for name in dict.fromkeys(to_import)
        }
    code = code_from_options(network, loss, reward, loggers)
    from kaos_train import _learn

    with report_writer(as_json) as write_report:
        try:
            folder = _learn.train(
                config,
                steps=steps,
                seed=seed,
                out=out,
                overrides=assignments,
                resume=resume,
                opponents=imported_opponents,
                **code,
            )
        except _learn.Interrupted as stop:
            given = {"--network": network, "--loss": loss, "--reward": reward}
            args = [word for flag, name in given.items() if name for word in (flag, name)]
            args += ["--logger", *loggers] if loggers else []
            args += ["--opponents", *imported_opponents] if imported_opponents else []
            command = _shell_join("kaos", "train", "--resume", _folder_argument(stop.folder), *args)
            fail(f"{stop}. To resume, run: {command}", 128 + stop.signal_number)
        except FloatingPointError as error:
            fail(str(error), 1)
        suffix = f",network={network}" if network else ""
        with stdout_error_context():
            hint = f"To see it play: kaos watch {_shell_join(_folder_argument(folder))}{suffix}"
            print(f"The run is in {printable(folder)}. {hint}\n", flush=True)
        if games:
            setup = setup_from_options(None, None, None, None, [folder])
            run_final_evaluation(
                folder,
                load_policy(folder, setup.game, code.get("network")),
                setup,
                games,
                write_report,
            )


def _opponents_from_set_option(assignments: list[Assignment]) -> list[str]:
    """Return the league opponents that were named with `--set`.

    A name from the command line is allowed to import the user's code. A name from a config file is
    not.
    """
    league_assignments = [
        entry for entry in assignments if entry.origin == "--set" and entry.keys[0] == "league"
    ]
    shares = Document({}).overridden(league_assignments).get(_OPPONENTS_KEY)
    return list(map(str, shares)) if isinstance(shares, dict) else []


def _folder_argument(folder: Path) -> str:
    """Format a folder as a command-line argument.

    A bare name gets the prefix `./`, so that it cannot be mistaken for a bot or a flag.
    """
    text = folder.as_posix()
    return printable(f"./{text}" if text == folder.name else text)


def _shell_join(*args: str) -> str:
    """Quote and join arguments for the shell. On Windows, cmd.exe needs double quotes."""
    return subprocess.list2cmdline(args) if sys.platform == "win32" else shlex.join(args)
