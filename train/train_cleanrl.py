"""Single-file PPO for Super Kaos in CleanRL's style, with a GRU and a centralised critic.

    python train/train_cleanrl.py

The script needs torch but no RL library. The actor reads its seat's observations through a GRU. The
critic also reads the global state from `envs.state()`, which includes the rivals' hands. The critic
is used only in training.

In this file, `hidden` is the GRU's hidden state, and `state` is the global state.
"""

import argparse
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

import kaos_agents
import kaos_train

GAME = "super_kaos"
STEPS = 5_000_000  # the number of decisions to train on
# Training runs in stages. Each stage lowers the shaping reward for collecting useful cards, so that
# progress and winning matter more.
STAGES = 8
GAMES, ROLLOUT_STEPS, MINIBATCHES = 512, 8, 4  # GAMES is the number of parallel games
GAMMA, LAMBDA, CLIP = 0.99, 0.4, 0.2
# These four initial values decay during training. ENTROPY and EXPLORATION are the weights of two
# bonuses in `ppo_loss`.
LEARNING_RATE, ENTROPY, EXPLORATION, CARD_REWARD = 3e-3, 0.01, 0.02, 1.6
WIDTH, GRU_SIZE = 96, 32

# An unnormalised prior over the actions, for exploration. The first 256 actions are offers, one for
# each subset of the 8 cards in the hand. Each offer size from 0 to 4 gets the same total weight,
# so the single empty offer weighs as much as all 70 offers of four cards. Larger offers get little
# weight, and so do the 23 actions that are not offers.
OFFER_SIZES = [offer.bit_count() for offer in range(256)]
PRIOR = torch.tensor([1 / math.comb(8, n) if n <= 4 else 1e-3 for n in OFFER_SIZES] + [5e-3] * 23)


class Rollout(NamedTuple):
    """The data of one rollout. Each field has shape `[steps, games, ...]`."""

    observation: Tensor
    mask: Tensor
    state: Tensor
    hidden: Tensor  # the hidden state before the step
    action: Tensor
    log_prob: Tensor
    value: Tensor
    reward: Tensor  # on truncation, this includes the discounted value of the final state
    ended: Tensor


def layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU())


class Agent(nn.Module):
    """A recurrent actor and a feed-forward centralised critic."""

    def __init__(self, state_width: int) -> None:
        super().__init__()
        # OfferHead computes input features from an observation, and logits from the last layer.
        self.head = kaos_train.OfferHead(WIDTH)
        self.embed = layer(self.head.num_inputs, WIDTH)
        self.gru = nn.GRUCell(WIDTH, GRU_SIZE)
        self.mix = layer(WIDTH + GRU_SIZE, WIDTH)
        self.critic = nn.Sequential(
            layer(self.head.num_inputs + state_width, 64), layer(64, 32), nn.Linear(32, 1)
        )

    def forward(
        self, observation: Tensor, mask: Tensor, hidden: Tensor, ended: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the actions' log-probabilities, and the hidden state after the last step.

        `observation` and `mask` have shape `[steps, games, ...]`. A game's hidden state is reset to
        zero after each step at which `ended` is True.
        """
        features, hidden_states = self.embed(self.head.inputs(observation)), []
        for step, step_features in enumerate(features):
            hidden_states.append(hidden := self.gru(step_features, hidden))
            if ended is not None:
                hidden = hidden * ~ended[step, :, None]
        features = self.mix(torch.cat([features, torch.stack(hidden_states)], -1))
        return self.head(features, observation).masked_fill(~mask, -1e9).log_softmax(-1), hidden

    def value(self, observation: Tensor, state: Tensor) -> Tensor:
        values: Tensor = self.critic(torch.cat([self.head.inputs(observation), state], -1))
        return values.squeeze(-1)

    def initial_state(self, n: int) -> NDArray[np.float32]:
        return np.zeros((n, GRU_SIZE), np.float32)

    @torch.no_grad()
    def act(
        self,
        observation: NDArray[Any],
        action_mask: NDArray[Any],
        rng: np.random.Generator,
        state: NDArray[Any],
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Sample actions, and return them with the next hidden state.

        This method and `initial_state` make the agent a recurrent kaos-env policy. In that
        interface, `state` is the GRU's hidden state, not the global state.
        """
        mask = torch.tensor(action_mask[None], dtype=torch.bool)
        log_probs, hidden = self(torch.tensor(observation[None]), mask, torch.tensor(state))
        return sample(log_probs[0], rng).numpy(), hidden.numpy()


def sample(log_probs: Tensor, rng: np.random.Generator) -> Tensor:
    """Sample an action from each row. This is several times faster than `torch.multinomial`."""
    cumulative = log_probs.softmax(-1).cumsum(-1)
    thresholds = torch.tensor(1 - rng.random((len(cumulative), 1), np.float32)) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, thresholds).squeeze(-1)


def make_envs(card_reward: float, games: int = GAMES, max_cycles: int = 400) -> Any:
    return gymnasium.make_vec(
        "kaos_env:kaos/SuperKaos-v0",
        games,
        opponents=kaos_agents.training_pool(GAME),
        autoreset_mode="Disabled",  # so that `state()` can return a truncated game's final state
        card_reward=card_reward,
        # shaping_gamma is higher than PPO's gamma of 0.99, so the agent is rewarded for keeping
        # useful cards as well as for getting them.
        shaping_gamma=1.0,
        progress_reward=0.2,
        max_cycles=max_cycles,
        illegal_actions="raise",
    )


