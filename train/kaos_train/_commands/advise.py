"""`kaos advise`."""

import re
from collections.abc import Mapping
from pathlib import Path

from kaos_env._base import fixed_seed
from kaos_env.kaos import Kaos, parse_motifs
from kaos_train import _advice, _watch

from . import options, seating
from .choosing import choose_game, policy_from_option
from .options import count, option
from .output import delivering


def advise(
    policy: str = options.argument("[POLICY]", "Who advises.", _watch.CHAMPION),
    hand: list[str] | None = option("--hand CARDS ...", "All 8, as in: 4 computer, 4 glass."),
    on: list[str] | None = option("--on MOTIF ...", "The picture under your pawn."),
    progress: int | None = count("--progress N", "Your squares from the start. By default 0."),
    ticks_left: int | None = count("--ticks-left N", "With this one. By default a whole round."),
    calls: list[str] | None = option("--calls N ...", "The counts that rivals call."),
    rivals: list[str] | None = option("--rivals N ...", "Each rival's progress, clockwise."),
    rivals_on: list[str] | None = option("--rivals-on MOTIF ...", "Each rival's picture."),
    squares: list[str] | None = option("--squares N ...", "In the race: yours, then clockwise."),
    passes: int | None = count("--passes N", "In the race: the passes in a row so far."),
    position: Path | None = options.POSITION,
    seat: int | None = count("--seat N", "Your seat in that position."),
    game: str | None = options.GAME,
    players: int | None = options.PLAYERS,
    against: str | None = option("--against POLICY", "Who plays the rivals. By default the same."),
    rollouts: int = count("--rollouts N", "Games for each action.", _advice.ROLLOUTS),
    actions: int = count("--actions N", "How many actions are tried.", _advice.ACTIONS),
    seed: int = options.SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    as_json: bool = options.JSON,
    picture: Path | None = options.PICTURE,
    records: Path | None = options.RECORDS,
) -> None:
    """Show the best few actions in one position, and your chance to win after each.

    Give --hand and --on for Kaos and Super Kaos, --squares for the race, or a --position file.
    """
    cards = {"--hand": hand, "--on": on, "--progress": progress, "--ticks-left": ticks_left}
    more = {"--calls": calls, "--rivals": rivals, "--rivals-on": rivals_on}
    race = {"--squares": squares, "--passes": passes}
    file = {"--position": position, "--seat": seat}
    _check_one_way(({**cards, **more}, 2), (race, 1), (file, 1))
    pawns, ahead = _numbers("--squares", squares), _numbers("--rivals", rivals)
    pictures = parse_motifs(" ".join(rivals_on or ()))
    with delivering(as_json, picture, records) as deliver:
        names, seed, rows = [policy], fixed_seed(seed), min(max(rollouts, 1), _advice.MAX_ROWS)
        if position:
            setup, at = seating.setup_and_position(
                game, players, settings, overrides, names, position
            )
            situation = _advice.from_position(setup.game, at or {}, seat, seed)
        else:
            flag = "--players"
            if players is None and pawns:
                players, flag = len(pawns), "--squares"
            elif players is None and (ahead or pictures):
                players, flag = len(ahead or pictures) + 1, "--rivals" if ahead else "--rivals-on"
            likely = "spin_race" if pawns else _watch.GAME
            setup = choose_game(game, players, settings, overrides, names, likely, counted_by=flag)
            if isinstance(setup.game, Kaos) == bool(pawns):
                needed = "--hand and --on" if pawns else "--squares"
                raise ValueError(f"the game is {setup.game.title}, so give {needed}")
            if isinstance(setup.game, Kaos):
                situation = _advice.from_cards(
                    setup.game,
                    rows,
                    seed,
                    hand=" ".join(hand or ()),
                    on=" ".join(on or ()),
                    progress=progress or 0,
                    ticks_left=ticks_left,
                    calls=_numbers("--calls", calls),
                    rivals=ahead,
                    rivals_on=pictures,
                )
            else:
                situation = _advice.from_squares(setup.game, pawns, passes or 0, rows, seed)
        base = policy_from_option(policy, setup.game)
        others = None if against is None else policy_from_option(against, setup.game)
        deliver(_advice.advise_on(base, situation, setup, others, rollouts, actions, seed))


def _check_one_way(*ways: tuple[Mapping[str, object], int]) -> None:
    """Each way to give a position is some options, of which the first few are needed."""
    used = [(way, needed) for way, needed in ways if any(v is not None for v in way.values())]
    if not used:
        raise ValueError(
            'give your position, as in --hand "3 computer, 3 glass, teddy, bicycle" --on computer, '
            "--squares 14 20 9 or --position FILE"
        )
    given = [next(flag for flag in way if way[flag] is not None) for way, _ in used]
    if len(used) > 1:
        raise ValueError(f"{given[0]} and {given[1]} are two ways to give a position; give one")
    way, needed = used[0]
    if missing := [flag for flag in list(way)[:needed] if way[flag] is None]:
        raise ValueError(f"{given[0]} needs {' and '.join(missing)}")


def _numbers(flag: str, given: list[str] | None) -> list[int]:
    """`2 1`, `2,1` and `2 and 1` are the same."""
    words = re.findall(r"[^\s,;/]+", " ".join(given or ()).lower().replace("and", " "))
    if (given and not words) or any(not re.fullmatch("[0-9]{1,9}", word) for word in words):
        raise ValueError(f"{flag} is {' '.join(given or ())[:80]!r}; give whole numbers from 0 up")
    return list(map(int, words))
