"""Tries a position's likeliest actions to the round's end, and estimates what each is worth."""

from typing import Any, TypeGuard

import numpy as np

from kaos_agents._core import (
    MAX_ROLLOUTS,
    Figures,
    Rollouts,
    Search,
    chances,
    choose,
    likeliest,
)
from kaos_env._base import View, fixed_seed
from kaos_env._core import Flags, Game, InnerBatch
from kaos_env._play import Actions, Masks, Observations, policy_name, weights_hash
from kaos_env.kaos import NUM_OFFERS, Kaos
from kaos_train._config import Setup, measuring_setup
from kaos_train._dump import dumping_actions, hands_in, is_penalty_hand, paired_offers
from kaos_train._eval import PolicyLike, as_policy, check_count
from kaos_train._reports import mean_interval, provenance, share_interval

from .report import Advice
from .situations import Situation, seen_once

ROLLOUTS = 1024
ACTIONS = 5


def advise(
    policy: PolicyLike,
    observation: Any,
    game: str | Setup | None = None,
    *,
    against: PolicyLike | None = None,
    rollouts: int = ROLLOUTS,
    actions: int = ACTIONS,
    seed: int | None = 0,
    **settings: Any,
) -> Advice:
    """List a policy's likeliest actions in one position, each with its chance and its worth.

    Args:
        policy: An object with `act`, a name, a run folder or a weights file. It also plays on.
        observation: That of one seat which has a choice, as the Dict or the Box.
        game: The game's name. By default that of the run folder or weights file.
        against: The policy of the rivals. By default the same.
        rollouts: The games in which each action is tried.
        actions: How many are tried. With a set that would bring the penalty, dumps or actions
            that hold are added where there is none.
        seed: One seed, one result. None draws one, which the result records.
        **settings: The game's settings. The observation gives the player count.
    """
    setup = measuring_setup(game, [policy], settings)
    row = setup.game.layout.checked_rows(setup.game.layout.checked(observation)[None])[0]
    if not isinstance(game, Setup) and "num_players" not in settings:
        players = int(setup.game.layout.integers(row, "num_players"))
        setup = measuring_setup(game, [policy], settings | {"num_players": players})
    situation = seen_once(setup.game, row)
    return advise_on(policy, situation, setup, against, rollouts, actions, fixed_seed(seed))


def advise_on(
    policy: PolicyLike,
    situation: Situation,
    setup: Setup,
    against: PolicyLike | None,
    rollouts: int,
    actions: int,
    seed: int,
) -> Advice:
    game, rng = setup.game, np.random.default_rng(seed)
    rollouts = check_count("rollouts", rollouts, 2, MAX_ROLLOUTS)
    actions = check_count("actions", actions, 1, game.num_actions)
    base = as_policy(policy, game)
    rivals = base if against is None else as_policy(against, game)
    if isinstance(base, Search) or isinstance(rivals, Search):
        raise ValueError("advice is a search already; name the policy that it is to start from")
    rows = situation.rows[:rollouts]
    mask = _mask(game, rows[:1])
    probs = chances(base, game, rows, mask.repeat(len(rows), axis=0), rng).mean(axis=0)
    dumps = _dumps(game, rows[:1])
    ranked = likeliest(probs[None], mask, rng)[0, : mask.sum()]
    if isinstance(game, Kaos) and mask[0, 1:NUM_OFFERS].any():
        # Choices of partners are mostly worth the same, and would crowd out the offers.
        ranked = np.delete(ranked, np.flatnonzero(ranked >= NUM_OFFERS)[1:])
    tried = _to_try(ranked, actions, dumps, rows[:1])

    player = Rollouts(game, base, rivals, "round")
    events = ("steps", "penalty") if _has_a_penalty(game) else ("steps",)
    each = rows[np.arange(rollouts) % len(rows)]
    played = player.play(each, np.tile(tried, (rollouts, 1)), 1, rng, events=events)
    returns, sums = played.returns[..., 0].T, {k: v[..., 0].T for k, v in played.events.items()}
    unit, worths = _in_units(returns, player.game)
    limits = (0, 1) if unit == "win_chance" else (-np.inf, np.inf)
    worths = worths.clip(*limits)  # a value can overshoot, and gaps out there mean nothing
    best, view = int(worths.mean(axis=1).argmax()), game.decode(rows[0])
    found = [
        View(
            action=action,
            words=game.describe_action(action, view),
            chance=float(probs[action]),
            dump=None if dumps is None else bool(dumps[action]),
            **_estimates(worths[place], worths[best] - worths[place], len(tried) - 1, limits),
            **_this_round({name: values[place] for name, values in sums.items()}),
        )
        for place, action in enumerate(tried.tolist())
    ]
    chosen = found[choose(probs[tried][None], worths[None])[0]].action
    metadata = provenance(setup, seed, [base, rivals])
    metadata |= {"policy": policy_name(base), "against": policy_name(rivals), "unit": unit}
    metadata |= {"weights_sha256": weights_hash(base), "situation": situation.words}
    metadata |= {"rollouts": rollouts, "uses_a_value": player.uses_a_value, "action": chosen}
    return Advice(sorted(found, key=lambda row: -row.worth), metadata)


