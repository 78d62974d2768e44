"""Train one of a game's champions:  python train/train_champion.py super_kaos --champion v2

A recipe is a file in configs/kaos_configs/champion_v1 or champion_v2. It lists phases that run in
order. A phase has one or more stages, which can run in parallel. A stage is one training run: a
preset, and the config keys that override it. Later stages can use its run folder.

If training is interrupted, run the same command again to resume from the stages' checkpoints.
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

RECIPES = Path(str(resources.files("kaos_configs")))


def start_arguments(name: str, stage: dict[str, Any], scale: float) -> list[str]:
    """Return the `kaos train` arguments that start a stage. `scale` multiplies its steps."""
    overrides = {"threads": 1, **stage, "steps": max(round(scale * stage["steps"]), 1)}
    preset = overrides.pop("preset")
    return [preset, "--out", name, "--set", *(f"{k}={json.dumps(v)}" for k, v in overrides.items())]


def run_stage(folder: Path, name: str, stage: dict[str, Any], scale: float) -> None:
    """Start or resume a stage in a subprocess, and append its output to NAME.log."""
    has_checkpoint = (folder / name / "checkpoint.safetensors").exists()
    arguments = ["--resume", name] if has_checkpoint else start_arguments(name, stage, scale)
    # `--games 0` skips the evaluation and the timing test after training.
    command = [sys.executable, "-m", "kaos_train", "train", "--games", "0", *arguments]
    print(f"{'resuming' if has_checkpoint else 'starting'} {folder / name}", flush=True)
    with open(folder / f"{name}.log", "a") as log:
        if subprocess.run(command, cwd=folder, stdout=log, stderr=log, check=False).returncode:
            raise SystemExit(f"the stage {name} did not finish; see {log.name} for the reason")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", choices=sorted({file.stem for file in RECIPES.glob("*/*.yaml")}))
    parser.add_argument("--champion", choices=["v1", "v2"], default="v1")
    parser.add_argument("--out", type=Path, help="output folder (default: runs/champion_vN/GAME)")
    parser.add_argument(
        "--workers", type=int, default=2, help="number of stages to run in parallel"
    )
    parser.add_argument(
        "--scale",
        type=float,
        default=1.0,
        help="multiply all step counts by this, e.g. 0.01 for a trial",
    )
    args = parser.parse_args()
    if args.workers < 1 or not 0 < args.scale <= 100:
        parser.error("--workers must be at least 1, and --scale must be above 0 and at most 100")
    name = f"champion_{args.champion}"
    if not (recipe := RECIPES / name / f"{args.game}.yaml").exists():
        parser.error(f"{args.game} has no {name}")
    folder = args.out or Path("runs", name, args.game)
    folder.mkdir(parents=True, exist_ok=True)
    phases = YAML(typ="safe").load(recipe)
    pool = ThreadPoolExecutor(args.workers)
    try:
        for phase in phases:
            list(pool.map(partial(run_stage, folder, scale=args.scale), phase, phase.values()))
    except KeyboardInterrupt:
        raise SystemExit("stopped; run the same command again to resume") from None
    finally:
        pool.shutdown(cancel_futures=True)
    print(folder / list(phases[-1])[-1] / "weights.safetensors")


if __name__ == "__main__":
    main()
