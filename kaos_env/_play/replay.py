"""Recording and replaying games.

A replay is a small JSON file with a seed and the actions, from which the engine reproduces a game.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from kaos_env._base import Schema, files, short_repr
from kaos_env._core import MAX_SEATS, Game, InnerBatch, make_game, versioned_name
from kaos_env._version import __version__

from .actor import Actor
from .joined import JoinedBatches
from .policy import Policy, policy_name, weights_hash
from .sampling import RandomPolicy

REPLAY_FORMAT = 2
"""The current version of the replay format. Format 1 has no `position` field."""
MAX_STEPS = 20_000
MAX_BYTES = 16 * 2**20
NUM_LIKELIEST_ACTIONS = 3
_STREAM = 0x5EE
"""A constant mixed into the policies' seed, so that their random stream differs from the game's."""

_Action = Annotated[int, pydantic.Field(strict=True, ge=0, le=10_000)]
_Percent = Annotated[int, pydantic.Field(strict=True, ge=0, le=100)]
_LikeliestActions = Annotated[
    list[tuple[_Action, _Percent]], pydantic.Field(max_length=NUM_LIKELIEST_ACTIONS)
]


class Replay(Schema):
    """The contents of a replay file: everything that is needed to reproduce one game."""

    kind: Literal["replay"] = "replay"
    format: int = REPLAY_FORMAT
    version: str = __version__
    game: str
    settings: dict[str, Any]
    seed: Annotated[int, pydantic.Field(strict=True, ge=0)]
    position: dict[str, Any] | None = None
    """The start position that was passed to `reset`. Any missing keys are sampled from `seed`."""
    players: list[str]
    weights: list[str | None]
    """For each seat, the SHA-256 digest of its policy's weights, or None if there is no digest."""
    actions: list[Annotated[list[_Action], pydantic.Field(max_length=MAX_SEATS)]]
    """The actions that were played, indexed by step and then by seat."""
    odds: list[dict[int, _LikeliestActions]]
    """The policies' most probable actions as `(action, percent)`, by step and then by seat."""
    end: dict[str, Any]
    """The final position. Replaying the actions must lead to it."""

    def get_game(self) -> Game:
        return make_game(self.game, self.settings)

    def records(self) -> Iterator[np.void]:
        """Replay the game, and yield its record at the start and after each step.

        Raises `ValueError` if an action is invalid, or the game does not end as recorded.
        """
        batch = _start_batch(self.get_game(), self.seed, self.position)
        yield batch.records[0].copy()
        for step, actions in enumerate(self.actions):
            if batch.records["over"][0]:
                raise ValueError(
                    f"the game ends after {step} steps, but {len(self.actions)} are recorded"
                )
            try:
                batch.step([actions])
            except ValueError as error:
                raise ValueError(f"in step {step}, {error}") from None
            yield batch.records[0].copy()
        if batch.snapshot() != self.end:
            raise ValueError("the actions do not lead to the recorded final position")

    def last_stall_notice(self) -> str:
        """Return the last stall warning of the replayed game, or an empty string if it has none."""
        notices = map(self.get_game().stall_detector(), self.records())
        return ["", *filter(None, notices)][-1]

    def save(self, path: Path) -> None:
        values = files.with_checksum(self.model_dump(mode="json"))
        lines = (f'"{key}": {json.dumps(values[key], separators=(",", ":"))}' for key in values)
        files.write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def _start_batch(game: Game, seed: int, position: dict[str, Any] | None) -> InnerBatch:
    batch = InnerBatch(game, 1, autoreset=False)
    batch.reset(seed, positions=None if position is None else [position])
    return batch


def read_replay(path: Path, game: str | None = None) -> Replay:
    """Read a replay file, and verify it by replaying the game.

    If `game` is given, the replay must be of that game. A problem with the replay raises a
    `ValueError` that names the file.
    """
    values = _read_json(path)
    if not isinstance(values, dict) or values.get("kind") != "replay":
        raise ValueError(
            f"{path}: this is not a replay file; record one with `kaos watch --record FILE`"
        )
    files.check_format(path, "replay", values.get("format"), REPLAY_FORMAT)
    expected_game = None if game is None else versioned_name(game)
    try:
        if isinstance(values.get("actions"), list) and len(values["actions"]) > MAX_STEPS:
            raise ValueError(f"it has {len(values['actions']):,} steps; the limit is {MAX_STEPS:,}")
        checksum_ok = files.pop_checksum(values)
        replay = Replay.checked(values)
        if expected_game not in (None, versioned_name(replay.game)):
            raise ValueError(f"it is a game of {replay.game}, not of {expected_game}")
        _check_replay(replay)
        if not checksum_ok:
            raise ValueError("it is damaged or was edited; if you edited it, remove its checksum")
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
        raise ValueError(
            f"{path}: the file is truncated, damaged or not a replay ({error})"
        ) from None


