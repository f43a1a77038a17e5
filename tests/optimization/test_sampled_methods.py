"""The methods that climb by simulation. Every run is bounded by steps."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import steadygrad as sg
from steadygrad.optimization.sampled.bearing import Bearing
from steadygrad.optimization.sampled.conjpomdp import gsearch
from steadygrad.optimization.sampled.geometry import Metric

METHODS = ["sampled", "conjpomdp", "olpomdp"]
BATCH_METHODS = METHODS[:2]


def two_rooms(scale=1.0, shift=0.0):
    """Action 1 pays 0.2 in the first room; action 0 leads to the second, which pays 1. The best is 2/3."""
    transitions = [[[0, 1], [0.5, 0.5]], [[1, 0], [1, 0]]]
    return sg.POMDP(transitions, scale * np.array([[0, 0.2], [1, 1]]) + shift)


def machine(theta):
    """Earns r / (1 + r) - r / 9, which is greatest at r = 2."""
    return np.array([[0, 1], [theta[0], 0]]), np.array([1, 0]) - theta[0] / 9


@pytest.mark.parametrize("method", METHODS)
def test_three_state_reaches_its_optimum(method):
    fit = sg.optimize(sg.problems.three_state(), method=method, steps=3e6, seed=0)
    assert fit.exact
    assert fit.average_reward > 0.799
    assert fit.steps <= 3e6


def test_call_admission_looks_far_enough_ahead():
    model = sg.problems.call_admission()
    assert sg.optimize(model, method="sampled", steps=3e7, seed=0).average_reward > 0.799
    table = sg.policies.Tabular(model)
    assert sg.optimize(model, table, method="sampled", steps=5e7, seed=0).average_reward > 0.804


@pytest.mark.parametrize("seed", range(6))
def test_a_threshold_does_not_drift_to_where_its_action_is_never_tried(seed):
    """Refusing every cheap call is a plateau at 0.76, and accepting every call earns 0.7845."""
    fit = sg.optimize(sg.problems.call_admission(), method="sampled", steps=1e6, seed=seed)
    assert fit.average_reward > 0.79


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e6)])
def test_the_scale_and_shift_of_rewards_change_nothing(method, scale, shift):
    plain, other = (
        sg.optimize(model, method=method, steps=3e4, seed=1)
        for model in (two_rooms(), two_rooms(scale, shift))
    )
    assert plain.average_reward > 0.62
    np.testing.assert_allclose(other.theta, plain.theta, atol=1e-4)


@pytest.mark.parametrize("method", BATCH_METHODS)
@pytest.mark.parametrize("model", [sg.problems.call_admission, sg.problems.criss_cross])
def test_workers_change_no_bit(method, model):
    def theta(**workers):
        fit = sg.optimize(model(), method=method, steps=5e6, seed=2, **workers)
        return [*fit.theta, *fit.history.average_reward]

    with ThreadPoolExecutor(2) as executor:
        assert theta(threads=1) == theta(threads=3) == theta(executor=executor)


@pytest.mark.parametrize("method", METHODS)
def test_a_run_resumes_from_its_checkpoint(method, tmp_path):
    options = {"method": method, "steps": 2e4, "seed": 0, "checkpoint": tmp_path / "run.npz"}
    first, second = (sg.optimize(sg.problems.three_state(), **options) for _ in range(2))
    assert second.steps > 3e4
    assert second.average_reward > first.average_reward
    np.testing.assert_array_equal(second.history.steps[: len(first.history)], first.history.steps)


@pytest.mark.parametrize("method", METHODS)
def test_bounds_hold(method):
    fit = sg.optimize(two_rooms(), method=method, steps=3e5, seed=0, bounds=(-1, 1))
    np.testing.assert_allclose(fit.theta, [1, -1, 1, -1], atol=0.15)
    assert np.abs(fit.theta).max() <= 1


@pytest.mark.parametrize("method", BATCH_METHODS)
@pytest.mark.parametrize("start", [0.2, 8.0])
def test_a_chain_finds_its_best_rate(method, start):
    chain = sg.MarkovChain.from_function(machine, [start], continuous=True)
    assert sg.optimize(chain, method=method, steps=2e6, seed=0).theta[0] == pytest.approx(2, abs=0.15)


def test_a_parameter_that_acts_on_rewards_alone():
    def priced(theta):
        return np.full((2, 2), 0.5), np.full(2, -((theta[0] - 3) ** 2))

    fit = sg.optimize(sg.MarkovChain.from_function(priced, [0.0]), method="sampled", steps=1e6, seed=0)
    assert fit.theta[0] == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("method", BATCH_METHODS)
def test_a_controller_learns_to_alternate(method):
    """Two states that look alike, each left by its own action. With no memory the best is 1/2."""
    transitions = [[[0, 1], [0, 1]], [[1, 0], [1, 0]]]
    model = sg.POMDP(transitions, np.eye(2), observations=np.ones((2, 1)))
    fit = sg.optimize(model, sg.policies.Controller(model, nodes=4), method=method, steps=2e6, seed=0)
    assert fit.average_reward > 0.98


def test_a_rare_reward_is_found():
    """Twelve right choices in a row pay 1: once in about 8,000 steps at the start, and in 12 at best."""
    onward, back = np.roll(np.eye(12), 1, axis=1), np.eye(12)[[0] * 12]
    rewards = np.zeros((12, 2))
    rewards[-1, 0] = 1
    fit = sg.optimize(sg.POMDP([onward, back], rewards), method="sampled", steps=2e6, seed=0)
    assert fit.average_reward > 0.99 / 12


@pytest.mark.parametrize("decay", [0.7, 1.05, 1.5])
def test_a_linear_system_is_tamed_even_from_an_unstable_start(decay):
    k, _, log_scale = sg.optimize(sg.problems.linear_gaussian(decay=decay), steps=2e6, seed=0).theta

    def cost(gain, noise):
        return (1 + noise) / (1 - (decay + gain) ** 2) * (1 + 0.1 * gain**2) + 0.1 * noise

    assert abs(decay + k) < 1
    assert cost(k, np.exp(2 * log_scale)) < 1.03 * cost(np.linspace(-decay, 0.9 - decay), 0).min()


def test_cart_pole_stops_once_it_no_longer_falls():
    fits = [sg.optimize(sg.problems.cart_pole(), steps=3e6, seed=seed) for seed in range(5)]
    assert np.median([fit.average_reward for fit in fits]) > -1e-4
    assert sum(fit.reason == "converged" for fit in fits) >= 3


def test_a_parameter_that_is_all_noise_stays_while_another_is_clear():
    gradients = np.column_stack([1 + 0.1 * np.tile([1, -1], 4), 0.2 + np.tile([1, 1, -1, -1], 2)])
    bearing = Bearing(gradients, gradients, 0.9, 0.0, np.ones(2, bool))
    np.testing.assert_allclose(bearing.direction(Metric(np.zeros((0, 2)), np.ones(2))), [1, 0])


def test_a_modest_gain_is_not_lost_to_the_noise_of_the_last_runs():
    """The better action adds 0.05 to rewards whose noise is 5. The last runs alone could not tell."""

    def step(state, action, rng):
        return state, 0.05 * action + 5 * rng.normal()

    model = sg.Simulator(step, 0, n_actions=2, n_observations=1)
    options = {"steps": 3e5, "bounds": [(-9, 0), (0.5, 9)]}
    start = sg.policies.Tabular(model, [0, 0.5])
    thetas = [sg.optimize(model, start, seed=seed, **options).theta for seed in range(12)]
    assert sum(theta[1] - theta[0] > 0.5 for theta in thetas) >= 11


def test_a_last_run_too_short_to_leave_the_start_claims_no_certainty():
    """Nothing is paid in the first 300 steps of every 400."""

    def step(age, action, rng):
        return (age + 1) % 400, float(age >= 300) * (1 + action)

    model = sg.Simulator(step, 0, n_actions=2, n_observations=1, observe=lambda age: 0)
    assert sg.optimize(model, steps=2000, seed=0).average_reward_stderr == np.inf


def test_orders_in_the_hundreds_need_no_scaling():
    """The newsvendor's least cost is (1 + 9) x 20 x the normal density at its 90% point."""

    def step(stock, order, rng):
        left = stock + max(order[0], 0.0) - rng.normal(100, 20)
        return max(left, 0.0), -max(left, -9 * left)

    least = 200 * norm.pdf(norm.ppf(0.9))
    fit = sg.optimize(sg.Simulator(step, 0.0, action_size=1), steps=5e6, seed=0)
    assert -fit.average_reward + 3 * fit.average_reward_stderr < 1.03 * least


