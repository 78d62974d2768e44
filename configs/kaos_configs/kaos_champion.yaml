# The config of the pretrained Kaos policy named champion:  kaos train kaos_champion
# The comments in super_kaos.yaml explain the keys.
format: 1

game:
  name: kaos
  num_players: 6
  progress_reward: 0.2
  card_reward: 0.2
  shaping_gamma: 0.98

steps: 45_000_000
seed: 0

network:
  kind: offers
  layers: [128, 128]
  value_layers: [128, 64]

ppo:
  games: 4096
  rollout_steps: 8
  minibatch: 2048
  epochs: 1
  optimizer: soap
  learning_rate: [2e-3, 2e-5]
  entropy: [0.01, 0.0005]
  exploration: [0.01, 0]
  gamma: 0.98
  gae_lambda: 0.4

league:
  # The parallel games are divided between these player counts. Games with many players are the
  # hardest, so those counts are listed more often.
  players: [2, 3, 4, 5, 5, 6, 6, 6, 7, 7, 7, 8, 8, 8, 8, 8]
  opponents:
    bots: 0.4
    collector: 0.45
    latest: 0.08 # self-play against the current learner
    earlier: 0.07 # self-play against earlier versions of the learner
  same_table: 0.6
  keep: 2 # the number of earlier versions to keep
  every: 5_000_000 # a new version is stored at this interval, in steps
  max_cycles: 400

# If start_from names a trained network, the keys under fine_tune replace the keys above.
fine_tune:
  network: null # use the architecture of the start_from network
  game:
    progress_reward: 0
    card_reward: 0
    shaping_gamma: 1
  ppo:
    minibatch: 8192
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    exploration: 0
    gamma: 1