@torch.no_grad()
def collect_rollout(
    agent: Agent, envs: Any, observation: Tensor, hidden: Tensor, rng: np.random.Generator
) -> tuple[Rollout, Tensor, Tensor]:
    """Collect a rollout. Also return the observations and hidden state that start the next one."""
    steps = []
    for _ in range(ROLLOUT_STEPS):
        mask, state = torch.tensor(envs.action_masks()).bool(), torch.tensor(envs.state())
        log_probs, new_hidden = agent(observation[None], mask[None], hidden)
        action = sample(log_probs[0], rng)
        log_prob = log_probs[0].gather(-1, action[:, None]).squeeze(-1)
        next_obs, rewards, terminated, truncated, _ = envs.step(action.numpy())
        reward, ended = torch.tensor(rewards).float(), torch.tensor(terminated | truncated)
        if truncated.any():
            final = torch.tensor(next_obs[truncated]), torch.tensor(envs.state()[truncated])
            reward[truncated] += GAMMA * agent.value(*final)
        if ended.any():
            next_obs, _ = envs.reset(options={"reset_mask": ended.numpy()})
        value = agent.value(observation, state)
        steps.append((observation, mask, state, hidden, action, log_prob, value, reward, ended))
        observation, hidden = torch.tensor(next_obs), new_hidden * ~ended[:, None]
    return Rollout(*map(torch.stack, zip(*steps, strict=True))), observation, hidden


def compute_gae(rollout: Rollout, next_value: Tensor) -> Tensor:
    """Compute GAE advantages. `next_value` is the value of the state after the rollout."""
    advantages, bootstrap = torch.zeros_like(rollout.reward), next_value
    for step in reversed(range(len(advantages))):
        target = rollout.reward[step] + GAMMA * bootstrap * ~rollout.ended[step]
        advantages[step] = target - rollout.value[step]
        bootstrap = rollout.value[step] + LAMBDA * advantages[step]
    return advantages


def ppo_loss(agent: Agent, batch: Rollout, advantages: Tensor, remaining: float) -> Tensor:
    """Return the PPO loss of a minibatch. `remaining` is the fraction of training that is left."""
    value_errors = agent.value(batch.observation, batch.state) - (batch.value + advantages)
    log_probs, _ = agent(batch.observation, batch.mask, batch.hidden[0], batch.ended)
    ratio = (log_probs.gather(-1, batch.action[..., None]).squeeze(-1) - batch.log_prob).exp()
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    surrogate = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
    entropy = -(log_probs.softmax(-1) * log_probs).sum(-1)
    # The entropy's gradient vanishes as an action becomes rare. `prior_log_prob`, the negative
    # cross-entropy with PRIOR, still has a gradient there, so rare offers keep being explored.
    prior_log_prob = (nn.functional.normalize(PRIOR * batch.mask, p=1, dim=-1) * log_probs).sum(-1)
    bonus = remaining * (ENTROPY * entropy + EXPLORATION * prior_log_prob)
    return torch.mean(value_errors.square() / 2 - surrogate - bonus)


def train(steps: int = STEPS, seed: int = 0) -> Agent:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    agent = Agent(make_envs(0, games=1).state_space.shape[0])
    optimizer = torch.optim.Adam(agent.parameters(), betas=(0.9, 0.99))
    updates = math.ceil(steps / (STAGES * GAMES * ROLLOUT_STEPS))  # in each stage

    for stage in range(STAGES):
        envs = make_envs(card_reward=CARD_REWARD * (1 - stage / STAGES))
        observation = torch.tensor(envs.reset(seed=int(rng.integers(2**32)))[0])
        hidden = torch.tensor(agent.initial_state(GAMES))
        for update in range(updates):
            rollout, observation, hidden = collect_rollout(agent, envs, observation, hidden, rng)
            next_value = agent.value(observation, torch.tensor(envs.state())).detach()
            advantages = compute_gae(rollout, next_value)

            remaining = 1 - (stage + update / updates) / STAGES
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * remaining
            # A minibatch contains all steps of some games, for backpropagation through time.
            for games in torch.randperm(GAMES).chunk(MINIBATCHES):
                batch = Rollout(*(field.index_select(1, games) for field in rollout))
                optimizer.zero_grad()
                ppo_loss(agent, batch, advantages[:, games], remaining).backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimizer.step()
        print(f"stage {stage + 1} of {STAGES}", flush=True)
    return agent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=STEPS, help="number of decisions to train on")
    parser.add_argument("--games", type=int, default=2000, help="evaluation games against each bot")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="save the agent's state_dict to this new file")
    args = parser.parse_args()
    if min(args.steps, args.games) < 1 or not 0 <= args.seed < 2**28:
        parser.error("--steps and --games must be at least 1, and --seed from 0 to 2^28 - 1")
    if args.out and (args.out.exists() or not args.out.parent.is_dir()):
        parser.error(f"--out must be a new file in an existing folder; got {args.out}")
    torch.set_num_threads(1)

    agent: Any = train(args.steps, args.seed)
    if args.out:
        torch.save(agent.state_dict(), args.out)
    print(
        "The training pool includes collector and variants of timed, "
        "so the opponents below are not held out."
    )
    print(kaos_train.evaluate(agent, GAME, against=["collector", "timed"], games=args.games))
    # The timing test checks whether the agent has learned to dump as the end of the round nears.
    report = kaos_train.dump_report(agent, games=min(4 * args.games, 10_000), positions=0)
    print(f"\n{report.summary()}")
    plot_path = Path("runs", f"cleanrl-{args.seed}-{time.time():.0f}", "timing.png")
    report.save_picture(plot_path)
    print(f"The plot is in {plot_path}")
