# The training stages of champion_v1 for Kaos:  python train/train_champion.py kaos
# The file super_kaos.yaml in this folder explains the format. The first three phases here have the
# same purposes as the first three phases there.
- twos: &partner
    preset: kaos
    seed: 11
    steps: 8_000_000
    ppo.games: 4096
    ppo.minibatch: 4096
    league.players: [3, 4, 5, 6, 6, 7, 8, 8]
    league.opponents: {bots: 0.1, "collector,favourite=2": [0.9, 0.5], latest: [0, 0.4]}
  fives:
    <<: *partner
    seed: 12
    league.opponents: {bots: 0.1, "collector,favourite=5": [0.9, 0.5], latest: [0, 0.4]}
  loner:
    <<: *partner
    seed: 13
    league.opponents: {bots: [0.5, 0.1], latest: [0.5, 0.9]}

- first:
    preset: kaos
    steps: 12_000_000
    network: {kind: offers_v1, layers: [192, 128], value_layers: [128, 64], critic: state}
    ppo.learning_rate: [0.006, 0.001]
    ppo.entropy: [0.012, 0.008]
    ppo.exploration: [0.015, 0.005]
    ppo.minibatch: 8192
    league.players: [4, 6, 6, 8, 8]
    league.opponents: {bots: 0.2, collector: 0.2, champion: 0.4, ./twos: 0.1, ./fives: 0.1}

- league: &league
    preset: kaos
    seed: 1
    start_from: ./first
    fine_tune: {network: null} # ignore the preset's fine_tune section
    steps: 28_000_000
    game.progress_reward: 0
    game.card_reward: 0
    ppo.shaping: {progress_reward: [0.05, 0]}
    ppo.gamma: 0.998
    ppo.focus: 0.4
    ppo.minibatch: 8192
    ppo.learning_rate: [0.002, 0.0005]
    ppo.entropy: [0.008, 0.004]
    ppo.exploration: [0.005, 0.002]
    league.players: [2, 3, 4, 5, 6, 6, 6, 7, 8, 8, 8]
    league.settings:
      ticks_per_round: [6, 10, 15, 15, 15, 15, 28]
      redeal: [when_stuck]
    league.same_table: 0.8
    league.opponents: {bots: 0.1, collector: 0.15, champion: 0.33, latest: 0.18, ./twos: 0.08, ./fives: 0.08, ./loner: 0.08}

# Train mostly with many players. In such games, the learner wins too rarely to learn from its wins
# alone, so this stage turns the progress reward back on.
- crowds: &crowds
    <<: *league
    seed: 2
    start_from: ./league
    steps: 26_000_000
    ppo.shaping: {progress_reward: [0.2, 0.1]}
    ppo.gamma: 0.985
    ppo.minibatch: 4096
    ppo.learning_rate: [0.002, 0.0002]
    ppo.entropy: [0.008, 0.002]
    ppo.exploration: [0.004, 0.001]
    league.players: [3, 4, 5, 6, 6, 7, 7, 7, 8, 8, 8, 8, 8, 8, 8, 8]
    league.settings:
      ticks_per_round: [7, 15, 15, 15, 15, 15, 25]
      redeal: [when_stuck]
    league.opponents: {bots: 0.1, collector: 0.25, champion: 0.42, latest: 0.08, ./twos: 0.05, ./fives: 0.05, ./loner: 0.05}

# Train with only the reward for winning.
- wins: &wins
    <<: *crowds
    seed: 3
    start_from: ./crowds
    steps: 6_000_000
    ppo.games: 4096
    ppo.shaping: {}
    ppo.gamma: 1
    ppo.minibatch: 16384
    ppo.learning_rate: [0.0004, 0.00002]
    ppo.entropy: [0.001, 0]
    ppo.exploration: 0

# The last two stages repeat the stages `crowds` and `wins`, with more steps.
- long:
    <<: *crowds
    seed: 4
    start_from: ./wins
    steps: 90_000_000
    ppo.minibatch: 8192
    ppo.learning_rate: [0.002, 0.0001]
    ppo.entropy: [0.005, 0]
    ppo.exploration: [0.002, 0]

- final:
    <<: *wins
    seed: 5
    start_from: ./long
    steps: 18_000_000
    ppo.focus: 1
    ppo.learning_rate: [0.0003, 0.00002]
    ppo.entropy: 0
