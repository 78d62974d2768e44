"""What `kaos advise` needs to know about Kaos and Super Kaos."""

import numpy as np

from kaos_agents._core import AdviceRules, Dilemma
from kaos_env._core import Flags, Game
from kaos_env._play import Masks, Observations
from kaos_env.kaos import NUM_ACTIONS, NUM_OFFERS, STUCK_ROUNDS, SuperKaos

from ._hands import dumping_actions, hand_counts, is_penalty_hand, paired_offers


class KaosAdviceRules(AdviceRules):
    stall_rounds = STUCK_ROUNDS

    def similar_actions(self, mask: Masks) -> Flags:
        """Flag the actions that change which rivals the seat accepts.

        `kaos advise` evaluates only a limited number of actions. There are so many of these
        actions that they would otherwise crowd out the offers.
        """
        is_trading = bool(mask[0, 1:NUM_OFFERS].any())
        return (np.arange(NUM_ACTIONS) >= NUM_OFFERS) & is_trading


class SuperKaosAdviceRules(KaosAdviceRules):
    round_events = ("steps", "penalty")  # the game events to sum over the rest of the round

    def dilemma(self, game: Game, observation: Observations) -> Dilemma | None:
        assert isinstance(game, SuperKaos)
        if not is_penalty_hand(hand_counts(observation), game.variant)[0]:
            return None
        return Dilemma(dumping_actions(observation)[0], *paired_offers(observation))
