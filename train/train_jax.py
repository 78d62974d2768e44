"""Single-file masked PPO for Super Kaos in JAX, with the rollout and the update inside `jit`.

    python train/train_jax.py

The script needs the `jax` extra, but not torch. The agent plays one seat against bots, and its Flax
network is then evaluated like any other kaos-env policy.
"""

import argparse
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import linen as nn
from flax import serialization
from jax import Array
from numpy.typing import NDArray
from scipy.special import softmax

import kaos_agents
import kaos_env
import kaos_env.jaxmarl
import kaos_train
from kaos_agents import offers

GAME, AGENT = "super_kaos", "agent_0"
STEPS = 12_000_000  # the number of decisions to train on
GAMES, ROLLOUT_STEPS, MINIBATCHES = 1024, 8, 8  # GAMES is the number of parallel games
GAMMA, LAMBDA, CLIP = 0.995, 0.4, 0.2
# These initial values decay during training. ENTROPY and EXPLORATION are the weights of two bonuses
# in `ppo_loss`. CARD_REWARD and PROGRESS_REWARD are those of the two parts of `shaping_reward`.
LEARNING_RATE, ENTROPY, EXPLORATION, CARD_REWARD, PROGRESS_REWARD = 6e-3, 0.02, 0.05, 1.6, 0.3
REPORTS = 10  # the number of progress lines

# An unnormalised prior over the actions, for exploration. The first 256 actions are offers, one for
# each subset of the 8 cards in the hand. Each offer size from 0 to 4 gets the same total weight.
OFFER_SIZES = [offer.bit_count() for offer in range(256)]
PRIOR = np.array([1 / math.comb(8, n) if n <= 4 else 1e-3 for n in OFFER_SIZES] + [5e-3] * 23, "f")
FIELDS = kaos_env.layout(GAME)

Params = Any


class Mlp(nn.Module):
    width: int
    outputs: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for _ in range(2):
            x = nn.Dense(self.width, kernel_init=nn.initializers.orthogonal(2**0.5))(x)
            x = nn.relu(x)
        return nn.Dense(self.outputs, kernel_init=nn.initializers.orthogonal(0.01))(x)


ACTOR, CRITIC = Mlp(128, offers.NUM_SCORES), Mlp(64, 1)


def log_probs_of(params: Params, observation: Array, mask: Array) -> Array:
    scores = ACTOR.apply(params["actor"], offers.inputs(observation))
    return nn.log_softmax(jnp.where(mask, offers.logits(scores, observation), -1e9))


def value_of(params: Params, observation: Array) -> Array:
    return jnp.asarray(CRITIC.apply(params["critic"], offers.inputs(observation)))[..., 0]


def sample(log_probs: Array, uniforms: Array) -> Array:
    """Sample an action from each row. This is much faster than `jax.random.categorical`."""
    probs = jnp.exp(log_probs)
    # A parallel sum is not exactly monotonic, so the impossible actions are ruled out explicitly.
    cumulative = jnp.where(probs > 0, jax.lax.associative_scan(jnp.add, probs, axis=-1), -1)
    return (cumulative >= uniforms[:, None] * cumulative.max(-1, keepdims=True)).argmax(-1)


class Rollout(NamedTuple):
    """The data of one rollout. Each field has shape `[steps, games, ...]`."""

    observation: Array
    mask: Array
    action: Array
    log_prob: Array
    value: Array
    target: Array  # the reward, plus the discounted value of the next state
    done: Array
    won: Array


class Runner(NamedTuple):
    """All that one update passes on to the next."""

    params: Params
    optimizer_state: Any
    observation: Array
    state: kaos_env.jaxmarl.State
    key: Array


def make_env(max_cycles: int = 400) -> kaos_env.jaxmarl.Env:
    """Return the game against a mix of bots: a third each of varied bots, `timed` and `miser`."""
    bots = kaos_agents.training_pool(GAME)
    opponents = kaos_agents.Pool(
        [*bots.policies, kaos_agents.load("timed", GAME), kaos_agents.load("miser", GAME)],
        [*np.divide(bots.weights, sum(bots.weights)), 1, 1],
        same_table=0.8,
    )
    return kaos_env.jaxmarl.make(
        GAME, opponents=opponents, max_cycles=max_cycles, illegal_actions="raise"
    )


