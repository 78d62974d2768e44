"""Actions and observations of the race, in the game's words."""

from collections.abc import Sequence

from kaos_env._layout import View
from kaos_env._words import counted, listed
from kaos_env.spin_race._dish import STRENGTHS
from kaos_env.spin_race._terms import FIRST_SPIN, JUMP, PASS, WAIT

DIRECTIONS = "counter-clockwise", "clockwise"


def spin_of(action: int) -> tuple[str, bool]:
    """A spin's strength, and whether it is clockwise."""
    strength, direction = divmod(action - FIRST_SPIN, len(DIRECTIONS))
    return STRENGTHS[strength], bool(direction)


def describe_action(action: int) -> str:
    if action in (WAIT, PASS):
        return "wait" if action == WAIT else "pass the top on"
    strength, clockwise = spin_of(action)
    return f"spin {strength}, {DIRECTIONS[clockwise]}"


def describe_observation(view: View) -> str:
    lines = [
        _phase(view),
        f"Pawn: square {view.square}, {view.to_finish} to the finish; "
        f"place {view.place + 1} of {view.num_players}; age rank {view.age_rank}.",
    ]
    outlook = [*_effects(view.effects)]
    for flags, words in (view.bumps, "ends on a rival"), (view.finishes, "wins"):
        outlook += [f"{score} {words}" for score, flag in enumerate(flags, 1) if flag]
    if outlook and view.to_finish:
        lines.append(f"Own scores: {'; '.join(outlook)}.")
    if threats := [str(score) for score, count in enumerate(view.threats, 1) if count]:
        lines.append(f"Scores that take a rival to this pawn: {listed(threats)}.")
    for k, square in enumerate(view.rival_squares, 1):
        facts = [f"square {square}", f"age rank {view.rival_age_ranks[k - 1]}"]
        facts += _effects(view.rival_effects[view.rival_order.index(k)])
        lines.append(f"Rival {k}: {'; '.join(facts)}.")
    return "\n".join(lines)


def _phase(view: View) -> str:
    if view.to_finish == 0 or view.square + view.to_finish in view.rival_squares:
        return "The game is won."
    holder = f"Rival {view.holder}" if view.holder else "This seat"
    passes = f", after {counted(view.passes, 'pass', 'es')}" if view.passes else ""
    return f"{holder} holds the top{passes}, and {'may pass' if view.may_pass else 'must spin'}."


def _effects(effects: Sequence[int]) -> list[str]:
    """Black undoes the score. So does red after a 4, and the observation cannot tell them apart."""
    return [
        f"{score} {'gets nowhere' if effect == -score else _JUMPS[effect > 0]}"
        for score, effect in enumerate(effects, 1)
        if effect
    ]


_JUMPS = f"reaches red, {JUMP} back", f"reaches green, {JUMP} further"
