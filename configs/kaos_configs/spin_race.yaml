# Trains an agent for the spinning-top race in a few minutes:  kaos train spin_race
# To change the config, copy this file, or override single keys:  --set game.num_players=2
#
# A schedule such as [first, last] changes linearly from the first training step to the last.
format: 1

game:
  name: spin_race
  num_players: 4
  # The weight of a shaping reward: the squares gained, minus the rivals' mean gain. A win gives 1.
  progress_reward: 0.02

steps: 12_000_000 # the total number of decisions that the learner trains on
seed: 0

network:
  kind: mlp
  layers: [64, 64] # the hidden layers of the policy
  value_layers: [64, 64] # the hidden layers of the critic

ppo:
  games: {at_most: 4096} # the number of games played in parallel; a short run uses fewer
  rollout_steps: 4 # learner decisions per game between two updates
  minibatch: {at_most: 2048}
  epochs: 1
  loss_sample: 1024 # your own loss term, if any, sees this many decisions of each minibatch
  learning_rate: [3e-3, 1e-4] # a schedule
  entropy: [0.01, 0.0] # a schedule for the weight of the entropy bonus
  gamma: 0.98
  gae_lambda: 0.1 # low, because later spins only add noise to an action's advantage

league: # the opponents in training
  opponents: # each opponent's relative share of the other seats
    bots: 1.0 # a pool of the lookahead and random bots

# If start_from names a trained network, the keys under fine_tune replace the keys above.
fine_tune:
  network: null # use the architecture of the start_from network
  game:
    progress_reward: 0
  ppo:
    games: 4096
    minibatch: 8192
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    gamma: 1