def shaping_reward(before: Array, after: Array, terminated: Array, remaining: Array) -> Array:
    """Return a reward for useful cards and for gaining on the rivals, from two observations.

    The game has such rewards as settings. Computing them here lets their weights change in `jit`.
    """

    def cards(observation: Array) -> Array:  # the picture cards, and those towards a bonus set
        hand = 4 * observation[:, FIELDS["hand"]]
        return jnp.minimum(hand[:, 0], 5) + jnp.minimum(hand[:, 1], 3)

    def lead(observation: Array) -> Array:  # in squares, over the rivals' mean
        own, rivals, count = (
            observation[:, FIELDS[name]].sum(-1)
            for name in ("progress", "rival_progress", "rivals")
        )
        return 32 * (own - rivals / count)

    card_gain = cards(after) * ~terminated - cards(before)
    progress_weight = PROGRESS_REWARD * (0.1 + 0.9 * remaining)
    return CARD_REWARD * remaining**2 * card_gain + progress_weight * (lead(after) - lead(before))


def collect_rollout(env: Any, runner: Runner, remaining: Array) -> tuple[Runner, Rollout]:
    def play(runner: Runner, _: None) -> tuple[Runner, Rollout]:
        params, _, observation, state, key = runner
        key, action_key, step_key = jax.random.split(key, 3)
        mask = jax.vmap(env.get_avail_actions)(state)[AGENT]
        log_probs = log_probs_of(params, observation, mask)
        action = sample(log_probs, jax.random.uniform(action_key, [len(mask)]))
        observations, state, rewards, dones, info = jax.vmap(env.step)(
            jax.random.split(step_key, len(mask)), state, {AGENT: action}
        )
        # A finished game has already been replaced. A truncated one still has a value.
        final, terminated = jax.vmap(env.get_final_obs)(state)[AGENT], info["terminated"][:, 0]
        reward = rewards[AGENT] + shaping_reward(observation, final, terminated, remaining)
        return runner._replace(observation=observations[AGENT], state=state, key=key), Rollout(
            observation,
            mask,
            action,
            log_prob=jnp.take_along_axis(log_probs, action[:, None], -1)[:, 0],
            value=value_of(params, observation),
            target=reward + GAMMA * value_of(params, final) * ~terminated,
            done=dones[AGENT],
            won=(info["winner"] == info["seat"])[:, 0],
        )

    return jax.lax.scan(play, runner, length=ROLLOUT_STEPS)


def compute_gae(rollout: Rollout) -> Array:
    def add_step(later: Array, step: Rollout) -> tuple[Array, Array]:
        advantage = step.target - step.value + GAMMA * LAMBDA * later * ~step.done
        return advantage, advantage

    return jax.lax.scan(add_step, jnp.zeros_like(rollout.value[0]), rollout, reverse=True)[1]


def ppo_loss(params: Params, batch: Rollout, advantages: Array, remaining: Array) -> Array:
    """Return the PPO loss of a minibatch. `remaining` is the fraction of training that is left."""
    value_errors = value_of(params, batch.observation) - (batch.value + advantages)
    log_probs = log_probs_of(params, batch.observation, batch.mask)
    log_prob = jnp.take_along_axis(log_probs, batch.action[:, None], -1)[:, 0]
    ratio = jnp.exp(log_prob - batch.log_prob)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    surrogate = jnp.minimum(ratio * advantages, ratio.clip(1 - CLIP, 1 + CLIP) * advantages)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
    # The entropy's gradient vanishes as an action becomes rare. `prior_log_prob`, the negative
    # cross-entropy with PRIOR, still has a gradient there, so rare offers keep being explored.
    prior = PRIOR * batch.mask
    prior_log_prob = (prior * log_probs).sum(-1) / prior.sum(-1)
    bonus = remaining * (ENTROPY * entropy + EXPLORATION * prior_log_prob)
    return jnp.mean(value_errors**2 / 2 - surrogate - bonus)


