# The training stages of champion_v1 for the race:  python train/train_champion.py spin_race
# The file super_kaos.yaml in this folder explains the format. That file starts by training
# opponent networks with different trading habits. The race has no trading, so it needs none.
- league: &league
    preset: spin_race_champion
    steps: 40_000_000
    network: {kind: mlp, layers: [192, 128], value_layers: [128, 64]}
    game.progress_reward: 0
    ppo.shaping: {progress_reward: [0.02, 0]}
    ppo.optimizer: soap
    ppo.games: 8192
    ppo.rollout_steps: 2
    ppo.minibatch: 16384
    ppo.gamma: 1
    ppo.learning_rate: [0.004, 0.0003]
    ppo.entropy: [0.025, 0.008]
    league.players: [2, 2, 2, 2, 3, 4, 5, 6]
    league.settings:
      track:
        - &usual "...G..B..R.....G..B..R.....G..B..R.....G..B..R.....G..B..R.."
        - *usual
        - *usual
        - *usual
        - *usual
        - *usual
        - *usual
        - "B.B.GG....B.B.............RR.R.G...."
        - "B....R..BBGB.B..B.BG.B..G..B.B..B.B.BRB.BB...B.R.B...."
    league.opponents: {bots: 0.1, champion: 0.4, latest: 0.5}

# Train with only the reward for winning.
- wins: &wins
    <<: *league
    seed: 1
    start_from: ./league
    fine_tune: {network: null} # ignore the preset's fine_tune section
    steps: 20_000_000
    ppo.shaping: {}
    ppo.learning_rate: [0.0008, 0.00002]
    ppo.entropy: 0

# The win probabilities of good spins differ by less than a percentage point, so finding the best
# spin takes many games.
- final:
    <<: *wins
    seed: 2
    start_from: ./wins
    steps: 120_000_000
    ppo.games: 16384
    ppo.minibatch: 32768
    ppo.learning_rate: [0.0015, 0.00002]
