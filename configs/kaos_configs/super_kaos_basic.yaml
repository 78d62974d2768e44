# Trains one seat of six-player Super Kaos, under one set of rules:  kaos train super_kaos_basic
# It is a simpler baseline than super_kaos, and the stages of champion_v1 start from it.
# The comments in super_kaos.yaml explain the keys.
format: 1

game:
  name: super_kaos
  num_players: 6
  progress_reward: 0.2

steps: 17_000_000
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
  entropy: [0.015, 0.001]
  exploration: [0.025, 0]
  shaping:
    card_reward: [1.6, 0]
    shaping_gamma: 1
  gamma: 0.99
  gae_lambda: 0.4

league:
  opponents:
    bots: 0.2
    timed: [0.1, 0.4]
    miser: [0.6, 0.2]
    champion: [0, 0.4]
  same_table: 0.8
  max_cycles: 400

fine_tune:
  network: null
  game:
    progress_reward: null
    card_reward: null
    shaping_gamma: 1
  ppo:
    games: 4096
    minibatch: 8192
    focus: 1
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    exploration: 0
    shaping: {}
    gamma: 1
