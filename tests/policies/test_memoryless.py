import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax

import steadygrad as sg
from steadygrad.policies import FromFunction, Linear, Tabular

SPACES = sg.Spaces(3, 2, observation_names=("low", "mid", "high"))
MASK = np.array([[True, True], [False, True], [True, True]])
FEATURES = np.array([[1.0, 2], [3, -1], [0, 0.5]])
BARRED = np.where(MASK, 0, -np.inf)


def curved(theta):
    return np.sin(np.outer(FEATURES @ theta, [1, 2])) + BARRED


CASES = {
    "table": (Tabular(SPACES, mask=MASK), lambda theta: theta.reshape(3, 2) + BARRED),
    "one-hot": (Linear(SPACES), lambda theta: theta.reshape(2, 3).T),
    "features": (
        Linear(SPACES, None, FEATURES, mask=MASK),
        lambda theta: FEATURES @ theta.reshape(2, 2).T + BARRED,
    ),
    "function": (FromFunction(SPACES, curved, [0, 0]), curved),
}


@pytest.mark.parametrize("case", CASES)
@given(st.integers(0, 10**6))
def test_pull_back_is_the_gradient_of_weighted_log_probabilities(case, seed):
    (start, logits), rng = CASES[case], np.random.default_rng(seed)
    theta, weights = rng.normal(size=start.n_parameters), rng.normal(size=(4, 6)) * MASK.ravel()
    policy = start.with_theta(theta)

    def total(point):
        return weights @ np.nan_to_num(log_softmax(logits(point), axis=1), neginf=0).ravel()

    expected = [(total(theta + step) - total(theta - step)) / 2e-6 for step in 1e-6 * np.eye(len(theta))]
    assert_allclose(policy.logits()[0], logits(theta))
    assert_allclose(policy.pull_back(weights), np.transpose(expected), atol=1e-7)


@pytest.mark.parametrize("case", ["table", "features", "function"])
def test_an_action_that_is_ruled_out_is_never_drawn(case):
    run = pickle.loads(pickle.dumps(CASES[case][0])).runner(0)
    assert {run(1) for _ in range(100)} == {1}
    assert {run(0) for _ in range(100)} == {0, 1}


@pytest.mark.parametrize("library", ["jax.numpy", "torch"])
@pytest.mark.slow
def test_logits_of_minus_infinity_pass_through_autodiff(library):
    xp = pytest.importorskip(library)
    policy = FromFunction(SPACES, lambda theta: xp.log(xp.exp(theta) * xp.asarray(MASK * 1.0)), [0.1, 0.2])
    assert_allclose(
        policy.pull_back_logits(np.eye(6)), np.tile(np.eye(2), (3, 1)) * MASK.reshape(6, 1), 1e-14
    )


def test_a_policy_of_a_lambda_can_be_pickled_without_it():
    policy = FromFunction(SPACES, lambda theta: theta * FEATURES, 2.0).with_theta([3])
    clone = pickle.loads(pickle.dumps(policy))
    assert_array_equal(clone.logits()[0], 3 * FEATURES)
    assert_allclose(clone.pull_back_logits(np.eye(6)).ravel(), FEATURES.ravel())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Tabular(SPACES, mask=MASK.T), "mask has shape"),
        (lambda: Tabular(SPACES, mask=BARRED), r"mask\[1, 0\] is -inf"),
        (lambda: Linear(SPACES, mask=MASK & [True, False]), "every action for observation mid"),
        (lambda: Linear(SPACES, features=FEATURES.T), "features has shape"),
        (lambda: Linear(SPACES, features=BARRED), r"features\[1, 0\] is -inf"),
        (lambda: Linear(SPACES, np.zeros((3, 2))), r"\(actions, features\) = \(2, 3\)"),
        (lambda: Linear(SPACES, [1e308] * 4, FEATURES).logits(), "logits.* is inf"),
        (lambda: Tabular(SPACES, np.zeros((2, 3))), r"\(observations, actions\) = \(3, 2\)"),
        (lambda: FromFunction(SPACES, lambda theta: theta, [1]), r"shape \(1,\)"),
        (lambda: FromFunction(SPACES, lambda theta: -BARRED, [1]), r"logits\[1, 0\] is inf"),
        (
            lambda: FromFunction(SPACES, lambda theta: BARRED - np.inf, [1]),
            "every action for observation low",
        ),
        (lambda: FromFunction(SPACES, curved, [np.nan, 0]), r"theta\[0\] is nan"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(sg.ModelError, match=message):
        build()
