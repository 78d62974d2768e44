# The training stages of champion_v2 for Super Kaos:
#     python train/train_champion.py super_kaos --champion v2
# The file champion_v1/super_kaos.yaml explains the format.

# Train the partners: networks with different habits, which the learner must tell apart.
- twos: &partner
    preset: super_kaos_basic
    seed: 21
    steps: 16_000_000
    league.players: [4, 5, 6, 6, 6, 6, 7, 8]
    league.opponents: {bots: 0.1, "timed,favourite=2": 0.3, "miser,favourite=2": [0.6, 0.2], latest: [0, 0.5]}
  fours:
    <<: *partner
    seed: 22
    league.opponents: {bots: 0.1, "timed,favourite=4": 0.3, "miser,favourite=4": [0.6, 0.2], latest: [0, 0.5]}
  fives:
    <<: *partner
    seed: 23
    league.opponents: {bots: 0.1, "timed,favourite=5": 0.3, "miser,favourite=5": [0.6, 0.2], latest: [0, 0.5]}
  loner: # ends up training mostly against itself
    <<: *partner
    seed: 24
    league.opponents: {bots: 0.1, miser: [0.6, 0], latest: [0.3, 0.9]}
  plain: # trains only against bots
    <<: *partner
    seed: 25
    league.opponents: {bots: 0.4, timed: 0.3, miser: [0.6, 0.3]}
  hunter: # the default recipe, which trains mostly against champion_v1
    preset: super_kaos
    seed: 26
    steps: 26_000_000

# Widen champion_v1, give it the inputs of offers_v2, and train it against whole tables of one kind.
- league: &league
    preset: super_kaos_basic
    seed: 1
    threads: 2
    start_from: champion_v1
    fine_tune: {network: null} # ignore the preset's fine_tune section
    steps: 60_000_000
    game.name: super_kaos_v1
    game.progress_reward: 0
    network: {kind: offers_v2, layers: [320, 192], value_layers: [256, 128], critic: state}
    ppo.games: 8192
    ppo.shaping: {progress_reward: [0.05, 0.02]}
    ppo.gamma: 0.998
    ppo.trials: 6
    ppo.gae_lambda: 0.2
    ppo.focus: 0.5
    ppo.minibatch: 8192
    ppo.learning_rate: [0.0015, 0.0005]
    ppo.entropy: [0.004, 0.002]
    ppo.exploration: [0.002, 0.0007]
    league.players: [4, 5, 6, 6, 6, 6, 6, 6, 6, 6, 7, 8]
    league.variants: [{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {redeal: when_stuck},
      {ticks_per_round: 6}, {ticks_per_round: 9}, {ticks_per_round: 25}, {sand_spread: 5},
      {penalty_steps: 0}, {penalty_steps: 6}, {bonus_from: 3, bonus_steps: 3}]
    league.same_table: 0.85
    league.opponents: {bots: 0.05, timed: 0.1, miser: 0.1, champion: 0.05, champion_v1: 0.36, latest: 0.1,
      ./twos: 0.04, ./fours: 0.04, ./fives: 0.04, ./loner: 0.04, ./plain: 0.04, ./hunter: 0.04}

# End with only the undiscounted reward for winning, so that the critic's value corresponds to a
# win probability. More self-play leaves less for a search to find.
- final:
    <<: *league
    seed: 2
    start_from: ./league
    steps: 42_000_000
    ppo.shaping: {progress_reward: [0.02, 0.01, 0, 0]}
    ppo.gamma: 1
    ppo.learning_rate: [0.0005, 0.00002]
    ppo.entropy: [0.0015, 0]
    ppo.exploration: [0.0005, 0]
    league.opponents: {bots: 0.04, timed: 0.14, miser: 0.11, champion: 0.05, champion_v1: 0.27, latest: 0.17,
      ./twos: 0.04, ./fours: 0.04, ./fives: 0.05, ./loner: 0.03, ./plain: 0.03, ./hunter: 0.03}
