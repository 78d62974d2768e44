"""What the server of `kaos play` tells, whom it answers, and what it refuses."""

import http.client
import json
import re
import socket
from urllib.parse import urlsplit

import pytest
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.uri import parse_uri

from command_line import wait_for
from every_game import Idle, started
from kaos_train._live.people import MAX_UNSENT_MESSAGES, Connection
from live_table import PATIENCE, Client, address_and_origin, saved_replays, serving, socket_at

pytestmark = pytest.mark.usefixtures("scratch_folder")


@pytest.fixture
def server():
    with serving("kaos", [None, Idle()]) as server:
        yield server


def get(link, **headers):
    address = urlsplit(link)
    connection = http.client.HTTPConnection(address.netloc, timeout=PATIENCE)
    connection.request("GET", address.path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


class Calling(Idle):
    """Offers its first card, in every tick."""

    def act(self, observation, action_mask, rng):
        return action_mask[:, 1]


def test_games_that_differ_only_in_hidden_cards_and_seed_send_the_same():
    position = started("super_kaos", num_players=4).snapshot()

    def received(seed):
        players = [None, Calling(), Idle(), Idle()]
        with serving("super_kaos", players, position=position, seed=seed) as server:
            client = Client(server.links[0])
            for _ in range(14):
                client.skip_to("confirm")
            client.socket.close()
            page, again = get(server.links[0]), Client(server.links[0])
        return page, [message | {"seconds": 0} for message in client.messages + again.messages]

    first, hands = received(1), position["hands"]
    hands[1], hands[2] = hands[2], hands[1]
    assert received(2) == first
    hands[0], hands[1] = hands[1], hands[0]
    assert received(1) != first


def test_the_seed_and_the_whole_game_are_given_only_at_its_end():
    position = {"progress": [26] * 4}
    with serving("super_kaos", [None, *["timed"] * 3], position=position, seed=None) as server:
        client = Client(link := server.links[0])
        client.skip_to("confirm")
        assert get(f"{link}/replay")[0] == 404
        pages = [get(link)[1], get(server.invitations)[1]]
        seed = client.play_game(choice=271)["seed"]
        assert seed in get(f"{link}/replay")[1]
    assert int(seed) == saved_replays()[0].seed > 2**100
    texts = [*pages, *map(json.dumps, client.messages)]
    assert [seed in text for text in texts] == [False] * (len(texts) - 1) + [True]
    assert not any("next" in frame for frame in client.frames)


def test_a_seat_is_not_told_what_another_selects_or_its_link():
    with serving("kaos", [None, None]) as server:
        one, other = (Client(link) for link in server.links.values())
        one.ready()
        other.skip_to("confirm")
        one.next_prompt()
        seen = len(one.messages)
        other.select(0b101)
        other.select(999)
        other.refusal()
        one.select(999)
        one.refusal()
        assert len(one.messages) == seen + 1
        token = server.links[1].rpartition("/")[2]
        assert token not in get(server.links[0])[1]
        assert token in get(server.invitations)[1]


def test_only_a_long_random_token_opens_a_seat(server):
    origin, _, token = server.links[0].rpartition("/")
    assert re.fullmatch("[0-9a-f]{32}", token)
    assert get(server.links[0])[0] == 200
    for wrong in "", token[:-1], "%C3%A9", "0" * 32:
        assert get(f"{origin}/{wrong}")[0] == 404
    for link in f"{origin}/{'0' * 32}", server.invitations:
        with pytest.raises(InvalidStatus, match="403"):
            socket_at(link)


def test_another_host_or_origin_is_refused(server):
    link = server.links[0]
    assert get(link, Host="localhost:9")[0] == 200  # a forwarded port
    assert get(link, Host="other.example")[0] == 403
    assert get(link, Origin="http://other.example")[0] == 403
    for origin in None, "null", "http://other.example", "http://127.0.0.1:9":
        with pytest.raises(InvalidStatus, match="403"):
            socket_at(link, origin=origin)


BAD_MESSAGES = {
    "{": "Invalid JSON",
    "[" * 400: "Invalid JSON",
    "[]": "should be an object",
    b"{}": "not as binary",
    '{"type": "win"}': "does not match any",
    '{"type": "hint", "seat": 1}': "'seat': Extra inputs",
    '{"type": "select", "turn": 1, "action": "1"}': "'action': .*valid integer",
    '{"type": "select", "turn": 1, "action": -1}': "not an offer",
    '{"type": "select", "turn": 1, "action": 271}': "not an offer",
    '{"type": "select", "turn": 1, "action": 1, "refused": [0]}': r"only the seats \[1\]",
    f'{{"type": "ready", "prompt": 1, "name": "{"x" * 25}"}}': "at most 24 characters",
    '{"type": "start"}': "only when everyone",
}


def test_a_bad_message_is_refused_with_its_cause_and_the_game_goes_on(server):
    client = Client(server.links[0])
    client.skip_to("confirm")
    for message, cause in BAD_MESSAGES.items():
        client.socket.send(message)
        assert re.search(cause, client.refusal()), message
    client.skip_to("confirm")
    assert client.frames[-1]["step"] == 1


def test_only_the_holder_may_spin_and_only_legally():
    with serving("spin_race", [None, None], position={"holder": 0, "passes": 1}) as server:
        holder, other = (Client(link) for link in server.links.values())
        holder.ready()
        other.skip_to("choose")
        holder.next_prompt()
        other.select(1)
        assert "nothing to decide" in other.refusal()
        holder.select(9)
        assert "action 9 is illegal now" in holder.refusal()


@pytest.mark.parametrize(
    ("message", "count", "cause"),
    [
        (" " * 513, 1, "1009 .*512 bytes"),
        ("{}", 200, "1008 .*too many messages; the limits are 30 messages"),
        (" " * 500, 50, "1008 .*4096 bytes a second"),
    ],
    ids=["oversized", "frequent", "bulky"],
)
def test_a_client_past_a_limit_is_told_the_limit_and_cut_off(server, message, count, cause):
    client = Client(server.links[0])

    def flood():
        for _ in range(count):
            client.socket.send(message)
        client.until(lambda message: False)

    with pytest.raises(ConnectionClosed, match=cause):
        flood()


def test_a_client_that_stops_reading_is_dropped_and_the_table_plays_on():
    with serving("kaos", [None, None], {"max_cycles": 400}, timed=True, speed=2000) as server:
        # Small buffers fill up within the game.
        server.listener.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        narrow = socket.socket()
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        narrow.connect(("127.0.0.1", server.listener.port))
        slow = socket_at(server.links[1], sock=narrow, max_queue=1)
        slow.send('{"type": "ready", "prompt": 1}')
        connection = wait_for(lambda: server.table.people[1].connection, "the slow client")
        client = Client(server.links[0])
        client.ready()
        assert client.until(lambda message: message["result"])["away"] == [1]
        narrow.close()
    assert connection.farewell[1].startswith("too slow")
    assert list(saved_replays()[0].defaults) == [1]


def test_a_connection_that_falls_silent_counts_as_away(monkeypatch):
    """A phone that loses its network closes nothing. It only stops answering pings."""
    monkeypatch.setattr("kaos_train._live.server._PING_SECONDS", 0.5)
    with serving("kaos", [None, Idle()]) as server:
        person = server.table.people[0]
        address, origin = address_and_origin(server.links[0])
        silent = ClientProtocol(parse_uri(address), origin=origin)
        silent.send_request(silent.connect())
        with socket.create_connection(("127.0.0.1", server.listener.port), PATIENCE) as line:
            line.sendall(b"".join(silent.data_to_send()))
            with line.makefile("rb") as answer:
                assert b"101" in answer.readline()
                assert b"ping timeout" in answer.read()
            wait_for(lambda: person.connection is None, "the seat to be empty")


def test_the_messages_that_wait_for_a_slow_client_are_limited():
    connection = Connection()
    for _ in range(10 * MAX_UNSENT_MESSAGES):
        connection.send({})
    assert connection.outbox.qsize() == MAX_UNSENT_MESSAGES + 1
    assert connection.farewell == (1008, "too slow: 64 messages behind")
