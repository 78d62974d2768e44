"""The `advise()` function, which selects candidate actions and computes a result for each."""

from typing import Any

import numpy as np

from kaos_agents._core import (
    MAX_ROLLOUTS,
    Dilemma,
    FloatArray,
    Search,
    actions_by_probability,
    policy_probs,
    roster_of,
    select_candidate,
)
from kaos_env._base import View, resolve_seed
from kaos_env._core import Flags, Game, InnerBatch, version_observed
from kaos_env._play import (
    Actions,
    Actor,
    Masks,
    Observations,
    game_read_by,
    policy_name,
    select_state,
    weights_hash,
)
from kaos_train._config import Setup, evaluation_setup
from kaos_train._eval import PolicyLike, as_policy, check_count, reject_unreadable
from kaos_train._reports import mean_interval, provenance, wilson_interval

from .report import Advice
from .situations import Situation, completed_observations, from_observation
from .win_probability import WinEstimates, WinEstimator

ROLLOUTS = 1024
"""The default number of rollouts for each action."""
ACTIONS = 5
"""The default number of actions to try."""
_SCREENED_OBSERVATIONS = 8
"""How many of `Situation.observations` are checked for actions that are certain to win or lose."""


def advise(
    policy: PolicyLike,
    observation: Any,
    game: str | Setup | None = None,
    *,
    against: PolicyLike | None = None,
    state: Any = None,
    rollouts: int = ROLLOUTS,
    actions: int = ACTIONS,
    seed: int | None = 0,
    **settings: Any,
) -> Advice:
    """Estimate the win probability after each of a policy's most probable actions.

    The advice uses only what the seat can observe: the hidden information is sampled for each
    rollout. Each action is rolled out to the end of the round, where a value network scores the
    position. The scores are then converted into win probabilities. This conversion is fitted on a
    separate set of games, which are played to the finish.

    Args:
        policy: The policy that proposes the actions and plays the seat in the rollouts. It is an
            object with an `act` method, the name of a built-in policy, a run folder or a weights
            file. It cannot be the `search` policy.
        observation: The observation of one seat that has a decision to make, as a dict or as a
            flat array. It may belong to either version of the game. If the policy reads version 1
            and the observation lacks the rivals' swaps, they are sampled.
        game: The name of the game, such as `"super_kaos"`. You can omit it if `policy` is a run
            folder or a weights file, because these record their game.
        against: The policy that plays the rivals' seats, in the same forms as `policy`. None means
            `policy` itself.
        state: For a policy with memory, the seat's recurrent state before this observation, as the
            policy's `act` takes it for a batch of one seat. None means an empty memory.
        rollouts: The number of rollouts to the end of the round for each action, from 2 to 100,000.
            To fit the conversion into win probabilities, another `rollouts` games in total are
            played to the finish. This total is raised if necessary, so that each action is tried
            in at least one of these games.
        actions: How many of the most probable actions to try. If any actions are certain to win,
            the most probable of them is tried too. With a penalty hand in Super Kaos, the advice
            always tries both a dump and a hold.
        seed: The random seed. The same seed gives the same result. None picks a random seed, which
            the result records.
        **settings: Game settings, such as `penalty_steps=4`. They override the settings from a run
            folder or weights file. By default, `num_players` is read from the observation, and in
            version 1 so are the rules, except the board.

    Returns:
        An `Advice`, with a row for each action that was tried, and the recommended `action`.

    Raises:
        ValueError: If the observation is invalid, the seat has no decision to make, or `policy` or
            `against` is the `search` policy.
    """
    setup = evaluation_setup(game, [policy], settings)
    observed = version_observed(setup.game, observation)
    flat = observed.layout.validate_observations(
        observed.layout.validate_observation(observation)[None]
    )[0]
    if not isinstance(game, Setup):
        setup = evaluation_setup(game, [policy], observed.observed_settings(flat) | settings)
    situation = from_observation(setup.game, flat)
    return advise_on_situation(
        policy, situation, setup, against, rollouts, actions, resolve_seed(seed), state
    )


