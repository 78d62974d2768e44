"""A training run from start to end: its folder, its checkpoints, and stopping safely."""

import math
import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import threadpoolctl
import torch
from rich import progress as bars
from rich.console import Console
from sb3_contrib import MaskablePPO
from torch.utils.tensorboard import SummaryWriter

from kaos_agents._network import WEIGHTS_FILE, NotFinite
from kaos_env._files import write_atomically
from kaos_env._registry import game_type
from kaos_env._table import Opponents
from kaos_train import _run_folder as files
from kaos_train._config import ConfigSource, TrainConfig, load_config
from kaos_train._trainer import Trainer
from kaos_train._yaml import Override

_CHANGEABLE = "steps", "threads", "checkpoint_seconds"
"""What a resumed run may be given anew."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run, after a checkpoint was written to `folder`."""

    def __init__(self, folder: Path, steps: int, signal_number: int) -> None:
        super().__init__(folder, steps, signal_number)
        self.folder, self.steps, self.signal_number = folder, steps, signal_number

    def __str__(self) -> str:
        return f"stopped after {self.steps:,} steps, with a checkpoint in {self.folder}"


def train(
    config: ConfigSource | None = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    overrides: Iterable[Override] = (),
    resume: str | os.PathLike[str] | None = None,
    opponents: Opponents = None,
    progress: bool = True,
) -> Path:
    """Train an agent, and return its run folder, which `kaos_agents.load` takes.

    `config` is a preset's name, a YAML file or a mapping, and `overrides` are `KEY=VALUE` texts.
    `steps` is the run's total of learner decisions, rounded up to whole rollouts. `out` defaults
    to a new folder under `runs`. `opponents` take the place of the config's league.

    `resume` goes on with the run in that folder, exactly, up to its own total or a new `steps`.
    Ctrl-C and SIGTERM write a checkpoint and raise a `KeyboardInterrupt`. A loss that is not
    finite raises `FloatingPointError`, and leaves the last checkpoint as it was.
    """
    if resume is not None:
        if config is not None or out is not None or seed is not None:
            raise ValueError("a resumed run keeps its config, folder and seed; give none of them")
        return _resume(Path(resume), steps, overrides, opponents, progress)
    if config is None:
        raise ValueError("give a preset or a config file, or a run folder to resume")
    chosen = _with(load_config(config, overrides), steps=steps, seed=seed)
    horizon = chosen.ppo.schedule_steps or chosen.steps  # it stays when the run is extended
    chosen = load_config(chosen, [f"ppo.schedule_steps={horizon}"])
    if out is not None:
        files.refuse_a_run_in(Path(out))
    with _threads(chosen.threads), _signals() as caught:
        trainer = Trainer(chosen, opponents)
        trainer.start()
        folder = files.new_folder(chosen.game.name) if out is None else Path(out)
        with files.locked(folder):
            files.refuse_a_run_in(folder)
            _save(trainer, folder)  # first, so that any folder that holds a run can be resumed
            _run(trainer, folder, caught, progress)
    return folder


def _with(config: TrainConfig, **values: object) -> TrainConfig:
    given = {key: value for key, value in values.items() if value is not None}
    return load_config(config.to_mapping() | given)


def _resume(
    folder: Path,
    steps: int | None,
    overrides: Iterable[Override],
    opponents: Opponents,
    progress: bool,
) -> Path:
    path = folder / files.CHECKPOINT_FILE
    if not path.is_file():
        raise ValueError(f"{folder} holds no run to resume: it has no {path.name}")
    with files.locked(folder), _signals() as caught:
        arrays, facts = files.read_checkpoint(folder)
        with _blaming(path):
            stored = load_config(dict(facts["config"]))
        config = _with(load_config(stored, overrides), steps=steps)
        before = stored.to_mapping()
        for key, value in config.to_mapping().items():
            if key not in _CHANGEABLE and value != before[key]:
                raise ValueError(f"a resumed run can change {', '.join(_CHANGEABLE)}, not {key}")
        if facts.get("own_opponents") != (opponents is not None):
            raise ValueError(
                f"{folder} was trained against "
                + ("its league" if opponents else "opponents given in Python")
                + ", and can only be resumed against the same"
            )
        with _threads(config.threads):
            trainer = Trainer(config, opponents)
            with _blaming(path):
                trainer.restore(arrays, facts)
            if config.steps <= trainer.steps - config.rollout:
                raise ValueError(
                    f"steps is {config.steps:,}, but the run has made {trainer.steps:,}; "
                    "steps is the run's total"
                )
            _run(trainer, folder, caught, progress)
    return folder


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path}: the checkpoint is damaged: {cause}") from None


