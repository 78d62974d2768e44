"""Policies, lists and pools in the other seats, and the table that seats them."""

import numpy as np
import pytest

import kaos_env
from every_game import every_game, gym_env, legal, same, vector_env
from kaos_env._core import InnerBatch, make_game
from kaos_env._play import LEARNER, Pool, RandomPolicy, Table, sample_actions


class Lowest:
    """Plays the lowest legal action, and keeps what it is shown."""

    def __init__(self):
        self.seen = []

    def act(self, observation, action_mask, rng):
        assert isinstance(rng, np.random.Generator)
        assert action_mask[:, 1:].any(axis=1).all(), "a seat that can only wait was asked"
        self.seen += list(observation)
        return action_mask.argmax(axis=1)


def table_of(game, opponents, counts=(4,), games=3, learner_seats=1, **settings):
    batches = [
        InnerBatch(make_game(game, settings | {"num_players": n}), games, autoreset=False)
        for n in counts
    ]
    table = Table(batches, opponents, learner_seats)
    table.reset(0)
    return table


def advance(table, steps, seed=0):
    """Play on, restarting games as they end, and return the last rewards."""
    rng = np.random.default_rng(seed)
    for _ in range(steps):
        rewards = table.step(legal(table.action_mask(), rng).reshape(table.rows.shape))
        table.reset(where=table.ended)
    return rewards


def test_random_play_is_uniform_over_the_legal_actions():
    mask = np.tile(np.array([0, 1, 1, 0, 1, 0], np.int8), (6000, 1))
    counts = np.bincount(RandomPolicy().act(None, mask, np.random.default_rng(0)), minlength=6)
    assert counts == pytest.approx(2000 * mask[0].astype(int), rel=0.06)
    assert RandomPolicy().probabilities(None, mask[:1])[0] == pytest.approx(mask[0] / 3)


@every_game
@pytest.mark.parametrize("seat", [0, 2])
def test_a_list_fills_the_seats_clockwise_from_the_learner(game, seat):
    rivals = [Lowest() for _ in range(3)]
    env = gym_env(game, num_players=4, opponents=rivals)
    _, info = env.reset(seed=0, options={"seat": seat})
    for _ in range(3):
        *_, info = env.step(info["action_mask"].argmax())

    batch, shown = kaos_env.make_batch(game, num_players=4), [[] for _ in range(4)]
    batch.reset(seed=0)
    while len(shown[seat]) < 3 or not batch.deciding[0, seat]:
        for other in np.flatnonzero(batch.deciding[0]):
            shown[other].append(batch.observation[0, other].copy())
        batch.step(batch.action_mask.argmax(axis=2))
    assert all(rival.seen for rival in rivals)
    assert same([rival.seen for rival in rivals], [shown[(seat + k) % 4] for k in (1, 2, 3)])


@pytest.mark.parametrize(
    ("opponents", "message"),
    [
        ([Lowest()] * 2, "lists 2 policies, but a game with 6 players needs 5"),
        ([], "lists 0 policies"),
        ("tmed", "unknown .* policy 'tmed'"),
        (Lowest, "is not a policy"),
        ([Lowest()] * 4 + [None], "None is not a policy"),
    ],
)
def test_what_is_no_opponents_is_refused_at_once(opponents, message):
    with pytest.raises(ValueError, match=message):
        gym_env("kaos_v0", opponents=opponents)


def test_a_pool_is_drawn_from_by_weight_for_each_seat_in_each_game():
    table = table_of("kaos", Pool([Lowest(), Lowest(), Lowest()], [3, 1, 0]), games=2000)
    drawn = table.seated[table.seated != LEARNER].reshape(2000, 3)
    assert drawn.max() == 1
    binomial = np.array([27, 27, 9, 1]) / 64
    assert np.bincount(drawn.sum(axis=1)) / 2000 == pytest.approx(binomial, abs=0.03)
    table.reset()
    assert not same(drawn, table.seated[table.seated != LEARNER].reshape(2000, 3))


def test_a_pool_can_fill_a_whole_table_with_one_draw():
    drawn = Pool([Lowest(), Lowest()], same_table=1).draw(50, 5, np.random.default_rng(0))
    assert set(drawn.sum(axis=1)) == {0, 5}


