"""A function from text to text plays, and results count its unreadable answers."""

import pickle
import re

import numpy as np
import pytest

import kaos_agents
import kaos_env
import kaos_train
from command_line import TINY_RULES, as_json, printed
from every_game import every_game, legal, started

pytestmark = pytest.mark.filterwarnings("ignore:.* gave no readable answer")
RNG = np.random.default_rng(0)


def reader(prompt):
    """Plays by the prompt alone: it offers one card of its last motif that is no picture card."""
    position = prompt.partition("Your position:")[2]
    if "How do you spin" in position:
        return "Action: spin strong, clockwise"
    if "take the bonus steps" in position:
        return "take the bonus steps"
    picture = re.search(r"Picture motif: (.*)\.", position)[1]
    held = re.findall(r"\d ([a-z ]+?)(?:,| and|$)", re.search(r"Hand: (.*?)\.", position)[1])
    spare = [motif for motif in held if motif != picture]
    return f"Let me see.\nAction: offer 1 {spare[-1]}" if spare else "offer nothing"


def mute(prompt):
    return "Hmm."


def ask(policy, batch):
    return policy.act(batch.observation[0], batch.action_mask[0], RNG)


@every_game
def test_a_reader_of_prompts_plays_with_no_unreadable_answer(game):
    policy = kaos_agents.from_text(reader, game)
    short = {"max_cycles": 40, "ticks_per_round": 3} if "kaos" in game else {}
    score = kaos_train.evaluate(policy, game, against="random", games=4, **short)[0]
    assert score.answers == {
        "reader": {"decisions": policy.decisions, "retried": 0, "unreadable": 0}
    }
    assert policy.decisions > 10


def test_it_asks_again_with_the_reason_and_plays_the_readable_answer():
    batch, prompts = started("kaos", num_players=2), []
    answers = iter(["offer 3 teddy", "accept only rival 1", "a", "b", "c"])
    policy = kaos_agents.from_text(lambda p: prompts.append(p) or next(answers), "kaos")
    assert ask(policy, batch).tolist() == [257, 0]
    assert (policy.decisions, policy.retried, policy.unreadable) == (2, 3, 1)
    assert ["could not be read" in prompt for prompt in prompts] == [0, 1, 0, 1, 1]
    assert "3 of motif 3 (teddy), but the hand holds" in prompts[1]
    assert "'b' names no action" in prompts[4]
    for prompt in prompts[:2]:
        assert prompt.startswith(kaos_env.describe_rules("kaos", num_players=2))
        assert kaos_env.describe_observation("kaos", batch.observation[0, 0]) in prompt


def test_a_seat_that_can_only_wait_is_not_asked():
    policy = kaos_agents.from_text(mute, "spin_race", retries=0)
    assert sorted(ask(policy, started("spin_race"))) == [0, 0, 0, 1]
    assert (policy.decisions, policy.retried, policy.unreadable) == (1, 0, 1)


def test_a_narrower_mask_is_kept_to():
    batch = started("kaos", num_players=2)
    batch.action_mask[0, :, 256] = 0
    policy = kaos_agents.from_text(lambda _: "accept everyone", "kaos")
    assert ask(policy, batch).tolist() == [0, 0]


@pytest.mark.parametrize(("game", "players"), [("super_kaos", 8), ("kaos", 8), ("spin_race", 6)])
def test_a_prompt_is_short_beside_the_rules(game, players):
    batch, prompts, rng = started(game, num_players=players), [], np.random.default_rng(0)
    long_reason = "offer " + "x" * 900
    policy = kaos_agents.from_text(lambda p: prompts.append(p) or long_reason, game, retries=1)
    for _ in range(40):
        ask(policy, batch)
        batch.step(legal(batch.action_mask, rng))
    assert max(map(len, prompts)) < len(kaos_env.describe_rules(game, num_players=players)) + 2000


def test_the_longest_position_leaves_out_some_of_the_reveal():
    batch, prompts = started("super_kaos", num_players=8, ticks_per_round=3), []
    batch.reset(seed=0, positions=[{"hands": [[1] * 8] * 8, "ticks_left": 1}])
    for action in 0, 257, 255:  # a reveal; each accepts one rival who does not accept it; a call
        batch.step(np.full((1, 8), action))
    ask(kaos_agents.from_text(lambda p: prompts.append(p) or "x" * 999, "super_kaos"), batch)
    assert max(map(len, prompts)) < len(kaos_env.describe_rules("super_kaos")) + 2000
    assert 4 <= prompts[0].count("last showed") < 7
    assert "Rival 7: progress" in prompts[0]


