# The spinning-top race in a few minutes:  kaos train spin_race
# Copy this file to change it, or change one key with  --set game.num_players=2
format: 1

game:
  name: spin_race
  num_players: 4
  progress_reward: 0.02 # for each square gained on the rivals' mean; a win gives 1

steps: 12_000_000 # the learner's decisions in all
seed: 0
threads: 2 # at most one a core is used; up to ppo.shards, the weights do not depend on it

network:
  kind: mlp
  layers: [64, 64]
  value_layers: [64, 64]

ppo:
  games: 4096 # played side by side
  shards: 2 # parts for the threads to share
  rollout_steps: 4 # decisions in each game between two updates
  minibatch: 2048
  epochs: 1
  learning_rate: [3e-3, 1e-4] # at the first step and at the last
  entropy: [0.01, 0.0] # the entropy bonus, likewise
  gamma: 0.98
  gae_lambda: 0.1 # low, since the balls' luck in later rounds says nothing about this spin

league:
  opponents: # each one's share of the other seats
    bots: 1.0 # lookahead and random

fine_tune: # with start_from, these keys replace those above
  network: null # the start's own
  game:
    progress_reward: 0
  ppo:
    minibatch: 8192
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    gamma: 1