@every_game
@pytest.mark.parametrize("count", [None, 4])
def test_a_policy_that_is_added_to_a_pool_plays_from_the_next_game_on(game, count):
    pool, late = Pool([RandomPolicy()]), Lowest()
    env = vector_env(game, count, opponents=pool) if count else gym_env(game, opponents=pool)
    for added in False, True:
        _, info = env.reset(seed=0)
        if not added:
            pool.add(late, weight=100)
        for _ in range(3):
            *_, info = env.step(info["action_mask"].argmax(axis=-1))
        assert bool(late.seen) == added


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, np.nan], [1, np.inf], ["a", "b"]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="a non-negative number for each of the 2 policies"):
        Pool([Lowest(), Lowest()], weights)


def test_a_pool_holds_only_policies_and_survives_a_bad_addition():
    for policies, message in (
        ([], "empty"),
        (Lowest(), "must be a list"),
        ("timed", "must be a list"),
    ):
        with pytest.raises(ValueError, match=message):
            Pool(policies)
    pool = Pool([Lowest()])
    for policy, weight, message in (
        (print, 1, "is not a policy"),
        (Lowest(), -1, "non-negative number"),
    ):
        with pytest.raises(ValueError, match=message):
            pool.add(policy, weight)
    assert (len(pool), pool.weights) == (1, (1,))


def test_a_seated_policy_that_left_the_pool_is_missed():
    table = table_of("kaos", Pool([Lowest(), Lowest()], [0, 1]))
    table.pool.policies.pop()
    with pytest.raises(ValueError, match="that is not in the pool"):
        advance(table, 1)


MEMORIES = {
    "array": (lambda a: a, lambda m: m),
    "list": (lambda a: a.tolist(), np.array),
    "tuple": (lambda a: (a, np.zeros((len(a), 3))), lambda m: m[0]),
    "nested lists": (lambda a: ([a, a], [[a], [a]]), lambda m: m[1][1][0]),
    "rows of numbers": (lambda a: a[:, None].tolist(), lambda m: np.array(m)[:, 0]),
    "dict": (lambda a: {"layers": [a[:, None]]}, lambda m: m["layers"][0][:, 0]),
    "objects": (
        lambda a: [{"count": n} if n else {} for n in a],
        lambda m: np.array([row.get("count", 0) for row in m]),
    ),
}


class Counter(Lowest):
    """Remembers how often each seat has acted, in steps of a half."""

    def __init__(self, kind):
        self.pack, self.unpack = MEMORIES[kind]
        self.counts = []

    def initial_state(self, n):
        return self.pack(np.zeros(n, int))

    def act(self, observation, action_mask, rng, state):
        self.counts += self.unpack(state).tolist()
        return action_mask.argmax(axis=1), self.pack(self.unpack(state) + 0.5)


@every_game
@pytest.mark.parametrize("kind", MEMORIES)
def test_a_recurrent_policy_has_a_memory_for_each_seat_that_starts_afresh_with_each_game(
    game, kind
):
    policy, expected = Counter(kind), []
    batch = InnerBatch(make_game(game, {"num_players": 4, "max_cycles": 9}), 3, autoreset=False)
    table, acted = Table([batch], policy), np.zeros((3, 4))

    def count(index):
        """After each step: the seats that had to decide have acted once more."""
        if batch.records["step_count"][index] == 0:
            acted[index] = 0
        else:
            expected.extend(acted[index, asked[index]])
            acted[index, asked[index]] += 0.5
        asked[index] = batch.deciding[index] & (table.seated.reshape(3, 4)[index] != LEARNER)

    asked = np.zeros((3, 4), bool)
    table.watchers = {index: lambda *_, index=index: count(index) for index in range(3)}
    table.reset(0)
    advance(table, 2)
    table.reset(where=np.array([False, True, False]))
    advance(table, 20)
    assert policy.counts == expected
    assert max(expected) >= 1


class Faulty:
    name = "my bot"

    def __init__(self, answer, state=None):
        self.act = lambda observation, mask, *_: answer(mask)
        if state:
            self.initial_state = state


