"""The options of `kaos play`, and how it starts and stops. tests/web has the games."""

import json
import signal
import socket
from pathlib import Path

import pytest

from command_line import kaos, refusal
from kaos_env._play import policy_name
from kaos_train._live import Server, qr_text
from live_table import Client, kaos_play, saved_replays

pytestmark = pytest.mark.usefixtures("scratch_folder")


@pytest.fixture
def prepared(monkeypatch):
    """Runs the command up to where it would serve. Gives its table's config, and its output."""
    servers, opened = [], []
    monkeypatch.setattr(Server, "run", lambda server, should_stop: servers.append(server))
    monkeypatch.setattr("webbrowser.open", lambda address: opened.append(address) or True)

    def prepare(words=""):
        result = kaos("play", *words.split())
        assert result.exit_code == 0, result.stderr
        result.server, result.opened = servers[-1], opened
        result.address = result.server.listener.socket.getsockname()[0]
        result.server.listener.socket.close()
        return result.server.table._config, result

    return prepare


def test_by_default_it_listens_on_loopback_prints_the_link_and_opens_it(prepared):
    config, result = prepared()
    [link] = result.server.links.values()
    assert (result.address, result.opened) == ("127.0.0.1", [link])
    assert link in result.stdout.splitlines()
    assert (config.seed, config.timed, config.hints) == (None, True, True)


def test_people_sit_together_and_each_gets_a_link_and_a_qr_code(prepared):
    words = "--humans 2 --players 5 --seat 4 --against gambler timed --no-hints --untimed"
    config, result = prepared(f"{words} --no-browser --host localhost")
    seated = [policy and policy_name(policy) for policy in config.policies]
    assert seated == [None, "gambler", "timed", "timed", None]
    assert (config.timed, config.hints, result.opened) == (False, False, [])
    assert len(set(result.server.links.values())) == 2
    for link in result.server.links.values():
        assert f"\n{link}\n{qr_text(link)}" in result.stdout
        assert link.startswith("http://localhost:")


def test_the_table_grows_to_fit_the_people(prepared):
    assert prepared("--humans 8")[0].policies == [None] * 8


@pytest.mark.parametrize(
    ("words", "redeal", "is_told"),
    [
        ("--players 4", "when_stuck", True),
        ("--game kaos --players 2", "when_stuck", True),
        ("--players 4 --set game.redeal=never", "never", False),
        ("--players 6", "never", False),
    ],
)
def test_a_small_table_redeals_unless_the_user_says_otherwise(prepared, words, redeal, is_told):
    config, result = prepared(f"{words} --against random")
    assert config.setup.game.settings.redeal == redeal
    assert ("redeal=when_stuck" in result.stderr) == bool(config.notes) == is_told


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--humans 0", "--humans is 0"),
        ("--humans 9", "--humans is 9"),
        ("--humans 5 --players 4", "--humans is 5"),
        ("--humans 4 --players 4 --against timed", "for only 0 seats"),
        ("--seat 6", "--seat is 6"),
        ("--port 70000", "--port is 70000"),
        ("--record game.txt", "ends in .json"),
    ],
)
def test_bad_options_are_named(words, cause):
    assert cause in refusal("play", *words.split())


def test_a_port_that_is_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: Address already in use" in refusal("play", "--port", port)


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_game_against_the_users_policy_is_kept_when_the_server_is_stopped(stop):
    Path("mine.py").write_text(
        "import kaos_agents\npolicy = kaos_agents.from_function(lambda view, mask, rng: 0)"
    )
    Path("start.json").write_text(json.dumps({"hands": [[1] * 8] * 2}))
    words = "--game kaos --position start.json --against mine:policy --untimed --no-hints"
    with kaos_play(*words.split(), stop=stop) as command:
        client = Client(command.links[0])
        client.skip_to("confirm")
        client.select(0b11)
        for _ in range(3):
            client.skip_to("confirm")
    [replay] = saved_replays("replays")
    assert (replay.actions, replay.people) == ([[0b11, 0]] * 3, [0])
    assert "No one has won after 3 steps" in command.said
    assert "Traceback" not in command.said
