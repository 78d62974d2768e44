"""The agents of Kaos and of Super Kaos."""

from dataclasses import replace

from kaos_agents._core import Bot, Roster, Shipped
from kaos_env._core import Flags, Game, InnerBatch
from kaos_env._play import Policy

from ._bots import Cautious, Collector, Gambler, Miser, Timed
from ._encoder import OfferEncoder
from ._encoder_v1 import OfferEncoderV1
from ._heuristic import BUILDING, CALLING
from ._planner import Planner
from ._schemers import Sniper, Spoiler

_BASELINES = {bot.__name__.lower(): bot for bot in (Collector, Gambler, Cautious, Timed, Miser)}
TEST_OPPONENTS: dict[str, type[Bot]] = {"planner": Planner, "sniper": Sniper, "spoiler": Spoiler}
"""Kept out of all training and tuning, so that results against them show what carries over."""

# One row for each of the league's varied bots.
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


def _bot(kind: type[Bot], game: Game, **params: float) -> tuple[Policy, float]:
    """The parameters count as defaults, and so are adapted to the game. The name has the result."""
    bot = kind(game, kind.Parameters.model_construct(set(), **params))
    given = (f"{name}={getattr(bot.parameters, name)}" for name in params)
    bot.name = ",".join([kind.__name__.lower(), *given])
    return bot, 1.0


def _kaos_bots(game: Game) -> list[tuple[Policy, float]]:
    varied = [dict(zip(CALLING, calling, strict=True)) for calling, _ in _LEAGUE_PARAMS]
    return [_bot(Collector, game, **params) for params in varied]


def _super_kaos_bots(game: Game) -> list[tuple[Policy, float]]:
    varied = [dict(zip(CALLING + BUILDING, a + b, strict=True)) for a, b in _LEAGUE_PARAMS]
    named = [_bot(kind, game) for kind in (Collector, Gambler, Cautious)]
    return named + [_bot(Timed, game, **params) for params in varied]


def _round_ended(batch: InnerBatch) -> Flags:
    ended: Flags = batch.events["moved"].any(axis=1) & (batch.records["ticks_left"] > 0)
    return ended


KAOS = Roster(
    bots={"collector": Collector},
    baselines=(Shipped("random"), Shipped("collector")),
    training_bots=_kaos_bots,
    round_ended=_round_ended,
    networks={"offers": OfferEncoder, "offers_v1": OfferEncoderV1},
    observed=("num_players", "ticks_per_round", "board", "redeal"),
)
SUPER_KAOS = replace(
    KAOS,
    bots=_BASELINES | TEST_OPPONENTS,
    baselines=tuple(map(Shipped, ["random", *_BASELINES])),
    training_bots=_super_kaos_bots,
)
