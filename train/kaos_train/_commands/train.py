"""`kaos train`."""

import shlex
from pathlib import Path

from kaos_env._base import write_atomically
from kaos_train._config import load_config
from kaos_train._eval import UNTRAINED_SEED, check_games, evaluate
from kaos_train._reports import as_text, printable
from kaos_train._runs import EVALUATION_JSON, EVALUATION_TEXT, unless_held_open

from . import options
from .choosing import config_overrides
from .options import argument, count, path
from .output import delivering, fail, printing

GAMES = 500


def train(
    config: str | None = argument("CONFIG", options.CONFIG_FORMS, None),
    steps: int | None = options.STEPS,
    seed: int | None = count("--seed S", "One seed, one run."),
    out: Path | None = path("--out DIR", "The run's folder. By default a new one under runs/."),
    resume: Path | None = path("--resume DIR", "Go on with the run in this folder."),
    players: int | None = options.PLAYERS,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    games: int = count("--games N", "Games against each bot at the end, or 0 for none.", GAMES),
    as_json: bool = options.JSON,
) -> None:
    """Train an agent, and measure it against the game's bots.

    --set changes any key of the config. Ctrl-C writes a checkpoint, from which --resume goes on.
    """
    changes = config_overrides(config, players, settings, overrides)
    if games:
        check_games(games)
    if config is not None and resume is None:
        load_config(config, changes)  # a fault is told at once, and not after torch has loaded
    from kaos_train import _learn

    with delivering(as_json) as deliver:
        try:
            folder = _learn.train(
                config, steps=steps, seed=seed, out=out, overrides=changes, resume=resume
            )
        except _learn.Interrupted as stop:
            again = f"kaos train --resume {_quoted(stop.folder)}"
            fail(f"{stop}. Go on with: {again}", 128 + stop.signal_number)
        except FloatingPointError as error:
            fail(str(error), 1)
        with printing():
            hint = f"To see it play: kaos watch {_quoted(folder)}"
            print(f"The run is in {printable(folder)}. {hint}\n", flush=True)
        if games:
            result = evaluate(folder, games=games, seed=UNTRAINED_SEED, progress=True)
            deliver(result)
            texts = {EVALUATION_JSON: result.json_text(), EVALUATION_TEXT: as_text(result.table())}
            for name, text in texts.items():
                with unless_held_open():
                    write_atomically(folder / name, f"{text}\n".encode())


def _quoted(folder: Path) -> str:
    """The folder, quoted for a shell. A bare name gets `./`, lest it be read as a bot or flag."""
    text = str(folder)
    return shlex.quote(printable(f"./{text}" if text == folder.name else text))
