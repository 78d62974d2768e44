"""The suite's scenarios. Results are compared across releases, so they are frozen."""

from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

from kaos_agents._core import Shipped, load_policy, read_network
from kaos_env._core import Game, make_game
from kaos_env._play import Policy
from kaos_env.kaos import terms

VERSION = 2
"""It rises with any change that would alter a score."""
ITSELF = "itself"
HELD_OUT = {
    "super_kaos_v0": ("insider", "wrecker", "abstainer", "contrarian"),
    "kaos_v0": ("insider", "wrecker"),
    "spin_race_v0": ("insider", "wrecker"),
}
"""No shipped recipe may train against these networks, or be chosen by them."""


class Scenario(NamedTuple):
    name: str
    rivals: tuple[str, ...]
    """Clockwise from the policy."""
    settings: Mapping[str, Any]

    def game(self, name: str) -> Game:
        return make_game(name, {"num_players": 1 + len(self.rivals), **self.settings})


class Plan(NamedTuple):
    games: int
    """In each scenario. A multiple of 840 puts the policy in each seat equally often."""
    quick_games: int
    scenarios: tuple[Scenario, ...]


def file_name(game: str, name: str) -> str:
    return f"{game}_{name}.safetensors"


def held_out(game: str, name: str) -> Any:
    file = resources.files(__package__) / "held_out" / file_name(game, name)
    with resources.as_file(file) as path:
        network = read_network(path)
    network.name = name
    return network


def rival(name: str, game: Game) -> Policy:
    is_held_out = name in HELD_OUT[game.name]
    found: Policy = held_out(game.name, name) if is_held_out else load_policy(Shipped(name), game)
    return found


def _table(name: str, rivals: str, times: int = 1, **settings: Any) -> Scenario:
    return Scenario(name, tuple(rivals.split()) * times, {"max_cycles": 1000, **settings})


def _board(*first_lane: int) -> list[list[str]]:
    return [[terms.MOTIFS[(motif + lane) % 8] for motif in first_lane] for lane in range(8)]


_SHORT_BOARD = _board(0, 0, 3, 5, 5, 1, 6, 2, 2)
_LONG_BOARD = _board(0, 4, 1, 1, 7, 3, 0, 6, 2, 5, 5, 4, 7, 2, 6, 3, 3, 0, 1, 6, 4, 7)
_SMALL: dict[str, Any] = {"redeal": "when_stuck"}
"""Without it, good players at a small table block each other for ever."""

_SUPER_KAOS = (
    _table("timed", "timed", 5),
    _table("miser", "miser", 5),
    _table("mixed_bots", "planner sniper cautious spoiler timed,favourite=2"),
    _table("eight_bots", "timed miser sniper gambler spoiler planner timed,favourite=4"),
    _table("short_sand", "timed", 5, ticks_per_round=7),
    _table("long_sand", "timed", 5, ticks_per_round=26, max_cycles=1600),
    _table("uncertain_sand", "timed", 5, sand_spread=6),
    _table("short_board", "spoiler", 4, board=_SHORT_BOARD),
    _table("champions", "champion", 5),
    _table("four_champions", "champion", 3, **_SMALL),
    *(_table(name, name, 5) for name in HELD_OUT["super_kaos_v0"]),
    _table("mixed_networks", "insider wrecker champion abstainer contrarian"),
    _table("long_board", "contrarian timed insider miser wrecker abstainer", board=_LONG_BOARD),
    _table("half_with_bots", "timed itself miser itself spoiler"),
    _table("half_with_networks", "insider itself wrecker itself contrarian"),
)
_KAOS = (
    _table("collector", "collector", 5),
    _table("three_collectors", "collector", 2, **_SMALL),
    _table("eight_bots", " ".join(f"collector,favourite={n}" for n in (1, 2, 3, 4, 2, 3, 5))),
    _table("short_sand", "collector", 5, ticks_per_round=7),
    _table("long_sand", "collector", 5, ticks_per_round=26, max_cycles=1600),
    _table("uncertain_sand", "collector", 5, sand_spread=6),
    _table("short_board", "collector,favourite=2", 4, board=_SHORT_BOARD),
    _table("champions", "champion", 5),
    _table("eight_champions", "champion", 7),
    *(_table(name, name, 5) for name in HELD_OUT["kaos_v0"]),
    _table("mixed_networks", "insider champion wrecker", **_SMALL),
    _table(
        "long_board",
        "wrecker collector insider champion collector wrecker",
        board=_LONG_BOARD,
    ),
    _table("half_with_bots", "collector itself collector itself collector"),
    _table("half_with_networks", "insider itself champion itself wrecker"),
)
_RACE = (
    _table("lookahead", "lookahead", 3),
    _table("optimal", "optimal"),
    _table("six_bots", "lookahead random lookahead lookahead,halving=2 random"),
    _table("short_track", "lookahead", 2, track="...G.B..R." * 2 + "...."),
    _table("rough_track", "lookahead", 3, track="..GB.B..R.RB" * 4),
    _table("champions", "champion", 3),
    _table("two_champions", "champion"),
    *(_table(name, name, 2) for name in HELD_OUT["spin_race_v0"]),
    _table("mixed_networks", "insider champion wrecker lookahead"),
    _table("half_with_bots", "lookahead itself lookahead"),
    _table("half_with_networks", "insider itself champion itself wrecker"),
)
SUITES = {
    "super_kaos_v0": Plan(3_360, 336, _SUPER_KAOS),
    "kaos_v0": Plan(3_360, 336, _KAOS),
    "spin_race_v0": Plan(67_200, 6_720, _RACE),
}
