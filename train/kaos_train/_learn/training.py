"""A training run from start to end: its folder, its checkpoints, and stopping safely."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from rich import progress as bars
from rich.console import Console
from sb3_contrib import MaskablePPO

from kaos_agents._core import OWN, MakeModule, NotFinite
from kaos_env._base import AnyPath, section, user_path
from kaos_env._play import Opponents, Policy, check_policy, policies_at
from kaos_train import _runs
from kaos_train._config import (
    SEATING_KEYS,
    Assignment,
    ConfigSource,
    Document,
    Override,
    TrainConfig,
    as_assignments,
    checked_config,
    from_options,
    load_config,
)
from kaos_train._parallel import Stopped, stop_signals
from kaos_train._reports import warn_of_mixed_runs
from kaos_train._runs import Networks

from .callbacks import Callbacks, RunCallbacks
from .hardware import threads_a_shard, torch_threads
from .logs import log_rollout, logging_to
from .trainer import Trainer, stored_networks

_CHANGEABLE = "steps", "threads", "device", "checkpoint_seconds"
"""What a resumed run may be given anew."""


class Interrupted(Stopped):
    """A signal stopped the run. `folder` holds a checkpoint of `steps`."""

    def __init__(self, folder: Path, steps: int, signal_number: int) -> None:
        KeyboardInterrupt.__init__(self, folder, steps, signal_number)
        self.folder, self.steps, self.signal_number = folder, steps, signal_number

    def __str__(self) -> str:
        return f"stopped after {self.steps:,} steps, with a checkpoint in {self.folder}"


@dataclass(frozen=True)
class _Session:
    """The arguments of one call of `train` that are not in the config."""

    opponents: Opponents = None
    progress: bool = False
    networks: Networks = field(default_factory=dict)
    until_a_checkpoint: bool = False
    members: Mapping[str, Policy] = field(default_factory=dict)
    """The user's objects for names in the league."""
    make: MakeModule | None = None
    callbacks: RunCallbacks = field(default_factory=lambda: RunCallbacks(None))

    def trainer(self, config: TrainConfig, networks: Networks) -> Trainer:
        if (config.network.kind == OWN) != (self.make is not None):
            raise ValueError(
                f"network.kind is {config.network.kind}, so give no module"
                if self.make
                else "network.kind is own, and no file makes us import code. Name the module: "
                "train(..., network=make) in Python, or kaos train --network module:name"
            )
        named = config.league.opponents.keys() - {"bots", "latest", "earlier"}
        if strangers := self.members.keys() - named:
            raise ValueError(f"league.opponents gives {min(strangers)!r} no share of its own")
        loaded = {**self.members, **networks}
        return Trainer(config, self.opponents, networks=loaded, make=self.make)


def train(
    config: ConfigSource | None = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    out: AnyPath | None = None,
    overrides: Iterable[Override] = (),
    resume: AnyPath | None = None,
    opponents: Opponents | Mapping[str, Policy] = None,
    network: MakeModule | None = None,
    callback: Callbacks = None,
    progress: bool = True,
) -> Path:
    """Train an agent, and return its run folder, which `kaos_agents.load` takes.

    Ctrl-C and SIGTERM write a checkpoint and raise `KeyboardInterrupt`; a second Ctrl-C raises it
    at once. A loss that is not finite raises `FloatingPointError`, and keeps the last checkpoint.

    Args:
        config: A preset's name, a YAML file or a mapping.
        steps: The run's total of learner decisions, rounded up to whole rollouts.
        seed: Replaces the config's seed.
        out: The run folder, by default a new one under `runs`.
        overrides: `KEY=VALUE` texts that change the config.
        resume: A run folder to continue exactly, up to its own total or a new `steps`.
        opponents: A policy, a list or a `Pool`, in the place of the config's league. Or a dict
            of policies for names in `league.opponents`.
        network: Makes a torch module of your own, as `network(observation_space, action_space)`.
        callback: An SB3 callback, or a list. If one returns False, the run ends after that rollout.
        progress: Whether to show a progress bar.
    """
    changes = [*as_assignments(overrides), *from_options(steps=steps, seed=seed)]
    members: dict[str, Policy] = {}
    if isinstance(opponents, Mapping):
        members, opponents = {name: check_policy(p) for name, p in opponents.items()}, None
    callbacks = RunCallbacks(callback)
    session = _Session(opponents, progress, members=members, make=network, callbacks=callbacks)
    if resume is not None:
        if config is not None or out is not None or seed is not None:
            raise ValueError("a resumed run keeps its config, folder and seed; give none of them")
        _resume(user_path(resume), changes, session)
        return user_path(resume)
    if config is None:
        raise ValueError("give a preset or a config file, or a run folder to resume")
    own = [Assignment(("network", "kind"), OWN, "the module that is given")] * bool(network)
    chosen = load_config(config, [*changes, *own])
    chosen.check_new_run()
    if opponents is None:
        chosen.check_league_names()
    else:
        if not chosen.seats_opponents:
            raise ValueError("league.learner_seats takes every seat, so give no opponents")
        for new in changes:
            if new.keys[0] == "league" and set(new.keys[1:2]) & set(SEATING_KEYS):
                raise ValueError(f"{new.place} contradicts the argument opponents; give only one")
    return _start(chosen, None if out is None else user_path(out), session)[0]


