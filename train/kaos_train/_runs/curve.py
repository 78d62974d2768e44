"""A run's learning curve."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_train._config import Setup, TrainConfig
from kaos_train._reports import Figure, label, provenance, settings_text, write_picture

from .game_stats import BY_GROUP

Floats = NDArray[np.float64]
_POINTS = 60


def write_curve(path: Path, history: Sequence[Mapping[str, float]], config: TrainConfig) -> None:
    origins = dict.fromkeys(config.game.dump_settings(), "the run's config.yaml")
    if not config.game.settings.max_cycles:
        origins["max_cycles"] = "league.max_cycles"
    cap = config.training_cap(config.game)
    setup = Setup(config.game.with_settings({"max_cycles": cap}), origins)
    games, undecided = (sum(row[f"games/{n}"] for row in history) for n in ("ended", "undecided"))
    notes = [f"Settings: {settings_text(provenance(setup, config.seed))}."]
    if config.league.settings:
        notes.append(f"league.settings varied {', '.join(config.league.settings)}.")
    if shaping := [f"{key}={list(ends)}" for key, ends in config.ppo.shaping.items()]:
        notes.append(f"ppo.shaping set {', '.join(shaping)}.")
    notes.append(
        f"{undecided:,} of {games:,} games were truncated, and so undecided. The fair share is "
        "what equal players would win of the others."
    )
    counts = ", ".join(map(str, sorted(set(config.player_counts))))
    title = f"{config.game.title}, {counts} players"
    write_picture(path, lambda figure: _draw(figure, history, title), notes)


def learning_curve(history: Sequence[Mapping[str, float]], points: int) -> View:
    """`steps` and `times_fair_share` in the training games; NaN where none was decided."""
    columns = _columns(history)
    steps = _binned(history, points, "steps", np.ones(len(history)))
    decided = columns["games/ended"] - columns["games/undecided"]
    wins = _binned(history, points, "games/times_fair_share", decided)
    return View(steps=steps.tolist(), times_fair_share=wins.tolist())


def _columns(history: Sequence[Mapping[str, float]]) -> dict[str, Floats]:
    return {name: np.array([row[name] for row in history]) for name in history[0]}


def _binned(
    history: Sequence[Mapping[str, float]], points: int, name: str, weights: Floats
) -> Floats:
    starts = np.unique(np.linspace(0, len(history), points, endpoint=False).astype(int))
    with np.errstate(invalid="ignore"):
        totals = np.add.reduceat(np.nan_to_num([row[name] for row in history]) * weights, starts)
        return np.asarray(totals / np.add.reduceat(weights, starts))


def _known(steps: Floats, values: Floats) -> tuple[Floats, Floats]:
    return steps[np.isfinite(values)], values[np.isfinite(values)]


def _draw(figure: Figure, history: Sequence[Mapping[str, float]], title: str) -> None:
    """Wins in the training games, in all and by who sat at the table, and the policy's entropy."""
    columns, binned = _columns(history), partial(_binned, history, _POINTS)
    evenly, games = np.ones(len(history)), columns["games/ended"]
    millions = binned("steps", evenly) / 1e6
    figure.set_size_inches(8, 5.5)
    wins, entropy = figure.subplots(2, 1, sharex=True, height_ratios=(3, 1))
    for group in [name.removeprefix(BY_GROUP) for name in columns if name.startswith(BY_GROUP)]:
        seats, undecided = (columns[f"league_{name}/{group}"] for name in ("seats", "undecided"))
        decided = games * np.nan_to_num(seats) * (1 - np.nan_to_num(undecided))
        ratios = binned(BY_GROUP + group, decided * np.isfinite(columns[BY_GROUP + group]))
        wins.plot(*_known(millions, ratios), lw=1, label=f"with {label(group)}")
    ratios = binned("games/times_fair_share", games - columns["games/undecided"])
    wins.plot(*_known(millions, ratios), "k.-", lw=2, label="all games")
    wins.axhline(1, color="grey", ls=":", label="fair share")
    wins.set(title=title, ylabel="wins in training, times the fair share")
    wins.set_ylim(bottom=0)
    wins.legend(loc="lower right")
    entropy.plot(millions, -binned("train/entropy_loss", evenly), "k")
    entropy.set(xlabel="learner decisions, millions", ylabel="entropy")
