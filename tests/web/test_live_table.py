"""The course of a game at `kaos play`, as its messages and its replays show it."""

import re
import threading
import time
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed

from command_line import wait_for
from every_game import Idle
from kaos_env._play import read_replay
from live_table import BONUS, PATIENCE, Client, saved_replays, serving
from short_game import ACCEPT_ALL, ONLY, PUSH, TOGGLE_ACCEPT

pytestmark = pytest.mark.usefixtures("scratch_folder")


def seated(server):
    """A client for each person, at the first prompt of the game."""
    clients = [Client(link) for link in server.links.values()]
    for client in clients:
        client.ready()
    for client in clients:
        client.next_prompt()
    return clients


def played(seat=0):
    [replay] = saved_replays()
    return [actions[seat] for actions in replay.actions]


def test_the_game_starts_when_everyone_is_ready_or_without_those_who_are_not_there():
    with serving("kaos", [None, None, None]) as server:
        one, other = Client(server.links[0]), Client(server.links[1])
        one.ready(name="Left\n")
        one.send("start")
        assert "only when everyone who is here is ready" in one.refusal()
        other.ready()
        update = one.until(lambda message: message["waiting"] == [2])
        assert (update["kind"], update["names"]) == ("lobby", ["Left", "Player 1", "Player 2"])
        one.send("start")
        assert other.next_prompt()["away"] == [2]


def test_a_person_has_one_action_a_tick_and_the_last_selection_counts():
    with serving("kaos", [None, Idle()], position={"hands": [[1] * 8] * 2}) as server:
        [client] = seated(server)
        for offer in 0b1, 0b11, 0b10100000:
            client.select(offer)
        client.skip_to("confirm")
        client.skip_to("confirm")
    assert played() == [0b10100000] * 2


def test_an_offer_ends_with_its_swap_and_a_selection_for_the_old_hand_is_refused():
    with serving("kaos", [None, None]) as server:
        clients = seated(server)
        turn = clients[0].last["turn"]
        for client in clients:
            client.select(0b1)
            client.ready()
        assert [client.next_prompt()["action"] for client in clients] == [0, 0]
        clients[0].send("select", turn=turn, action=0b1)
        assert "too late" in clients[0].refusal()


def test_partners_take_a_tick_each_and_never_repeat_a_withdrawn_call():
    position = {"hands": [[1] * 8] * 4}
    with serving("kaos", [None, Idle(), Idle(), Idle()], position=position) as server:
        [client] = seated(server)
        for offer, refused in (0, [3]), (0, [1, 3]), (255, [1, 3]), (0, []), (0, []):
            client.select(offer, refused)
            client.skip_to("confirm")
    assert played() == [TOGGLE_ACCEPT + 3, ONLY + 2, 255, 0, ACCEPT_ALL]


def test_the_call_of_a_start_position_stays_on_offer():
    with serving("kaos", [None, Idle()], position={"calls": [255, 0]}) as server:
        seated(server)[0].skip_to("confirm")
    assert played() == [255]


@pytest.mark.parametrize("ticks", [2, 15])
def test_the_server_runs_the_hourglass_for_30_seconds(ticks):
    options = {"timed": True, "speed": 50}
    with serving("kaos", [None, Idle()], {"ticks_per_round": ticks}, **options) as server:
        [client] = seated(server)
        assert client.last["kind"] == "countdown"
        client.skip_to("watch")
    seconds = {m["prompt"]: m["seconds"] for m in client.messages if m["kind"] == "tick"}
    assert len(seconds) == ticks
    assert 50 * max(seconds.values()) * ticks == pytest.approx(30, rel=0.05)


