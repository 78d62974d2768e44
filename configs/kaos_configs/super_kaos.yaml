# Trains a Super Kaos agent in a few minutes:  kaos train super_kaos
# To change the config, copy this file, or override single keys:  --set ppo.epochs=2
#
# A schedule is written as a list, such as [first, last]. Its values are evenly spaced from the
# first training step to the last, and it changes linearly between them.
format: 1

game: # the game in which the agent is evaluated; the league below varies it for training
  name: super_kaos
  num_players: 6

steps: 26_000_000 # the total number of decisions that the learner trains on
seed: 0

network:
  # The offers network scores each offer from the cards in it. An mlp would instead have a separate
  # output for each action.
  kind: offers
  layers: [128, 128] # the hidden layers of the policy
  value_layers: [64, 64] # the hidden layers of the critic

ppo:
  games: {at_most: 2048} # the number of games played in parallel; a short run uses fewer
  rollout_steps: 4 # decisions per game and learner seat between two updates
  minibatch: {at_most: 4096}
  epochs: 1 # collecting new data is cheaper than a second pass over old data
  focus: 0.18 # the policy loss uses only the 18% of decisions with the largest absolute advantages
  loss_sample: 1024 # your own loss term, if any, sees this many decisions of each minibatch
  optimizer: soap # SOAP is a preconditioned variant of Adam
  learning_rate: [8e-3, 5e-5] # a schedule
  entropy: [0.02, 0.001] # a schedule for the weight of the entropy bonus
  # A schedule for the weight of a cross-entropy loss towards a fixed prior. It keeps the policy
  # trying offers of different sizes, including the empty offer.
  exploration: [0.035, 0]
  shaping: # schedules for the game's shaping rewards; a win gives 1
    # The reward for the squares gained, minus the rivals' mean gain.
    progress_reward: [0.3, 0.03]
    # The reward for collecting a picture card, or a card towards a bonus set. It decays to 0, so
    # that at the end of training only progress and winning are rewarded.
    card_reward: [1.6, 0.5, 0.15, 0, 0]
    # Each step pays card_reward * (shaping_gamma * cards_after - cards_before). shaping_gamma is
    # higher than ppo.gamma, so the learner is rewarded for keeping these cards as well as for
    # getting them. Without that bias, it learns far more slowly.
    shaping_gamma: 1
  gamma: 0.995
  gae_lambda: 0.4 # low, because later swaps mostly add noise to an action's advantage

league: # the games and the opponents in training
  players: [4, 6, 6, 6] # a quarter of the games have four players
  settings:
    ticks_per_round: [7, 15, 15, 15] # a quarter of the games have short rounds
  # The learner plays two seats of each game, which compete. The costly opponents then play fewer
  # seats, and each step of a game gives twice the data.
  learner_seats: 2
  # Each opponent's relative share of the other seats, as a number or a schedule. Any policy's name
  # can be used here.
  opponents:
    bots: 0.05 # a pool of scripted bots with varied parameters
    timed: [0.2, 0.45, 0.55] # a bot that dumps late in the round
    miser: [0.6, 0.1, 0.05] # a bot that is reluctant to offer the cards that its rivals need
    # Two pretrained networks. The learner does not copy their weights or actions.
    champion: [0.05, 0.1, 0.05]
    champion_v1: [0, 0.45, 0.65]
  same_table: 0.9 # the probability that a single opponent fills all the other seats of a game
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
    games: 4096
    minibatch: 8192
    focus: 1
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    exploration: 0
    shaping: {}
    gamma: 1
  league: # one seat, in the game itself
    players: null
    settings: {}
    learner_seats: 1
    opponents: {bots: 0.2, timed: [0.1, 0.4], miser: [0.6, 0.2], champion: [0, 0.4]}
    same_table: 0.8
