"""Recorded games: a seed and the actions, in a small JSON file that the engine plays again."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from kaos_env._base import Schema, brief, files
from kaos_env._core import MAX_SEATS, Game, InnerBatch, make_game, versioned_name
from kaos_env._version import __version__

from .actor import Actor
from .policy import Policy, policy_name, weights_hash
from .sampling import RandomPolicy

REPLAY_FORMAT = 2
"""Format 1 has no position."""
MAX_STEPS = 20_000
MAX_BYTES = 16 * 2**20
LIKELIEST = 3
_STREAM = 0x5EE
"""Keeps the policies' random stream apart from that of the game."""

_Count = Annotated[int, pydantic.Field(strict=True, ge=0, le=10_000)]
_Percent = Annotated[int, pydantic.Field(strict=True, ge=0, le=100)]
_Likeliest = Annotated[list[tuple[_Count, _Percent]], pydantic.Field(max_length=LIKELIEST)]


class Replay(Schema):
    kind: Literal["replay"] = "replay"
    format: int = REPLAY_FORMAT
    version: str = __version__
    game: str
    settings: dict[str, Any]
    seed: Annotated[int, pydantic.Field(strict=True, ge=0)]
    position: dict[str, Any] | None = None
    """The start, as `reset` was given it. The seed draws what it leaves out."""
    players: list[str]
    weights: list[str | None]
    """By seat: the SHA-256 of a network's weights."""
    actions: list[Annotated[list[_Count], pydantic.Field(max_length=MAX_SEATS)]]
    """By step, then by seat."""
    odds: list[dict[int, _Likeliest]]
    """By step, then by seat: the likeliest actions before it, with probabilities in percent."""
    end: dict[str, Any]
    """The last position, which playing again must reach."""

    def get_game(self) -> Game:
        return make_game(self.game, self.settings)

    def records(self) -> Iterator[np.void]:
        """The record at the start and after each step. Raises `ValueError` on any mismatch."""
        batch = _started(self.get_game(), self.seed, self.position)
        yield batch.records[0].copy()
        for step, actions in enumerate(self.actions):
            if batch.records["over"][0]:
                raise ValueError(f"the game ends after {step} of its {len(self.actions)} steps")
            try:
                batch.step([actions])
            except ValueError as error:
                raise ValueError(f"in step {step}, {error}") from None
            yield batch.records[0].copy()
        if batch.snapshot() != self.end:
            raise ValueError("its actions do not lead to the end that it records")

    def last_stall(self) -> str:
        """The game's last notice of a stall. Empty if it gave none."""
        notices = map(self.get_game().stall_detector(), self.records())
        return ["", *filter(None, notices)][-1]

    def save(self, path: Path) -> None:
        values = files.with_checksum(self.model_dump(mode="json"))
        lines = (f'"{key}": {json.dumps(values[key], separators=(",", ":"))}' for key in values)
        files.write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def _started(game: Game, seed: int, position: dict[str, Any] | None) -> InnerBatch:
    batch = InnerBatch(game, 1, autoreset=False)
    batch.reset(seed, positions=None if position is None else [position])
    return batch


def read_replay(path: Path, game: str | None = None) -> Replay:
    """A replay that has been played through, or a `ValueError` that names the file."""
    values = _read_json(path)
    if not isinstance(values, dict) or values.get("kind") != "replay":
        raise ValueError(f"{path}: this is no replay; `kaos watch --record FILE` writes one")
    files.check_format(path, "replay", values.get("format"), REPLAY_FORMAT)
    wanted = None if game is None else versioned_name(game)
    try:
        if isinstance(values.get("actions"), list) and len(values["actions"]) > MAX_STEPS:
            raise ValueError(f"it has {len(values['actions']):,} steps; the limit is {MAX_STEPS:,}")
        is_valid = files.pop_checksum(values)
        replay = Replay.checked(values)
        if wanted not in (None, versioned_name(replay.game)):
            raise ValueError(f"it is a game of {replay.game}, not of {wanted}")
        _check(replay)
        if not is_valid:
            raise ValueError("it is damaged or was edited; after an edit, remove its checksum")
    except ValueError as error:
        raise ValueError(f"{path}: cannot use this replay: {error}") from None
    return replay