def _check_replay(replay: Replay) -> None:
    """Raise `ValueError` if a replay is inconsistent or cannot be played to its recorded end."""
    game = replay.get_game()
    if len(replay.players) != game.num_players:
        raise ValueError(f"it names {len(replay.players)} players for {game.num_players} seats")
    if len(replay.odds) != len(replay.actions):
        raise ValueError(
            f"its 'odds' list has {len(replay.odds)} entries for {len(replay.actions)} steps"
        )
    for by_seat in replay.odds:
        for seat, likeliest_actions in by_seat.items():
            if not 0 <= seat < game.num_players or any(
                a >= game.num_actions for a, _ in likeliest_actions
            ):
                raise ValueError(
                    f"the 'odds' entry {short_repr(by_seat)} has an unknown seat or action"
                )
    for _ in replay.records():
        pass


class Recorder:
    """A game that is recorded as it is played. A policy of None means a human player.

    `adviser` is a policy that follows the game from the human players' seats, to give them hints.
    """

    def __init__(
        self,
        game: Game,
        policies: Sequence[Policy | None],
        seed: int,
        position: dict[str, Any] | None = None,
        adviser: Policy | None = None,
    ) -> None:
        self.batch = _start_batch(game, seed, position)
        self._joined = JoinedBatches([self.batch])
        self.names = ["you" if policy is None else policy_name(policy) for policy in policies]
        self._seed, self._position, self._policies = seed, position, policies
        self._actors = [None if policy is None else Actor(policy, 1, game) for policy in policies]
        self._rng = np.random.default_rng([seed, _STREAM])
        self._adviser = None if adviser is None else Actor(adviser, game.num_players, game)
        self._actions: list[list[int]] = []
        self._likeliest_actions: list[dict[int, list[tuple[int, int]]]] = []

    @property
    def over(self) -> bool:
        """Whether the game has ended or has reached the maximum length of a replay."""
        return bool(self.batch.records["over"][0]) or len(self._actions) >= MAX_STEPS

    def step(self, human_action: int = 0) -> None:
        """Play and record one step. A human player who has a decision plays `human_action`."""
        actions, likeliest_by_seat = [0] * len(self._actors), {}
        for seat in np.flatnonzero(self.batch.deciding[0]).tolist():
            actor = self._actors[seat]
            if actor is None:
                actions[seat] = human_action
                if self._adviser and self._adviser.is_recurrent:  # keep its memory up to date
                    self._adviser.act_on_rows(
                        self._joined, np.array([seat]), np.random.default_rng(0)
                    )
                continue
            obs = self._joined.observe(np.array([seat]), actor.game)
            mask = self.batch.action_mask[:, seat]
            if likeliest_actions := _most_probable_actions(actor, obs.copy(), mask.copy()):
                likeliest_by_seat[seat] = likeliest_actions
            actions[seat] = actor.act(np.zeros(1, np.intp), obs.copy(), mask, self._rng).item()
        self.batch.step([actions])
        self._actions.append(actions)
        self._likeliest_actions.append(likeliest_by_seat)

    def adviser_inputs(self, seat: int) -> tuple[Any, Any]:
        """Return a human seat's observation as the adviser reads it, and the adviser's state."""
        if self._adviser is None:
            return self.batch.observation[0, seat].copy(), None
        rows = np.array([seat])
        return self._joined.observe(rows, self._adviser.game)[0], self._adviser.state_of(rows)

    def replay(self) -> Replay:
        """Return a `Replay` of the game so far."""
        return Replay(
            game=self.batch.game,
            settings={k: v for k, v in self.batch.settings.items() if not k.startswith("render_")},
            seed=self._seed,
            position=self._position,
            players=self.names,
            weights=list(map(weights_hash, self._policies)),
            actions=self._actions,
            odds=self._likeliest_actions,
            end=self.batch.snapshot(),
        )


def _most_probable_actions(actor: Actor, observation: Any, mask: Any) -> list[tuple[int, int]]:
    """Return a policy's most probable actions as `(action, percent)` pairs.

    The list is empty if the policy is `RandomPolicy`, or has no `probabilities` method.
    """
    policy = actor.policy
    if isinstance(policy, RandomPolicy) or not actor.has_probabilities:
        return []
    probs = actor.probabilities(observation, mask)
    if probs.shape != mask.shape or not ((probs >= 0) & (probs <= 1.001)).all():
        problem = f"the policy {policy_name(policy)!r} gave the probabilities {short_repr(probs)}"
        raise ValueError(f"{problem}; they must have shape {mask.shape} and values from 0 to 1")
    best = np.argsort(-probs[0], kind="stable")[:NUM_LIKELIEST_ACTIONS].tolist()
    return [(action, percent) for action in best if (percent := round(100 * probs[0, action]))]