def test_a_time_limit_does_not_drown_the_gradient():
    """An episode of 200 steps earns 20,000 whatever happens, and up to 200 more."""

    def step(age, action, rng):
        return (age + 1) % 200, 100 + action + rng.normal(), float(age == 199)

    model = sg.Simulator(step, 0, n_actions=2, n_observations=1, observe=lambda age: 0)
    for seed in range(3):
        fit = sg.optimize(model, steps=2e5, seed=seed)
        assert fit.policy.tables[0][0, 1] > 0.99


@pytest.mark.slow
def test_gymnasium_pendulum_swings_up():
    """Doing nothing returns about -1,200."""
    pytest.importorskip("gymnasium")
    model = sg.from_gymnasium("Pendulum-v1")
    fit = sg.optimize(model, sg.policies.MLP(model, (32,), seed=0), steps=8e5, seed=0)
    assert fit.average_reward > -400


def test_gymnasium_cart_pole_is_solved():
    pytest.importorskip("gymnasium")
    assert 475 < sg.optimize(sg.from_gymnasium("CartPole-v1"), steps=1e6, seed=0).average_reward <= 500


def test_a_task_that_never_ends_names_the_other_objective():
    pytest.importorskip("gymnasium")
    with pytest.raises(sg.ModelError, match='objective="average"'):
        sg.optimize(sg.from_gymnasium("Pendulum-v1", max_episode_steps=-1), steps=3000, seed=0)


