"""The subcommands of `kaos`, each in its own module, and the helpers that they share.

A command imports heavy libraries, such as torch, only when it runs.
"""

from typing import Any

from . import (
    advise,
    bench,
    dish,
    dump_report,
    evaluate,
    exploit,
    play,
    suite,
    sweep,
    tournament,
    train,
    watch,
)
from .output import fail, print_message

COMMANDS: dict[str, Any] = {
    "train": train.train,
    "evaluate": evaluate.evaluate,
    "suite": suite.suite,
    "tournament": tournament.tournament,
    "sweep": sweep.sweep,
    "dish": dish.dish,
    "dump-report": dump_report.dump_report,
    "watch": watch.watch,
    "play": play.play,
    "advise": advise.advise,
    "exploit": exploit.exploit,
    "bench": bench.bench,
}
