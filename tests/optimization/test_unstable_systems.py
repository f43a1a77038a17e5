"""Simulators with unbounded states, which most policies let run away. Every seed must find its way."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are, solve_discrete_lyapunov

import steadygrad as sg

pytest.importorskip("numba")
pytestmark = pytest.mark.slow
SEEDS = range(4)


def fits(model):
    return [sg.optimize(model, steps=2e7, seed=seed) for seed in SEEDS]


@pytest.mark.parametrize("toppling", [0.0, 0.1])
def test_a_regulator_nears_the_riccati_optimum(toppling):
    def step(state, action, rng):
        place, speed = state
        cost = place**2 + speed**2 + 0.1 * action[0] ** 2
        return (place + 0.1 * speed, speed + toppling * place + 0.1 * (action[0] + rng.normal())), -cost

    motion, push = np.array([[1, 0.1], [toppling, 1]]), np.array([[0], [0.1]])
    least = 0.01 * solve_discrete_are(motion, push, np.eye(2), [[0.1]])[1, 1]
    for fit in fits(sg.Simulator(step, (0.0, 0.0), action_size=1)):
        gain, noise = fit.theta[None, :2], np.exp(2 * fit.theta[3])
        closed = motion + push @ gain
        assert np.abs(np.linalg.eigvals(closed)).max() < 1
        spread = solve_discrete_lyapunov(closed, (1 + noise) * push @ push.T)
        assert spread.trace() + 0.1 * ((gain @ spread @ gain.T).item() + noise) < 1.1 * least


def test_routing_learns_to_join_the_shorter_queue():
    """Routing by a coin leaves two M/M/1 queues at load 0.9, with 18 jobs."""

    def step(state, action, rng):
        left, right = state
        event = 3.8 * rng.random()
        if event < 1.8:
            left, right = left + 1 - action, right + action
        elif event < 2.8:
            left = max(left - 1, 0)
        else:
            right = max(right - 1, 0)
        return (left, right), -1.0 * (left + right)

    model = sg.Simulator(step, (0, 0), n_actions=2)
    for fit in fits(model):
        check = sg.estimate(model, fit.policy, steps=4e6, beta=0, chains=16, seed=0)
        assert -check.average_reward + 3 * check.average_reward_stderr < 13


def test_a_server_that_starts_too_slow_beats_every_constant_rate():
    def step(jobs, action, rng):
        rate, event = 1 / (1 + np.exp(-action[0])), 1.6 * rng.random()
        later = jobs + 1 if event < 0.6 else max(jobs - 1, 0) if event < 0.6 + rate else jobs
        return later, -(jobs + 20 * rate**2)

    rates = np.linspace(0.61, 1)
    constant = (0.6 / (rates - 0.6) + 20 * rates**2).min()
    for fit in fits(sg.Simulator(step, 0, action_size=1)):
        assert -fit.average_reward + 3 * fit.average_reward_stderr < constant