def advise_on_situation(
    policy: PolicyLike,
    situation: Situation,
    setup: Setup,
    against: PolicyLike | None,
    rollouts: int,
    actions: int,
    seed: int,
    state: Any = None,
) -> Advice:
    """Return the advice for a situation. The other arguments are as in `advise`."""
    game, rng = setup.game, np.random.default_rng(seed)
    rollouts = check_count("rollouts", rollouts, 2, MAX_ROLLOUTS)
    actions = check_count("actions", actions, 1, game.num_actions)
    seat_policy = as_policy(policy, game)
    rivals = seat_policy if against is None else as_policy(against, game)
    if isinstance(seat_policy, Search) or isinstance(rivals, Search):
        raise ValueError(
            "advice cannot use the search policy, because it runs its own search; "
            "give the search's base policy instead"
        )
    if state is not None:
        Actor.with_state(seat_policy, 1, game, state)  # only to check the state
    observations = situation.observations[:rollouts]
    observed = version_observed(game, observations)
    mask = _action_mask(observed, observations[:1])
    rules = roster_of(game.name).advice
    dilemma = rules.dilemma(game, observations[:1])
    estimator = WinEstimator(game, seat_policy, rivals, rules, state)
    screened = observations[:_SCREENED_OBSERVATIONS]
    # If some actions are certain to win, only they are viable. Otherwise, an action is viable
    # unless it is certain to lose.
    viable_masks = estimator.candidates(screened, mask.repeat(len(screened), axis=0), rng)
    viable = np.asarray(viable_masks.any(axis=0))
    with reject_unreadable(seat_policy, rivals):
        shown = completed_observations(observed, observations, game_read_by(seat_policy, game), rng)
        copies = np.zeros(len(shown), np.intp)
        probs = policy_probs(
            seat_policy, game, shown, mask[copies], rng, select_state(state, copies)
        ).mean(axis=0)
        ranked = actions_by_probability(probs[None], mask, rng)[0, : mask.sum()]
        # Some actions, such as the choices of trading partners, are so alike that only the most
        # probable of them is kept. The most probable viable action is always kept.
        redundant = np.flatnonzero(rules.similar_actions(mask)[ranked])[1:]
        ranked = np.delete(ranked, redundant[redundant != viable[ranked].argmax()])
        to_try = _select_actions(ranked, actions, viable, dilemma)
        starts = observations[np.arange(rollouts) % len(observations)]
        estimates = estimator.estimate(starts, to_try, rng)
    view = observed.decode(observations[0])
    rows = [
        View(
            action=action,
            words=game.describe_action(action, view),
            chance=float(probs[action]),
            dump=None if dilemma is None else bool(dilemma.is_dump[action]),
            **_win_fields(estimates, index, game.num_players),
            **_round_fields(
                {name: estimates.round_stats[name][index] for name in rules.round_events}
            ),
        )
        for index, action in enumerate(to_try.tolist())
    ]
    eligible = np.flatnonzero(viable[to_try])
    choice = select_candidate(probs[to_try][None, eligible], estimates.samples[:1, eligible])[0]
    recommended = rows[eligible[choice]].action
    metadata = provenance(setup, seed, [seat_policy, rivals])
    metadata |= {
        "policy": policy_name(seat_policy),
        "against": policy_name(rivals),
        "unit": "win_chance",
    }
    metadata |= {"weights_sha256": weights_hash(seat_policy), "situation": situation.description}
    metadata |= {"rollouts": rollouts, "playouts": estimates.num_full_games, "action": recommended}
    rows.sort(key=lambda row: (-round(row.worth, 9), not viable[row.action]))
    return Advice(rows, metadata)


def _action_mask(game: Game, observation: Observations) -> Masks:
    """Return the action mask of one observation, as `[1, actions]`."""
    batch = InnerBatch(game, 1)
    batch.reset(0, observations=observation)
    if not batch.deciding[0, 0]:
        raise ValueError("this seat has nothing to decide in this position; it can only wait")
    return batch.action_mask[:, 0]


def _select_actions(ranked: Actions, count: int, viable: Flags, dilemma: Dilemma | None) -> Actions:
    """Return the actions to try, in the order of `ranked`.

    They are the first `count` actions and the first viable action.

    `dilemma` is given if the seat has a penalty hand, and the result then includes both a dump and
    a hold. If either kind is missing, up to two actions of that kind are added: the policy's most
    probable action, and the action that `dilemma` suggests.
    """
    to_try = [*ranked[:count], ranked[viable[ranked]][0]]
    if dilemma is not None:
        for is_dump, suggested in (True, dilemma.dump), (False, dilemma.hold):
            if is_dump not in dilemma.is_dump[to_try]:
                to_try += [*ranked[dilemma.is_dump[ranked] == is_dump][:1], *suggested]
    return ranked[np.isin(ranked, to_try)]


def _win_fields(estimates: WinEstimates, index: int, players: int) -> dict[str, float]:
    """Return the win probability of the action at `index`, and its gap to the best action.

    The gap's confidence interval is corrected for multiple comparisons, because the best action was
    selected from several.

    `estimates.samples` has three sets of samples, for a median, a low and a high regression slope.
    Each confidence interval is computed for all three sets, and the outermost bounds are returned.
    """
    samples, best = estimates.samples[:, index], estimates.samples[0].mean(axis=1).argmax()
    num_gaps, undecided = max(len(estimates.undecided) - 1, 1), float(estimates.undecided[index])
    gaps = np.clip(
        [mean_interval(gap, num_gaps) for gap in estimates.samples[:, best] - samples], -1, 1
    )
    win_prob = samples[0].mean().clip(0, 1)
    # Add one win and one loss. Otherwise, a few equal samples would give an interval of zero width.
    intervals = np.clip([mean_interval(np.append(values, [0, 1])) for values in samples], 0, 1)
    low, high = intervals.min(initial=win_prob), intervals.max(initial=win_prob)
    fields = {"worth": win_prob, "ci_low": low, "ci_high": high}
    fields |= {"behind": gaps[0, 0], "behind_ci_low": gaps.min(), "behind_ci_high": gaps.max()}
    fields |= {"outright": max(win_prob - undecided / players, 0), "undecided": undecided}
    return {name: float(value) for name, value in fields.items()}


def _round_fields(event_sums: dict[str, FloatArray]) -> dict[str, float]:
    """Return the mean number of squares that an action gains in this round, and its penalty rate.

    The penalty rate is left out in a game that has no penalty.
    """
    fields = {"squares": float(event_sums["steps"].mean())}
    if (penalties := event_sums.get("penalty")) is not None:
        low, high = wilson_interval(penalties.sum(), len(penalties))
        rate = float(penalties.mean())
        fields |= {"penalty": rate, "penalty_ci_low": low, "penalty_ci_high": high}
    return fields
