import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import steadygrad as sg

METHODS = ["exact", "sampled", "conjpomdp", "olpomdp"]


@pytest.mark.parametrize("method", METHODS)
def test_a_callback_sees_the_learning_curve_and_changes_nothing(method):
    options, seen = {"method": method, "steps": 1e5, "seed": 0}, []
    fit = sg.optimize(sg.problems.three_state(), callback=lambda *point: seen.append(point), **options)
    np.testing.assert_array_equal(fit.theta, sg.optimize(sg.problems.three_state(), **options).theta)
    np.testing.assert_array_equal([reward for _, reward in seen], fit.history.average_reward[1:-1])


@pytest.mark.parametrize("method", METHODS)
def test_a_callback_stops_the_run_at_its_policy(method):
    seen = []

    def good_enough(policy, reward):
        seen.append(policy)
        return reward > 0.6

    fit = sg.optimize(sg.problems.three_state(), method=method, seed=0, callback=good_enough)
    assert fit.reason == "stopped by the callback"
    assert fit.policy is seen[-1]


def test_a_stopped_run_spends_a_tenth_of_its_budget_on_the_verdict():
    fit = sg.optimize(sg.problems.cart_pole(), steps=1e5, seed=0, callback=lambda policy, reward: True)
    assert fit.steps - fit.history.steps[-2] <= 1e4


def test_a_callback_s_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        sg.optimize(sg.problems.three_state(), callback=lambda policy, reward: 1 / 0)


def test_blas_has_one_thread_until_the_outermost_search_ends():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if "scipy" in pool["prefix"]}

    def search_within(policy, reward):
        sg.optimize(sg.problems.three_state())
        seen.append(threads())
        return True

    seen, model = [], sg.problems.three_state()
    sg.optimize(model)
    with threadpool_limits(2):
        sg.optimize(model, callback=search_within)
        assert (seen, threads()) == ([{1}], {2})