def test_the_prompt_has_the_rules_of_the_table():
    prompts = []
    policy = kaos_agents.from_text(lambda p: prompts.append(p) or "wait", "super_kaos")
    kaos_train.evaluate(policy, "super_kaos", against="random", games=1, max_cycles=1, push_steps=9)
    assert "push a rival back 9" in prompts[0]
    with pytest.raises(ValueError, match="was made for super_kaos_v0, not kaos_v0"):
        kaos_train.evaluate(policy, "kaos", games=1)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="'model' is not a function"):
        kaos_agents.from_text("model", "kaos")
    with pytest.raises(ValueError, match="retries is -1"):
        kaos_agents.from_text(mute, "kaos", retries=-1)
    with pytest.raises(ValueError, match="answered 3; it must return a str"):
        ask(kaos_agents.from_text(lambda _: 3, "kaos"), started("kaos"))


def test_an_evaluation_counts_each_match_and_each_side():
    player, rival = (kaos_agents.from_text(f, "kaos", retries=1) for f in (mute, reader))
    match = {"against": ["random", rival], "games": 3, "max_cycles": 4, **TINY_RULES}
    for _ in range(2):  # what the policy counted before is left out
        result = pickle.loads(pickle.dumps(kaos_train.evaluate(player, "kaos", **match)))
        own = {"decisions": 12, "retried": 12, "unreadable": 12}
        assert result[0].answers == {"mute": own}
        assert result[1].answers["mute"] == own
        assert result[1].answers["reader"] == {"decisions": 24, "retried": 0, "unreadable": 0}
    assert "mute gave no readable answer in 24 of 24 decisions" in str(result)
    assert "answers" not in kaos_train.evaluate("random", "kaos", games=1, max_cycles=1)[0]


def test_namesakes_are_counted_apart_and_one_policy_once():
    silent, fluent = (kaos_agents.from_text(lambda _, a=a: a, "kaos") for a in ("?", "wait"))
    match = {"games": 1, "max_cycles": 2, **TINY_RULES}
    text = str(kaos_train.evaluate("random", "kaos", against=[silent, fluent], **match))
    assert "<lambda> gave no readable answer in 4 of 4" in text
    assert "<lambda> (2) gave no readable answer in 0 of 4" in text
    text = str(kaos_train.tournament([silent, silent], "kaos", workers=1, **match))
    assert sum(map(int, re.findall(r"answer in (\d+) of", text))) == 12


def test_the_first_unreadable_decision_gives_a_warning_with_the_reason():
    with pytest.warns(UserWarning, match="'mute' gave no readable .* names no action") as caught:
        ask(kaos_agents.from_text(mute, "kaos"), started("kaos"))
    assert len(caught) == 1


def test_the_command_reports_the_count(scratch_folder):
    code = "import kaos_agents\npolicy = kaos_agents.from_text(lambda prompt: '?', 'kaos')\n"
    (scratch_folder / "my_silent_model.py").write_text(code)
    words = [
        "evaluate",
        "my_silent_model:policy",
        "--game",
        "kaos",
        "--against",
        "random",
        "--games",
        "2",
    ]
    words += ["--set", "game.max_cycles=3"]
    assert "no readable answer in 6 of 6 decisions" in printed(*words)
    assert as_json(*words)[0]["answers"]["my_silent_model:policy"]["unreadable"] == 6


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_tournament_counts_also_in_workers(workers):
    players = {"silent": kaos_agents.from_text(lambda _: "?", "kaos"), "random": "random"}
    match = {"games": 2, "max_cycles": 4, "workers": workers, **TINY_RULES}
    result = kaos_train.tournament(players, "kaos", **match)
    assert "silent gave no readable answer in 24 of 24 decisions" in str(result)


@pytest.mark.slow
@pytest.mark.usefixtures("small_suite")
def test_the_suite_counts():
    policy = kaos_agents.from_text(mute, "spin_race", retries=0)
    with pytest.warns(UserWarning, match="mute gave no readable answer"):
        result = kaos_train.suite(policy, "spin_race", quick=True, workers=1)
    assert f"in {policy.decisions:,} of {policy.decisions:,} decisions" in result.warnings[0]
