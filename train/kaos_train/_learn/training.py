"""`train`: starting or resuming a run, the training loop, checkpoints and safe stopping."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console
from sb3_contrib import MaskablePPO

from kaos_agents._core import ModuleFactory, NotFinite
from kaos_env._base import AnyPath, arrays_with_prefix, user_path, whole_number
from kaos_env._play import Opponents, Policy, RewardFunction, check_policy, flatten_policies
from kaos_train import _runs
from kaos_train._config import (
    MAX_SHARDS,
    SEATING_KEYS,
    Assignment,
    ConfigSource,
    Document,
    Override,
    TrainConfig,
    as_assignments,
    checked_config,
    load_config,
    option_assignments,
)
from kaos_train._parallel import Stopped, stop_signals
from kaos_train._reports import warn_if_rules_differ
from kaos_train._runs import Networks, UserCode

from .callbacks import Callbacks, RunCallbacks
from .hardware import torch_threads
from .logs import log_rollout, logging_to
from .loss import LossFunction
from .trainer import Trainer, stored_networks

_CHANGEABLE_ON_RESUME = "steps", "threads", "torch_threads", "device", "checkpoint_seconds"
"""The config keys that may be overridden when a run is resumed."""


class Interrupted(Stopped):
    """Raised when a signal stops a run. `folder` contains a checkpoint from step `steps`."""

    def __init__(self, folder: Path, steps: int, signal_number: int) -> None:
        KeyboardInterrupt.__init__(self, folder, steps, signal_number)
        self.folder, self.steps, self.signal_number = folder, steps, signal_number

    def __str__(self) -> str:
        return f"stopped after {self.steps:,} steps, with a checkpoint in {self.folder}"


@dataclass(frozen=True)
class _TrainOptions:
    """The arguments of one `train` call that are not part of the config."""

    opponents: Opponents = None
    progress: bool = False
    networks: Networks = field(default_factory=dict)
    """In a sweep: the networks that are already loaded, by their names in the config."""
    stop_at_checkpoint: bool = False
    """Whether to return as soon as the next periodic checkpoint has been written."""
    in_sweep: bool = False
    """Whether a sweep makes this call. It has already checked the networks' rules and the code."""
    named_opponents: Mapping[str, Policy] = field(default_factory=dict)
    """The user-supplied policies for names in `league.opponents`."""
    code: UserCode = field(default_factory=UserCode)
    callbacks: RunCallbacks = field(default_factory=lambda: RunCallbacks(None))

    def make_trainer(self, config: TrainConfig, networks: Networks, shards: int = 1) -> Trainer:
        """Check these options against the config, and create the `Trainer`."""
        self.code.check_given(config)
        league_names = config.league.opponents.keys() - {"bots", "latest", "earlier"}
        if unknown_names := self.named_opponents.keys() - league_names:
            raise ValueError(
                f"a policy was given for {min(unknown_names)!r}, but that name has no share in "
                "league.opponents, or is reserved (bots, latest, earlier)"
            )
        loaded = {**self.named_opponents, **networks}
        return Trainer(config, self.opponents, networks=loaded, code=self.code, shards=shards)