def train_or_resume(
    config: TrainConfig, folder: Path, networks: Networks, until_a_checkpoint: bool
) -> bool:
    """Train a sweep's run, whose files are loaded as `networks`. Tells whether it is finished."""
    session = _Session(networks=networks, until_a_checkpoint=until_a_checkpoint)
    if not (folder / _runs.CHECKPOINT_FILE).exists():
        return _start(config, folder, session)[1]
    return _resume(folder, from_options(**{k: getattr(config, k) for k in _CHANGEABLE}), session)


def _signals() -> AbstractContextManager[Callable[[], int | None]]:
    return stop_signals("stopping after this rollout, to write a checkpoint", defer=True)


def _start(config: TrainConfig, out: Path | None, session: _Session) -> tuple[Path, bool]:
    if out is not None:
        _runs.refuse_a_run_in(out)
    with torch_threads(threads_a_shard(config)), _signals() as asked_to_stop:
        trainer = session.trainer(config, session.networks)
        trainer.start()
        if not session.networks:  # else the sweep has warned
            named = trainer.league.unshipped.values() if trainer.league else ()
            warn_of_mixed_runs([*named, *policies_at([session.opponents])], learner=config.game)
        folder = _runs.new_folder(config.game.name) if out is None else out
        with _runs.locked_folder(folder):
            _runs.refuse_a_run_in(folder)
            _save(trainer, folder)  # first, so that any folder that holds a run can be resumed
            return folder, _run(trainer, folder, asked_to_stop, session)


def _resume(folder: Path, overrides: Iterable[Override], session: _Session) -> bool:
    path, opponents = folder / _runs.CHECKPOINT_FILE, session.opponents
    if not path.is_file():
        raise ValueError(f"{folder} holds no run to resume: it has no {path.name}")
    with _runs.locked_folder(folder), _signals() as asked_to_stop:
        arrays, metadata = _runs.read_checkpoint(folder)
        with _errors_naming(path):
            stored = checked_config(Document(dict(metadata["config"])))
            networks = {**session.networks, **stored_networks(stored, arrays, metadata)}
        horizon = stored.ppo.schedule_steps  # it stays when the run is extended
        kept = Assignment(("ppo", "schedule_steps"), horizon, str(path), is_default=True)
        config, before = load_config(stored, [kept, *overrides]), stored.to_mapping()
        changed = [key for key, value in config.to_mapping().items() if value != before[key]]
        if fixed := ", ".join(key for key in changed if key not in _CHANGEABLE):
            raise ValueError(f"a resumed run can change {', '.join(_CHANGEABLE)}, not {fixed}")
        if "steps" in changed and config.ppo.schedule_steps is None:  # the schedules stay as begun
            config = load_config(config, [f"ppo.schedule_steps={stored.steps}"])
        if metadata.get("own_opponents") != (opponents is not None):
            raise ValueError(
                f"{folder} was trained against "
                + ("its league" if opponents else "opponents given in Python")
                + ", and can only be resumed against the same"
            )
        began_against = metadata.get("opponents")
        _runs.check_members_given(began_against, session.members, folder)
        with torch_threads(threads_a_shard(config)):
            trainer = session.trainer(config, networks)
            if league := trainer.league:
                _runs.check_same_members(began_against, trainer.opponents, folder)
                _runs.warn_unchecked(folder, [k for k in league.unshipped if k not in networks])
            else:
                _runs.check_same_objects(began_against, trainer.opponents, folder)
            if session.make:  # if these do not fit, the fault is not the checkpoint's
                trainer.model.policy.take_weights(config.game, section(arrays, "network/"))
            with _errors_naming(path):
                trainer.restore(arrays, metadata)
            if config.steps <= trainer.steps - config.rollout:
                raise ValueError(
                    f"steps is {config.steps:,}, but the run has made {trainer.steps:,}; "
                    "steps is the run's total"
                )
            return _run(trainer, folder, asked_to_stop, session)


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path}: the checkpoint is damaged: {cause}") from None


