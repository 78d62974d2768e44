"""Use OpenSpiel's search bots as kaos-env policies, and kaos-env policies as OpenSpiel bots.

    pip install open_spiel
    python train/play_open_spiel.py --game spin_race --players 2 --policy lookahead

The search bot plays two matches against --policy: one in kaos-env, and one in OpenSpiel.
The kaos command can also load the search bot. Run this from the train folder:

    kaos evaluate play_open_spiel:Searcher --game spin_race --players 2 --against random --games 20
"""

import argparse
import json
from typing import Any

import numpy as np
import pyspiel
from open_spiel.python.algorithms import ismcts, mcts

import kaos_agents
import kaos_env
import kaos_env.open_spiel
import kaos_train

UCT_C = 1.0  # the exploration constant of the tree search


def search_bot(game: pyspiel.Game, simulations: int, rng: np.random.Generator) -> pyspiel.Bot:
    """Make an MCTS bot, or an IS-MCTS bot if the game hides information. Rollouts are random."""
    random_state = np.random.RandomState(rng.integers(2**32))
    rollouts = mcts.RandomRolloutEvaluator(random_state=random_state)
    if game.get_type().information == pyspiel.GameType.Information.PERFECT_INFORMATION:
        return mcts.MCTSBot(game, UCT_C, simulations, rollouts, random_state=random_state)
    bot = ismcts.ISMCTSBot(
        game, rollouts, UCT_C, simulations, random_state=random_state, use_observation_string=True
    )
    # The bot's default resampler cannot be seeded, so replace it.
    bot.set_resampler(lambda state, player: state.resample_from_infostate(player, rng.random))
    return bot


class Searcher:
    """An OpenSpiel search bot, wrapped as a kaos-env policy.

    For each decision, it samples a state that is consistent with the observation, and searches from
    that state.

    Args:
        simulations: The number of simulations per decision.
        **parameters: The OpenSpiel game's parameters, for when you call `act` yourself. When
            kaos-env runs the policy, it supplies the rules, and only `max_cycles` is taken from
            here. `max_cycles` limits the length of the simulations.
    """

    def __init__(self, simulations: int = 100, **parameters: Any) -> None:
        self.name = "OpenSpiel's search"
        self.simulations = simulations
        self.parameters = {
            key: value if isinstance(value, int | str) else json.dumps(value)
            for key, value in parameters.items()
        }

    def act(self, observation: Any, action_mask: Any, rng: np.random.Generator) -> list[int]:
        return [
            self._choose(obs, rng) if mask.sum() > 1 else mask.argmax()
            for obs, mask in zip(observation, action_mask, strict=True)
        ]

    def _choose(self, obs: Any, rng: np.random.Generator) -> int:
        game = self._game(obs)
        state = game.state_from_observation(obs, seed=int(rng.integers(2**63)))
        return int(search_bot(game, self.simulations, rng).step(state))

    def _game(self, obs: Any) -> pyspiel.Game:
        """Return the OpenSpiel game that kaos-env is running, or infer it from the observation."""
        if current := kaos_env.open_spiel.table_game():
            limit = {key: value for key, value in self.parameters.items() if key == "max_cycles"}
            return pyspiel.load_game(
                current.get_type().short_name, current.get_parameters() | limit
            )
        # Recognise a race observation by its length, which is where its last field ends.
        is_race = len(obs) == kaos_env.layout("spin_race")["num_players"].stop
        view = kaos_env.decode("spin_race" if is_race else "kaos", obs)
        name = "spin_race" if is_race else "super_kaos" if view.bonus_rules else "kaos"
        return pyspiel.load_game(f"python_{name}", {"players": view.num_players, **self.parameters})


class PolicyBot(pyspiel.Bot):  # type: ignore[misc]
    """A kaos-env policy, wrapped as an OpenSpiel bot for one seat."""

    def __init__(self, policy: kaos_env.Policy, rng: np.random.Generator) -> None:
        super().__init__()
        self.policy: Any = policy
        self.rng = rng
        self.restart()

    def restart(self) -> None:
        is_recurrent = hasattr(self.policy, "initial_state")
        self.recurrent_state = [self.policy.initial_state(1)] if is_recurrent else []

    def restart_at(self, state: pyspiel.State) -> None:
        self.restart()

    def step(self, state: pyspiel.State) -> int:
        self.policy = state.get_game().fit_policy(self.policy)
        observation = np.array([state.observation_tensor()], np.float32)
        mask = np.array([state.legal_actions_mask()], np.int8)
        chosen = self.policy.act(observation, mask, self.rng, *self.recurrent_state)
        if self.recurrent_state:
            chosen, *self.recurrent_state = chosen
        return int(chosen[0])


def play(game: pyspiel.Game, bots: list[pyspiel.Bot], rng: np.random.Generator) -> Any:
    """Play one game, and return each seat's total reward.

    OpenSpiel's `evaluate_bots` cannot be used, because it calls `restart_at`, which IS-MCTS lacks.
    """
    state = game.new_initial_state()
    while not state.is_terminal():
        if state.is_chance_node():
            outcomes, probs = zip(*state.chance_outcomes(), strict=True)
            state.apply_action(rng.choice(outcomes, p=probs))
        else:
            state.apply_action(bots[state.current_player()].step(state))
    return state.returns()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--game", choices=["kaos", "super_kaos", "spin_race"], default="spin_race")
    parser.add_argument("--players", type=int, default=2)
    parser.add_argument("--policy", default="random", help="kaos-env policy in all the other seats")
    parser.add_argument("--simulations", type=int, default=100, help="simulations per decision")
    parser.add_argument("--games", type=int, default=10, help="games in each of the two matches")
    parser.add_argument("--ticks", type=int, help="ticks per round, in the Kaos games")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rules = {} if args.ticks is None else {"ticks_per_round": args.ticks}
    settings = {"num_players": args.players, **rules}
    if args.simulations < 2:
        parser.error("--simulations must be at least 2")

    try:
        policy = kaos_agents.load(args.policy, args.game, **settings)
        searcher = Searcher(args.simulations)
        match_args = {"against": policy, "games": args.games, "seed": args.seed}
        print(kaos_train.evaluate(searcher, args.game, **match_args, **settings))
    except ValueError as error:
        parser.error(str(error))

    game = pyspiel.load_game(f"python_{args.game}", {"players": args.players, **rules})
    rng, wins = np.random.default_rng(args.seed), 0
    for number in range(args.games):
        seat = number % args.players
        bots = [PolicyBot(policy, rng) for _ in range(args.players)]
        bots[seat] = search_bot(game, args.simulations, rng)
        wins += play(game, bots, rng)[seat] > 0
    print(f"In OpenSpiel, the search bot wins {wins} of {args.games} against {args.policy}.")


if __name__ == "__main__":
    main()