def test_a_returning_person_gets_the_same_seat_and_meanwhile_offers_nothing():
    with serving("kaos", [None, None], position={"hands": [[1] * 8] * 2}, speed=4) as server:
        staying, leaving = seated(server)
        leaving.select(0b11)
        leaving.socket.close()
        staying.until(lambda message: message["away"] == [1])
        staying.skip_to("confirm")
        assert staying.frames[-1]["events"][0]["kind"] == "default"
        back = Client(server.links[1])
        assert (back.last["away"], back.frames[-1]["step"]) == ([], 1)
        assert [bool(row["cards"]) for row in back.frames[-1]["position"]["rows"]] == [False, True]
        back.select(0b111)
        back.ready()
        staying.skip_to("confirm")
    [replay] = saved_replays()
    assert (played(1), replay.people, replay.defaults) == ([0, 0b111], [0, 1], {1: [0]})


@pytest.mark.parametrize("game", ["kaos", "spin_race"])
def test_a_reload_costs_neither_the_decision_nor_its_time(game):
    position = {"holder": 0, "squares": [0, 0]} if game == "spin_race" else None
    with serving(game, [None, None], position=position) as server:
        reloading, waiting = seated(server)
        prompt = waiting.last["prompt"]
        if game == "kaos":
            waiting.ready()
            waiting.until(lambda message: message["waiting"] == [0])
        reloading.socket.close()
        assert waiting.until(lambda message: message["away"] == [0])["seconds"] <= 10.01
        back = Client(server.links[0]).last
    assert (back["prompt"], back["waiting"], back["running"]) == (prompt, [0], True)
    assert 60 < back["seconds"] < 120


def test_a_newcomer_between_games_is_not_shown_the_last_game():
    position = {"squares": [60, 59], "holder": 0}
    with serving("spin_race", [None, None], position=position, speed=100) as server:
        first = Client(server.links[0])
        first.ready()
        first.send("start")
        first.next_prompt()
        first.select(3)
        first.play_game(choice=3)
        assert ["board" in Client(link).last for link in server.links.values()] == [True, False]


def test_the_page_is_told_that_the_table_was_closed_also_if_saving_is_slow(monkeypatch):
    monkeypatch.setattr("kaos_train._live.archive.Archive.close", lambda _: time.sleep(0.2))
    with serving("kaos", [None, Idle()]) as server:
        [client] = seated(server)
    with pytest.raises(ConnectionClosed, match=r"received 4001 .*The table was closed"):
        client.until(lambda message: False)


@pytest.mark.parametrize("timed", [False, True])
def test_the_replay_says_whether_the_hourglass_ran(timed):
    with serving("kaos", [None, Idle()], timed=timed, speed=50) as server:
        seated(server)[0].skip_to("watch")
    assert saved_replays()[0].untimed is not timed


def test_a_second_window_takes_the_seat_from_the_first():
    with serving("kaos", [None, Idle()]) as server:
        first, second = Client(server.links[0]), Client(server.links[0])
        with pytest.raises(ConnectionClosed, match=r"4000 .*another window"):
            first.until(lambda message: False)
        assert second.skip_to("confirm")["away"] == []


@pytest.mark.parametrize(("leaves", "limit"), [(False, 120), (True, 10)])
def test_a_choice_that_blocks_others_gets_a_default_after_the_stated_time(leaves, limit):
    position = {"holder": 0, "squares": [0, 0]}
    with serving("spin_race", [None, None], position=position, speed=100) as server:
        silent, waiting = Client(server.links[0]), Client(server.links[1])
        silent.ready()
        if leaves:
            waiting.until(lambda message: message["waiting"] == [1])
            silent.socket.close()
            waiting.until(lambda message: message["away"] == [0])
        update = waiting.skip_to("choose")
        assert update["running"]
        assert limit / 2 < 100 * update["seconds"] <= limit + 0.1
        waiting.next_prompt()
    assert saved_replays()[0].defaults == {0: [0]}


def test_a_person_who_blocks_nobody_has_no_time_limit():
    with serving("super_kaos", [None, Idle(), Idle(), Idle()], position=BONUS) as server:
        [client] = seated(server)
        assert not client.last["running"]
        assert not client.skip_to("choose")["running"]
        client.select(PUSH + 2)
        client.next_prompt()
    assert (played(), saved_replays()[0].defaults) == ([0, PUSH + 2], {})


