"""Record a policy's games as a Minari dataset, and clone its behaviour from that:

    pip install "minari[hdf5]"
    python train/clone_with_minari.py record kaos/champion-v0 --teacher champion_v1
    python train/clone_with_minari.py clone kaos/champion-v0

Minari keeps its datasets in ~/.minari, or where MINARI_DATASETS_PATH says.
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
from kaos_env._core import make_game
from kaos_env._play import Actor

ENV_IDS = {
    "kaos": "kaos/Kaos-v0",
    "super_kaos": "kaos/SuperKaos-v0",
    "spin_race": "kaos/SpinRace-v0",
}
WIDTH = 256
BATCH = 512


def play_episode(env: gymnasium.Env[Any, Any], teacher: Actor, seed: int) -> EpisodeBuffer:
    """The seed and the actions play the episode again. There is a mask for each observation."""
    rng = np.random.default_rng([seed, 1])
    observation, info = env.reset(seed=seed)
    observations, masks, steps = [observation], [info["action_mask"]], []
    seat, terminated, truncated = np.zeros(1, np.intp), False, False
    teacher.forget(seat)
    while not (terminated or truncated):
        action = int(teacher.act(seat, observation[None].copy(), masks[-1][None], rng)[0])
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
    """Minari checks an id only after it has made the folder, which then breaks its listing."""
    try:
        namespace = parse_dataset_id(dataset_id)[0]
    except (ValueError, TypeError):  # the latter if the version is missing
        raise ValueError(
            f"{dataset_id!r} is no Minari id; write as in kaos/champion-v0, "
            "with a namespace of two or more letters"
        ) from None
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
    """The opponents go by name, so that the dataset can hold all of its environment."""
    check_new_id(dataset_id)
    if not isinstance(against, str):
        raise ValueError("give the opponent as a name, a run folder or a weights file")
    env_id = ENV_IDS[game.removesuffix("_v0")]
    env = gymnasium.make(env_id, opponents=against, **settings)
    seated = Actor(teacher, 1, make_game(game, settings))  # it plays by these rules, or is refused
    seeds = np.random.default_rng(seed).integers(2**31, size=episodes).tolist()
    name = getattr(teacher, "name", type(teacher).__name__)
    return minari.create_dataset_from_buffers(
        dataset_id,
        [play_episode(env, seated, episode_seed) for episode_seed in seeds],
        env=env,
        eval_env=env,
        algorithm_name=name,
        description=f"One seat of {game}, played by {name} among {against}.",
    )


class Clone(nn.Module):
    def __init__(self, game: str, features: int, actions: int) -> None:
        super().__init__()
        self.name = "clone"
        self.offers = None if game == "spin_race_v0" else kaos_train.OfferHead(WIDTH)
        self.head = self.offers or nn.Linear(WIDTH, actions)
        inputs = features + (self.offers.num_inputs if self.offers else 0)
        self.body = nn.Sequential(
            nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
        )

    def forward(self, seen: Tensor, mask: Tensor) -> Tensor:
        if self.offers:
            logits = self.head(self.body(torch.cat([seen, self.offers.inputs(seen)], 1)), seen)
        else:
            logits = self.head(self.body(seen))
        return torch.where(mask > 0, logits, -torch.inf)

    @torch.no_grad()
    def act(self, observation: Any, action_mask: Any, rng: np.random.Generator) -> Any:
        logits = self(torch.as_tensor(observation), torch.as_tensor(action_mask)).numpy()
        return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def clone(dataset: minari.MinariDataset, game: str, epochs: int, seed: int = 0) -> Clone:
    """Fit the recorded actions by their likelihood among the legal ones."""
    torch.manual_seed(seed)
    parts = [
        (episode.observations[:-1], episode.infos["action_mask"][:-1], episode.actions)
        for episode in dataset.iterate_episodes()
        if episode.infos
    ]
    seen, masks, actions = (torch.as_tensor(np.concatenate(p)) for p in zip(*parts, strict=True))
    network = Clone(game, seen.shape[1], masks.shape[1])
    optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=epochs)
    for epoch in range(epochs):
        losses = []
        for rows in torch.randperm(len(actions)).split(BATCH):
            loss = nn.functional.cross_entropy(network(seen[rows], masks[rows]), actions[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        schedule.step()
        print(f"epoch {epoch + 1}: loss {np.mean(losses):.3f}")
    return network


def clone_and_compare(dataset_id: str, epochs: int, games: int, seed: int) -> None:
    dataset = minari.load_dataset(dataset_id)
    settings = dict(dataset.env_spec.kwargs)
    game, against = settings.pop("game"), settings.pop("opponents")
    student = clone(dataset, game, epochs, seed)
    print(kaos_train.evaluate(student, game, against=against, games=games, **settings))
    if name := dataset.storage.metadata.get("teacher"):  # only one that was loaded by this name
        teacher = kaos_agents.load(name, game, **settings)
        print(kaos_train.evaluate(teacher, game, against=against, games=games, **settings))


def count(text: str) -> int:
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
        command.add_argument("dataset", help="its Minari id, as in kaos/champion-v0")
        command.add_argument("--seed", type=int, default=0)
    recording.add_argument("--teacher", default="champion_v1", help="a name, a run or weights")
    recording.add_argument("--game", choices=ENV_IDS, default="super_kaos")
    recording.add_argument("--against", default="champion", help="who plays the other seats")
    recording.add_argument("--episodes", type=count, default=2000)
    recording.add_argument("--settings", type=json.loads, default={}, help="the game's, as JSON")
    cloning.add_argument("--epochs", type=count, default=12)
    cloning.add_argument("--games", type=count, default=4000, help="to measure each in")
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "`(author|code_permalink)")  # for datasets to publish
    try:
        if given.command == "clone":
            clone_and_compare(given.dataset, given.epochs, given.games, given.seed)
            return
        teacher = kaos_agents.load(given.teacher, given.game, **given.settings)
        table = given.game, given.against, given.episodes, given.seed
        dataset = record(given.dataset, teacher, *table, **given.settings)
        dataset.storage.update_metadata({"teacher": given.teacher})
        print(f"{dataset.total_episodes:,} episodes, {dataset.total_steps:,} decisions")
    except (ValueError, FileNotFoundError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
