# The config of the pretrained Super Kaos policy named champion:  kaos train super_kaos_champion
# The comments in super_kaos.yaml explain the keys.
format: 1

game:
  name: super_kaos
  num_players: 6
  progress_reward: 0.2
  card_reward: 0.2
  shaping_gamma: 0.98

steps: 60_000_000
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
  players: [4, 5, 6, 6, 6, 6, 7, 8] # the parallel games are divided between these player counts
  opponents:
    bots: 0.3
    # The next two bots prefer to swap 2 cards, and stop trading early. They discourage two habits:
    # - Breaking up a bonus set just to offer 3 cards, which pays if the rivals always swap 3.
    # - Delaying the dump until the last tick, which pays if the rivals trade until then.
    timed,favourite=2,dump_at=6,stop_at=4: 0.35
    miser,favourite=2: 0.1
    miser: 0.1
    timed: 0.05
    latest: 0.05 # self-play against the current learner
    earlier: 0.05 # self-play against earlier versions of the learner
  same_table: 0.6
  keep: 2 # the number of earlier versions to keep
  every: 5_000_000 # a new version is stored at this interval, in steps
  max_cycles: 400

# If start_from names a trained network, the keys under fine_tune replace the keys above.
fine_tune:
  network: null # use the architecture of the start_from network
  game:
    progress_reward: null # keep the value that the start_from network was trained with
    card_reward: null
    shaping_gamma: 1
  ppo:
    minibatch: 8192
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    exploration: 0
    gamma: 1
