# The training stages of champion_v1 for Super Kaos:  python train/train_champion.py super_kaos
#
# Each list item is a phase, and the phases run in order. A phase contains one or more stages, which
# can run in parallel. A stage is one training run: a preset, and the config keys that override it.
# Each stage writes a run folder, which later stages refer to as ./NAME.
#
# A pair [first, last] is a linear schedule. Among the opponents, `bots` is a pool of scripted bots,
# and `champion` is a pretrained network that is smaller than champion_v1. `latest` and `earlier`
# are copies of the learner. The other names are single bots. docs/reference/configs.md explains
# the keys.

# Train the partners: networks that serve as opponents in the later phases. Each partner trains
# against different opponents, so each learns a different habit of how many cards to swap. For
# example, `twos` trains against bots that prefer to swap two cards (favourite=2).
- twos: &partner
    preset: super_kaos_basic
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
  loner: # ends up training mostly against itself
    <<: *partner
    seed: 14
    league.opponents: {bots: 0.1, miser: [0.6, 0], latest: [0.3, 0.9]}
  hunter: # ends up training mostly against the champion
    <<: *partner
    seed: 15
    league.opponents: {bots: 0.1, miser: [0.6, 0], champion: [0.3, 0.9]}
  plain: # trains only against bots
    <<: *partner
    seed: 16
    league.opponents: {bots: 0.4, timed: 0.3, miser: [0.6, 0.3]}

# Train champion_v1 from scratch, with the preset's shaping rewards for cards and progress.
- first:
    preset: super_kaos_basic
    steps: 16_000_000
    network: {kind: offers_v1, layers: [256, 128], value_layers: [192, 96], critic: state}
    ppo.learning_rate: [0.006, 0.001]
    ppo.entropy: [0.015, 0.008]
    ppo.exploration: [0.025, 0.005]
    ppo.minibatch: 8192
    league.players: [5, 6, 6, 6, 8]
    league.settings: {ticks_per_round: [6, 15, 15, 15]}
    league.opponents: {bots: 0.1, timed: 0.15, miser: [0.5, 0.15], champion: [0.1, 0.3], ./twos: 0.1, ./fours: 0.1, ./fives: [0, 0.1]}

# Continue against all the partners and with many round lengths. The progress reward decays to 0,
# which leaves only the reward for winning.
- league:
    <<: &league
      preset: super_kaos_basic
      seed: 1
      start_from: ./first
      fine_tune: {network: null} # ignore the preset's fine_tune section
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

# Finish with only the undiscounted reward for winning, so that the critic's value corresponds to a
# win probability. The learning rate and the entropy bonus decay, so that the policy converges.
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
