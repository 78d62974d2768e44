"""The bots, network kinds and training opponents of Kaos and Super Kaos."""

from dataclasses import replace

from kaos_agents._core import Bot, Roster, Shipped
from kaos_env._core import Flags, Game, InnerBatch
from kaos_env._play import Policy

from ._advice_rules import KaosAdviceRules, SuperKaosAdviceRules
from ._bots import Cautious, Collector, Gambler, Miser, Timed
from ._encoder import OfferEncoder
from ._encoder_v1 import OfferEncoderV1
from ._encoder_v2 import OfferEncoderV2
from ._heuristic import BUILDING_PARAMETERS, CALLING_PARAMETERS
from ._planner import Planner
from ._schemers import Sniper, Spoiler

_BASELINES = {bot.__name__.lower(): bot for bot in (Collector, Gambler, Cautious, Timed, Miser)}
TEST_OPPONENTS: dict[str, type[Bot]] = {"planner": Planner, "sniper": Sniper, "spoiler": Spoiler}
"""Bots that are held out from all training and tuning, so that they measure generalisation."""

# The parameters of each league bot, as a pair of tuples. The first sets how many cards the bot
# offers, and the second how it plays for the bonus. `_bots.py` describes each parameter.
#   CALLING_PARAMETERS: favourite, most, answer, patience, repeat, whim, dump_count
#   BUILDING_PARAMETERS: build_from, dump_at, stop_at, foresight, push_within
_LEAGUE_PARAMS = (
    ((1, 8, 0.9, 0.2, 0.0, 0.0, 0), (0, 5, 0, 0, 0)),
    ((2, 8, 0.3, 0.6, 0.0, 0.0, 0), (0, 3, 1, 0, 10)),
    ((2, 8, 1.0, 0.0, 0.5, 0.0, 1), (0, 4, 2, 4, 0)),
    ((2, 3, 0.7, 0.3, 0.0, 0.6, 0), (0, 2, 0, 0, 30)),
    ((3, 8, 0.6, 0.0, 0.0, 0.3, 1), (2, 5, 2, 4, 4)),
    ((3, 8, 0.9, 0.3, 0.8, 0.0, 2), (3, 9, 3, 0, 0)),
    ((4, 8, 0.9, 0.3, 0.0, 0.0, 1), (3, 7, 3, 4, 4)),
    ((6, 8, 0.8, 0.1, 0.0, 1.0, 0), (0, 3, 0, 0, 0)),
)


def _league_bot(bot_class: type[Bot], game: Game, **params: float) -> tuple[Policy, float]:
    """Create a league bot, and return it with its sampling weight.

    A bot adapts its default parameters to the game's rules, but keeps explicit ones. `params` are
    passed as defaults, so that they are adapted too. The bot's name shows the adapted values.
    """
    bot = bot_class(game, bot_class.Parameters.model_construct(set(), **params))
    name_parts = (f"{name}={getattr(bot.parameters, name)}" for name in params)
    bot.name = ",".join([bot_class.__name__.lower(), *name_parts])
    return bot, 1.0


def _kaos_bots(game: Game) -> list[tuple[Policy, float]]:
    parameter_sets = [
        dict(zip(CALLING_PARAMETERS, calling, strict=True)) for calling, _ in _LEAGUE_PARAMS
    ]
    return [_league_bot(Collector, game, **params) for params in parameter_sets]


def _super_kaos_bots(game: Game) -> list[tuple[Policy, float]]:
    parameter_sets = [
        dict(zip(CALLING_PARAMETERS + BUILDING_PARAMETERS, calling + building, strict=True))
        for calling, building in _LEAGUE_PARAMS
    ]
    default_bots = [_league_bot(bot_class, game) for bot_class in (Collector, Gambler, Cautious)]
    return default_bots + [_league_bot(Timed, game, **params) for params in parameter_sets]


def _round_ended(batch: InnerBatch) -> Flags:
    """Return, for each game, whether the last step finished a reveal and started a new round."""
    ended: Flags = batch.events["moved"].any(axis=1) & (batch.records["ticks_left"] > 0)
    return ended


KAOS = Roster(
    bots={"collector": Collector},
    baselines=(Shipped("random"), Shipped("collector")),
    training_bots=_kaos_bots,
    round_ended=_round_ended,
    networks={"offers": OfferEncoder, "offers_v1": OfferEncoderV1, "offers_v2": OfferEncoderV2},
    settings_without_refit=("num_players", "ticks_per_round", "board", "redeal"),
    advice=KaosAdviceRules(),
)
SUPER_KAOS = replace(
    KAOS,
    bots=_BASELINES | TEST_OPPONENTS,
    baselines=tuple(map(Shipped, ["random", *_BASELINES])),
    training_bots=_super_kaos_bots,
    advice=SuperKaosAdviceRules(),
)
