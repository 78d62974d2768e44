# One run of the study in docs/results/timing_study.md. It fine-tunes the Super Kaos champion, and
# the study repeats it under different rules.
# The comments in super_kaos.yaml explain the keys.
format: 1

game:
  name: super_kaos
  num_players: 6
  progress_reward: 0.2
  card_reward: 0.2
  shaping_gamma: 0.99

steps: 4_000_000
start_from: champion

ppo:
  games: 4096
  rollout_steps: 4
  minibatch: 4096
  epochs: 1
  focus: 0.3
  optimizer: soap
  learning_rate: [3e-3, 5e-5] # high at first, so that the champion's strategy can change
  entropy: [0.01, 0.001]
  exploration: [0.01, 0]
  gamma: 0.99
  gae_lambda: 0.4

league:
  opponents: # only bots, because they adapt to any number of ticks per round
    timed: 0.8 # the opponent that the study evaluates against
    bots: 0.2
  same_table: 0.8
  max_cycles: 400
