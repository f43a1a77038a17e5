"""The default estimator on simulators whose states recur."""

import numpy as np
import pytest

import calibration
import steadygrad as sg
from hard_models import built_in_problems
from support import assert_agrees

QUEUE = built_in_problems()["slow_queue"]


def queue_step(jobs, admit, rng):
    if rng.random() >= 0.48:
        return max(jobs - 1, 0), -0.1 * jobs
    joins = 1 if admit and jobs < 20 else 0
    return jobs + joins, 3 * joins - 0.1 * jobs


def test_a_queue_is_as_accurate_as_its_matrices():
    model, truth = (
        sg.Simulator(queue_step, start=0, n_actions=2, n_observations=21),
        calibration.Truth(*QUEUE),
    )
    policy = sg.policies.Tabular(model, QUEUE[1].theta)
    results = [sg.estimate(model, policy, steps=10**6, seed=seed) for seed in range(50)]
    assert {(result.method, result.steps) for result in results} == {("counts", 10**6)}
    assert "*" not in calibration.judge(results, truth, 10**6)
    assert calibration.relative_error(results, truth) < 0.06
    assert len({sg.estimate(model, policy, steps=4e7, seed=0, threads=n).to_json() for n in (1, 3)}) == 1


def test_random_rewards_durations_and_observations():
    def step(broken, repair, rng):
        if repair:
            return 0, rng.normal(-1, 1), rng.exponential(3.0)
        return (
            (1 if broken or rng.random() < 0.2 else 0),
            rng.normal(2.0 - 2 * broken, 1),
            rng.exponential(1.0),
        )

    def observe(broken, rng):
        return broken if rng.random() < 0.8 else 1 - broken

    def per_step(paid):
        moves = [[[0.8, 0.2], [0, 1]], [[1, 0], [1, 0]]]
        return sg.exact(sg.POMDP(moves, paid, [[0.8, 0.2], [0.2, 0.8]]))

    reward, time = per_step([[2, -1], [0, -1]]), per_step([[1, 3], [1, 3]])
    rate = reward.average_reward / time.average_reward
    truth = (reward.gradient - rate * time.gradient) / time.average_reward
    model = sg.Simulator(step, start=0, n_actions=2, n_observations=2, observe=observe)
    results = [sg.estimate(model, steps=10**5, seed=seed) for seed in range(100)]
    assert results[0].method == "counts"
    for values, stderrs, expected in [
        ([r.gradient for r in results], [r.stderr for r in results], truth),
        ([r.average_reward for r in results], [r.average_reward_stderr for r in results], rate),
    ]:
        np.testing.assert_array_less(np.abs(np.mean(values, axis=0) - expected), 0.4 * np.std(values, axis=0))
        assert np.mean(stderrs, axis=0) / np.std(values, axis=0) == pytest.approx(1.2, rel=0.25)


def test_states_that_never_recur_take_the_ladder():
    def step(level, action, rng):
        return rng.random() + action, level

    model = sg.Simulator(step, start=0.0, n_actions=2, n_observations=1, observe=lambda level: 0)
    result = sg.estimate(model, steps=10**5, seed=0)
    assert (result.method, result.steps) == ("ladder", 10**5)
    assert_agrees(result, sg.exact(sg.POMDP(np.ones((2, 1, 1)), [[0.5, 1.5]])))


def test_a_queue_that_grows_without_end_has_no_interval():
    def step(jobs, action, rng):
        return max(0, jobs + (1 if rng.random() < 0.51 else -1)), -jobs

    model = sg.Simulator(step, start=0, n_actions=2, n_observations=1, observe=lambda jobs: 0)
    assert np.isinf(sg.estimate(model, steps=10**6, seed=0).average_reward_stderr)
