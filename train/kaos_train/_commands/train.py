"""`kaos train`."""

import shlex
import subprocess
import sys
from pathlib import Path

from kaos_agents._core import load_policy, names_code, require
from kaos_train._config import Assignment, Document, checked_config, load_config
from kaos_train._eval import check_games
from kaos_train._reports import printable
from kaos_train._runs import CHECKPOINT_FILE, read_checkpoint

from . import options
from .choosing import choose_game, config_overrides, policy_from_option
from .closing import GAMES, close_run
from .options import argument, count, option, path
from .output import delivering, fail, printing
from .own_policy import import_network

_OPPONENTS = "league", "opponents"


def train(
    config: str | None = argument("CONFIG", options.CONFIG_FORMS, None),
    steps: int | None = options.STEPS,
    seed: int | None = count("--seed S", "One seed, one run."),
    out: Path | None = path("--out DIR", "The run's folder. By default a new one under runs/."),
    resume: Path | None = path("--resume DIR", "Go on with the run in this folder."),
    players: int | None = options.PLAYERS,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    network: str | None = option("--network MODULE:NAME", "Train a torch module of your own."),
    opponents: list[str] | None = option(
        "--opponents POLICY ...", "The league in equal shares, or the code that its config names."
    ),
    games: int = count(
        "--games N",
        "Games against each opponent at the end. The timing test plays up to 16 times as many. "
        "0 leaves out both.",
        GAMES,
    ),
    as_json: bool = options.JSON,
) -> None:
    """Train an agent, and measure it against the game's bots and its champion.

    A run of Super Kaos also takes the timing test, which says if it has learned when to dump.
    --set changes any key of the config. Ctrl-C writes a checkpoint, from which --resume goes on.
    """
    require()
    changes = config_overrides(config, players, settings, overrides)
    if games:
        check_games(games)
    named, chosen = opponents or [], None
    code = [name for name in [*named, *_typed_opponents(changes)] if names_code(name)]
    if config is not None and resume is None:
        chosen = load_config(config, changes)  # a fault is told at once, before torch has loaded
        if named and not any(name in chosen.league.opponents for name in named if name in code):
            changes.append(Assignment(_OPPONENTS, dict.fromkeys(named, 1), "--opponents"))
            chosen = load_config(config, changes)
    elif (named or code) and resume and (resume / CHECKPOINT_FILE).is_file():
        chosen = checked_config(Document(read_checkpoint(resume)[1].get("config", {})))
    members = {}
    if chosen:  # else `train` tells what is missing
        if strangers := set(named) - chosen.league.opponents.keys():
            raise ValueError(
                f"--opponents names {min(strangers)!r}, which has no share in league.opponents: "
                + ", ".join(chosen.league.opponents)
            )
        members = {name: policy_from_option(name, chosen.game) for name in dict.fromkeys(code)}
    make = None if network is None else import_network(network)
    from kaos_train import _learn

    with delivering(as_json) as deliver:
        try:
            folder = _learn.train(
                config,
                steps=steps,
                seed=seed,
                out=out,
                overrides=changes,
                resume=resume,
                opponents=members,
                network=make,
            )
        except _learn.Interrupted as stop:
            words = ["--network", network] if network else []
            words += ["--opponents", *members] if members else []
            again = _for_the_shell("kaos", "train", "--resume", _as_word(stop.folder), *words)
            fail(f"{stop}. Go on with: {again}", 128 + stop.signal_number)
        except FloatingPointError as error:
            fail(str(error), 1)
        module = f",network={network}" if network else ""
        with printing():
            hint = f"To see it play: kaos watch {_for_the_shell(_as_word(folder))}{module}"
            print(f"The run is in {printable(folder)}. {hint}\n", flush=True)
        if games:
            setup = choose_game(None, None, None, None, [folder])
            close_run(folder, load_policy(folder, setup.game, make), setup, games, deliver)


def _typed_opponents(changes: list[Assignment]) -> list[str]:
    """The names that `--set` has put in the league. Those in a file are never imported."""
    typed = [new for new in changes if new.origin == "--set" and new.keys[0] == "league"]
    shares = Document({}).overridden(typed).get(_OPPONENTS)
    return list(map(str, shares)) if isinstance(shares, dict) else []


def _as_word(folder: Path) -> str:
    """A bare name gets `./`, lest it be read as a bot or flag."""
    text = folder.as_posix()
    return printable(f"./{text}" if text == folder.name else text)


def _for_the_shell(*words: str) -> str:
    """cmd.exe knows no single quotes."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
