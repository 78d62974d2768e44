# Trains a Super Kaos agent in a few minutes:  kaos train super_kaos
# To change the config, copy this file, or override single keys:  --set ppo.epochs=2
#
# A schedule is written as [first, last]. Its value changes linearly from the first training step
# to the last.
format: 1

game:
  name: super_kaos
  num_players: 6
  # The weight of a shaping reward: the squares gained, minus the rivals' mean gain. A win gives 1.
  progress_reward: 0.2

steps: 17_000_000 # the total number of decisions that the learner trains on
seed: 0
# The thread count is limited to the number of cores. Training produces the same weights with any
# number of threads from 1 to ppo.shards.
threads: 2

network:
  # The offers network scores each offer from the cards in it. An mlp would instead have a separate
  # output for each action.
  kind: offers
  layers: [128, 96] # the hidden layers of the policy
  value_layers: [64, 32] # the hidden layers of the critic

ppo:
  games: 4096 # the number of games played in parallel
  shards: 2 # the games and minibatches are split into this many parts, which the threads share
  rollout_steps: 4 # learner decisions per game between two updates
  minibatch: 4096
  epochs: 1 # collecting new data is cheaper than a second pass over old data
  focus: 0.3 # the policy loss uses only the 30% of decisions with the largest absolute advantages
  optimizer: soap # SOAP is a preconditioned variant of Adam
  learning_rate: [8e-3, 5e-5] # a schedule
  entropy: [0.015, 0.001] # a schedule for the weight of the entropy bonus
  # A schedule for the weight of a cross-entropy loss towards a fixed prior. It keeps the policy
  # trying offers of different sizes, including the empty offer.
  exploration: [0.025, 0]
  shaping: # schedules for the game's reward settings
    # The reward for collecting a picture card, or a card towards a bonus set. It decays to 0, so
    # that at the end of training only progress and winning are rewarded.
    card_reward: [1.6, 0]
    # Each step pays card_reward * (shaping_gamma * cards_after - cards_before). shaping_gamma is
    # higher than ppo.gamma, so the learner is rewarded for keeping these cards as well as for
    # getting them. Without that bias, it learns far more slowly.
    shaping_gamma: 1
  gamma: 0.99
  gae_lambda: 0.4 # low, because later swaps mostly add noise to an action's advantage

league: # the opponents in training
  # Each opponent's relative share of the other seats, as a number or a schedule. Any policy's name
  # can be used here.
  opponents:
    bots: 0.2 # a pool of scripted bots with varied parameters
    timed: [0.1, 0.4] # a bot that dumps late in the round
    miser: [0.6, 0.2] # a bot that is reluctant to offer the cards that its rivals need
    champion: [0, 0.4] # a pretrained network; the learner does not copy its weights or actions
  same_table: 0.8 # the probability that a single opponent fills all the other seats of a game
  # The step limit of a training game. A game takes about 125 steps, but some games between bots
  # never end. The limit is scaled up for longer rounds or boards, and evaluation ignores it.
  max_cycles: 400

# The values above would ruin a trained network. If you start from one, by setting start_from, the
# keys under fine_tune replace them. --set takes priority over fine_tune.
fine_tune:
  network: null # use the architecture of the start_from network
  game:
    # null keeps the value that the start_from network was trained with. A network that was trained
    # with shaping rewards can get weaker without them.
    progress_reward: null
    card_reward: null
    shaping_gamma: 1 # equals ppo.gamma, so that card_reward does not change the optimal policy
  ppo:
    minibatch: 8192
    focus: 1
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    exploration: 0
    shaping: {}
    gamma: 1