def _mask(game: Game, row: Observations) -> Masks:
    batch = InnerBatch(game, 1)
    batch.reset(0, observations=row)
    if not batch.deciding[0, 0]:
        raise ValueError("this seat has nothing to decide just now, and can only wait")
    return batch.action_mask[:, 0]


def _has_a_penalty(game: Game) -> TypeGuard[Kaos]:
    return isinstance(game, Kaos) and game.bonus_rules


def _dumps(game: Game, row: Observations) -> Flags | None:
    """Which actions are dumps. None unless the hand would bring the penalty."""
    if _has_a_penalty(game) and is_penalty_hand(hands_in(row), game.variant)[0]:
        flags: Flags = dumping_actions(row)[0]
        return flags
    return None


def _to_try(ranked: Actions, count: int, dumps: Flags | None, row: Observations) -> Actions:
    """The likeliest actions. Where these all dump or all hold, the other kind gets a fair try:
    its likeliest action, and the offer that meets the calls.
    """
    tried = [*ranked[:count]]
    if dumps is not None:
        for is_dump, offer in zip((True, False), paired_offers(row), strict=True):
            if is_dump not in dumps[tried]:
                tried += [*ranked[dumps[ranked] == is_dump][:1], *offer]
    return ranked[np.isin(ranked, tried)]


def _in_units(returns: Figures, rewarded: Game) -> tuple[str, Figures]:
    """Returns as the chance to win if only the win was rewarded, and else as squares."""
    if by_square := rewarded.settings.progress_reward:
        return "squares", returns / by_square
    if rewarded.shaping[0]:
        return "reward", returns
    players = rewarded.num_players
    return "win_chance", (returns * (players - 1) + 1) / players


def _estimates(
    worths: Figures, behind: Figures, others: int, limits: tuple[float, float]
) -> dict[str, float]:
    """The best was picked among several, so the intervals of the gaps to it hold all at once."""
    names = "worth", "ci_low", "ci_high", "behind", "behind_ci_low", "behind_ci_high"
    worth = np.clip(mean_interval(worths), *limits).tolist()
    figures = *worth, *mean_interval(behind, among=max(others, 1))
    return dict(zip(names, figures, strict=True))


def _this_round(sums: dict[str, Figures]) -> dict[str, float]:
    figures = {"squares": float(sums["steps"].mean())}
    if (hit := sums.get("penalty")) is not None:
        low, high = share_interval(hit.sum(), len(hit))
        figures |= {"penalty": float(hit.mean()), "penalty_ci_low": low, "penalty_ci_high": high}
    return figures
