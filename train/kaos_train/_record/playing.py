"""The `record` function, which seats the policies and plays the games."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kaos_env._base import AnyPath, resolve_seed
from kaos_env._core import Game, InnerBatch
from kaos_env._play import Actor, JoinedBatches, Policy, Pool, draw_seats, weights_hash
from kaos_train._config import ReplayPaths, evaluation_setup, keyword_assignments, load_replays
from kaos_train._eval import (
    PolicyLike,
    as_policy_or_pool,
    check_games,
    distinct_members,
    reject_unreadable,
)
from kaos_train._reports import progress_bar, provenance

from .folders import new_folder
from .recording import Recording
from .replayed import replayed_games
from .writer import RecordedGame, RecordingWriter

_GAMES = 100
_GAMES_PER_BATCH = 256
_MAX_BATCH_STEPS = 2**18
"""A batch is small enough to have at most this many steps, even if every game is truncated.

Changing either limit changes the games that a seed produces.
"""
_STREAM = 0x4EC0
"""A constant mixed into the seed, so that the policies' random numbers differ from the games'."""


def record(
    policies: PolicyLike | Pool | Sequence[PolicyLike | Pool] | None = None,
    game: str | None = None,
    games: int = _GAMES,
    *,
    replays: ReplayPaths | None = None,
    out: AnyPath | None = None,
    seed: int | None = 0,
    progress: bool = False,
    **settings: Any,
) -> Recording:
    """Play whole games or read them from replays, and return everything about them as arrays.

    The games are written to disk as they are played, so the memory that this function needs does
    not grow with `games`. A six-player game of Super Kaos takes about 1 MB of disk.

    Args:
        policies: One policy for all the seats, or a list in seat order from seat 0. The last entry
            also fills the remaining seats. Each is an object with an `act` method, the name of a
            built-in policy, a run folder, a weights file or a `Pool`. A pool is sampled anew for
            each game, and its `same_table` applies to all the seats that it fills.
        game: The name of the game, such as `"super_kaos_v1"`. The recorded observations are those
            of this version, whichever version each policy reads. If None, the game is taken from
            the first run folder or weights file among the policies.
        games: The number of games.
        replays: A replay file, a folder of them, or a list of either, instead of `policies`,
            `games` and `seed`. The replays must have the same rules, and `game` and the rules in
            `settings` select among them. Rewards are shaped only if `settings` says so.
        out: A new or empty folder to keep the recording in. With None, the recording is in a
            temporary folder, which is deleted when you no longer refer to the result.
        seed: The random seed. The same arguments and seed give the same games. With None, a seed
            is sampled and recorded in the result.
        progress: Whether to show a progress bar.
        **settings: The game's settings. They override the settings stored with a run folder or a
            weights file.

    Returns:
        A `Recording`.

    Raises:
        ValueError: If an argument is invalid, or if `out` is not empty.
    """
    players: dict[str, Policy] = {}
    if replays is not None:
        if policies is not None or (games, seed) != (_GAMES, 0) or "max_cycles" in settings:
            raise ValueError(
                "the replays already define the games; do not pass policies, games, seed or "
                "max_cycles with replays"
            )
        replay_set = load_replays(replays, game, keyword_assignments(settings))
        setup, games = replay_set.setup, len(replay_set.replays)
        source, metadata = replayed_games(replay_set)
    elif policies is None:
        raise ValueError("there is nothing to record; give policies or replays")
    else:
        games, seed = check_games(games), resolve_seed(seed)
        entries = list(policies) if isinstance(policies, list | tuple) else [policies]
        setup = evaluation_setup(game, entries, settings)
        lineup = _lineup(entries, setup.game)
        players = distinct_members(lineup)
        source = _play(lineup, list(players.values()), setup.game, games, seed)
        metadata = provenance(setup, seed, players.values()) | {
            "policies": list(players),
            "weights_sha256": list(map(weights_hash, players.values())),
        }
    folder = Path(tempfile.mkdtemp(prefix="kaos-recording-")) if out is None else out
    try:
        with (
            new_folder(folder) as partial,
            RecordingWriter(partial, setup.game) as writer,
            reject_unreadable(*players.values()),
            progress_bar("Recording", games, progress) as advance,
        ):
            for played in source:
                writer.add_game(played)
                advance(1)
            writer.finish(metadata)
        return Recording._temporary(Path(folder)) if out is None else Recording(out)  # noqa: SLF001
    except BaseException:
        if out is None:
            shutil.rmtree(folder, ignore_errors=True)
        raise


def _lineup(entries: list[Any], game: Game) -> list[Policy | Pool]:
    """Return the policy or the pool of each seat. A repeated entry is loaded only once."""
    if not 1 <= len(entries) <= game.num_players:
        raise ValueError(
            f"policies lists {len(entries)} policies, but the game has {game.num_players} seats; "
            f"give 1 to {game.num_players}, or change num_players"
        )
    keys = [entry if isinstance(entry, str | Path) else id(entry) for entry in entries]
    loaded = {
        k: as_policy_or_pool(e, game) for k, e in dict(zip(keys, entries, strict=True)).items()
    }
    return [loaded[keys[min(seat, len(keys) - 1)]] for seat in range(game.num_players)]


def _play(
    lineup: list[Policy | Pool], players: list[Policy], game: Game, games: int, seed: int
) -> Iterator[RecordedGame]:
    """Play the games in batches, and yield them one by one."""
    rng = np.random.default_rng([seed, _STREAM])
    size = min(max(_MAX_BATCH_STEPS // game.max_cycles, 1), _GAMES_PER_BATCH)
    for first in range(0, games, size):
        batch = InnerBatch(game, min(size, games - first), autoreset=False)
        batch.reset(seed + (first << 128))
        joined, seated = JoinedBatches([batch]), draw_seats(lineup, players, batch.num_games, rng)
        actors = [Actor(policy, seated.size, game) for policy in players]
        running = np.arange(batch.num_games)
        log = [(running, batch.copy_records(running), batch.reward[running])]
        while len(running):
            actions = np.zeros(seated.shape, np.int64)
            for index, actor in enumerate(actors):
                if len(rows := np.flatnonzero(batch.deciding & (seated == index))):
                    actions.flat[rows] = actor.act_on_rows(joined, rows, rng)
            batch.play(actions)
            log.append((running, batch.copy_records(running), batch.reward[running]))
            running = running[~batch.records["over"][running]]
        owners = np.concatenate([entry[0] for entry in log])
        rewards = np.concatenate([entry[2] for entry in log])
        records = np.concatenate([entry[1] for entry in log], dtype=game.record)
        del log
        for index in range(batch.num_games):
            steps = np.flatnonzero(owners == index)
            yield RecordedGame(records[steps], rewards[steps[1:]], seated[index])
