"""Hypothesis strategies for settings that the games take."""

import numpy as np
from hypothesis import strategies as st

from kaos_env.kaos._cards import MAX_STEPS, MOTIFS, REDEALS

steps = st.integers(0, 5) | st.just(MAX_STEPS)


@st.composite
def kaos_settings(draw, game):
    """Boards of few motifs are among them: there, many lanes look alike."""
    ticks, fewest = draw(st.integers(1, 8)), 2
    rules = {
        "ticks_per_round": ticks,
        "sand_spread": draw(st.integers(0, ticks - 1)),
        "redeal": draw(st.sampled_from(REDEALS)),
    }
    if game.startswith("super_kaos"):
        rules |= {key: draw(steps) for key in ("bonus_steps", "push_steps", "penalty_steps")}
        rules["bonus_from"] = draw(st.integers(1, 5))
        fewest = max(3, rules["bonus_from"])
    rules["num_players"] = players = draw(st.integers(fewest, 8))
    if draw(st.booleans()):
        shape = draw(st.sampled_from([players, 9, 64])), draw(st.sampled_from([2, 5, 16, 100]))
        motifs = MOTIFS[: draw(st.sampled_from([1, 2, 3, 8]))]
        rules["board"] = (
            np.random.default_rng(draw(st.integers(0, 99))).choice(motifs, shape).tolist()
        )
    return rules


def any_settings(game):
    if not game.startswith("spin_race"):
        return kaos_settings(game)
    tracks = st.sampled_from([".....", ".G.....BR...", "...G..B..R.." * 40])
    return st.fixed_dictionaries({"num_players": st.integers(2, 6)}, optional={"track": tracks})