def cheat(mask):
    masked = mask.argmin(axis=1)
    mask[:] = 1
    return masked


@every_game
@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (Faulty(lambda mask: 0), r"the shape must be \(\d,\)"),
        (Faulty(lambda mask: None), "returned None"),
        (Faulty(lambda mask: mask), "the shape must be"),
        (Faulty(lambda mask: (mask.argmax(1), None)), "the shape must be"),
        (Faulty(lambda mask: np.full(len(mask), np.nan)), "returned NaN"),
        (Faulty(lambda mask: mask.argmax(1) + 0.5), "actions must be integers"),
        (
            Faulty(lambda mask: np.full(len(mask), -1)),
            "returned action -1; actions must be from 0 to",
        ),
        (Faulty(lambda mask: mask.argmin(1)), "returned the masked action"),
        (Faulty(cheat), "returned the masked action"),
        (Faulty(lambda mask: mask.argmax(1), np.zeros), r"must return \(actions, state\)"),
        (
            Faulty(lambda mask: 0, lambda n: np.zeros(n + 1)),
            "from initial_state; the first axis must",
        ),
        (Faulty(lambda mask: (mask.argmax(1), 0), np.zeros), "does not match its initial_state"),
        (Faulty(lambda mask: (mask.argmax(1), mask), np.zeros), "does not match its initial_state"),
        (
            Faulty(lambda mask: (mask.argmax(1), {}), lambda n: {"h": np.zeros(n)}),
            "does not match its initial_state",
        ),
    ],
)
def test_a_faulty_policy_is_named(game, policy, message):
    with pytest.raises(ValueError, match=f"^the policy 'my bot' .*{message}"):
        advance(table_of(game, policy, games=1), 3)


@every_game
def test_a_policy_that_writes_into_its_arguments_harms_nothing(game):
    class Vandal:
        def act(self, observation, action_mask, rng):
            actions = action_mask.argmax(axis=1)
            observation[:], action_mask[:] = 9, 0
            return actions.tolist()

    tables = table_of(game, Vandal()), table_of(game, Lowest())
    for table in tables:
        advance(table, 5)
    assert same(*(table.batches[0].observation for table in tables))


@pytest.mark.slow
@every_game
def test_a_table_spans_player_counts_and_gives_each_learner_its_own_reward(game):
    table = table_of(game, None, (4, 6), games=2, learner_seats=2, illegal_actions="raise")
    rng, totals = np.random.default_rng(0), 0
    assert (table.seats[:, 0] != table.seats[:, 1]).all()
    while not table.ended.all():
        for number in range(4):
            batch, index = table.locate(number)
            own = batch.observation[index, table.seats[number]]
            assert same(table.observation()[2 * number : 2 * number + 2], own)
            assert table.ended[number] or batch.deciding[index, table.seats[number]].any()
        totals += table.step(legal(table.action_mask(), rng).reshape(4, 2))
    won = table.seats == table.field("winner")[:, None]
    assert same(totals, np.where(won, 1, -1 / (table.players[:, None] - 1)))


@pytest.mark.slow
@every_game
def test_a_table_resumes_from_its_state_dict(game):
    def make():
        pool = Pool([Lowest(), RandomPolicy()])
        return table_of(game, pool, (4, 5), max_cycles=17, progress_reward=1.0)

    table, loaded = make(), make()
    advance(table, 25)
    loaded.load_state_dict(table.state_dict())
    loaded.rng.bit_generator.state = table.rng.bit_generator.state
    assert same(advance(loaded, 25), advance(table, 25))
    assert same(loaded.state_dict(), table.state_dict())


@pytest.mark.parametrize("width", [1, 7, 8, 10, 16, 279])
def test_a_draw_from_a_mask_is_the_draw_from_its_weights(width):
    masks = (np.random.default_rng(0).random((500, width)) < 0.3).astype(np.int8)
    masks[:, -1] |= ~masks.any(axis=1)
    whole, real = (
        sample_actions(m, np.random.default_rng(1)) for m in (masks, masks.astype(float))
    )
    assert (whole == real).all()
    assert set(whole) <= set(range(width))
    assert masks[np.arange(500), whole].all()
