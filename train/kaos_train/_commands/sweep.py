"""`kaos sweep`."""

import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from kaos_train import _sweep
from kaos_train._config import read_assignment

from . import options
from .choosing import config_overrides
from .output import Outputs, fail
from .own_policy import import_policy, names_an_import


def sweep(
    config: Annotated[
        str, typer.Argument(metavar="CONFIG", help="A YAML file, or a preset named as its game.")
    ],
    seeds: Annotated[
        list[int] | None,
        options.count_option("--seeds", metavar="S ...", help="The runs' seeds. By default 0 1 2."),
    ] = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            "--vary", metavar="KEY=A,B ...", help="A key and its values, as in ppo.epochs=2,4."
        ),
    ] = None,
    steps: options.StepsOption = None,
    out: Annotated[
        Path | None,
        options.path_option("--out", "DIR", "The sweep's folder. By default runs/GAME-sweep."),
    ] = None,
    players: options.PlayersOption = None,
    settings: options.SettingsOption = None,
    overrides: options.SetOption = None,
    against: options.AgainstOption = None,
    games: options.GamesOption = _sweep.GAMES,
    workers: options.WorkersOption = None,
    scheduler: options.SchedulerOption = None,
    as_json: options.JsonOption = False,
    picture: options.PictureOption = None,
    records: options.RecordsOption = None,
) -> None:
    """Train with several seeds and settings, and compare the results.

    A sweep that is started again skips what is finished.
    """
    with Outputs(as_json, picture, records) as outputs:
        opponents = [import_policy(n) if names_an_import(n) else n for n in against or ()]
        try:
            result = _sweep.sweep(
                config,
                seeds=seeds or _sweep.SEEDS,
                vary=_read_vary(vary or []),
                steps=steps,
                out=out,
                overrides=config_overrides(config, players, settings, overrides),
                against=opponents or None,
                games=games,
                workers=workers,
                scheduler=scheduler,
                progress=True,
            )
        except KeyboardInterrupt as stop:
            status = 128 + getattr(stop, "signal_number", signal.SIGINT)
            fail("the sweep was stopped; the same command goes on with it", status)
        except (ChildProcessError, ConnectionError) as error:
            if isinstance(error, BrokenPipeError):
                raise
            fail(f"{error}. The same command goes on from the runs' checkpoints", 2)
        outputs.deliver(result)
    if result.failures:
        fail(f"{len(result.failures)} of the runs failed, and are left out of the figures", 1)


def _read_vary(texts: list[str]) -> dict[str, list[Any]]:
    """The values are a YAML list, whose outer brackets may be left out."""
    grid: dict[str, list[Any]] = {}
    for text in texts:
        key, equals, values = (part.strip() for part in text.partition("="))
        if not equals or key in grid:
            raise ValueError(f"--vary {text}: give each key once, as in ppo.epochs=2,4")
        new = read_assignment(f"{key}=[{values}]", "--vary")
        has_brackets = len(new.value) == 1 and isinstance(new.value[0], list)
        grid[key] = new.value[0] if has_brackets else new.value
    return grid
