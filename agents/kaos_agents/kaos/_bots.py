"""The heuristic bots of Kaos and Super Kaos. The behaviour of a released bot must never change.

A bot gives each card a value, and offers the cards with the lowest values first. It never offers a
card whose value is 10 or more. A card's value starts between -2 and 0.5, and the parameters
`foresight` and `hoard` add to it. `_heuristic.py` has the details.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from kaos_agents._core import Bot
from kaos_env._base import Number, Schema, WholeNumber
from kaos_env._core import Compiled, Game, Records
from kaos_env._jit import GRAIN, run_in_threads
from kaos_env._play import Actions, Indices, Masks, Observations, policy_name
from kaos_env.kaos import MAX_SQUARES, MAX_TICKS, RULEBOOK, Kaos, Variant

from ._heuristic import NUM_UNIFORMS, PARAMS, make_params, play_heuristic

Probability = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[WholeNumber, Field(ge=1, le=8)]
Ticks = Annotated[WholeNumber, Field(ge=0, le=MAX_TICKS)]
CardValue = Annotated[Number, Field(ge=-20, le=20)]
ANY_DISTANCE = 2 * MAX_SQUARES
"""A value of `push_within` that covers the whole of any board."""
Squares = Annotated[WholeNumber, Field(ge=0, le=ANY_DISTANCE)]

_TICK_PARAMETERS = "dump_at", "stop_at"


class Calling(Schema):
    """The parameters that determine how many cards a bot offers.

    Attributes:
        favourite: The number of cards to offer by default. If several rivals are calling, the bot
            matches the call whose size is nearest to this number.
        most: The largest number of cards to offer, unless a dump needs more.
        answer: The probability of matching the size of a rival's call.
        patience: The probability of offering the same number of cards again after an offer found no
            match.
        repeat: The probability of offering the same number of cards again right after a swap.
        whim: The probability of offering a random number of cards instead of `favourite`.
        dump_count: Replaces `favourite` while the bot is dumping. 0 means no replacement.
    """

    favourite: Count = 3
    most: Count = 8
    answer: Probability = 1.0
    patience: Probability = 0.3
    repeat: Probability = 0.0
    whim: Probability = 0.0
    dump_count: Annotated[WholeNumber, Field(ge=0, le=8)] = 1


class Building(Calling):
    """The parameters of a bot that builds bonus sets.

    Attributes:
        build_from: The bot builds a bonus set only when it has at least this many picture cards.
        foresight: Added to a card's value if the bot expects to need its motif in the next round.
        push_within: When the bot gets the bonus, it pushes the leading rival if that rival is at
            most this many squares from home. It does not push if it can win by moving.
    """

    build_from: Annotated[WholeNumber, Field(ge=0, le=8)] = 2
    foresight: CardValue = 4.0
    push_within: Squares = 0


class Wary(Building):
    """The parameters of a bot that also avoids receiving a bonus set late in a round.

    Attributes:
        stop_at: With at most this many ticks left, the bot stops trading if it has no bonus set and
            receiving one would give it a penalty hand.
    """

    stop_at: Ticks = 2


class Timing(Wary):
    """The parameters of a bot that also times its dumps.

    Attributes:
        dump_at: With at most this many ticks left, the bot breaks up a bonus set if it has too few
            picture cards for the bonus.
    """

    dump_at: Ticks = 4


class Withholding(Timing):
    """The parameters of `miser`.

    Attributes:
        hoard: Added to a card's value if it is a picture card for a rival.
    """

    hoard: CardValue = 3.0
    dump_count: Annotated[WholeNumber, Field(ge=0, le=8)] = 0
    build_from: Annotated[WholeNumber, Field(ge=0, le=8)] = 3
    stop_at: Ticks = 4
    dump_at: Ticks = MAX_TICKS


def _adapt_default(name: str, value: Any, variant: Variant) -> Any:
    """Adapt a parameter's default, which was chosen for the standard rules, to a rule variant.

    A `build_from` of 0 means "always", so it stays 0. A `dump_at` or `stop_at` of 0 means "never",
    so it stays 0 too.
    """
    if name == "push_within" and variant.bonus_steps == 0:  # the bonus gives no extra squares
        return ANY_DISTANCE
    if name == "build_from" and value:
        return max(value + variant.bonus_from - RULEBOOK.bonus_from, 0)
    # A round may end up to `sand_spread` ticks early, so the bot must act sooner.
    if name in _TICK_PARAMETERS and value:
        return min(value + 2 * variant.sand_spread // 3, MAX_TICKS)
    return value


class KaosBot(Bot):
    """Base class of the Kaos bots. It stores the rule settings that observations do not include."""

    game_type = Kaos

    def __init__(self, game: Any, parameters: Any) -> None:
        """Adapt the default parameters to the game's rules. Explicit parameters are unchanged."""
        self._defaults = {k: v for k, v in parameters if k not in parameters.model_fields_set}
        adapted = {k: _adapt_default(k, v, game.variant) for k, v in self._defaults.items()}
        super().__init__(game, parameters.model_copy(update=adapted))
        self._made_for = game.variant._asdict()  # the rule settings that the bot was made for

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A format 1 pickle has no `_made_for`, because its bot knew only the standard rules.
        super().__setstate__({"_made_for": {}} | state)
        if "_defaults" not in state:  # older pickles do not record which parameters were explicit
            self._defaults = {
                key: value
                for key, value in self.Parameters()
                if _adapt_default(key, value, self._variant) == getattr(self.parameters, key)
                and key not in policy_name(self)
            }

    def refit(self, game: Game) -> None:
        """Adapt the bot's default parameters to `game`.

        Parameters that the user gave do not change. A bot from `training_pool` may list its default
        parameters in its name, so the name is updated to show their new values.
        """
        previous = dict(self.parameters)
        explicit = previous.keys() - self._defaults
        self.parameters = self.Parameters.model_construct(explicit, **previous | self._defaults)
        super().refit(game)
        for key, value in self.parameters:
            self.name = policy_name(self).replace(f",{key}={previous[key]}", f",{key}={value}")

    @cached_property
    def _variant(self) -> Variant:
        return RULEBOOK._replace(**self._made_for)