def train(
    config: ConfigSource | None = None,
    *,
    steps: int | None = None,
    seed: int | None = None,
    out: AnyPath | None = None,
    overrides: Iterable[Override] = (),
    resume: AnyPath | None = None,
    opponents: Opponents | Mapping[str, Policy] = None,
    network: ModuleFactory | None = None,
    loss: LossFunction | None = None,
    reward: RewardFunction | None = None,
    callback: Callbacks = None,
    logger: Any = None,
    progress: bool = True,
) -> Path:
    """Train an agent with PPO, and return its run folder.

    The run folder contains the weights, a checkpoint and the logs. Pass it to `kaos_agents.load` to
    get the trained policy.

    On Ctrl-C or SIGTERM, the current rollout is finished and a checkpoint is written before
    `KeyboardInterrupt` is raised. A second Ctrl-C raises it at once.

    Args:
        config: The name of a preset such as `"super_kaos"`, the path of a YAML file, or a mapping
            of config keys. Required unless `resume` is given.
        steps: The total number of learner decisions, rounded up to whole rollouts. In a resumed
            run, the total includes the steps already taken. None uses the config's `steps`.
        seed: The random seed. None uses the config's `seed`.
        out: The run folder to write. It must not already contain a run. None creates a new folder
            under `runs/`.
        overrides: `KEY=VALUE` strings that override config keys, such as `"ppo.gamma=0.99"`.
        resume: A run folder to continue from its checkpoint, exactly as if it had never stopped. It
            cannot be combined with `config`, `out` or `seed`. Only `steps`, `threads`,
            `torch_threads`, `device` and `checkpoint_seconds` can be overridden. If the run was
            started with `opponents`, `network`, `loss`, `reward`, `callback` or `logger`, pass them
            again.
        opponents: The policies to train against. None uses the config's league. A policy, a list of
            policies or a `Pool` replaces the league. To add your own policy to the league instead,
            list a name such as `mine` in the config's `league.opponents`, and pass
            `{"mine": policy}`.
        network: A class or function that builds a custom torch module, and is called as
            `network(observation_space, action_space)`. None uses the config's built-in network.
        loss: A function `loss(batch)` that returns a scalar tensor, which is added to PPO's loss
            for each minibatch. `batch` has the tensors `observation`, `action_mask`, `action`,
            `old_log_prob`, `advantage`, `returns` and `state`. It also has the network's outputs
            `logits`, `value` and `extra`, which carry gradients.
        reward: A function `reward(step)` that returns an array `[games, seats]`, which replaces the
            game's rewards for one step. `step` has the arrays `reward`, `progress`, `winner`,
            `terminated`, `truncated` and `is_learner`, and a dict of arrays, `events`.
        callback: A Stable-Baselines3 callback, or a list of them. If a callback returns False,
            training stops after the current rollout, and can be resumed. A callback can set
            `model.lr_schedule`, `model.ent_coef` or `model.exploration`, which overrides that
            schedule for the rest of this call. The first game in each environment starts with
            random moves, so `is_partial` is True in its final info.
        logger: Where to send the metrics, in addition to the run's own logs. It is an SB3 `Logger`
            or `KVWriter`, a function that returns one when it is called with the run folder, or one
            of the formats `"stdout"`, `"log"`, `"json"` and `"csv"`. It can also be a list of
            these. What a function returns is closed when training ends.
        progress: Whether to show a progress bar on standard error.

    Returns:
        The path of the run folder.

    Raises:
        ValueError: If the config or an argument is invalid, if `out` already contains a run, or if
            another process is training in the folder.
        FloatingPointError: If the loss becomes NaN or infinite. The last good checkpoint is kept.
        KeyboardInterrupt: If Ctrl-C or SIGTERM stopped the run.
    """
    assignments = [*as_assignments(overrides), *option_assignments(steps=steps, seed=seed)]
    named_opponents: dict[str, Policy] = {}
    if isinstance(opponents, Mapping):
        named_opponents, opponents = {name: check_policy(p) for name, p in opponents.items()}, None
    code, callbacks = UserCode(network, loss, reward, logger), RunCallbacks(callback)
    options = _TrainOptions(
        opponents, progress, named_opponents=named_opponents, code=code, callbacks=callbacks
    )
    if resume is not None:
        if config is not None or out is not None or seed is not None:
            raise ValueError(
                "a resumed run keeps its config, folder and seed, so they cannot be given together "
                "with resume"
            )
        _resume_run(user_path(resume), assignments, options)
        return user_path(resume)
    if config is None:
        raise ValueError("give a preset or a config file, or a run folder to resume")
    train_config = load_config(config, [*assignments, *code.assignments()])
    if isinstance(opponents, list | tuple):
        train_config = _seated_for(len(opponents), train_config, assignments)
    train_config.check_new_run()
    if opponents is None:
        train_config.check_league_names()
    else:
        if not train_config.has_opponent_seats:
            raise ValueError("league.learner_seats takes every seat, so opponents cannot be given")
        for assignment in assignments:
            if assignment.keys[0] == "league" and set(assignment.keys[1:2]) & set(SEATING_KEYS):
                raise ValueError(
                    f"{assignment.place} contradicts the given opponents, which replace the "
                    "league; remove one of the two"
                )
    return _start_run(train_config, None if out is None else user_path(out), options)[0]


def _seated_for(count: int, config: TrainConfig, assignments: list[Assignment]) -> TrainConfig:
    """Return the config for a list of `count` opponents, one for each of the learner's rivals.

    Such a list fits only one number of players. If the league has others too, as in the preset
    `super_kaos`, the run instead has one learner in a game of `game.num_players`.
    """
    players, seats = config.game.num_players, config.league.learner_seats
    fits_all = all(count in (n - 1, n - seats) for n in config.player_counts)
    is_chosen = any(
        a.keys[:2] in [("league", "players"), ("league", "learner_seats")] for a in assignments
    )
    if fits_all or is_chosen:
        return config
    if count != players - 1:
        if len(set(config.player_counts)) == 1:
            return config  # the table names the length that is needed
        raise ValueError(
            f"opponents lists {count} policies, but the league mixes games of several sizes; give "
            f"{players - 1} policies for a game of {players} players, or override game.num_players"
        )
    return load_config(config, ["league.players=null", "league.learner_seats=1"])


