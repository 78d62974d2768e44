# Super Kaos in about 3 minutes:  kaos train super_kaos
# Copy this file to change it, or change one key with  --set ppo.epochs=2
format: 1

game:
  name: super_kaos
  num_players: 6
  progress_reward: 0.2 # for each square gained on the rivals' mean; a win gives 1
  card_reward: 0.2 # potential-based shaping on the cards collected
  shaping_gamma: 0.98 # equal to ppo.gamma, so that this shaping leaves the best policy as it is

steps: 6_000_000 # the learner's decisions in all
seed: 0
threads: 1 # a second one gains little, and costs much when the machine is busy

network:
  kind: offers # scores each offer from the cards in it; mlp has one free output for each action
  layers: [128, 96]
  value_layers: [128, 64]

ppo:
  games: 1024 # played side by side
  rollout_steps: 8 # decisions in each game between two updates
  minibatch: 1024
  epochs: 1 # new games cost less than a second pass over old ones
  optimizer: soap
  learning_rate: [4e-3, 5e-5] # at the first step and at the last
  entropy: [0.01, 0.001] # the entropy bonus, likewise
  exploration: [0.01, 0] # keeps every count in play, also that of offering nothing
  gamma: 0.98
  gae_lambda: 0.4 # low, as the luck of later swaps would drown the worth of this one

league:
  opponents: # each one's share of the other seats
    bots: 0.55 # bots of varied habits
    timed: 0.35 # any policy's name can stand here
    miser: 0.1
  same_table: 0.6 # the chance that one opponent fills all the other seats
  # A game takes about 125 steps, but a table of gamblers can go on for ever. This cap is for
  # training alone, and grows with a longer hourglass or board.
  max_cycles: 400
