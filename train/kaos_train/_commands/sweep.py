"""`kaos sweep`."""

import re
import signal
from pathlib import Path
from typing import Any

from kaos_agents._core import names_code, require
from kaos_env._core import GAMES, game_type
from kaos_train import _sweep
from kaos_train._config import load_config, read_assignment

from . import options
from .choosing import config_overrides, policy_from_option
from .options import argument, count, option, path
from .output import delivering, fail


def sweep(
    config: str = argument("CONFIG", options.CONFIG_FORMS),
    seeds: list[int] | None = count("--seeds S ...", "The runs' seeds. By default 0 1 2."),
    vary: list[str] | None = option(
        "--vary KEY=A,B ...", "A key and its values, as in ppo.epochs=2,4."
    ),
    one_at_a_time: bool = option(
        "--one-at-a-time", "Vary each key alone, with the others at their first values.", False
    ),
    steps: int | None = options.STEPS,
    out: Path | None = path("--out DIR", "The sweep's folder. By default runs/GAME-sweep."),
    players: int | None = options.PLAYERS,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    against: list[str] | None = options.AGAINST,
    games: int = options.games(_sweep.GAMES),
    measures: list[str] | None = option(
        "--measure NAME ...", "Beside the win rates: suite or quick_suite, dump, and clock."
    ),
    workers: int | None = options.WORKERS,
    scheduler: str | None = options.SCHEDULER,
    as_json: bool = options.JSON,
    picture: Path | None = options.PICTURE,
    records: Path | None = options.RECORDS,
) -> None:
    """Train with several seeds and settings, and compare the results.

    A sweep that is started again skips what is finished.
    """
    if scheduler is None:
        require()
    with delivering(as_json, picture, records) as deliver:
        changes = config_overrides(config, players, settings, overrides)
        opponents = [
            policy_from_option(n, load_config(config, changes).game) if names_code(n) else n
            for n in against or ()
        ]
        try:
            result = _sweep.sweep(
                config,
                seeds=seeds or _sweep.SEEDS,
                vary=_read_vary(vary or []),
                one_at_a_time=one_at_a_time,
                steps=steps,
                out=out,
                overrides=changes,
                against=opponents or None,
                games=games,
                measures=measures or (),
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
        deliver(result)
    if result.failures:
        fail(f"{len(result.failures)} of the runs failed, and are left out of the figures", 1)


def _read_vary(texts: list[str]) -> dict[str, list[Any]]:
    """The values are a YAML list, whose outer brackets may be left out."""
    grid: dict[str, list[Any]] = {}
    for text in texts:
        key, equals, values = (part.strip() for part in text.partition("="))
        if not equals or key in grid:
            raise ValueError(f"--vary {text}: give each key once, as in ppo.epochs=2,4")
        if re.fullmatch(r"\[?0,[1-9][0-9]*\]?", values) and _is_whole_setting(key):
            values = values.replace(",", ", ")  # which can be no decimal comma
        new = read_assignment(f"{key}=[{values}]", "--vary")
        has_brackets = len(new.value) == 1 and isinstance(new.value[0], list)
        grid[key] = new.value[0] if has_brackets else new.value
    return grid


def _is_whole_setting(key: str) -> bool:
    return any(
        key == f"game.{name}" and type(field.default) is int
        for game in GAMES
        for name, field in game_type(game).settings_type.model_fields.items()
    )