def train_or_resume(
    config: TrainConfig, folder: Path, networks: Networks, code: UserCode, stop_at_checkpoint: bool
) -> bool:
    """Start or resume one run of a sweep, and return whether the run is finished.

    `networks` has the loaded network for each name in the config. With `stop_at_checkpoint`,
    training stops at the next periodic checkpoint.
    """
    options = _TrainOptions(
        networks=networks, code=code, stop_at_checkpoint=stop_at_checkpoint, in_sweep=True
    )
    if not (folder / _runs.CHECKPOINT_FILE).exists():
        return _start_run(config, folder, options)[1]
    return _resume_run(
        folder,
        option_assignments(**{k: getattr(config, k) for k in _CHANGEABLE_ON_RESUME}),
        options,
    )


def _deferred_signals() -> AbstractContextManager[Callable[[], int | None]]:
    """Catch Ctrl-C and SIGTERM, so that the run can first finish its rollout and save."""
    return stop_signals("stopping after this rollout, to write a checkpoint", defer=True)


def _start_run(config: TrainConfig, out: Path | None, options: _TrainOptions) -> tuple[Path, bool]:
    """Train a new run. Return its folder, and whether it has taken all its steps."""
    if out is not None:
        _runs.check_no_run_in(out)
    with torch_threads(config.torch_threads), _deferred_signals() as pending_signal:
        trainer = options.make_trainer(config, options.networks)
        trainer.start()
        if not options.in_sweep:
            league_networks = trainer.league.user_networks.values() if trainer.league else ()
            warn_if_rules_differ(
                [*league_networks, *flatten_policies([options.opponents])], learner=config.game
            )
        folder = _runs.new_folder(config.game.name) if out is None else out
        with _runs.locked_folder(folder):
            _runs.check_no_run_in(folder)
            _save(trainer, folder)  # before training, so that every run folder can be resumed
            try:
                return folder, _training_loop(trainer, folder, pending_signal, options)
            except Exception as error:
                # The corrected function could not resume this run, so free the folder for it.
                if _is_untried(trainer) and not isinstance(error, FloatingPointError):
                    _runs.discard_run(folder)
                raise


def _is_untried(trainer: Trainer) -> bool:
    """Return whether the run has a user's function that has not yet got through a rollout."""
    code = trainer.code
    functions = code.loss, code.reward, *_runs.as_outputs(code.logger)
    return not trainer.history and any(function is not None for function in functions)


def _resume_run(folder: Path, overrides: Iterable[Override], options: _TrainOptions) -> bool:
    """Resume the run in `folder`, and return whether it has taken all its steps.

    Raises `ValueError` if the overrides or the opponents would make it a different run.
    """
    path, opponents = folder / _runs.CHECKPOINT_FILE, options.opponents
    if not path.is_file():
        raise ValueError(f"{folder} contains no run to resume: it has no {path.name}")
    with _runs.locked_folder(folder), _deferred_signals() as pending_signal:
        arrays, metadata = _runs.read_checkpoint(folder)
        with _reading_checkpoint(path):
            stored = checked_config(Document(dict(metadata["config"])))
            networks = {**options.networks, **stored_networks(stored, arrays, metadata)}
            shards = whole_number(
                "shards", metadata.get("shards", stored.ppo.shards), 1, MAX_SHARDS
            )
        # If `schedule_steps` equals `steps`, `load_config` clears it when `steps` is overridden.
        # Assigning it explicitly prevents that.
        schedule_steps = stored.ppo.schedule_steps
        keep_schedule = Assignment(
            ("ppo", "schedule_steps"), schedule_steps, str(path), is_default=True
        )
        config = load_config(stored, [keep_schedule, *overrides])
        stored_values = stored.to_mapping()
        changed = [key for key, value in config.to_mapping().items() if value != stored_values[key]]
        if forbidden := ", ".join(key for key in changed if key not in _CHANGEABLE_ON_RESUME):
            raise ValueError(
                f"a resumed run can change only {', '.join(_CHANGEABLE_ON_RESUME)}, not {forbidden}"
            )
        # Changing `steps` must not stretch the schedules, so pin them to the original length.
        if "steps" in changed and config.ppo.schedule_steps is None:
            config = load_config(config, [f"ppo.schedule_steps={stored.steps}"])
        if metadata.get("own_opponents") != (opponents is not None):
            raise ValueError(
                f"{folder} was trained against "
                + ("its league" if opponents else "opponents given in Python")
                + ", and can only be resumed against the same opponents"
            )
        stored_opponents = metadata.get("opponents")
        _runs.check_custom_policies_given(stored_opponents, options.named_opponents, folder)
        with torch_threads(config.torch_threads):
            trainer = options.make_trainer(config, networks, shards)
            if league := trainer.league:
                _runs.check_same_custom_policies(stored_opponents, trainer.opponents_record, folder)
                _runs.warn_unchecked(folder, [k for k in league.user_networks if k not in networks])
            else:
                _runs.check_same_opponents(stored_opponents, trainer.opponents_record, folder)
            # Load a custom module's weights first, so that passing the wrong module is not
            # reported as a damaged checkpoint.
            if options.code.network is not None:
                trainer.model.policy.load_weights(
                    config.game, arrays_with_prefix(arrays, "network/")
                )
            if not options.in_sweep:
                options.code.check_unchanged(config, metadata.get("code", {}), folder)
            with _reading_checkpoint(path):
                trainer.restore(arrays, metadata)
            if config.steps <= trainer.steps - config.rollout_size:
                raise ValueError(
                    f"steps is {config.steps:,}, but the run has already taken {trainer.steps:,}; "
                    "steps is the total for the whole run, not the number of additional steps"
                )
            return _training_loop(trainer, folder, pending_signal, options)


