# The training stages of champion_v2 for Kaos:
#     python train/train_champion.py kaos --champion v2
# The file champion_v1/super_kaos.yaml explains the format. The phases have the same purposes as
# those in super_kaos.yaml in this folder.
- twos: &partner
    preset: kaos
    seed: 21
    steps: 12_000_000
    ppo.games: 4096
    ppo.minibatch: 4096
    league.players: [3, 4, 5, 6, 6, 7, 8, 8]
    league.opponents: {bots: 0.1, "collector,favourite=2": [0.9, 0.5], latest: [0, 0.4]}
  fives:
    <<: *partner
    seed: 22
    league.opponents: {bots: 0.1, "collector,favourite=5": [0.9, 0.5], latest: [0, 0.4]}
  loner:
    <<: *partner
    seed: 23
    league.opponents: {bots: [0.5, 0.1], latest: [0.5, 0.9]}

- league: &league
    preset: kaos
    seed: 1
    threads: 2
    start_from: champion_v1
    fine_tune: {network: null} # ignore the preset's fine_tune section
    steps: 40_000_000
    game.name: kaos_v1
    game.progress_reward: 0
    game.card_reward: 0
    network: {kind: offers_v2, layers: [256, 128], value_layers: [192, 128], critic: state}
    ppo.games: 8192
    ppo.trials: 6
    ppo.shaping: {progress_reward: [0.1, 0.05]}
    ppo.gamma: 0.995
    ppo.gae_lambda: 0.2
    ppo.focus: 0.5
    ppo.minibatch: 8192
    ppo.learning_rate: [0.0015, 0.0005]
    ppo.entropy: [0.003, 0.0015]
    ppo.exploration: [0.002, 0.0005]
    league.players: [3, 4, 5, 6, 6, 6, 6, 6, 6, 7, 8, 8]
    league.variants: [{}, {}, {}, {}, {}, {}, {redeal: when_stuck}, {redeal: when_stuck},
      {redeal: when_stuck}, {ticks_per_round: 7}, {ticks_per_round: 25}, {sand_spread: 5}]
    league.same_table: 0.85
    league.opponents: {bots: 0.08, collector: 0.22, champion: 0.1, champion_v1: 0.38, latest: 0.07,
      ./twos: 0.05, ./fives: 0.05, ./loner: 0.05}

- final:
    <<: *league
    seed: 2
    start_from: ./league
    steps: 14_000_000
    ppo.shaping: {}
    ppo.gamma: 1
    ppo.learning_rate: [0.0005, 0.00002]
    ppo.entropy: [0.001, 0]
    ppo.exploration: [0.0003, 0]
