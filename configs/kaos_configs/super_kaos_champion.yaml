# The recipe of the shipped Super Kaos champion. super_kaos.yaml explains the keys.
format: 1

game:
  name: super_kaos
  num_players: 6
  progress_reward: 0.2
  card_reward: 0.2
  shaping_gamma: 0.98

steps: 60_000_000
seed: 0
threads: 1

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
  players: [4, 5, 6, 6, 6, 6, 7, 8] # the games take these counts in turn
  opponents:
    bots: 0.3
    # These call 2 cards and fall quiet early. At tables that call 3, it pays to break up a set
    # just to match that count, and at tables that trade to the end, to dump at the last tick.
    timed,favourite=2,dump_at=6,stop_at=4: 0.35
    miser,favourite=2: 0.1
    miser: 0.1
    timed: 0.05
    latest: 0.05 # the learner as it is now
    earlier: 0.05 # the learner as it was
  same_table: 0.6
  keep: 2 # earlier versions
  every: 5_000_000 # steps between two of them
  max_cycles: 400

fine_tune: # with start_from, these keys replace those above
  network: null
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
