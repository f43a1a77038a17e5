import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import steadygrad as sg


@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 3))
def test_exploring_a_table_gives_that_table(seed, size, count):
    rng = np.random.default_rng(seed)
    chances, rewards = rng.dirichlet(np.ones(size), (count, size)), rng.normal(size=(count, size, size))

    def outcomes(state, action):
        for target in range(size):
            chance, reward = chances[action, state, target], rewards[action, state, target]
            yield 0.25 * chance, target, reward + 3
            yield 0.75 * chance, target, reward - 1
        yield 0, "never", 0

    model = sg.explore(0, outcomes, count)
    assert_allclose(model.transition_rows.toarray(), chances.reshape(-1, size))
    assert_allclose(model.transition_rewards, rewards.ravel(), atol=1e-14)


def walk(state, action):
    return [(1, ((state[0] + action) % 3,), 0)]


def test_names_and_values_come_from_the_states():
    model = pickle.loads(pickle.dumps(sg.explore((2,), walk, [1, -1], lambda state: state[0] > 0)))
    assert model.states == ((0,), (1,), (2,))
    assert model.state_names == ("(0,)", "(1,)", "(2,)")
    assert (model.action_names, model.observation_names) == (("1", "-1"), ("False", "True"))
    assert_array_equal(model.observation_rows.toarray(), [[1, 0], [0, 1], [0, 1]])
    assert_array_equal(model.start, [0, 0, 1])


def test_observations_can_be_given_an_order():
    model = sg.explore((2,), walk, [1], lambda state: state[0], observations=[7, 2])
    assert model.observations == (7, 2, 0, 1)
    assert_array_equal(model.observation_rows.toarray(), np.eye(4)[[2, 3, 1]])


@pytest.mark.parametrize("continuous", [False, True])
def test_whole_numbers_are_their_own_indices_however_they_are_met(continuous):
    def outcomes(stock, order):  # each state is left at a rate of its own, so its share is 1 / that rate
        leaving = 1 / (1 + stock)
        return (leaving, (stock + 3) % 5, 0), (1 - leaving, stock, 0)

    model = sg.explore(2, outcomes, 1, lambda stock: 4 - stock, continuous)
    assert model.states == model.observations == (0, 1, 2, 3, 4)
    assert_array_equal(model.observation_rows.toarray(), np.eye(5)[::-1])
    assert_allclose(sg.exact(model).stationary, np.arange(1, 6) / 15)


@pytest.mark.parametrize("cycle", [("low", "mid", "high"), (3, None, 1), (2, "off", (0, 1))])
def test_text_and_mixed_values_keep_the_order_in_which_they_are_met(cycle):
    model = sg.explore(cycle[0], lambda state, _: [(1, cycle[cycle.index(state) - 2], 0)], 1)
    assert model.states == model.observations == cycle


def test_continuous_time_gives_the_reward_per_unit_time():
    def outcomes(state, action):
        if state == "up":
            return [(1, "down", -5), (100, "up", 0.1)]
        return [({"slow": 2, "fast": 6}[action], "up", 0)]

    def cost(state, action):
        return -3 if (state, action) == ("down", "fast") else 0

    model = sg.explore("up", outcomes, ["slow", "fast"], continuous=True, reward_rate=cost)
    assert model.tick_rate == pytest.approx(6.6)
    # The uniform policy repairs at rate 4, so the machine is up 4/5 of the time.
    assert sg.exact(model).average_reward == pytest.approx(0.8 * (10 - 5) - 0.2 * 1.5)


def test_a_state_with_no_events_stays_put_in_continuous_time():
    model = sg.explore(0, lambda state, action: [], 1, continuous=True, reward_rate=lambda *_: 2)
    assert sg.exact(model).average_reward == 2


def test_max_states_is_the_most_that_is_accepted():
    assert sg.explore((0,), walk, [1], max_states=3).n_states == 3
    with pytest.raises(sg.ModelError, match=r"max_states = 2 .*\(2,\)"):
        sg.explore((0,), walk, [1], max_states=2)


@pytest.mark.parametrize(
    "events",
    [[(1, "a")], [(-1, "a", 0)], [(np.nan, "a", 0)], [(1, "a", np.inf)], [(1, [], 0)], [("a", 1, 0)], None],
)
def test_bad_outcomes_are_refused_by_state_and_action(events):
    with pytest.raises(sg.ModelError, match=r"outcomes\('a', 'go'\)"):
        sg.explore("a", lambda state, action: events, ["go"])


@pytest.mark.parametrize("events", [[(0.5, "a", 0)], []])
def test_probabilities_must_sum_to_one(events):
    with pytest.raises(sg.ModelError, match=r"'a'.*'stop'.* sum to 0"):
        sg.explore("a", lambda state, action: events if action == "stop" else [(1, "a", 0)], ["go", "stop"])


@pytest.mark.parametrize(("events", "remedy"), [([], "nothing happens"), ([(3, "a", 0)], "continuous=True")])
def test_the_usual_slips_get_their_remedy(events, remedy):
    with pytest.raises(sg.ModelError, match=rf"outcomes\('a', 'stop'\).*{remedy}"):
        sg.explore("a", lambda state, action: events if action == "stop" else [(1, "a", 0)], ["go", "stop"])
