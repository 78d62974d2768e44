"""The learning curve of a run.

`history` is the run's metrics, with one dict per rollout. An *undecided* game is one that reached
the step limit without a winner.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_train._config import Setup, TrainConfig
from kaos_train._reports import Figure, label, provenance, settings_text, write_plot

from .game_stats import GROUP_RATIO_PREFIX

Floats = NDArray[np.float64]
_NUM_BINS = 60


def write_curve(path: Path, history: Sequence[Mapping[str, float]], config: TrainConfig) -> None:
    """Plot the learning curve to `path`, with the settings and the number of undecided games."""
    origins = dict.fromkeys(config.game.dump_settings(), "the run's config.yaml")
    if not config.game.settings.max_cycles:
        origins["max_cycles"] = "league.max_cycles"
    step_limit = config.training_step_limit(config.game)
    setup = Setup(config.game.with_settings({"max_cycles": step_limit}), origins)
    games, undecided = (sum(row[f"games/{n}"] for row in history) for n in ("ended", "undecided"))
    notes = [f"Settings: {settings_text(provenance(setup, config.seed))}."]
    if config.league.settings:
        notes.append(f"Varied by league.settings: {', '.join(config.league.settings)}.")
    if shaping := [f"{key}={list(schedule)}" for key, schedule in config.ppo.shaping.items()]:
        notes.append(f"Scheduled by ppo.shaping: {', '.join(shaping)}.")
    noun, were = "game" if games == 1 else "games", "was" if undecided == 1 else "were"
    notes.append(
        f"{undecided:,} of {games:,} {noun} {were} truncated and had no winner. The ratio to the "
        "fair share counts only the games that had a winner."
    )
    counts = ", ".join(map(str, sorted(set(config.player_counts))))
    title = f"{config.game.title}, {counts} players"
    write_plot(path, lambda figure: _draw(figure, history, title), notes)


def learning_curve(history: Sequence[Mapping[str, float]], points: int) -> View:
    """Return the learning curve of the training games, averaged into at most `points` bins.

    The result has the lists `steps` and `times_fair_share` (the win rate divided by the fair
    share). That ratio is NaN for a bin in which no game had a winner.
    """
    columns = _columns(history)
    steps = _binned(history, points, "steps", np.ones(len(history)))
    decided = columns["games/ended"] - columns["games/undecided"]
    ratios = _binned(history, points, "games/times_fair_share", decided)
    return View(steps=steps.tolist(), times_fair_share=ratios.tolist())


def _columns(history: Sequence[Mapping[str, float]]) -> dict[str, Floats]:
    return {name: np.array([row[name] for row in history]) for name in history[0]}


def _binned(
    history: Sequence[Mapping[str, float]], points: int, name: str, weights: Floats
) -> Floats:
    """Return the weighted mean of the metric `name` in up to `points` bins of rollouts."""
    starts = np.unique(np.linspace(0, len(history), points, endpoint=False).astype(int))
    with np.errstate(invalid="ignore"):
        totals = np.add.reduceat(np.nan_to_num([row[name] for row in history]) * weights, starts)
        return np.asarray(totals / np.add.reduceat(weights, starts))


def _finite_points(steps: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Drop the points whose value is NaN or infinite."""
    return steps[np.isfinite(values)], values[np.isfinite(values)]


def _draw(figure: Figure, history: Sequence[Mapping[str, float]], title: str) -> None:
    """Draw two panels: the win ratio, overall and per opponent group, and the policy's entropy."""
    columns, binned = _columns(history), partial(_binned, history, _NUM_BINS)
    equal_weights, games = np.ones(len(history)), columns["games/ended"]
    million_steps = binned("steps", equal_weights) / 1e6
    figure.set_size_inches(8, 5.5)
    win_axes, entropy_axes = figure.subplots(2, 1, sharex=True, height_ratios=(3, 1))
    for group in [
        name.removeprefix(GROUP_RATIO_PREFIX)
        for name in columns
        if name.startswith(GROUP_RATIO_PREFIX)
    ]:
        seats, undecided = (columns[f"league_{name}/{group}"] for name in ("seats", "undecided"))
        decided = games * np.nan_to_num(seats) * (1 - np.nan_to_num(undecided))
        ratios = binned(
            GROUP_RATIO_PREFIX + group, decided * np.isfinite(columns[GROUP_RATIO_PREFIX + group])
        )
        win_axes.plot(*_finite_points(million_steps, ratios), lw=1, label=f"against {label(group)}")
    ratios = binned("games/times_fair_share", games - columns["games/undecided"])
    win_axes.plot(*_finite_points(million_steps, ratios), "k.-", lw=2, label="all games")
    win_axes.axhline(1, color="grey", ls=":", label="fair share")
    win_axes.set(title=title, ylabel="training win rate / fair share")
    win_axes.set_ylim(bottom=0)
    win_axes.legend(loc="lower right")
    entropy_axes.plot(million_steps, -binned("train/entropy_loss", equal_weights), "k")
    entropy_axes.set(xlabel="learner decisions, millions", ylabel="entropy")