class HeuristicBot(KaosBot):
    """A bot that plays by the heuristic in `_heuristic.py`."""

    fixed: ClassVar[dict[str, float]] = {}
    """Parameters of the heuristic that the class sets and that users cannot change."""
    play: ClassVar[Compiled] = staticmethod(play_heuristic)

    @cached_property
    def _params(self) -> Records:
        return make_params(dict(self.parameters) | self.fixed | self._variant._asdict())

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        bot_indices = np.zeros(len(rows), np.intp)
        return _play(type(self).play, self._params, observations, rows, bot_indices, rng)

    @property
    def batching_key(self) -> Compiled:
        """The bot's kernel. Bots with the same kernel can act together in one call."""
        return type(self).play

    @classmethod
    def batched_act(cls, bots: Sequence["HeuristicBot"]) -> Callable[..., Actions]:
        """Return a function that acts for several bots at once. They must share one kernel.

        It is called as `function(observations, rows, bot_indices, rng)`. `Table` uses it instead of
        calling each bot separately.
        """
        params = np.concatenate([bot._params for bot in bots], dtype=PARAMS)  # noqa: SLF001
        return partial(_play, cls.play, params)


def _play(
    kernel: Compiled,
    params: Records,
    observations: Observations,
    rows: Indices,
    bot_indices: Indices,
    rng: Generator,
) -> Actions:
    """Return an action for each `observations[rows[i]]`, chosen by the bot `bot_indices[i]`."""
    actions, uniforms = np.empty(len(rows), np.int64), rng.random((len(rows), NUM_UNIFORMS))
    arguments = observations, rows, params, bot_indices, uniforms, actions
    run_in_threads(kernel, (arguments,), len(rows), GRAIN)
    return actions


class Collector(HeuristicBot):
    """A bot that collects only picture cards.

    In Super Kaos it breaks up every bonus set, even one that would earn the bonus.
    """

    Parameters = Calling


class Gambler(HeuristicBot):
    """A bot that builds a bonus set and never dumps it."""

    Parameters = Building
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1}


class Cautious(HeuristicBot):
    """A bot that builds a bonus set only when it has enough picture cards for the bonus."""

    Parameters = Wary
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1, "dump_at": MAX_TICKS}


class Timed(HeuristicBot):
    """A bot that builds a bonus set, and dumps it if the gamble has not paid off in time.

    It starts to dump with `dump_at` ticks left, unless it has enough picture cards for the bonus.
    """

    Parameters: ClassVar[type[Timing]] = Timing
    fixed: ClassVar[dict[str, float]] = {"builds_set": 1}


class Miser(Timed):
    """A bot that is reluctant to offer the cards that its rivals want.

    Against other misers, a swap seldom brings a picture card. By default the bot therefore dumps a
    bonus set at once, unless it has enough picture cards for the bonus.
    """

    Parameters = Withholding