def test_a_network_steers_the_puck():
    assert sg.optimize(sg.problems.puck(), steps=1e7, seed=0).average_reward > -8


def test_criss_cross_beats_the_best_threshold_rule():
    model = sg.problems.criss_cross(0.6, 1)
    check = sg.estimate(model, sg.optimize(model, steps=5e7, seed=0).policy, steps=2e7, beta=0, seed=1)
    assert -check.average_reward + 3 * check.average_reward_stderr < 2.895


@pytest.mark.parametrize("method", METHODS)
def test_equal_rewards_leave_theta_alone(method):
    constant = sg.Simulator(
        lambda state, action, rng: (state, 0.1), 0, n_actions=2, n_observations=1, compile=False
    )
    assert not sg.optimize(constant, method=method, steps=5000, seed=0).theta.any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("steps", [1, 100, 1000])
def test_a_tiny_budget_is_kept(method, steps):
    fit = sg.optimize(two_rooms(), method=method, steps=steps, seed=0)
    assert fit.steps <= steps
    assert fit.reason == "out of steps"


def test_olpomdp_names_another_method_where_it_cannot_apply():
    model = sg.problems.call_admission()
    chain = sg.MarkovChain.from_function(machine, [1.0], continuous=True)
    for pair in [(model,), (model, sg.policies.Controller(model)), (chain,)]:
        with pytest.raises(sg.ModelError, match='"sampled"'):
            sg.optimize(*pair, method="olpomdp", steps=1000)


@given(st.floats(0.02, 3.9))
def test_gsearch_finds_the_top_of_a_parabola(top):
    assert gsearch(lambda size: top - size) == pytest.approx(top)


def test_gsearch_caps_its_doubling():
    assert gsearch(lambda size: 1.0) == 4


@settings(max_examples=20)
@given(st.integers(0, 9), st.integers(0, 100))
def test_the_natural_gradient_inverts_the_metric(rows, seed):
    rng = np.random.default_rng(seed)
    metric, gradients = Metric(rng.normal(size=(rows, 5)), rng.uniform(0.1, 1, 5)), rng.normal(size=(2, 5))
    matrix = metric.rows.T @ metric.rows + np.diag(metric.diagonal)
    np.testing.assert_allclose(metric.solve(gradients, np.ones(5, bool)) @ matrix, gradients, atol=1e-10)


@pytest.mark.parametrize("steps", [1, 7, 150, 1000, 3000])
def test_a_tiny_budget_holds_the_fresh_runs_too(steps):
    assert sg.optimize(sg.problems.linear_gaussian(), steps=steps, seed=0).steps <= steps


def test_a_reward_that_varies_by_rounding_alone_has_a_finite_error():
    def step(side, action, rng):
        return int(rng.random() < 0.5), 2.0, 0.2

    model = sg.Simulator(step, 0, n_actions=2, n_observations=2, compile=False)
    fit = sg.optimize(model, steps=3e4, seed=0)
    assert fit.average_reward == pytest.approx(10)
    assert fit.average_reward_stderr < 1e-10
