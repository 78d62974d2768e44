"""Train a game's champion_v1 from its recipe:  python train/train_champion.py super_kaos

A recipe is a list of phases, and a phase has one or more stages that run side by side. A stage is
a preset and the keys that differ from it, and becomes a run folder that later stages can name.
After a stop, the same command goes on from the stages' checkpoints.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

RECIPES = Path(str(resources.files("kaos_configs") / "champion_v1"))


def arguments_for(name: str, stage: dict[str, Any], scale: float) -> list[str]:
    """Those of `kaos train` that begin the stage."""
    keys = {"threads": 1, "ppo.shards": 1, **stage, "steps": max(round(scale * stage["steps"]), 1)}
    preset = keys.pop("preset")
    return [preset, "--out", name, "--set", *(f"{k}={json.dumps(v)}" for k, v in keys.items())]


def run_stage(folder: Path, name: str, stage: dict[str, Any], scale: float) -> None:
    has_begun = (folder / name / "checkpoint.safetensors").exists()
    arguments = ["--resume", name] if has_begun else arguments_for(name, stage, scale)
    command = [sys.executable, "-m", "kaos_train", "train", "--games", "0", *arguments]
    print(f"{'resuming' if has_begun else 'starting'} {folder / name}", flush=True)
    with open(folder / f"{name}.log", "a") as log:
        if subprocess.run(command, cwd=folder, stdout=log, stderr=log, check=False).returncode:
            raise SystemExit(f"the stage {name} did not finish; {log.name} says why")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=sorted(file.stem for file in RECIPES.glob("*.yaml")))
    parser.add_argument("--out", type=Path, help="by default runs/champion_v1/GAME")
    parser.add_argument("--workers", type=int, default=2, help="stages that run at once")
    parser.add_argument("--scale", type=float, default=1.0, help="of the steps, for a trial")
    given = parser.parse_args()
    if given.workers < 1 or not 0 < given.scale <= 100:
        parser.error("give --workers from 1 up, and a --scale above 0 and at most 100")
    folder = given.out or Path("runs", "champion_v1", given.game)
    folder.mkdir(parents=True, exist_ok=True)
    phases = YAML(typ="safe").load(RECIPES / f"{given.game}.yaml")
    pool = ThreadPoolExecutor(given.workers)
    try:
        for phase in phases:
            list(pool.map(partial(run_stage, folder, scale=given.scale), phase, phase.values()))
    except KeyboardInterrupt:
        raise SystemExit("stopped; the same command goes on from here") from None
    finally:
        pool.shutdown(cancel_futures=True)
    print(folder / list(phases[-1])[-1] / "weights.safetensors")


if __name__ == "__main__":
    main()