def _read_json(path: Path) -> Any:
    if not path.is_file():
        raise ValueError(f"{path}: there is no such replay file")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path}: too large for a replay; the limit is {MAX_BYTES >> 20} MiB")
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: cut short, damaged, or no replay ({error})") from None


def _check(replay: Replay) -> None:
    game = replay.get_game()
    if len(replay.players) != game.num_players:
        raise ValueError(f"it names {len(replay.players)} players for {game.num_players} seats")
    if len(replay.odds) != len(replay.actions):
        raise ValueError(f"it has odds for {len(replay.odds)} of {len(replay.actions)} steps")
    for odds in replay.odds:
        for seat, likeliest in odds.items():
            if not 0 <= seat < game.num_players or any(a >= game.num_actions for a, _ in likeliest):
                raise ValueError(f"the odds {brief(odds)} name an unknown seat or action")
    for _ in replay.records():
        pass


class Recorder:
    """Plays and records one game, with a policy in each seat, or None for a human player."""

    def __init__(
        self,
        game: Game,
        policies: Sequence[Policy | None],
        seed: int,
        position: dict[str, Any] | None = None,
    ) -> None:
        self.batch = _started(game, seed, position)
        self.names = ["you" if policy is None else policy_name(policy) for policy in policies]
        self._seed, self._position, self._policies = seed, position, policies
        self._actors = [None if policy is None else Actor(policy, 1, game) for policy in policies]
        self._rng = np.random.default_rng([seed, _STREAM])
        self._actions: list[list[int]] = []
        self._odds: list[dict[int, list[tuple[int, int]]]] = []

    @property
    def over(self) -> bool:
        return bool(self.batch.records["over"][0]) or len(self._actions) >= MAX_STEPS

    def step(self, persons_action: int = 0) -> None:
        actions, odds = [0] * len(self._actors), {}
        for seat in np.flatnonzero(self.batch.deciding[0]).tolist():
            actor = self._actors[seat]
            if actor is None:
                actions[seat] = persons_action
                continue
            seen, mask = self.batch.observation[:, seat], self.batch.action_mask[:, seat]
            if likeliest := _likeliest(actor, seen.copy(), mask.copy()):
                odds[seat] = likeliest
            actions[seat] = actor.act(np.zeros(1, np.intp), seen.copy(), mask, self._rng).item()
        self.batch.step([actions])
        self._actions.append(actions)
        self._odds.append(odds)

    def replay(self) -> Replay:
        """The game so far."""
        return Replay(
            game=self.batch.game,
            settings={k: v for k, v in self.batch.settings.items() if not k.startswith("render_")},
            seed=self._seed,
            position=self._position,
            players=self.names,
            weights=list(map(weights_hash, self._policies)),
            actions=self._actions,
            odds=self._odds,
            end=self.batch.snapshot(),
        )


def _likeliest(actor: Actor, observation: Any, mask: Any) -> list[tuple[int, int]]:
    """The top actions with their percentages. Empty for random play and for recurrent policies."""
    policy = actor.policy
    skipped = isinstance(policy, RandomPolicy) or hasattr(policy, "initial_state")
    if skipped or not hasattr(policy, "probabilities"):
        return []
    probs = actor.probabilities(observation, mask)
    if probs.shape != mask.shape or not ((probs >= 0) & (probs <= 1.001)).all():
        fault = f"the policy {policy_name(policy)!r} gave the probabilities {brief(probs)}"
        raise ValueError(f"{fault}; they need the shape {mask.shape} and values from 0 to 1")
    best = np.argsort(-probs[0], kind="stable")[:LIKELIEST].tolist()
    return [(action, percent) for action in best if (percent := round(100 * probs[0, action]))]
