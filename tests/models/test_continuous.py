"""Chains in continuous time, from rates and from functions."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import steadygrad as sg

MOVES = {"repair": [[0, 0], [1, 0]], "fail": [[0, 1], [0, 0]]}


def machine(fail=1.0, repair=3.0, **named):
    return sg.MarkovChain.from_rates({"fail": fail, "repair": repair}, MOVES, [1, 0], **named)


def reward_per_time(rates, moves, rewards, event_rewards):
    flows = np.tensordot(rates, moves, 1)
    generator = flows - np.diag(flows.sum(axis=1))
    stationary = np.linalg.solve((generator + 1).T, np.ones(len(flows)))
    return stationary @ (rewards + (rates * event_rewards) @ moves.sum(axis=2))


def complex_step(function, point):
    return [function(point + 1e-30j * direction).imag * 1e30 for direction in np.eye(len(point))]


def test_availability_and_its_gradient_follow_the_order_of_the_rates():
    chain = machine()
    result = sg.exact(chain)
    assert result.average_reward == pytest.approx(3 / 4)
    assert result.gradient == pytest.approx([-3 / 16, 1 / 16])
    assert chain.tick_rate == pytest.approx(3.3)
    assert [chain.parameter_name(index) for index in range(2)] == ["fail", "repair"]


@given(st.integers(0, 10**6), st.integers(1, 5), st.booleans())
def test_event_rewards_with_shared_entries_self_loops_and_zero_rates(seed, size, zeros):
    rng = np.random.default_rng(seed)
    moves = rng.random((4, size, size)) * (rng.random((4, size, size)) < 0.5)
    moves[0] += np.roll(np.eye(size), 1, axis=1)
    rates = rng.uniform(0.1, 2, 4) * [1, 1, not zeros, not zeros]
    rewards, paid = rng.normal(size=size), rng.normal(size=4)
    named = [dict(zip("abcd", values, strict=True)) for values in (rates, moves, paid)]
    result = sg.exact(sg.MarkovChain.from_rates(named[0], named[1], rewards, named[2]))
    assert result.average_reward == pytest.approx(reward_per_time(rates, moves, rewards, paid))
    expected = complex_step(lambda point: reward_per_time(point, moves, rewards, paid), rates)
    assert_allclose(result.gradient, expected, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("generator", [False, True])
@pytest.mark.parametrize("per_move", [False, True])
def test_a_function_may_give_rates_or_a_generator(generator, per_move):
    def f(theta):
        fail, repair = theta
        rates = np.array([[-fail * generator, fail], [repair, -repair * generator]])
        return rates, [[0, 0], [-repair, 0]] if per_move else [1, -(repair**2)]

    def truth(theta):
        fail, repair = theta
        return ((not per_move) * repair - fail * repair**2) / (fail + repair)

    result = sg.exact(sg.MarkovChain.from_function(f, [1, 3], continuous=True))
    assert result.average_reward == pytest.approx(truth([1, 3]))
    assert_allclose(result.gradient, complex_step(truth, [1, 3]), rtol=1e-9)


def test_with_theta_rebuilds_the_chain_and_its_clock():
    chain = machine(state_names=["up", "down"])
    other = pickle.loads(pickle.dumps(chain)).with_theta([10, 30])
    assert sg.exact(other).gradient == pytest.approx([-3 / 160, 1 / 160])
    assert (other.tick_rate, other.state_names) == (pytest.approx(33), ("up", "down"))
    assert (chain.theta.tolist(), other.theta.tolist(), chain.bounds) == ([1, 3], [10, 30], (0, np.inf))


def test_the_gradient_of_a_discounted_chain_is_the_slope_along_with_theta():
    chain = machine(event_rewards={"repair": -2}).discounted(0.9).with_theta([1, 2.5])
    up, down = (sg.exact(chain.with_theta([1, 2.5 + step])).average_reward for step in (1e-5, -1e-5))
    assert sg.exact(chain).gradient[1] == pytest.approx((up - down) / 2e-5, rel=1e-7)
    direct = machine(repair=2.5, event_rewards={"repair": -2}, tick_rate=3.3).discounted(0.9)
    assert sg.exact(chain).average_reward == pytest.approx(sg.exact(direct).average_reward)
    with pytest.raises(sg.ModelError, match="tick_rate"):
        chain.with_theta([1, 4])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rates": {"fail": -1, "repair": 1}}, "'fail' is -1"),
        ({"rates": {"fail": np.nan, "repair": 1}}, r"rates\['fail'\]"),
        ({"rates": {"fail": 1}}, "moves has 'repair'"),
        ({"rates": [1, 2]}, "rates must be a dict"),
        ({"moves": {"fail": np.eye(2)}}, "rates has 'repair'"),
        ({"moves": MOVES | {"repair": np.eye(3)}}, r"moves\['repair'\] has shape"),
        ({"moves": MOVES | {"fail": [[-1, 1], [0, 0]]}}, r"moves\['fail'\]\[0, 0\] is -1"),
        ({"event_rewards": {"repiar": 1}}, "event_rewards has 'repiar'"),
        ({"rewards": np.eye(2)}, "event_rewards"),
        ({"tick_rate": 3}, "tick_rate above"),
    ],
)
def test_bad_rates_are_refused_by_name(changes, message):
    good = {"rates": {"fail": 1, "repair": 3}, "moves": MOVES, "rewards": [1, 0]}
    with pytest.raises(sg.ModelError, match=message):
        sg.MarkovChain.from_rates(**good | changes)


@pytest.mark.parametrize(
    ("rates", "message"), [([[-1, 3], [1, -3]], "transpose"), ([[0, -1], [1, 0]], r"\[0, 1\] is -1")]
)
def test_bad_generators_are_refused(rates, message):
    with pytest.raises(sg.ModelError, match=message):
        sg.MarkovChain.from_function(lambda theta: (theta * np.array(rates), [0, 1]), 1, continuous=True)
