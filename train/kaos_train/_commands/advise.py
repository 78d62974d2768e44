"""The `kaos advise` command."""

import re
from collections.abc import Mapping
from pathlib import Path

from kaos_env._base import resolve_seed
from kaos_env.kaos import parse_motifs
from kaos_train import _advice, _watch

from . import options, seating
from .advise_positions import MAX_OBSERVATIONS, from_cards, from_squares
from .from_options import policy_from_option, setup_from_options
from .options import argument, integer, option, path
from .output import report_writer


def advise(
    policy: str = argument(
        "POLICY",
        "The policy that proposes the actions and plays your seat in the rollouts. "
        f"{options.POLICY_HELP} Neither POLICY nor --against can be the search policy.",
        _watch.CHAMPION,
    ),
    hand: list[str] | None = option(
        "--hand CARDS ...",
        'In Kaos and Super Kaos: your 8 cards, as in "3 computer, 3 glass, teddy, bicycle".',
    ),
    on: list[str] | None = option(
        "--on MOTIF ...",
        "With --hand: your picture motif (the motif under your pawn), as in --on computer.",
    ),
    progress: int | None = integer(
        "--progress N",
        "With --hand: how many squares your pawn has covered in total, out along its lane and "
        "back. Default: 0.",
    ),
    ticks_left: int | None = integer(
        "--ticks-left N",
        "With --hand: the number of ticks left in the round, including the current tick. "
        "Default: a whole round.",
    ),
    calls: list[str] | None = option(
        "--calls N ...",
        "With --hand and --ticks-left: the number of cards in each of the rivals' calls. Give one "
        "number per rival, clockwise from you, with 0 for no call. Alternatively, give fewer "
        "numbers than there are rivals, and random rivals make those calls. Default: no calls.",
    ),
    rivals: list[str] | None = option(
        "--rivals N ...",
        "With --hand: the progress of each rival, clockwise from you. Default: sampled within 3 "
        "squares of your progress.",
    ),
    rivals_on: list[str] | None = option(
        "--rivals-on MOTIF ...",
        "With --hand: the picture motif of each rival, clockwise from you. Default: sampled.",
    ),
    squares: list[str] | None = option(
        "--squares N ...",
        "In the race: the square of each pawn, yours first and then clockwise. It is your turn to "
        "spin.",
    ),
    passes: int | None = integer(
        "--passes N", "With --squares: how many times in a row the top has been passed. Default: 0."
    ),
    position: Path | None = path(
        "--position FILE",
        "A JSON or YAML file with a position, as env.snapshot() returns it. Whatever the file "
        "leaves out is filled in at random. The advice uses only what your seat can observe.",
    ),
    seat: int | None = integer(
        "--seat N",
        "With --position: your seat. Default: the first seat that has a decision to make.",
    ),
    game: str | None = option(
        "--game G",
        f"{options.GAME_HELP} Default: the game of POLICY, if POLICY is a run folder or weights "
        "file. Otherwise, super_kaos, or spin_race if --squares or --position describes a race.",
    ),
    players: int | None = integer(
        "--players N",
        "The number of players. Default: the number in your position, settings or run folder, if "
        "there is one. Otherwise, 6 in Kaos and Super Kaos, and 4 in the race.",
    ),
    against: str | None = option(
        "--against POLICY",
        "The policy that plays the rivals' seats in the rollouts. Default: the same as POLICY.",
    ),
    rollouts: int = integer(
        "--rollouts N",
        "The number of rollouts for each action. With four times as many, the confidence "
        "intervals are half as wide.",
        _advice.ROLLOUTS,
    ),
    actions: int = integer(
        "--actions N",
        "How many of the policy's most probable actions to try. If an action is certain to win, "
        "it is tried too. With a penalty hand, the advice always tries both a dump and a hold.",
        _advice.ACTIONS,
    ),
    seed: int = options.SEED,
    settings: Path | None = options.SETTINGS,
    overrides: list[str] | None = options.SET,
    as_json: bool = options.JSON,
    picture: Path | None = options.picture(
        "the policy's action probabilities and your win probabilities"
    ),
    records: Path | None = options.records("each action"),
) -> None:
    """Estimate your win probability after each candidate action.

    Describe your position in one of three ways: --hand and --on for Kaos and Super Kaos, --squares
    for the race, or a --position file for any game. Anything that you leave out and that has no
    default, such as the rivals' cards, is sampled.

    The command takes the actions that the policy is most likely to play, tries each of them in
    rollouts, and recommends one.
    """
    card_options = {"--hand": hand, "--on": on, "--progress": progress, "--ticks-left": ticks_left}
    rival_options = {"--calls": calls, "--rivals": rivals, "--rivals-on": rivals_on}
    race_options = {"--squares": squares, "--passes": passes}
    file_options = {"--position": position, "--seat": seat}
    _check_position_options(
        ({**card_options, **rival_options}, 2), (race_options, 1), (file_options, 1)
    )
    pawn_squares = _parse_numbers("--squares", squares)
    rival_progress = _parse_numbers("--rivals", rivals)
    rival_motifs = parse_motifs(" ".join(rivals_on or ()))
    with report_writer(as_json, picture, records) as write_report:
        policy_names, seed = [policy], resolve_seed(seed)
        num_samples = min(max(rollouts, 1), MAX_OBSERVATIONS)
        if position:
            setup, start = seating.setup_and_position(
                game, players, settings, overrides, policy_names, position
            )
            situation = _advice.from_position(setup.game, start or {}, seat, seed)
        else:
            players_flag = "--players"
            if players is None and pawn_squares:
                players, players_flag = len(pawn_squares), "--squares"
            elif players is None and (rival_progress or rival_motifs):
                players = len(rival_progress or rival_motifs) + 1
                players_flag = "--rivals" if rival_progress else "--rivals-on"
            fallback = "spin_race" if pawn_squares else _watch.DEFAULT_GAME
            setup = setup_from_options(
                game,
                players,
                settings,
                overrides,
                policy_names,
                fallback,
                players_option=players_flag,
            )
            if pawn_squares:
                situation = from_squares(setup.game, pawn_squares, passes or 0, num_samples, seed)
            else:
                situation = from_cards(
                    setup.game,
                    num_samples,
                    seed,
                    hand=" ".join(hand or ()),
                    on=" ".join(on or ()),
                    progress=progress or 0,
                    ticks_left=ticks_left,
                    calls=_parse_numbers("--calls", calls),
                    rivals=rival_progress,
                    rivals_on=rival_motifs,
                )
        adviser = policy_from_option(policy, setup.game)
        opponent = None if against is None else policy_from_option(against, setup.game)
        write_report(
            _advice.advise_on_situation(
                adviser, situation, setup, opponent, rollouts, actions, seed
            )
        )