def train(steps: int = STEPS, seed: int = 0) -> Params:
    env, updates = make_env(), math.ceil(steps / (REPORTS * GAMES * ROLLOUT_STEPS)) * REPORTS
    learning_rate = optax.linear_schedule(LEARNING_RATE, 0, updates * MINIBATCHES)
    # Muon orthogonalises each matrix's update. Here it needs far fewer steps than Adam.
    muon = optax.contrib.muon(learning_rate, beta=0.9, adam_b2=0.99, consistent_rms=0.2)
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), muon)

    @jax.jit
    def start(key: Array) -> Runner:
        key, actor_key, critic_key, reset_key = jax.random.split(key, 4)
        observations, state = jax.vmap(env.reset)(jax.random.split(reset_key, GAMES))
        inputs = offers.inputs(observations[AGENT])
        params = {"actor": ACTOR.init(actor_key, inputs), "critic": CRITIC.init(critic_key, inputs)}
        return Runner(params, optimizer.init(params), observations[AGENT], state, key)

    def update(runner: Runner, remaining: Array) -> tuple[Runner, tuple[Array, Array]]:
        runner, rollout = collect_rollout(env, runner, remaining)

        def learn(runner: Runner, minibatch: tuple[Rollout, Array]) -> tuple[Runner, None]:
            gradient = jax.grad(ppo_loss)(runner.params, *minibatch, remaining)
            change, state = optimizer.update(gradient, runner.optimizer_state, runner.params)
            params = optax.apply_updates(runner.params, change)
            return runner._replace(params=params, optimizer_state=state), None

        # A minibatch has one step of every game, so the rollout needs no shuffling.
        minibatches = jax.tree.map(
            lambda x: x.reshape(MINIBATCHES, -1, *x.shape[2:]), (rollout, compute_gae(rollout))
        )
        return jax.lax.scan(learn, runner, minibatches)[0], (rollout.won.sum(), rollout.done.sum())

    run_updates = jax.jit(lambda runner, remaining: jax.lax.scan(update, runner, remaining))
    runner, started = start(jax.random.key(seed)), time.monotonic()
    for remaining in np.split(1 - np.arange(updates) / updates, REPORTS):
        runner, (wins, games) = run_updates(runner, remaining)
        summary = f"won {wins.sum():,} of {games.sum():,} games"
        print(f"{time.monotonic() - started:4.0f} s: {summary}", flush=True)
    return runner.params


class Agent:
    """The trained network as a kaos-env policy.

    It runs in NumPy, so it takes batches of any size without compiling, and can be an opponent in
    `kaos_env.jaxmarl`.
    """

    draws_by_row = True  # as an opponent, it can act for many games at once

    def __init__(self, params: Params) -> None:
        layers = jax.device_get(params["actor"]["params"])
        self.layers = [layers[f"Dense_{index}"] for index in range(len(layers))]

    def probabilities(self, observation: NDArray[Any], action_mask: NDArray[Any]) -> NDArray[Any]:
        x = offers.inputs(observation)
        for layer in self.layers:
            scores = x @ layer["kernel"] + layer["bias"]
            x = np.maximum(scores, 0)
        logits = np.where(action_mask, offers.logits(scores, observation), -np.inf)
        return np.asarray(softmax(logits.astype(np.float64), axis=-1))

    def act(
        self, observation: NDArray[Any], action_mask: NDArray[Any], rng: np.random.Generator
    ) -> NDArray[Any]:
        cumulative = self.probabilities(observation, action_mask).cumsum(-1)
        thresholds = rng.random((len(cumulative), 1)) * cumulative[:, -1:]
        return np.asarray((cumulative > thresholds).argmax(-1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=STEPS, help="number of decisions to train on")
    parser.add_argument("--games", type=int, default=2000, help="evaluation games against each bot")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="save the weights to this new msgpack file")
    args = parser.parse_args()
    if min(args.steps, args.games) < 1 or not 0 <= args.seed < 2**32:
        parser.error("--steps and --games must be at least 1, and --seed from 0 to 2^32 - 1")
    if args.out and (args.out.exists() or not args.out.parent.is_dir()):
        parser.error(f"--out must be a new file in an existing folder; got {args.out}")

    params = train(args.steps, args.seed)
    if args.out:  # to load it: Agent(serialization.msgpack_restore(path.read_bytes()))
        args.out.write_bytes(serialization.to_bytes(params))
    agent = Agent(params)
    print("The agent trained against timed and miser, but never against champion.")
    against = ["timed", "miser", "champion"]
    print(kaos_train.evaluate(agent, GAME, against=against, games=args.games))
    # The timing test checks whether the agent has learned to dump as the end of the round nears.
    report = kaos_train.dump_report(agent, games=min(4 * args.games, 10_000), positions=0)
    print(f"\n{report.summary()}")
    plot_path = Path("runs", f"jax-{args.seed}-{time.time():.0f}", "timing.png")
    report.save_picture(plot_path)
    print(f"The plot is in {plot_path}")
