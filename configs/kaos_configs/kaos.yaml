# Kaos in about 3 minutes:  kaos train kaos
# super_kaos.yaml explains the keys.
format: 1

game:
  name: kaos
  num_players: 6
  progress_reward: 0.2
  card_reward: 0.2
  shaping_gamma: 0.98

steps: 6_000_000
seed: 0
threads: 1

network:
  kind: offers
  layers: [128, 96]
  value_layers: [128, 64]

ppo:
  games: 1024
  rollout_steps: 8
  minibatch: 1024
  epochs: 1
  optimizer: soap
  learning_rate: [4e-3, 5e-5]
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
