"""OpenSpiel's search bots at our tables, and our policies in OpenSpiel's games:

    pip install open_spiel
    python train/play_open_spiel.py --game spin_race --players 2 --policy lookahead

The command line takes the bot too. In this folder:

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

UCT_C = 1.0


def search_bot(game: pyspiel.Game, simulations: int, rng: np.random.Generator) -> pyspiel.Bot:
    """MCTS where nothing is hidden, and else IS-MCTS, both with random rollouts."""
    random_state = np.random.RandomState(rng.integers(2**32))
    rollouts = mcts.RandomRolloutEvaluator(random_state=random_state)
    if game.get_type().information == pyspiel.GameType.Information.PERFECT_INFORMATION:
        return mcts.MCTSBot(game, UCT_C, simulations, rollouts, random_state=random_state)
    bot = ismcts.ISMCTSBot(
        game, rollouts, UCT_C, simulations, random_state=random_state, use_observation_string=True
    )
    # Its own resampler takes no seed.
    bot.set_resampler(lambda state, player: state.resample_from_infostate(player, rng.random))
    return bot


class Searcher:
    """An OpenSpiel bot as a policy of ours. It searches from a state drawn from its observation.

    It plays by the rules of its table. `parameters` are the rules for calls of `act` outside a
    table, except that `max_cycles` always limits the length of the simulations.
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
            self._choose(row, rng) if mask.sum() > 1 else mask.argmax()
            for row, mask in zip(observation, action_mask, strict=True)
        ]

    def _choose(self, row: Any, rng: np.random.Generator) -> int:
        game = self._game(row)
        state = game.state_from_observation(row, seed=int(rng.integers(2**63)))
        return int(search_bot(game, self.simulations, rng).step(state))

    def _game(self, row: Any) -> pyspiel.Game:
        if table := kaos_env.open_spiel.table_game():
            limit = {key: value for key, value in self.parameters.items() if key == "max_cycles"}
            return pyspiel.load_game(table.get_type().short_name, table.get_parameters() | limit)
        is_race = len(row) == kaos_env.layout("spin_race")["num_players"].stop
        view = kaos_env.decode("spin_race" if is_race else "kaos", row)
        name = "spin_race" if is_race else "super_kaos" if view.bonus_rules else "kaos"
        return pyspiel.load_game(f"python_{name}", {"players": view.num_players, **self.parameters})


class PolicyBot(pyspiel.Bot):  # type: ignore[misc]
    """A policy of ours as an OpenSpiel bot, for one seat. It plays by the rules of the game."""

    def __init__(self, policy: kaos_env.Policy, rng: np.random.Generator) -> None:
        super().__init__()
        self.policy: Any = policy
        self.rng = rng
        self.restart()

    def restart(self) -> None:
        has_memory = hasattr(self.policy, "initial_state")
        self.memory = [self.policy.initial_state(1)] if has_memory else []

    def restart_at(self, state: pyspiel.State) -> None:
        self.restart()

    def step(self, state: pyspiel.State) -> int:
        self.policy = state.get_game().fit_policy(self.policy)
        observation = np.array([state.observation_tensor()], np.float32)
        mask = np.array([state.legal_actions_mask()], np.int8)
        chosen = self.policy.act(observation, mask, self.rng, *self.memory)
        if self.memory:
            chosen, *self.memory = chosen
        return int(chosen[0])


def play(game: pyspiel.Game, bots: list[pyspiel.Bot], rng: np.random.Generator) -> Any:
    """Each seat's return. OpenSpiel's `evaluate_bots` needs a `restart_at` that IS-MCTS lacks."""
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
    parser.add_argument("--policy", default="random", help="ours, in all the other seats")
    parser.add_argument("--simulations", type=int, default=100, help="for each decision")
    parser.add_argument("--games", type=int, default=10, help="on each side")
    parser.add_argument("--ticks", type=int, help="the Kaos games' ticks_per_round")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    rules = {} if given.ticks is None else {"ticks_per_round": given.ticks}
    settings = {"num_players": given.players, **rules}
    if given.simulations < 2:
        parser.error("give at least 2 simulations")

    try:
        policy = kaos_agents.load(given.policy, given.game, **settings)
        searcher = Searcher(given.simulations)
        match = {"against": policy, "games": given.games, "seed": given.seed}
        print(kaos_train.evaluate(searcher, given.game, **match, **settings))
    except ValueError as error:
        parser.error(str(error))

    game = pyspiel.load_game(f"python_{given.game}", {"players": given.players, **rules})
    rng, wins = np.random.default_rng(given.seed), 0
    for number in range(given.games):
        seat = number % given.players
        bots = [PolicyBot(policy, rng) for _ in range(given.players)]
        bots[seat] = search_bot(game, given.simulations, rng)
        wins += play(game, bots, rng)[seat] > 0
    print(f"In OpenSpiel's form of the game it wins {wins} of {given.games} among {given.policy}.")


if __name__ == "__main__":
    main()
