# The recipe of the race's shipped champion, one network for 2-6 players:
#   kaos train spin_race_champion
# It learns from rewards alone, and never meets the solver.
format: 1

game:
  name: spin_race
  progress_reward: 0.02 # for each square gained on the rivals' mean; a win gives 1

steps: 32_000_000
seed: 0
threads: 1

network:
  kind: mlp
  layers: [128, 64]
  value_layers: [64, 64]

ppo:
  games: 4096
  rollout_steps: 8
  minibatch: 4096
  epochs: 1
  learning_rate: [3e-3, 2e-5]
  entropy: [0.01, 0.0]
  gamma: 0.98
  gae_lambda: 0.1

league:
  players: [2, 3, 4, 5, 6, 6] # the games take these counts in turn
  opponents:
    bots: 0.3
    lookahead: 0.3
    latest: 0.4 # the only opponent that passes with a purpose
  same_table: 0.5

fine_tune: # with start_from, these keys replace those above
  network: null # the start's own
  game:
    progress_reward: 0
  ppo:
    minibatch: 8192
    learning_rate: [3e-4, 2e-5]
    entropy: 0
    gamma: 1
