"""`Recorder`, which plays one game step by step and makes a replay of it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kaos_env._base import short_repr
from kaos_env._core import Game

from .actor import Actor
from .joined import JoinedBatches
from .policy import Policy, policy_name, weights_hash
from .replay import MAX_STEPS, NUM_LIKELIEST_ACTIONS, Replay, start_batch
from .sampling import RandomPolicy

_STREAM = 0x5EE
"""A constant mixed into the policies' seed, so that their random stream differs from the game's."""


class Choices(NamedTuple):
    """The policies' actions for one step, and their most probable actions. Both are by seat."""

    actions: dict[int, int]
    likeliest_actions: dict[int, list[tuple[int, int]]]


class Recorder:
    """A game that is recorded as it is played. A policy of None means that a person plays the seat.

    Attributes:
        batch: The batch that contains the one game.
        joined: The same batch, from which observations of any version can be read.
        names: The name of the player in each seat.
        untimed: Whether each tick waits for the people.
        steps: The number of steps played.
    """

    def __init__(
        self,
        game: Game,
        policies: Sequence[Policy | None],
        seed: int,
        position: dict[str, Any] | None = None,
    ) -> None:
        self.batch = start_batch(game, seed, position)
        self.joined = JoinedBatches([self.batch])
        self.names = ["person" if policy is None else policy_name(policy) for policy in policies]
        self.untimed = False
        self._seed, self._position, self._policies = seed, position, policies
        self._actors = [None if policy is None else Actor(policy, 1, game) for policy in policies]
        self._rng = np.random.default_rng([seed, _STREAM])
        self._actions: list[list[int]] = []
        self._likeliest_actions: list[dict[int, list[tuple[int, int]]]] = []
        self._hints: dict[int, set[int]] = {}
        self._defaults: dict[int, list[int]] = {}

    @property
    def steps(self) -> int:
        return len(self._actions)

    @property
    def over(self) -> bool:
        """Whether the game has ended or has reached the maximum length of a replay."""
        return bool(self.batch.records["over"][0]) or self.steps >= MAX_STEPS

    def choose(self) -> Choices:
        """Let the policies choose their actions for the next step. Call it once for each step.

        It only reads the game, so it can run in another thread while people think.
        """
        choices = Choices({}, {})
        for seat in np.flatnonzero(self.batch.deciding[0]).tolist():
            if (actor := self._actors[seat]) is None:
                continue
            obs = self.joined.observe(np.array([seat]), actor.game)
            mask = self.batch.action_mask[:, seat]
            if likeliest_actions := _most_probable_actions(actor, obs.copy(), mask.copy()):
                choices.likeliest_actions[seat] = likeliest_actions
            action = actor.act(np.zeros(1, np.intp), obs.copy(), mask, self._rng)
            choices.actions[seat] = action.item()
        return choices

    def step(
        self,
        people: Mapping[int, int] | None = None,
        defaults: Collection[int] = (),
        choices: Choices | None = None,
    ) -> None:
        """Play and record one step.

        Args:
            people: The actions of the people who have a decision, by seat.
            defaults: The seats among them whose action is a default, and not the person's choice.
            choices: The result of `choose`, if that has been called for this step.
        """
        choices = choices or self.choose()
        by_seat = {**choices.actions, **(people or {})}
        actions = [by_seat.get(seat, 0) for seat in range(len(self._actors))]
        self.batch.step([actions])
        for seat in defaults:
            self._defaults.setdefault(seat, []).append(self.steps)
        self._actions.append(actions)
        self._likeliest_actions.append(choices.likeliest_actions)

    def note_hint(self, seat: int) -> None:
        """Record that a person asked for a hint before the next step."""
        self._hints.setdefault(seat, set()).add(self.steps)

    def replay(self) -> Replay:
        """Return a `Replay` of the game so far."""
        return Replay(
            game=self.batch.game,
            settings={k: v for k, v in self.batch.settings.items() if not k.startswith("render_")},
            seed=self._seed,
            position=self._position,
            players=self.names,
            weights=list(map(weights_hash, self._policies)),
            people=[seat for seat, actor in enumerate(self._actors) if actor is None],
            untimed=self.untimed,
            hints={seat: sorted(steps) for seat, steps in self._hints.items()},
            defaults=self._defaults,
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
