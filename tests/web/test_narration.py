"""The events that each game tells, from which the page, the words and the pictures come."""

import re

import numpy as np
import pytest

from every_game import legal, started_inner
from kaos_env._core import make_game
from kaos_env._play import Recorder
from plain.kaos import counts
from short_game import ONE_MOTIF_A_LANE, PUSH, digits

RULES = [
    ("kaos", {"num_players": 2, "redeal": "when_stuck", "ticks_per_round": 2}),
    ("super_kaos", {"num_players": 8, "ticks_per_round": 2}),
    ("super_kaos_v1", {"num_players": 4, "ticks_per_round": 3, "sand_spread": 2, "bonus_from": 2}),
    ("super_kaos", {"num_players": 5, "ticks_per_round": 1, "redeal": "each_round"}),
    ("spin_race", {"num_players": 6}),
    ("spin_race", {"num_players": 2, "physics": "live"}),
]


def random_steps(game, settings, viewer=None, seeds=4):
    """Each step's records before and after it, and its frames."""
    for seed in range(seeds):
        batch, rng = started_inner(game, 1, seed, False, **settings), np.random.default_rng(seed)
        narrator = batch.get_game().narrator(viewer)
        narrator.tell(before := batch.records[0].copy())
        while not before["over"]:
            batch.step(legal(batch.action_mask, rng))
            yield before, (after := batch.records[0].copy()), narrator.tell(after)
            before = after


@pytest.mark.parametrize(("game", "settings"), RULES)
def test_the_moves_follow_each_other_and_lead_to_the_engines_position(game, settings):
    moves = 0
    for before, after, frames in random_steps(game, settings):
        progress = before["progress"].tolist()
        events = [event for frame in frames for event in frame.events]
        for event in (event for event in events if event.path):
            start, end = event.path[0], event.path[-1]
            assert progress[event.pawn] == start
            progress[event.pawn], moves = end, moves + 1
            if told := re.search(r"goes (\d+) (forward|back)", event.text):
                assert end - start == int(told[1]) * (1 if told[2] == "forward" else -1)
            assert ("stays on" in event.text) <= (start == end)
        assert progress == after["progress"].tolist()
        winners = [event.seat for event in events if event.kind == "win"]
        assert winners == [after["winner"]] * int(after["winner"] >= 0)
    assert moves > 30


@pytest.mark.parametrize(("game", "settings"), RULES[:4])
def test_a_seat_is_told_only_its_own_cards_until_the_reveal(game, settings):
    swaps = 0
    for _, _, frames in random_steps(game, settings, viewer=1):
        is_redealt = any(event.kind == "redeal" for event in frames[-1].events)
        for frame in frames:
            was_just_shown = frame.events and frame.events[-1].kind == "round" and not is_redealt
            if frame.position.revealed or was_just_shown:
                continue
            for seat, row in enumerate(frame.position.rows):
                secrets = row.cards, row.received, row.refused, row.sets, row.outcome, row.outlook
                assert any(secrets) == (seat == 1)
            for event in frame.events:
                swaps += event.kind == "swap"
                if event.seat != 1:
                    assert event.kind in ("swap", "call", "redeal", "round")
                    assert event.gave == event.got == ()
    assert swaps > 10


def told(hands, *steps, **position):
    """The frames of each step of Super Kaos. Seat s collects motif s, and the others offer 0."""
    hands = [counts(digits(hand)) for hand in hands] + [None] * (4 - len(hands))
    position = {"hands": hands, "lanes": [0, 1, 2, 3], "first_mover": 0} | position
    game = make_game("super_kaos", {"num_players": 4, "board": ONE_MOTIF_A_LANE})
    recorder, narrator = Recorder(game, [None] * 4, 0, position), game.narrator(None)
    for actions in steps:
        recorder.step(actions)
    return [narrator.tell(record) for record in recorder.replay().records()][1:]


def words(frame, seat):
    return [event.words() for event in frame.events if event.seat == seat]


PENALTY, BONUS, PLAIN = "00444567", "00005556", "11234677"


@pytest.mark.parametrize(
    ("start", "move"),
    [(0, "stays on 0"), (1, "goes 1 back, from 1 to 0"), (5, "goes 2 back, from 5 to 3")],
)
def test_a_penalty_is_told_as_far_as_the_pawn_went(start, move):
    [[_, reveal, *_]] = told([PENALTY], {}, ticks_left=1, progress=[start, 0, 0, 0])
    [text] = words(reveal, 0)
    assert text.startswith(f"Player 0 {move}: the penalty")
    assert ("cannot go back beyond the start" in text) == (start < 2)


def test_a_pawn_whose_turn_never_came_is_not_told_to_move():
    position = {"ticks_left": 1, "progress": [29, 3, 3, 3]}
    [[_, reveal]] = told(["00123456", PLAIN], {}, **position)
    assert [event.kind for event in reveal.events] == ["reveal", "move", "win"]
    assert "ends before player 1, player 2 and player 3 can move" in reveal.events[-1].words()


def test_a_push_and_the_pushed_pawns_own_move_are_two_events():
    position = {"ticks_left": 1, "progress": [3, 3, 3, 3]}
    _, [reveal, *_] = told([BONUS, PLAIN], {}, {0: PUSH + 1}, **position)
    paths = [(event.kind, event.path) for event in reveal.events if event.pawn == 1]
    assert paths == [("push", (3, 1)), ("move", (1, 3))]


def test_a_dump_that_nobody_took_is_another_event_than_one_that_happened():
    [[failed], [taken]] = told([PENALTY, PLAIN], {0: 0b100}, {0: 0b100, 1: 0b10000000})
    assert [event.kind for event in failed.events] == ["failed_dump"]
    assert "nobody takes the offer" in words(failed, 0)[0]
    assert [event.kind for event in taken.events] == ["swap", "dump"]


def test_the_last_tick_the_reveal_and_the_next_round_are_separate_frames():
    hands = ["00123456", "11234567"]
    [[tick, reveal, start]] = told(hands, {0: 0b1, 1: 0b1}, ticks_left=1)
    assert [frame.round for frame in (tick, reveal, start)] == [1, 1, 2]
    assert [event.kind for event in tick.events] == ["swap"]
    assert [frame.position.rows[0].progress for frame in (tick, reveal, start)] == [0, 1, 1]
    assert tick.position.rows[0].cards == reveal.position.rows[0].cards
    assert reveal.position.rows[0].cards.count(1) == 2
    assert [frame.position.first_mover for frame in (reveal, start)] == [0, 1]


def test_a_race_round_is_told_in_the_order_of_its_moves_with_reasons():
    said = ""
    for _, after, [frame] in random_steps("spin_race", {"num_players": 6}):
        scores = [after["event_score"][e.seat] for e in frame.events if e.kind == "move"]
        assert scores == sorted(scores, reverse=True)
        said += " ".join(event.words() for event in frame.events)
    reasons = "is green", "is red", "is black", "in no pit", "bumps", "was ahead", "is older"
    assert [reason for reason in reasons if reason not in said] == []