def test_only_a_person_who_is_alone_can_stop_the_clock():
    with serving("kaos", [None, Idle()], timed=True) as server:
        [client] = seated(server)
        client.send("pause")
        assert not client.until(lambda message: message["paused"])["running"]
        client.send("resume")
        assert client.until(lambda message: not message["paused"])["running"]
    with serving("kaos", [None, None], timed=True) as server:
        client, _ = seated(server)
        client.send("pause")
        assert "cannot be stopped when several" in client.refusal()


def hint_of(client):
    client.send("hint")
    return client.until(lambda message: message["hint"] and message["hint"]["text"])["hint"]


@pytest.mark.slow
def test_a_hint_is_the_champions_and_is_noted_in_the_replay():
    position = BONUS | {"progress": [8, 27, 0, 0]}
    position["hands"] = [BONUS["hands"][0], [0, 0, 0, 2, 2, 2, 1, 1], None, None]
    with serving("super_kaos", [None, *["timed"] * 3], position=position, hints=True) as server:
        [client] = seated(server)
        client.skip_to("choose")
        hint = hint_of(client)
        assert re.match(r"Push \{\d\} back|Take the bonus", hint["text"])
        client.select(hint["action"])
        client.next_prompt()
    assert (played()[1], saved_replays()[0].hints) == (hint["action"], {0: [1]})


@pytest.mark.slow
@pytest.mark.parametrize("people", [1, 2])
def test_a_hint_stops_the_clock_only_for_a_person_who_is_alone(people):
    with serving("kaos", [*[None] * people, Idle()], timed=True, hints=True) as server:
        asking, *others = seated(server)
        asking.send("hint")
        update = asking.until(lambda message: message["hint"])
        assert (update["running"], update["paused"]) == (people > 1, people == 1)
        for other in others:
            assert other.next_prompt()["hint"] is None


def test_hints_can_be_turned_off():
    with serving("kaos", [None, Idle()]) as server:
        [client] = seated(server)
        client.send("hint")
        assert "turned off" in client.refusal()


def test_each_game_gets_its_own_replay_and_an_unrelated_secret_seed():
    Path("game-2.json").write_text("mine")
    options = {"position": {"squares": [59, 60], "holder": 0}, "replay_path": Path("game.json")}
    seeds = []
    for _ in range(2):
        with serving("spin_race", [None, "random"], **options) as server:
            client = Client(server.links[0])
            seeds.append([int(client.play_game(choice=3)["seed"]) for _ in range(2)])
    assert seeds[0][0] == seeds[1][0] == 0
    assert 2**100 < seeds[0][1] != seeds[1][1]
    assert Path("game-2.json").read_text() == "mine"
    files = "game.json", "game-3.json", "game-4.json", "game-5.json"
    assert [read_replay(Path(file)).seed for file in files] == [*seeds[0], *seeds[1]]


def test_a_slow_agent_does_not_keep_the_server_from_answering():
    may_act = threading.Event()

    class Slow(Idle):
        def act(self, observation, action_mask, rng):
            may_act.wait(PATIENCE)
            return super().act(observation, action_mask, rng)

    with serving("kaos", [None, Slow()]) as server:
        [client] = seated(server)
        client.select(999)
        assert "not an offer" in client.refusal()
        may_act.set()


def test_a_policy_that_fails_ends_the_table_and_the_game_is_kept():
    class Failing(Idle):
        calls = 0

        def act(self, observation, action_mask, rng):
            self.calls += 1
            return super().act(observation, action_mask, rng) // (self.calls < 3 or None)

    with serving("kaos", [None, Failing()]) as server:
        [client] = seated(server)
        with pytest.raises(ConnectionClosed, match="An error stopped the game"):
            client.skip_to("lobby")
        assert isinstance(wait_for(lambda: server.errors, "the error").pop(), TypeError)
    assert played() == [0, 0]
