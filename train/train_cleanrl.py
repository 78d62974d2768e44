"""PPO for Super Kaos in one file, in CleanRL's manner: with memory and a central critic.

    python train/train_cleanrl.py

It needs torch and no RL library. The actor reads its seat's observations through a GRU. The critic
also reads `envs.state()`, which has the rivals' hands, and is used in training alone.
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
STEPS = 5_000_000  # the learner's decisions in all
STAGES = 8  # each has a lower card reward, so that in the end the race counts most
GAMES, ROLLOUT, MINIBATCHES = 512, 8, 4
GAMMA, LAMBDA, CLIP = 0.99, 0.4, 0.2
LEARNING_RATE, ENTROPY, EXPLORATION, CARD_REWARD = 3e-3, 0.01, 0.02, 1.6  # at first; all fade
WIDTH, MEMORY = 96, 32

# About even over offers of 0 to 4 cards, though 70 actions offer four cards and one offers none.
SIZES = [offer.bit_count() for offer in range(256)]
PRIOR = torch.tensor([1 / math.comb(8, n) if n <= 4 else 1e-3 for n in SIZES] + [5e-3] * 23)


class Rollout(NamedTuple):
    """Each field is `[steps, games, ...]`."""

    observation: Tensor
    mask: Tensor
    state: Tensor
    memory: Tensor  # before the step
    action: Tensor
    log_prob: Tensor
    value: Tensor
    reward: Tensor  # where the game was truncated, with the discounted value of what was left
    ended: Tensor


def layer(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.ReLU())


class Agent(nn.Module):
    def __init__(self, state_width: int) -> None:
        super().__init__()
        self.head = kaos_train.OfferHead(WIDTH)
        self.embed = layer(self.head.num_inputs, WIDTH)
        self.gru = nn.GRUCell(WIDTH, MEMORY)
        self.mix = layer(WIDTH + MEMORY, WIDTH)
        self.critic = nn.Sequential(
            layer(self.head.num_inputs + state_width, 64), layer(64, 32), nn.Linear(32, 1)
        )

    def forward(
        self, observation: Tensor, mask: Tensor, memory: Tensor, ended: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Log-probabilities for `[steps, games]` observations, and the memory after them.

        A game's memory is wiped after each step that `ended` marks.
        """
        features, memories = self.embed(self.head.inputs(observation)), []
        for step, row in enumerate(features):
            memories.append(memory := self.gru(row, memory))
            if ended is not None:
                memory = memory * ~ended[step, :, None]
        features = self.mix(torch.cat([features, torch.stack(memories)], -1))
        return self.head(features, observation).masked_fill(~mask, -1e9).log_softmax(-1), memory

    def value(self, observation: Tensor, state: Tensor) -> Tensor:
        values: Tensor = self.critic(torch.cat([self.head.inputs(observation), state], -1))
        return values.squeeze(-1)

    def initial_state(self, n: int) -> NDArray[np.float32]:
        return np.zeros((n, MEMORY), np.float32)

    @torch.no_grad()
    def act(
        self,
        observation: NDArray[Any],
        action_mask: NDArray[Any],
        rng: np.random.Generator,
        state: NDArray[Any],
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """With `initial_state`, makes the agent a policy. This `state` is the memory."""
        mask = torch.tensor(action_mask[None], dtype=torch.bool)
        log_probs, memory = self(torch.tensor(observation[None]), mask, torch.tensor(state))
        return sample(log_probs[0], rng).numpy(), memory.numpy()


def sample(log_probs: Tensor, rng: np.random.Generator) -> Tensor:
    """An action for each row. This is several times as fast as `torch.multinomial`."""
    totals = log_probs.softmax(-1).cumsum(-1)
    lots = torch.tensor(1 - rng.random((len(totals), 1), np.float32)) * totals[:, -1:]
    return torch.searchsorted(totals, lots).squeeze(-1)


def make_envs(card_reward: float, games: int = GAMES, max_cycles: int = 400) -> Any:
    return gymnasium.make_vec(
        "kaos_env:kaos/SuperKaos-v0",
        games,
        opponents=kaos_agents.training_pool(GAME),
        autoreset_mode="Disabled",  # so that `state()` still shows a game that was truncated
        card_reward=card_reward,
        shaping_gamma=1.0,  # above the discount, so that holding cards pays too
        progress_reward=0.2,
        max_cycles=max_cycles,
        illegal_actions="raise",
    )


@torch.no_grad()
def play(
    agent: Agent, envs: Any, observation: Tensor, memory: Tensor, rng: np.random.Generator
) -> tuple[Rollout, Tensor, Tensor]:
    """A rollout, and the observations and the memory with which the next one starts."""
    steps = []
    for _ in range(ROLLOUT):
        mask, state = torch.tensor(envs.action_masks()).bool(), torch.tensor(envs.state())
        log_probs, new_memory = agent(observation[None], mask[None], memory)
        action = sample(log_probs[0], rng)
        log_prob = log_probs[0].gather(-1, action[:, None]).squeeze(-1)
        seen, rewards, terminated, truncated, _ = envs.step(action.numpy())
        reward, ended = torch.tensor(rewards).float(), torch.tensor(terminated | truncated)
        if truncated.any():
            last = torch.tensor(seen[truncated]), torch.tensor(envs.state()[truncated])
            reward[truncated] += GAMMA * agent.value(*last)
        if ended.any():
            seen, _ = envs.reset(options={"reset_mask": ended.numpy()})
        value = agent.value(observation, state)
        steps.append((observation, mask, state, memory, action, log_prob, value, reward, ended))
        observation, memory = torch.tensor(seen), new_memory * ~ended[:, None]
    return Rollout(*map(torch.stack, zip(*steps, strict=True))), observation, memory


def advantages_of(rollout: Rollout, next_value: Tensor) -> Tensor:
    """Generalised advantage estimation. `next_value` is that of the position after the rollout."""
    advantages, ahead = torch.zeros_like(rollout.reward), next_value
    for step in reversed(range(len(advantages))):
        target = rollout.reward[step] + GAMMA * ahead * ~rollout.ended[step]
        advantages[step] = target - rollout.value[step]
        ahead = rollout.value[step] + LAMBDA * advantages[step]
    return advantages


def ppo_loss(agent: Agent, batch: Rollout, advantages: Tensor, left: float) -> Tensor:
    """`left` is the share of the training that is still to come."""
    errors = agent.value(batch.observation, batch.state) - (batch.value + advantages)
    log_probs, _ = agent(batch.observation, batch.mask, batch.memory[0], batch.ended)
    ratio = (log_probs.gather(-1, batch.action[..., None]).squeeze(-1) - batch.log_prob).exp()
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
    entropy = -(log_probs.softmax(-1) * log_probs).sum(-1)
    # Unlike the entropy, a pull towards the prior does not fade as an offer grows rare.
    pull = (nn.functional.normalize(PRIOR * batch.mask, p=1, dim=-1) * log_probs).sum(-1)
    bonus = left * (ENTROPY * entropy + EXPLORATION * pull)
    return torch.mean(errors.square() / 2 - gain - bonus)


def train(steps: int = STEPS, seed: int = 0) -> Agent:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    agent = Agent(make_envs(0, games=1).state_space.shape[0])
    optimizer = torch.optim.Adam(agent.parameters(), betas=(0.9, 0.99))
    updates = math.ceil(steps / (STAGES * GAMES * ROLLOUT))  # in each stage

    for stage in range(STAGES):
        envs = make_envs(card_reward=CARD_REWARD * (1 - stage / STAGES))
        observation = torch.tensor(envs.reset(seed=int(rng.integers(2**32)))[0])
        memory = torch.tensor(agent.initial_state(GAMES))
        for update in range(updates):
            rollout, observation, memory = play(agent, envs, observation, memory, rng)
            next_value = agent.value(observation, torch.tensor(envs.state())).detach()
            advantages = advantages_of(rollout, next_value)

            left = 1 - (stage + update / updates) / STAGES
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * left
            # A minibatch has all steps of some games, so that the memory learns through time.
            for games in torch.randperm(GAMES).chunk(MINIBATCHES):
                batch = Rollout(*(field.index_select(1, games) for field in rollout))
                optimizer.zero_grad()
                ppo_loss(agent, batch, advantages[:, games], left).backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimizer.step()
        print(f"stage {stage + 1} of {STAGES}", flush=True)
    return agent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=STEPS, help="decisions in all")
    parser.add_argument("--games", type=int, default=2000, help="against each bot at the end")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="a new file for the agent's state_dict")
    args = parser.parse_args()
    if min(args.steps, args.games) < 1 or not 0 <= args.seed < 2**28:
        parser.error("--steps and --games must be at least 1, and --seed from 0 to 2^28 - 1")
    if args.out and (args.out.exists() or not args.out.parent.is_dir()):
        parser.error(f"--out is {args.out}; give a new file in a folder that exists")
    torch.set_num_threads(1)

    agent: Any = train(args.steps, args.seed)
    if args.out:
        torch.save(agent.state_dict(), args.out)
    print("Trained against the training pool, which has collector and variants of timed.")
    print(kaos_train.evaluate(agent, GAME, against=["collector", "timed"], games=args.games))
    report = kaos_train.dump_report(agent, games=min(4 * args.games, 10_000), positions=0)
    print(f"\n{report.summary()}")
    picture = Path("runs", f"cleanrl-{args.seed}-{time.time():.0f}", "timing.png")
    report.save_picture(picture)
    print(f"The picture is in {picture}")
