"""Record a policy's games as a Minari dataset, and train a behaviour clone on that dataset.

    pip install "minari[hdf5]"
    python train/clone_with_minari.py record kaos/champion-v0 --teacher champion_v1
    python train/clone_with_minari.py clone kaos/champion-v0

Minari stores datasets in ~/.minari, or in the folder that MINARI_DATASETS_PATH names.
"""

import argparse
import json
import warnings
from typing import Any

import gymnasium
import minari
import numpy as np
import torch
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_dataset import parse_dataset_id
from minari.namespace import namespace_hierarchy
from minari.storage import get_dataset_path
from torch import Tensor, nn

import kaos_agents
import kaos_env
import kaos_train
from kaos_env._core import GAMES, bare_name, make_game
from kaos_env._envs.registration import gymnasium_id
from kaos_env._play import Actor

WIDTH = 256
BATCH_SIZE = 512


def play_episode(env: gymnasium.Env[Any, Any], teacher: Actor, seed: int) -> EpisodeBuffer:
    """Record one episode of `teacher`, the policy to imitate, including the action masks.

    The stored seed and actions are enough to replay the episode.
    """
    rng = np.random.default_rng([seed, 1])
    observation, info = env.reset(seed=seed)
    observations, masks, steps = [observation], [info["action_mask"]], []
    # An Actor can play many seats, which it calls rows. This one has only row 0.
    rows, terminated, truncated = np.zeros(1, np.intp), False, False
    teacher.reset_recurrent_state(rows)
    while not (terminated or truncated):
        action = int(teacher.act(rows, observation[None].copy(), masks[-1][None], rng)[0])
        observation, reward, terminated, truncated, info = env.step(action)
        observations.append(observation)
        masks.append(info["action_mask"])
        steps.append((action, reward, terminated, truncated))
    actions, rewards, terminations, truncations = map(list, zip(*steps, strict=True))
    return EpisodeBuffer(
        seed=seed,
        observations=observations,
        actions=actions,
        rewards=rewards,
        terminations=terminations,
        truncations=truncations,
        infos={"action_mask": np.array(masks)},
    )


def check_new_id(dataset_id: str) -> None:
    """Raise `ValueError` unless Minari can store a new dataset under this id.

    Minari itself checks an id only after it has created the folder. The leftover folder then stops
    Minari from listing any dataset.
    """
    try:
        namespace = parse_dataset_id(dataset_id)[0]
    except (ValueError, TypeError):  # Minari raises TypeError if the version is missing
        raise ValueError(
            f"{dataset_id!r} is not a valid Minari id; use the form kaos/champion-v0, "
            "in which the part before the slash has two or more letters"
        ) from None
    # Minari treats any folder with a "data" subfolder as a dataset, and does not search that folder
    # for more datasets.
    for level in namespace_hierarchy(namespace):
        folder = get_dataset_path(level)
        if level.endswith("/") or folder.name == "data" or (folder / "data").exists():
            raise ValueError(f"Minari cannot list a dataset in {level!r}; give another namespace")
    if get_dataset_path(dataset_id).exists():
        raise ValueError(f"the dataset {dataset_id} exists; give another name or version")


def record(
    dataset_id: str,
    teacher: kaos_env.Policy,
    game: str,
    against: str,
    episodes: int,
    seed: int = 0,
    **settings: Any,
) -> minari.MinariDataset:
    """Record `episodes` games of `teacher` against the opponent `against` as a new dataset.

    The opponent must be a name or a path, not an object, so that the dataset can store everything
    that is needed to recreate the environment. `settings` are the game's settings.
    """
    check_new_id(dataset_id)
    if not isinstance(against, str):
        raise ValueError("give the opponent as a name, a run folder or a weights file")
    # Actor adapts the teacher to these settings, or raises ValueError if the teacher cannot play.
    actor = Actor(teacher, 1, make_game(game, settings))
    assert actor.game  # in the version that the teacher reads
    env = gymnasium.make(gymnasium_id(actor.game.name), opponents=against, **settings)
    seeds = np.random.default_rng(seed).integers(2**31, size=episodes).tolist()
    name = getattr(teacher, "name", type(teacher).__name__)
    return minari.create_dataset_from_buffers(
        dataset_id,
        [play_episode(env, actor, episode_seed) for episode_seed in seeds],
        env=env,
        eval_env=env,
        algorithm_name=name,
        description=f"One seat of {game}, played by {name} against {against}.",
    )