def _run(trainer: Trainer, folder: Path, caught: list[int], progress: bool) -> None:
    config, saved_steps, saved_at = trainer.config, trainer.steps, time.monotonic()
    files.write_description(folder, config)
    total = math.ceil(config.steps / config.rollout) * config.rollout
    with (
        SummaryWriter(str(folder / "tensorboard"), purge_step=trainer.steps + 1) as board,
        _bar(progress) as bar,
    ):
        task = bar.add_task("training", total=total, completed=trainer.steps, wins="")
        while trainer.steps < total and not caught:
            try:
                metrics = trainer.advance()
            except NotFinite as error:
                raise FloatingPointError(
                    f"training stopped at step {trainer.steps:,}, as {error} (NaN or infinite). "
                    f"{folder} keeps the last good checkpoint, of step {saved_steps:,}. "
                    "A lower ppo.learning_rate or smaller rewards may help"
                ) from None
            for name, value in metrics.items():
                if "/" in name and not math.isnan(value):
                    board.add_scalar(name, value, trainer.steps)
            bar.update(task, completed=trainer.steps, wins=_recent_wins(trainer))
            if time.monotonic() - saved_at >= config.checkpoint_seconds:
                _save(trainer, folder)
                saved_steps, saved_at = trainer.steps, time.monotonic()
    _save(trainer, folder)
    if caught:
        raise Interrupted(folder, trainer.steps, caught[0])


def _save(trainer: Trainer, folder: Path) -> None:
    arrays, facts = trainer.state()
    facts |= {"config": trainer.config.to_mapping(), "own_opponents": trainer.league is None}
    files.write_checkpoint(folder, arrays, facts)
    weights = trainer.network().to_bytes(steps=trainer.steps, seed=trainer.config.seed)
    write_atomically(folder / WEIGHTS_FILE, weights)
    files.write_progress(folder, trainer.history, game_type(trainer.config.game.name).title)


def _recent_wins(trainer: Trainer) -> str:
    recent = [row for row in trainer.history[-10:] if row["games/ended"]]
    games = sum(row["games/ended"] for row in recent)
    wins = sum(row["games/ended"] * row["games/times_fair_share"] for row in recent)
    return f"wins {wins / games:.2f} x fair share" if games else ""


def _bar(shown: bool) -> bars.Progress:
    return bars.Progress(
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TextColumn("{task.completed:,.0f}/{task.total:,.0f} steps"),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        bars.TextColumn("{task.fields[wins]}"),
        console=Console(stderr=True),
        refresh_per_second=2,
        disable=not shown,
    )


@contextmanager
def _signals() -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM in a list, so that the run can stop between two rollouts."""
    caught: list[int] = []
    before: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        for number in signal.SIGINT, signal.SIGTERM:
            before[number] = signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield caught
    finally:
        for restored, handler in before.items():
            signal.signal(restored, signal.SIG_DFL if handler is None else handler)


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """Give torch the threads, and keep NumPy's own from spinning against them."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpoolctl.threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(before)


def build_model(config: ConfigSource, stock: bool = False) -> MaskablePPO:
    """The model that `train` would start with, or SB3's own on the same network and tables."""
    trainer = Trainer(load_config(config), stock=stock)
    trainer.start()
    model: MaskablePPO = trainer.model
    return model