def _check_position_options(*groups: tuple[Mapping[str, object], int]) -> None:
    """Check that the position is given in exactly one way, with all the options that it needs.

    Each group is `(values, num_required)`, and describes one way to give a position. `values` maps
    each of its flags to the given value, or to None. The first `num_required` flags are required.
    """
    used = [group for group in groups if any(value is not None for value in group[0].values())]
    if not used:
        raise ValueError(
            'give your position, as in --hand "3 computer, 3 glass, teddy, bicycle" --on computer, '
            "--squares 14 20 9 or --position FILE"
        )
    flags = [next(flag for flag in values if values[flag] is not None) for values, _ in used]
    if len(used) > 1:
        raise ValueError(f"{flags[0]} and {flags[1]} are two ways to give a position; use only one")
    values, num_required = used[0]
    if missing := [flag for flag in list(values)[:num_required] if values[flag] is None]:
        raise ValueError(f"{flags[0]} needs {' and '.join(missing)}")


def _parse_numbers(flag: str, texts: list[str] | None) -> list[int]:
    """Parse an option's list of whole numbers, written as `2 1`, `2,1` or `2 and 1`."""
    tokens = re.findall(r"[^\s,;/]+", " ".join(texts or ()).lower().replace("and", " "))
    if (texts and not tokens) or any(not re.fullmatch("[0-9]{1,9}", token) for token in tokens):
        raise ValueError(
            f"{flag} must be whole numbers of 0 or more; got {' '.join(texts or ())[:80]!r}"
        )
    return list(map(int, tokens))