@contextmanager
def _reading_checkpoint(path: Path) -> Iterator[None]:
    """Report errors that come from a checkpoint's contents as a damaged checkpoint at `path`."""
    try:
        yield
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path}: the checkpoint is damaged: {cause}") from None


def _training_loop(
    trainer: Trainer, folder: Path, pending_signal: Callable[[], int | None], options: _TrainOptions
) -> bool:
    """Train until the last step or a request to stop, and write checkpoints along the way.

    Returns whether the run has taken all its steps.
    """
    config, saved_steps, saved_at = trainer.config, trainer.steps, time.monotonic()
    total_steps, model, callbacks = config.total_steps, trainer.model, options.callbacks
    try:
        _runs.write_run_info(folder, config, trainer.opponents_record)
        with logging_to(folder, model, options.code.logger):
            callbacks.start(model, total_steps)
            with _progress_bar(options.progress) as bar:
                task = bar.add_task("training", total=total_steps, completed=trainer.steps, wins="")
                while trainer.steps < total_steps and not (
                    pending_signal() or callbacks.asked_to_stop
                ):
                    log_rollout(model, trainer.advance(callbacks))
                    wins = _runs.format_recent_wins(trainer.history)
                    bar.update(task, completed=trainer.steps, wins=wins)
                    if time.monotonic() - saved_at >= config.checkpoint_seconds:
                        if options.stop_at_checkpoint:
                            break
                        with _runs.warn_if_file_locked():
                            _save(trainer, folder)
                            saved_steps = trainer.steps
                        saved_at = time.monotonic()
            _save(trainer, folder)
            callbacks.on_training_end()
    except NotFinite as error:
        raise FloatingPointError(
            f"training stopped at step {trainer.steps:,} because {error}. "
            f"{folder} keeps the last good checkpoint, from step {saved_steps:,}. "
            "A lower ppo.learning_rate or smaller rewards may help"
        ) from None
    except Stopped as stop:
        raise Interrupted(folder, saved_steps, stop.signal_number) from None
    except (MemoryError, RuntimeError) as error:
        if not _is_untried(trainer):
            error.add_note(f"{folder} keeps the checkpoint from step {saved_steps:,}")
        raise
    if signal_number := pending_signal():
        raise Interrupted(folder, trainer.steps, signal_number)
    return trainer.steps >= total_steps


def _save(trainer: Trainer, folder: Path) -> None:
    """Write the checkpoint, the weights, `progress.csv` and the learning curve."""
    config, (arrays, metadata) = trainer.config, trainer.state()
    metadata |= {"config": config.to_mapping(), "own_opponents": trainer.league is None}
    _runs.write_checkpoint(folder, arrays, metadata)
    _runs.write_weights(folder, trainer.weights_file())
    _runs.write_progress(folder, trainer.history, config)


def _progress_bar(shown: bool) -> AbstractContextManager[bars.Progress]:
    bar = bars.Progress(
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TextColumn("{task.completed:,.0f}/{task.total:,.0f} steps"),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        bars.TextColumn("{task.fields[wins]}"),
        console=Console(stderr=True),
        refresh_per_second=2,
    )
    # Do not use `disable=True`: in older versions of rich, a disabled bar still prints a line.
    return bar if shown else nullcontext(bar)


def build_model(config: ConfigSource, stock: bool = False) -> MaskablePPO:
    """Return the model that `train` would start with, for benchmarks and tests.

    With `stock`, the model is sb3-contrib's MaskablePPO, with the same network and games.
    """
    trainer = Trainer(load_config(config), stock=stock)
    trainer.start()
    model: MaskablePPO = trainer.model
    return model
