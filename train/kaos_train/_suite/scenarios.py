"""The benchmark suite's scenarios. They are fixed, so that scores compare across releases."""

from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

from kaos_agents._core import Shipped, load_policy, read_network
from kaos_env._core import Game, make_game
from kaos_env._play import Policy
from kaos_env.kaos import constants

VERSION = 2
"""The suite's version. Increase it with any change that would alter a score."""
ITSELF = "itself"
"""In `Scenario.rivals`, this name marks a seat that the policy being scored also plays."""
HELD_OUT = {
    "super_kaos_v0": ("insider", "wrecker", "abstainer", "contrarian"),
    "kaos_v0": ("insider", "wrecker"),
    "spin_race_v0": ("insider", "wrecker"),
}
"""Each game's held-out networks: test opponents that we never use to train or select a model."""


class Scenario(NamedTuple):
    """One test condition of the suite: the opponents and the game's settings."""

    name: str
    rivals: tuple[str, ...]
    """The names of the policies in the other seats, clockwise from the policy being scored."""
    settings: Mapping[str, Any]

    def game(self, name: str) -> Game:
        return make_game(name, {"num_players": 1 + len(self.rivals), **self.settings})


class SuiteSpec(NamedTuple):
    """One game's suite: its scenarios, and how many games each scenario has."""

    games: int
    """The number of games in each scenario.

    It is a multiple of 840, and so of every player count. The policy thus gets each seat equally
    often.
    """
    quick_games: int
    """The number of games in each scenario with `quick=True`."""
    scenarios: tuple[Scenario, ...]


def held_out_file_name(game: str, name: str) -> str:
    return f"{game}_{name}.safetensors"


def held_out(game: str, name: str) -> Any:
    """Load a held-out network. `game` is a versioned name, such as "kaos_v0"."""
    file = resources.files(__package__) / "held_out" / held_out_file_name(game, name)
    with resources.as_file(file) as path:
        network = read_network(path)
    network.name = name
    return network


def load_rival(name: str, game: Game) -> Policy:
    """Load a scenario's opponent, which is a held-out network or a built-in policy."""
    is_held_out = name in HELD_OUT[game.versions[0]]
    policy: Policy = (
        held_out(game.versions[0], name) if is_held_out else load_policy(Shipped(name), game)
    )
    return policy


def _scenario(name: str, rivals: str, times: int = 1, **settings: Any) -> Scenario:
    """Make a scenario. `rivals` is a space-separated list of names, repeated `times` times."""
    return Scenario(name, tuple(rivals.split()) * times, {"max_cycles": 1000, **settings})


def _board(*first_lane: int) -> list[list[str]]:
    """Make 8 lanes from a lane of motif indices. Lane k adds k to each index, modulo 8."""
    return [[constants.MOTIFS[(motif + lane) % 8] for motif in first_lane] for lane in range(8)]


_SHORT_BOARD = _board(0, 0, 3, 5, 5, 1, 6, 2, 2)
_LONG_BOARD = _board(0, 4, 1, 1, 7, 3, 0, 6, 2, 5, 5, 4, 7, 2, 6, 3, 3, 0, 1, 6, 4, 7)
_REDEAL: dict[str, Any] = {"redeal": "when_stuck"}
"""The setting that deals new hands when a game stalls.

Strong policies often stall in games with few players.
"""

_SUPER_KAOS = (
    _scenario("timed", "timed", 5),
    _scenario("miser", "miser", 5),
    _scenario("mixed_bots", "planner sniper cautious spoiler timed,favourite=2"),
    _scenario("eight_bots", "timed miser sniper gambler spoiler planner timed,favourite=4"),
    _scenario("short_sand", "timed", 5, ticks_per_round=7),
    _scenario("long_sand", "timed", 5, ticks_per_round=26, max_cycles=1600),
    _scenario("uncertain_sand", "timed", 5, sand_spread=6),
    _scenario("short_board", "spoiler", 4, board=_SHORT_BOARD),
    _scenario("champions", "champion", 5),
    _scenario("four_champions", "champion", 3, **_REDEAL),
    *(_scenario(name, name, 5) for name in HELD_OUT["super_kaos_v0"]),
    _scenario("mixed_networks", "insider wrecker champion abstainer contrarian"),
    _scenario("long_board", "contrarian timed insider miser wrecker abstainer", board=_LONG_BOARD),
    _scenario("half_with_bots", "timed itself miser itself spoiler"),
    _scenario("half_with_networks", "insider itself wrecker itself contrarian"),
)
_KAOS = (
    _scenario("collector", "collector", 5),
    _scenario("three_collectors", "collector", 2, **_REDEAL),
    _scenario("eight_bots", " ".join(f"collector,favourite={n}" for n in (1, 2, 3, 4, 2, 3, 5))),
    _scenario("short_sand", "collector", 5, ticks_per_round=7),
    _scenario("long_sand", "collector", 5, ticks_per_round=26, max_cycles=1600),
    _scenario("uncertain_sand", "collector", 5, sand_spread=6),
    _scenario("short_board", "collector,favourite=2", 4, board=_SHORT_BOARD),
    _scenario("champions", "champion", 5),
    _scenario("eight_champions", "champion", 7),
    *(_scenario(name, name, 5) for name in HELD_OUT["kaos_v0"]),
    _scenario("mixed_networks", "insider champion wrecker", **_REDEAL),
    _scenario(
        "long_board",
        "wrecker collector insider champion collector wrecker",
        board=_LONG_BOARD,
    ),
    _scenario("half_with_bots", "collector itself collector itself collector"),
    _scenario("half_with_networks", "insider itself champion itself wrecker"),
)
_RACE = (
    _scenario("lookahead", "lookahead", 3),
    _scenario("optimal", "optimal"),
    _scenario("six_bots", "lookahead random lookahead lookahead,halving=2 random"),
    _scenario("short_track", "lookahead", 2, track="...G.B..R." * 2 + "...."),
    _scenario("rough_track", "lookahead", 3, track="..GB.B..R.RB" * 4),
    _scenario("champions", "champion", 3),
    _scenario("two_champions", "champion"),
    *(_scenario(name, name, 2) for name in HELD_OUT["spin_race_v0"]),
    _scenario("mixed_networks", "insider champion wrecker lookahead"),
    _scenario("half_with_bots", "lookahead itself lookahead"),
    _scenario("half_with_networks", "insider itself champion itself wrecker"),
)
SUITES = {
    "super_kaos_v0": SuiteSpec(3_360, 336, _SUPER_KAOS),
    "kaos_v0": SuiteSpec(3_360, 336, _KAOS),
    "spin_race_v0": SuiteSpec(67_200, 6_720, _RACE),
}
