"""The `kaos sweep` command."""

import re
import signal
from pathlib import Path
from typing import Any

from kaos_agents._core import needs_import, require_libraries
from kaos_env._core import GAMES, game_type
from kaos_train import _sweep
from kaos_train._config import load_config, read_assignment

from . import options
from .from_options import code_from_options, config_overrides, policy_from_option
from .options import argument, integer, option, path
from .output import fail, report_writer


def sweep(
    config: str = argument("CONFIG", options.CONFIG_HELP),
    seeds: list[int] | None = integer(
        "--seeds S ...",
        "The training seeds. Each combination of the --vary values is trained once per seed. "
        "Default: 0 1 2.",
    ),
    vary: list[str] | None = option(
        "--vary KEY=A,B ...",
        "A config key and the values to try, as in ppo.epochs=2,4. With several keys, all "
        "combinations are trained.",
    ),
    one_at_a_time: bool = option(
        "--one-at-a-time",
        "Vary one key at a time instead of training all combinations. The other keys keep their "
        "first values.",
        False,
    ),
    steps: int | None = integer(
        "--steps N",
        "The length of each run, in agent-steps of the learner (for example, 2e6). Default: the "
        "config's steps.",
    ),
    out: Path | None = path(
        "--out DIR", "The folder for the runs and the summary files. Default: runs/GAME-sweep."
    ),
    players: int | None = options.CONFIG_PLAYERS,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET_CONFIG,
    network: str | None = options.NETWORK,
    loss: str | None = options.LOSS,
    reward: str | None = options.REWARD,
    loggers: list[str] | None = options.LOGGER,
    against: list[str] | None = options.against(
        "The opponents that each run is evaluated against. Default: the game's baseline bots."
    ),
    games: int = integer(
        "--games N",
        "The number of evaluation games for each run and opponent. It also applies to --measure "
        "dump and --measure clock.",
        _sweep.GAMES,
    ),
    measures: list[str] | None = option(
        "--measure NAME ...",
        "Extra measurements of each run. The choices are suite (the score of kaos suite), "
        "quick_suite (its quick version), dump (the timing test of kaos dump-report) and clock "
        "(its clock test). Default: only the win rates.",
    ),
    workers: int | None = integer(
        "--workers N",
        "The number of local worker processes. Default: one per CPU core. Each run uses one "
        "thread, whatever the config says. With --set threads=T, each run uses T threads, and the "
        "default number of workers is divided by T.",
    ),
    scheduler: str | None = options.SCHEDULER,
    as_json: bool = options.JSON,
    picture: Path | None = options.picture("the results and the learning curves"),
    records: Path | None = options.records("each run and opponent"),
) -> None:
    """Train agents with several seeds and settings, and compare the runs.

    The sweep trains one run for each seed and each combination of the --vary values. It evaluates
    every run, and reports means with 95% confidence intervals across the seeds.

    If you repeat the command with the same --out folder, it skips the finished runs and resumes the
    unfinished runs.
    """
    if scheduler is None:
        require_libraries()  # Fail early if the training libraries are not installed.
    with report_writer(as_json, picture, records) as write_report:
        assignments = config_overrides(config, players, settings, overrides)
        opponents = [
            policy_from_option(name, load_config(config, assignments).game)
            if needs_import(name)
            else name
            for name in against or ()
        ]
        try:
            result = _sweep.sweep(
                config,
                seeds=seeds or _sweep.SEEDS,
                vary=_parse_vary(vary or []),
                one_at_a_time=one_at_a_time,
                steps=steps,
                out=out,
                overrides=assignments,
                against=opponents or None,
                games=games,
                measures=measures or (),
                workers=workers,
                scheduler=scheduler,
                progress=True,
                **code_from_options(network, loss, reward, loggers),
            )
        except KeyboardInterrupt as stop:
            status = 128 + getattr(stop, "signal_number", signal.SIGINT)
            fail("the sweep was stopped; run the same command again to resume it", status)
        except (ChildProcessError, ConnectionError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            fail(f"{error}. Run the same command again to resume from the checkpoints", 2)
        write_report(result)
    if result.failures:
        fail(f"{len(result.failures)} of the runs failed, and are left out of the results", 1)


def _parse_vary(texts: list[str]) -> dict[str, list[Any]]:
    """Parse the `--vary` arguments into the values to try for each key.

    The values are a YAML list, whose outer brackets are optional.
    """
    grid: dict[str, list[Any]] = {}
    for text in texts:
        key, equals, values = (part.strip() for part in text.partition("="))
        if not equals or key in grid:
            raise ValueError(
                f"--vary {text}: give each key once, with its values, as in ppo.epochs=2,4"
            )
        if re.fullmatch(r"\[?0,[1-9][0-9]*\]?", values) and _is_integer_setting(key):
            # The parser rejects "0,2" as a possible typo for 0.2. For an integer setting, it can
            # only mean 0 and 2.
            values = values.replace(",", ", ")
        parsed = read_assignment(f"{key}=[{values}]", "--vary")
        has_brackets = len(parsed.value) == 1 and isinstance(parsed.value[0], list)
        grid[key] = parsed.value[0] if has_brackets else parsed.value
    return grid


def _is_integer_setting(key: str) -> bool:
    return any(
        key == f"game.{name}" and type(field.default) is int
        for game in GAMES
        for name, field in game_type(game).settings_type.model_fields.items()
    )
