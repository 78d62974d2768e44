"""Settings and configs as they enter a hash, which must stay the same when a release adds a key.

A new key's default does what was done before the key existed, so it is left out at that value.
"""

from typing import Any

from kaos_env._base import Schema
from kaos_env._core import Game

from .train_config import TrainConfig

# The keys that stored hashes hold at any value. Never add to them.
_FIRST_SETTINGS = """
    num_players max_cycles progress_reward illegal_actions flat_observation render_mode render_seat
    card_reward shaping_gamma ticks_per_round board track dish physics"""
_FIRST_TOP_KEYS = "format game steps seed threads checkpoint_seconds start_from network ppo league"
_FIRST_SECTION_KEYS = {
    "ppo": """
        games rollout_steps minibatch epochs optimizer learning_rate entropy exploration
        schedule_steps gamma gae_lambda clip_range value_weight max_grad_norm""",
    "league": "players learner_seats opponents same_table keep every max_cycles",
}


def lasting_settings(game: Game) -> dict[str, Any]:
    """`dump_settings`, without the newer settings that have their defaults."""
    return _lasting(game.settings, _FIRST_SETTINGS)


def lasting_config(config: TrainConfig) -> dict[str, Any]:
    """`to_mapping`, without the newer keys and settings that have their defaults."""
    game = {"name": config.game.name, **lasting_settings(config.game)}
    sections = {s: _lasting(getattr(config, s), keys) for s, keys in _FIRST_SECTION_KEYS.items()}
    return (
        _lasting(config, _FIRST_TOP_KEYS)
        | {"game": game, "network": config.network.lasting()}
        | sections
    )


def _lasting(model: Schema, first_keys: str) -> dict[str, Any]:
    kept = {*first_keys.split(), *model.model_dump(exclude_defaults=True)}
    return model.model_dump(mode="json", include=kept)
