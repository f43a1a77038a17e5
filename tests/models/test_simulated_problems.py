"""The native problems against their definitions, and the default estimator and its critic on them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadygrad as sg
from steadygrad.estimation.fixed import FixedBeta
from steadygrad.sampling.critic import fit_critic
from steadygrad.sampling.runs import Runner
from steadygrad.sampling.simulated import SimulatedSystem
from steadygrad.sampling.workers import Threads

LINEAR = sg.problems.linear_gaussian()


def closed_form(k, log_scale):
    """The average reward of linear_gaussian, and its gradient in (k, b, log sigma)."""
    spread, pole = np.exp(2 * log_scale), 0.7 + k
    variance, cost = (1 + spread) / (1 - pole**2), 1 + 0.1 * k**2
    in_k = cost * variance * 2 * pole / (1 - pole**2) + 0.2 * k * variance
    return -(cost * variance + 0.1 * spread), -np.array([in_k, 0, 2 * spread * (cost / (1 - pole**2) + 0.1)])


@pytest.mark.parametrize(("k", "log_scale"), [(0, 0), (0.2, -0.5)])
@pytest.mark.slow
def test_default_intervals_cover_the_closed_form(k, log_scale):
    policy, (reward, gradient) = sg.policies.Linear(LINEAR, [k, 0, log_scale]), closed_form(k, log_scale)
    results = [sg.estimate(LINEAR, policy, steps=1e5, seed=seed, threads=1) for seed in range(100)]
    errors = np.array([result.gradient - gradient for result in results])
    widths = np.array([result.interval()[1] - result.gradient for result in results])
    assert (np.abs(errors) <= widths).mean() >= 0.9
    assert (np.median(widths, axis=0) <= 4 * np.sqrt(np.square(errors).mean(axis=0))).all()
    assert np.mean([abs(r.average_reward - reward) <= 2.1 * r.average_reward_stderr for r in results]) >= 0.88
    assert {result.steps for result in results} == {100_000}


def test_a_critic_takes_the_bias_out_of_a_small_beta():
    policy, truth = LINEAR.default_policy(), closed_form(0, 0)[1]
    critic = fit_critic(SimulatedSystem(LINEAR, policy).survey(20_000, 16, seed=0), None)
    result = FixedBeta(SimulatedSystem(LINEAR, policy, critic), 0.5, True, False)(
        Runner(Threads(1), 1), 10**6
    )
    assert (np.abs(result.gradient - truth) < 4 * result.stderr + 0.01 * np.abs(truth)).all()
    # A caller's beta gets that beta's own limit, a geometric series.
    result = sg.estimate(LINEAR, steps=1e6, beta=0.5, seed=0)
    assert abs(result.gradient[2] + 0.2 + 1 / (1 - 0.5 * 0.49)) < 4 * result.stderr[2]


def test_a_critic_that_predicts_nothing_is_dropped():
    model = sg.Simulator(
        lambda state, action, rng: (rng.normal(size=3), rng.normal()), np.zeros(3), n_actions=2, compile=False
    )
    assert not fit_critic(
        SimulatedSystem(model, model.default_policy()).survey(1000, 4, seed=0), None
    ).has_values


def test_cart_pole_follows_gymnasium():
    theirs = pytest.importorskip("gymnasium").make("CartPole-v1").unwrapped
    path, fell = sg.simulate(sg.problems.cart_pole(), steps=2000, seed=0), True
    for state, action, reward, next_state in zip(
        path.states, path.actions, path.rewards, path.next_states, strict=True
    ):
        if fell:
            assert np.abs(state).max() <= 0.05
            theirs.reset(seed=0)
            theirs.state = state
        fell = theirs.step(int(action))[2]
        assert reward == -float(fell)
        assert fell or np.allclose(theirs.state, next_state, rtol=0, atol=1e-10)
    assert path.rewards.sum() < -50


def test_the_puck_obeys_its_forces_and_walls():
    path = sg.simulate(sg.problems.puck(), steps=6000, seed=0)
    place, speed, target = np.split(path.states, 3, axis=1)
    force, bounces = 10.0 * np.column_stack([path.actions % 2, path.actions // 2]) - 5, 0
    for _ in range(10):
        speed = speed + 0.01 * (force - 0.005 * np.linalg.norm(speed, axis=1, keepdims=True) * speed)
        place = place + 0.01 * speed
        beyond = place - np.clip(place, 1, 99)
        place, speed, bounces = (
            place - 1.9 * beyond,
            np.where(beyond, -0.9 * speed, speed),
            bounces + beyond.any(),
        )
    assert bounces > 0
    assert_allclose(path.rewards, -np.linalg.norm(target - place, axis=1))
    kept = np.isclose(np.hstack([place, speed, target]), path.next_states).all(axis=1)
    assert_array_equal(np.flatnonzero(~kept), np.arange(299, 6000, 300))


def test_criss_cross_under_a_priority_rule_has_the_textbook_queues():
    model = sg.problems.criss_cross(0.6, 1.5)
    first_class_first = sg.policies.Linear(model, [0, 0, 0, 50, 0, 0, 0, 0])
    result = sg.estimate(model, first_class_first, steps=2e7, beta=0, seed=0)
    # The first server is M/M/1 in all. So is class 1 alone, whose departures are then Poisson.
    assert abs(result.average_reward + 0.6 / 0.4 + 0.4 / 0.6) < 4 * result.average_reward_stderr < 0.03


def test_an_overloaded_criss_cross_is_refused():
    with pytest.raises(sg.ModelError, match="grow for ever"):
        sg.problems.criss_cross(0.9, 0.8)