def _run(
    trainer: Trainer, folder: Path, asked_to_stop: Callable[[], int | None], session: _Session
) -> bool:
    """Train until the end or a stop. Returns whether the run has made all its steps."""
    config, saved_steps, saved_at = trainer.config, trainer.steps, time.monotonic()
    total, model, callbacks = config.total, trainer.model, session.callbacks
    try:
        _runs.write_description(folder, config, trainer.opponents)
        with logging_to(folder, model):
            callbacks.start(model, total)
            with _bar(session.progress) as bar:
                task = bar.add_task("training", total=total, completed=trainer.steps, wins="")
                while trainer.steps < total and not (asked_to_stop() or callbacks.asked_to_stop):
                    log_rollout(model, trainer.advance(callbacks))
                    wins = _runs.recent_wins(trainer.history)
                    bar.update(task, completed=trainer.steps, wins=wins)
                    if time.monotonic() - saved_at >= config.checkpoint_seconds:
                        if session.until_a_checkpoint:
                            break
                        with _runs.unless_held_open():
                            _save(trainer, folder)
                            saved_steps = trainer.steps
                        saved_at = time.monotonic()
            _save(trainer, folder)
            callbacks.on_training_end()
    except NotFinite as error:
        raise FloatingPointError(
            f"training stopped at step {trainer.steps:,}, as {error} (NaN or infinite). "
            f"{folder} keeps the last good checkpoint, of step {saved_steps:,}. "
            "A lower ppo.learning_rate or smaller rewards may help"
        ) from None
    except Stopped as stop:
        raise Interrupted(folder, saved_steps, stop.signal_number) from None
    except (MemoryError, RuntimeError) as error:
        error.add_note(f"{folder} keeps the checkpoint of step {saved_steps:,}")
        raise
    if number := asked_to_stop():
        raise Interrupted(folder, trainer.steps, number)
    return trainer.steps >= total


def _save(trainer: Trainer, folder: Path) -> None:
    config, (arrays, metadata) = trainer.config, trainer.state()
    metadata |= {"config": config.to_mapping(), "own_opponents": trainer.league is None}
    _runs.write_checkpoint(folder, arrays, metadata)
    _runs.write_weights(folder, trainer.network().to_bytes(steps=trainer.steps, seed=config.seed))
    _runs.write_progress(folder, trainer.history, config)


def _bar(shown: bool) -> AbstractContextManager[bars.Progress]:
    bar = bars.Progress(
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TextColumn("{task.completed:,.0f}/{task.total:,.0f} steps"),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        bars.TextColumn("{task.fields[wins]}"),
        console=Console(stderr=True),
        refresh_per_second=2,
    )
    return bar if shown else nullcontext(bar)  # in an older rich, a disabled bar prints a line


def build_model(config: ConfigSource, stock: bool = False) -> MaskablePPO:
    """The model that `train` would start with, or SB3's own on the same network and tables."""
    trainer = Trainer(load_config(config), stock=stock)
    trainer.start()
    model: MaskablePPO = trainer.model
    return model