class Clone(nn.Module):
    """An MLP policy. In the Kaos games, `OfferHead` scores each offer from the cards in it."""

    def __init__(self, game: str, features: int, actions: int) -> None:
        super().__init__()
        self.name = "clone"
        self.offers = None if game == "spin_race_v0" else kaos_train.OfferHead(WIDTH)
        self.head = self.offers or nn.Linear(WIDTH, actions)
        inputs = features + (self.offers.num_inputs if self.offers else 0)
        self.body = nn.Sequential(
            nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
        )

    def forward(self, obs: Tensor, mask: Tensor) -> Tensor:
        if self.offers:
            logits = self.head(self.body(torch.cat([obs, self.offers.inputs(obs)], 1)), obs)
        else:
            logits = self.head(self.body(obs))
        return torch.where(mask > 0, logits, -torch.inf)

    @torch.no_grad()
    def act(self, observation: Any, action_mask: Any, rng: np.random.Generator) -> Any:
        """Sample an action for each observation. This method makes the module a kaos-env policy."""
        logits = self(torch.as_tensor(observation), torch.as_tensor(action_mask)).numpy()
        return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def clone(dataset: minari.MinariDataset, game: str, epochs: int, seed: int = 0) -> Clone:
    """Train a network on the recorded actions, with a cross-entropy loss over legal actions."""
    torch.manual_seed(seed)
    parts = [
        (episode.observations[:-1], episode.infos["action_mask"][:-1], episode.actions)
        for episode in dataset.iterate_episodes()
        if episode.infos
    ]
    obs, masks, actions = (torch.as_tensor(np.concatenate(p)) for p in zip(*parts, strict=True))
    network = Clone(game, obs.shape[1], masks.shape[1])
    optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=epochs)
    for epoch in range(epochs):
        losses = []
        for rows in torch.randperm(len(actions)).split(BATCH_SIZE):
            loss = nn.functional.cross_entropy(network(obs[rows], masks[rows]), actions[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        schedule.step()
        print(f"epoch {epoch + 1}: loss {np.mean(losses):.3f}")
    return network


def clone_and_compare(dataset_id: str, epochs: int, games: int, seed: int) -> None:
    """Train a clone on a dataset, and print the win rates of the clone and of its teacher."""
    dataset = minari.load_dataset(dataset_id)
    settings = dict(dataset.env_spec.kwargs)
    game, against = settings.pop("game"), settings.pop("opponents")
    student = clone(dataset, game, epochs, seed)
    print(kaos_train.evaluate(student, game, against=against, games=games, **settings))
    # The `record` command stores the teacher's name. A dataset made from Python has none.
    if name := dataset.storage.metadata.get("teacher"):
        teacher = kaos_agents.load(name, game, **settings)
        print(kaos_train.evaluate(teacher, game, against=against, games=games, **settings))


def positive_int(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    recording, cloning = commands.add_parser("record"), commands.add_parser("clone")
    for command in recording, cloning:
        command.add_argument("dataset", help="a Minari dataset id, such as kaos/champion-v0")
        command.add_argument("--seed", type=int, default=0)
    recording.add_argument(
        "--teacher",
        default="champion_v1",
        help="policy to record: a name, run folder or weights file",
    )
    recording.add_argument("--game", choices=list(map(bare_name, GAMES)), default="super_kaos")
    recording.add_argument("--against", default="champion", help="policy in the other seats")
    recording.add_argument("--episodes", type=positive_int, default=2000)
    recording.add_argument("--settings", type=json.loads, default={}, help="game settings, as JSON")
    cloning.add_argument("--epochs", type=positive_int, default=12)
    cloning.add_argument(
        "--games", type=positive_int, default=4000, help="evaluation games per policy"
    )
    args = parser.parse_args()
    # Minari warns about missing metadata that matters only for published datasets.
    warnings.filterwarnings("ignore", "`(author|code_permalink)")
    try:
        if args.command == "clone":
            clone_and_compare(args.dataset, args.epochs, args.games, args.seed)
            return
        teacher = kaos_agents.load(args.teacher, args.game, **args.settings)
        record_args = args.game, args.against, args.episodes, args.seed
        dataset = record(args.dataset, teacher, *record_args, **args.settings)
        dataset.storage.update_metadata({"teacher": args.teacher})
        print(f"{dataset.total_episodes:,} episodes, {dataset.total_steps:,} decisions")
    except (ValueError, FileNotFoundError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
