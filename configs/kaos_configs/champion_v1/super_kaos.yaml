# The Super Kaos champion_v1:  python train/train_champion.py super_kaos
# Each item is a phase, whose stages run side by side. A stage is a preset and the keys that differ
# from it. It becomes a run folder, which later stages name as ./NAME.

# Partners: networks that grow up at different tables, and so agree on different counts.
- twos: &partner
    preset: super_kaos
    seed: 11
    steps: 10_000_000
    league.players: [4, 5, 6, 6, 6, 6, 7, 8]
    league.opponents: {bots: 0.1, "timed,favourite=2": 0.3, "miser,favourite=2": [0.6, 0.2], latest: [0, 0.4]}
  fours:
    <<: *partner
    seed: 12
    league.opponents: {bots: 0.1, "timed,favourite=4": 0.3, "miser,favourite=4": [0.6, 0.2], latest: [0, 0.4]}
  fives:
    <<: *partner
    seed: 13
    league.opponents: {bots: 0.1, "timed,favourite=5": 0.3, "miser,favourite=5": [0.6, 0.2], latest: [0, 0.4]}
  loner:
    <<: *partner
    seed: 14
    league.opponents: {bots: 0.1, miser: [0.6, 0], latest: [0.3, 0.9]}
  hunter:
    <<: *partner
    seed: 15
    league.opponents: {bots: 0.1, miser: [0.6, 0], champion: [0.3, 0.9]}
  plain:
    <<: *partner
    seed: 16
    league.opponents: {bots: 0.4, timed: 0.3, miser: [0.6, 0.3]}

# The champion learns the game, from the preset's rewards for cards and squares.
- first:
    preset: super_kaos
    steps: 16_000_000
    network: {kind: offers_v1, layers: [256, 128], value_layers: [192, 96], critic: state}
    ppo.learning_rate: [0.006, 0.001]
    ppo.entropy: [0.015, 0.008]
    ppo.exploration: [0.025, 0.005]
    ppo.minibatch: 8192
    league.players: [5, 6, 6, 6, 8]
    league.settings: {ticks_per_round: [6, 15, 15, 15]}
    league.opponents: {bots: 0.1, timed: 0.15, miser: [0.5, 0.15], champion: [0.1, 0.3], ./twos: 0.1, ./fours: 0.1, ./fives: [0, 0.1]}

# It meets every partner and hourglass, while the reward for squares fades and leaves the win.
- league:
    <<: &league
      preset: super_kaos
      seed: 1
      start_from: ./first
      fine_tune: {network: null} # the stage gives its own values, in place of the preset's
      steps: 50_000_000
      game.progress_reward: 0
      ppo.shaping: {progress_reward: [0.05, 0]}
      ppo.gamma: 0.998
      ppo.focus: 0.4
      ppo.minibatch: 8192
      ppo.learning_rate: [0.002, 0.0005]
      ppo.entropy: [0.008, 0.004]
      ppo.exploration: [0.005, 0.002]
      league.players: [4, 5, 6, 6, 6, 6, 6, 7, 8]
      league.settings:
        ticks_per_round: [5, 7, 10, 15, 15, 15, 15, 20, 30]
        redeal: [when_stuck]
    league.every: 6_000_000
    league.opponents: {bots: 0.05, timed: 0.1, miser: 0.08, champion: 0.2, latest: 0.22, earlier: 0.05,
      ./twos: 0.05, ./fours: 0.05, ./fives: 0.05, ./loner: 0.05, ./hunter: 0.05, ./plain: 0.05}

# The win alone counts, so that the value is a chance to win. The policy settles.
- final:
    <<: *league
    seed: 2
    start_from: ./league
    steps: 20_000_000
    ppo.shaping: {}
    ppo.gamma: 1
    ppo.minibatch: 16384
    ppo.learning_rate: [0.0007, 0.00002]
    ppo.entropy: [0.003, 0]
    ppo.exploration: [0.001, 0]
    league.opponents: {bots: 0.04, timed: 0.08, miser: 0.07, champion: 0.17, latest: 0.34,
      ./twos: 0.05, ./fours: 0.05, ./fives: 0.05, ./loner: 0.05, ./hunter: 0.05, ./plain: 0.05}
