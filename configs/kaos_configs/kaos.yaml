# Trains a Kaos agent in a few minutes:  kaos train kaos
# The comments in super_kaos.yaml explain the keys.
format: 1

game:
  name: kaos
  num_players: 6
  progress_reward: 0.2
  card_reward: 0.2
  shaping_gamma: 0.98

steps: 20_000_000
seed: 0

network:
  kind: offers
  layers: [128, 96]
  value_layers: [64, 32]

ppo:
  games: {at_most: 4096}
  rollout_steps: 4
  minibatch: {at_most: 4096}
  epochs: 1
  loss_sample: 1024
  focus: 0.3
  optimizer: soap
  learning_rate: [8e-3, 5e-5]
  entropy: [0.01, 0.001]
  exploration: [0.01, 0]
  gamma: 0.98
  gae_lambda: 0.4

league:
  opponents:
    bots: 0.6
    collector: 0.4
  same_table: 0.6
  max_cycles: 400

# If start_from names a trained network, the keys under fine_tune replace the keys above.
fine_tune:
  network: null # use the architecture of the start_from network
  game:
    progress_reward: 0
    card_reward: 0
    shaping_gamma: 1
  ppo:
    games: 4096
    minibatch: 8192
    focus: 1
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    exploration: 0
    gamma: 1
