"""Chooses the actions to try in a position, and makes a row of advice for each."""

from typing import Any, TypeGuard

import numpy as np

from kaos_agents._core import MAX_ROLLOUTS, Figures, Search, chances, choose, likeliest
from kaos_env._base import View, fixed_seed
from kaos_env._core import Flags, Game, InnerBatch
from kaos_env._play import Actions, Masks, Observations, policy_name, weights_hash
from kaos_env.kaos import NUM_OFFERS, Kaos
from kaos_train._config import Setup, measuring_setup
from kaos_train._dump import dumping_actions, hands_in, is_penalty_hand, paired_offers
from kaos_train._eval import PolicyLike, as_policy, check_count, refusing_unreadable
from kaos_train._reports import mean_interval, provenance, share_interval

from .playouts import Playouts, WinChances
from .report import Advice
from .situations import Situation, seen_once

ROLLOUTS = 1024
ACTIONS = 5
_SCREENED = 8
"""A win or a loss is certain if it is so in this many of a situation's observations."""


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
    """List a policy's likeliest actions in one position, each with the seat's chance to win.

    Args:
        policy: An object with `act`, a name, a run folder or a weights file. It also plays on.
        observation: That of one seat which has a choice, as the Dict or the Box.
        game: The game's name. By default that of the run folder or weights file.
        against: The policy of the rivals. By default the same.
        rollouts: The games in which each action is tried to the round's end. As many more are
            played to the game's end.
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
    dumps = _dumps(game, rows[:1])
    events = ("steps", "penalty") if _has_a_penalty(game) else ("steps",)
    player, some = Playouts(game, base, rivals, events), rows[:_SCREENED]
    sound = np.asarray(player.candidates(some, mask.repeat(len(some), axis=0), rng).any(axis=0))
    with refusing_unreadable(base, rivals):
        probs = chances(base, game, rows, mask.repeat(len(rows), axis=0), rng).mean(axis=0)
        ranked = likeliest(probs[None], mask, rng)[0, : mask.sum()]
        if isinstance(game, Kaos) and mask[0, 1:NUM_OFFERS].any():
            # Choices of partners are mostly worth the same, and would crowd out the offers.
            spare = np.flatnonzero(ranked >= NUM_OFFERS)[1:]
            ranked = np.delete(ranked, spare[spare != sound[ranked].argmax()])
        tried = _to_try(ranked, actions, sound, dumps, rows[:1])
        wins = player.win_chances(rows[np.arange(rollouts) % len(rows)], tried, rng)
    view = game.decode(rows[0])
    found = [
        View(
            action=action,
            words=game.describe_action(action, view),
            chance=float(probs[action]),
            dump=None if dumps is None else bool(dumps[action]),
            **_estimates(wins, place, game.num_players),
            **_this_round({name: wins.figures[name][place] for name in events}),
        )
        for place, action in enumerate(tried.tolist())
    ]
    kept = np.flatnonzero(sound[tried])
    chosen = found[kept[choose(probs[tried][None, kept], wins.worths[:1, kept])[0]]].action
    metadata = provenance(setup, seed, [base, rivals])
    metadata |= {"policy": policy_name(base), "against": policy_name(rivals), "unit": "win_chance"}
    metadata |= {"weights_sha256": weights_hash(base), "situation": situation.words}
    metadata |= {"rollouts": rollouts, "playouts": wins.playouts, "action": chosen}
    found.sort(key=lambda row: (-round(row.worth, 9), not sound[row.action]))
    return Advice(found, metadata)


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


def _to_try(
    ranked: Actions, count: int, sound: Flags, dumps: Flags | None, row: Observations
) -> Actions:
    """The likeliest actions, and the likeliest that is `sound`. Where these all dump or all hold,
    the other kind gets a fair try: its likeliest action, and the offer that meets the calls.
    """
    tried = [*ranked[:count], ranked[sound[ranked]][0]]
    if dumps is not None:
        for is_dump, offer in zip((True, False), paired_offers(row), strict=True):
            if is_dump not in dumps[tried]:
                tried += [*ranked[dumps[ranked] == is_dump][:1], *offer]
    return ranked[np.isin(ranked, tried)]


def _estimates(wins: WinChances, place: int, players: int) -> dict[str, float]:
    """The best was picked among several, so the intervals of the gaps to it hold all at once."""
    worths, best = wins.worths[:, place], wins.worths[0].mean(axis=1).argmax()
    among, undecided = max(len(wins.undecided) - 1, 1), float(wins.undecided[place])
    gaps = np.clip([mean_interval(gap, among) for gap in wins.worths[:, best] - worths], -1, 1)
    worth = worths[0].mean().clip(0, 1)
    # A win and a loss are added, so that a few games that agree prove little.
    levels = np.clip([mean_interval(np.append(each, [0, 1])) for each in worths], 0, 1)
    low, high = levels.min(initial=worth), levels.max(initial=worth)
    figures = {"worth": worth, "ci_low": low, "ci_high": high}
    figures |= {"behind": gaps[0, 0], "behind_ci_low": gaps.min(), "behind_ci_high": gaps.max()}
    figures |= {"outright": max(worth - undecided / players, 0), "undecided": undecided}
    return {name: float(figure) for name, figure in figures.items()}


def _this_round(sums: dict[str, Figures]) -> dict[str, float]:
    figures = {"squares": float(sums["steps"].mean())}
    if (hit := sums.get("penalty")) is not None:
        low, high = share_interval(hit.sum(), len(hit))
        figures |= {"penalty": float(hit.mean()), "penalty_ci_low": low, "penalty_ci_high": high}
    return figures
