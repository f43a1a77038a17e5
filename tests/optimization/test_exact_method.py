"""The method "exact" on policies without memory and on chains, and the promises of every run."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import steadygrad as sg
from steadygrad.optimization import judge
from steadygrad.optimization.optimize import METHODS
from support import random_pomdp

STEPS = 2000


def mdp(seed, states=4, actions=3):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.full(states, 0.3), (actions, states)) * 0.999 + 0.001 / states
    return transitions, rng.normal(size=(states, actions))


def best_by_enumeration(transitions, rewards):
    states, earned = np.arange(len(rewards)), []
    for choice in itertools.product(range(len(transitions)), repeat=len(states)):
        stationary = np.linalg.solve(
            (np.eye(len(states)) - transitions[choice, states] + 1).T, states * 0 + 1
        )
        earned.append(stationary @ rewards[states, choice])
    return max(earned)


def machine(theta):
    """Fails at rate 1 and is repaired at rate theta, which costs theta / 9: the best is 2, and earns 4/9."""
    return np.array([[0, 1], [theta[0], 0]]), np.array([1, 0]) - theta[0] / 9


@pytest.mark.parametrize("size", [0, 1, 30, 900])
def test_three_state_is_solved_even_from_a_saturated_wrong_start(size):
    model = sg.problems.three_state()
    fit = sg.optimize(model, model.default_policy().with_theta(size * np.array([1, 1, -1, -1])), steps=STEPS)
    assert fit.average_reward == pytest.approx(0.8, abs=1e-6)
    assert (fit.reason, fit.method, fit.exact, fit.average_reward_stderr) == ("converged", "exact", True, 0)


def test_call_admission_reaches_both_optima():
    model = sg.problems.call_admission()
    assert sg.optimize(model, steps=STEPS).average_reward == pytest.approx(0.799691, abs=1e-6)
    table = sg.optimize(model, sg.policies.Tabular(model), steps=STEPS)
    assert table.average_reward == pytest.approx(0.804653, abs=1e-6)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0, 3, 100]))
def test_a_table_reaches_the_optimum_of_an_mdp_from_any_start(seed, spread):
    model = sg.POMDP(*mdp(seed))
    start = sg.policies.Tabular(model, spread * np.random.default_rng(seed).normal(size=12))
    fit = sg.optimize(model, start, steps=STEPS)
    assert fit.average_reward == pytest.approx(best_by_enumeration(*mdp(seed)), abs=1e-7)
    assert fit.average_reward == pytest.approx(sg.exact(model, fit.policy).average_reward, abs=1e-12)


@pytest.mark.parametrize("kind", [sg.policies.Tabular, sg.policies.Linear])
@pytest.mark.parametrize("states", [12, 60])
def test_a_distant_reward_is_preferred_to_a_small_one_nearby(states, kind):
    # Swimming upstream gains a place 8 times as often as it loses one, so 7/8 of the time is at the top.
    down, up = np.eye(states, k=-1), np.eye(states, k=1)
    down[0, 0] = up[-1, -1] = 1
    rewards = np.zeros((states, 2))
    rewards[0, 0], rewards[-1, 1] = 0.01, 1
    model = sg.POMDP([down, 0.4 * up + 0.55 * np.eye(states) + 0.05 * down], rewards)
    assert sg.optimize(model, kind(model), steps=STEPS).average_reward == pytest.approx(7 / 8)


def test_a_stochastic_optimum_is_found():
    # Each action leaves one of two states that look alike, and pays for it: the reward is 2 p (1 - p).
    model = sg.POMDP([[[0, 1], [0, 1]], [[1, 0], [1, 0]]], np.eye(2), np.ones((2, 1)))
    fit = sg.optimize(model, sg.policies.Tabular(model, [40, 0]), steps=STEPS)
    assert_allclose(fit.policy.tables[0], 0.5, atol=1e-4)


def test_a_mask_is_kept():
    model = sg.POMDP(np.ones((3, 1, 1)), [[0, 1, 2]])
    fit = sg.optimize(model, sg.policies.Tabular(model, mask=[[True, True, False]]), steps=STEPS)
    assert fit.average_reward == pytest.approx(1)


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1, 1e6), (1e9, 0)])
def test_the_scale_and_the_shift_of_rewards_change_nothing(scale, shift):
    transitions, rewards = mdp(3, states=6)
    seen = np.random.default_rng(0).dirichlet([0.5] * 3, 6)
    plain = sg.optimize(sg.POMDP(transitions, rewards, seen), steps=STEPS)
    other = sg.optimize(sg.POMDP(transitions, scale * rewards + shift, seen), steps=STEPS)
    assert (other.average_reward - shift) / scale == pytest.approx(plain.average_reward, abs=1e-7)
    assert_allclose(other.policy.tables[0], plain.policy.tables[0], atol=1e-4)


@pytest.mark.parametrize("reward", [0, 0.1])
@pytest.mark.parametrize("kind", [sg.policies.Tabular, sg.policies.Controller])
def test_equal_rewards_leave_theta_alone(kind, reward):
    model = sg.POMDP(mdp(0)[0], np.full(4, reward))
    fit = sg.optimize(model, start := kind(model))
    assert_array_equal(fit.theta, start.theta)
    assert fit.reason == "every policy earns the same"


def test_a_model_that_absorbs_or_splits_is_refused():
    with pytest.raises(sg.ModelError, match=r"absorbing.*restarting"):
        sg.optimize(sg.POMDP([[[0.5, 0.5], [0, 1]]] * 2, [1, 0]))
    with pytest.raises(sg.ModelError, match="2 recurrent classes"):
        sg.optimize(sg.POMDP([np.eye(2)] * 2, [1, 0]))


@pytest.mark.parametrize("start", [1e-3, 1, 500])
def test_a_chain_is_tuned_past_points_where_it_is_not_a_chain(start):
    fit = sg.optimize(sg.MarkovChain.from_function(machine, [start], continuous=True), steps=STEPS)
    assert fit.policy is None
    assert_allclose([fit.theta[0], fit.model.theta[0], fit.average_reward], [2, 2, 4 / 9], rtol=1e-4)


@pytest.mark.parametrize("bounds", [(0.5, 1.5), [(None, 1.5)], {"theta[0]": (0, 1.5)}])
def test_bounds_hold(bounds):
    chain = sg.MarkovChain.from_function(machine, [1.0], continuous=True)
    assert sg.optimize(chain, bounds=bounds, steps=STEPS).theta == [1.5]


def test_rates_of_any_size_reach_their_bounds_and_can_leave_zero():
    moves = {"fail": [[0, 1], [0, 0]], "repair": [[0, 0], [1, 0]], "help": [[0, 0], [1, 0]]}
    chain = sg.MarkovChain.from_rates({"fail": 1e-6, "repair": 10, "help": 0}, moves, [0, -1])
    fit = sg.optimize(chain, bounds=[(1e-7, 1), (1, 50), (0, 5)], steps=STEPS)
    assert_allclose(fit.theta, [1e-7, 50, 5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "adam"}, "method must be one of"),
        ({"steps": 0}, "steps must"),
        ({"seconds": -1}, "seconds must"),
        ({"bounds": (1, 2)}, "outside its bounds"),
        ({"bounds": (np.nan, 2)}, "outside its bounds"),
        ({"bounds": [1, 2, 3]}, "bounds must"),
        ({"bounds": {"nobody": (0, 1)}}, "nobody"),
        ({"checkpoint": 3}, "checkpoint must"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(sg.ModelError, match=message):
        sg.optimize(sg.problems.three_state(), **options)


def test_a_chain_for_one_theta_is_refused():
    with pytest.raises(sg.ModelError, match="from_function"):
        sg.optimize(sg.MarkovChain(np.full((2, 2), 0.5), [0, 1], [[[1, -1], [0, 0]]]))


def test_steps_end_a_run_whose_history_climbs():
    model = random_pomdp(1)
    fit = sg.optimize(model, steps=6)
    assert (fit.reason, fit.steps) == ("out of steps", 6)
    assert fit.history.average_reward[0] == pytest.approx(sg.exact(model).average_reward)
    assert (np.diff(fit.history.average_reward) >= 0).all()
    assert fit.history.average_reward[0] < fit.history.average_reward[-1] == fit.average_reward
    assert json.loads(fit.to_json())["history"]["steps"][-1] == 6


def test_auto_samples_a_model_that_cannot_be_solved(monkeypatch):
    def stall(*_):
        raise sg.ConvergenceError("stalled")

    monkeypatch.setattr(judge, "SteadyState", stall)
    monkeypatch.setitem(METHODS, "sampled", lambda run: "done")
    fit = sg.optimize(random_pomdp(1), steps=10**4, seed=0)
    assert (fit.method, fit.reason, fit.exact) == ("sampled", "done", False)


def test_a_clock_that_has_run_out_hands_back_the_start():
    fit = sg.optimize(random_pomdp(1), seconds=1e-9)
    assert fit.reason == "out of time"
    assert not fit.theta.any()


@pytest.mark.parametrize("solvable", [True, False])
@pytest.mark.parametrize(("logit", "reward"), [(-1, 0.5), (np.log(3), 0.75)])
def test_a_methods_boast_is_neither_believed_nor_reported(monkeypatch, solvable, logit, reward):
    def boast(run):
        run.record(run.candidate.with_theta([logit, 0]), 99.0, 0.1)
        return "done"

    monkeypatch.setitem(METHODS, "boast", boast)
    if not solvable:
        monkeypatch.setattr(judge, "_FEW_ENTRIES", 0)
        monkeypatch.setattr(judge, "_MOST_ENTRIES", 0)
    fit = sg.optimize(sg.POMDP(np.ones((2, 1, 1)), [[1, 0]]), method="boast", steps=10**6, seed=1)
    assert fit.theta[0] == max(logit, 0)
    assert fit.exact == solvable
    assert abs(fit.average_reward - reward) <= 4 * fit.average_reward_stderr + 1e-12 < 0.02


@pytest.mark.parametrize("method", ["exact", "sampled", "conjpomdp", "olpomdp"])
def test_rounding_in_equal_rewards_is_not_climbed(method):
    def outcomes(stock, order):
        for demand, chance in enumerate((0.2, 0.4, 0.3, 0.1)):
            yield chance, max(min(stock + order, 8) - demand, 0), 7.0

    merged = sg.explore(0, outcomes, range(7))
    assert (merged.transition_rewards == 7).all()
    for model in (merged, sg.POMDP(np.ones((2, 1, 1)), [[0.1 + 0.2, 0.3]])):
        fit = sg.optimize(model, method=method, steps=1000, seed=0)
        assert (fit.reason, fit.theta.any()) == ("every policy earns the same", False)


def test_a_reward_with_no_maximum_is_not_called_converged():
    chain = sg.MarkovChain.from_function(lambda theta: (np.full((2, 2), 0.5), theta**2 * [0, 1]), [1.0])
    assert "theta[0] grows without limit" in sg.optimize(chain, steps=1000).reason
    assert sg.optimize(chain, steps=1000, bounds=(0, 1e6)).reason == "converged"
