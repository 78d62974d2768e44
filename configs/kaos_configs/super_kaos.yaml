# Super Kaos in a few minutes:  kaos train super_kaos
# Copy this file to change it, or change one key with  --set ppo.epochs=2
format: 1

game:
  name: super_kaos
  num_players: 6
  progress_reward: 0.2 # for each square gained on the rivals' mean; a win gives 1

steps: 17_000_000 # the learner's decisions in all
seed: 0
threads: 2 # at most one a core is used; up to ppo.shards, the weights do not depend on it

network:
  kind: offers # scores each offer from the cards in it; mlp has one free output for each action
  layers: [128, 96]
  value_layers: [64, 32]

ppo:
  games: 4096 # played side by side
  shards: 2 # parts for the threads to share
  rollout_steps: 4 # decisions in each game between two updates
  minibatch: 4096
  epochs: 1 # new games cost less than a second pass over old ones
  focus: 0.3 # the policy learns from this share of the decisions, those with the largest advantages
  optimizer: soap
  learning_rate: [8e-3, 5e-5] # at the first step and at the last
  entropy: [0.015, 0.001] # the entropy bonus, likewise
  exploration: [0.025, 0] # keeps every count in play, also that of offering nothing
  shaping:
    card_reward: [1.6, 0] # for each card collected; it fades, so that in the end only the race counts
    shaping_gamma: 1 # above ppo.gamma, so that holding the cards pays too; the recipe needs that
  gamma: 0.99
  gae_lambda: 0.4 # low, as the luck of later swaps would drown the worth of this one

league:
  opponents: # the shares of the other seats, in proportion
    bots: 0.2 # bots of varied habits
    timed: [0.1, 0.4] # any policy's name can stand here; its share at the first step and the last
    miser: [0.6, 0.2]
    champion: [0, 0.4] # an opponent only: nothing is copied from it
  same_table: 0.8 # the chance that one opponent fills all the other seats
  # A game takes about 125 steps, but a table of gamblers can go on for ever. This cap is for
  # training alone, and grows with a longer hourglass or board.
  max_cycles: 400

# With start_from, these keys replace those above, which would wreck a trained network. --set
# overrules both.
fine_tune:
  network: null # the start's own
  game:
    progress_reward: 0 # a trained network wins often enough to learn from its wins alone
    shaping_gamma: 1 # as ppo.gamma, in case you add a card_reward
  ppo:
    minibatch: 8192
    focus: 1
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    exploration: 0
    shaping: {}
    gamma: 1
