# The config of the pretrained race policy named champion:  kaos train spin_race_champion
# It trains one network for 2 to 6 players. The network learns from rewards alone, and never plays
# against the exact solver (the optimal policy). The comments in spin_race.yaml explain the keys.
format: 1

game:
  name: spin_race
  # The weight of a shaping reward: the squares gained, minus the rivals' mean gain. A win gives 1.
  progress_reward: 0.02

steps: 32_000_000
seed: 0

network:
  kind: mlp
  layers: [128, 64]
  value_layers: [64, 64]

ppo:
  games: 4096
  rollout_steps: 8
  minibatch: 4096
  epochs: 1
  learning_rate: [3e-3, 2e-5]
  entropy: [0.01, 0.0]
  gamma: 0.98
  gae_lambda: 0.1

league:
  players: [2, 3, 4, 5, 6, 6] # the parallel games are divided between these player counts
  opponents:
    bots: 0.3
    lookahead: 0.3
    latest: 0.4 # self-play, because no bot passes the top strategically
  same_table: 0.5 # the probability that a single opponent fills all the other seats of a game

# If start_from names a trained network, the keys under fine_tune replace the keys above.
fine_tune:
  network: null # use the architecture of the start_from network
  game:
    progress_reward: 0
  ppo:
    minibatch: 8192
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    gamma: 1
