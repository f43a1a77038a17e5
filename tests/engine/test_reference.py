"""The NumPy reference, against closed forms and finite differences."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from scipy.stats import norm

from steadygrad import reference


@given(st.integers(0, 2**32), st.integers(1, 30), st.sampled_from([0, 0.5, 0.99]), st.booleans())
def test_algorithm_1_unrolls_to_equation_23(seed, steps, beta, control_rewards):
    rng = np.random.default_rng(seed)
    scores, rewards = rng.normal(size=(steps, 3)), rng.normal(size=steps)
    lags = [1.0] * control_rewards + [beta**lag for lag in range(steps)]
    expected = (
        sum(scores[t] * lags[s - t] * rewards[s] for t in range(steps) for s in range(t, steps)) / steps
    )
    assert_allclose(reference.mcg(scores, rewards, beta, control_rewards), expected, atol=1e-12)


def test_algorithm_2_step_by_step():
    # Under equal logits the scores are (0.5, -0.5) for action 0 and (-0.5, 0.5) for action 1.
    estimator = reference.POMDPG(reference.table_score(np.zeros((2, 2))), beta=0.5)
    estimator.update(0, 0, 2.0)
    assert_allclose(estimator.delta, [1, -1, 0, 0])
    estimator.update(1, 1, 4.0)
    assert_allclose(estimator.z, [0.25, -0.25, -0.5, 0.5])
    assert_allclose(estimator.delta, [1, -1, -1, 1])


@pytest.mark.parametrize(("control_rewards", "weight"), [(False, 0.5), (True, 1.0)])
def test_algorithm_2_converges_to_its_limit(control_rewards, weight):
    # Action 0 pays 1, a step late: the true gradient is (0.25, -0.25), and all of it lies at lag 1.
    score, estimates = reference.table_score(np.zeros((1, 2))), []
    for actions in np.random.default_rng(0).integers(2, size=(20, 1001)):
        path = ([0] * 1000, actions[1:], 1 - actions[:-1])
        estimates.append(reference.pomdpg(score, *path, 0.5, control_rewards)[0])
    stderr = np.std(estimates, ddof=1) / np.sqrt(20)
    assert abs(np.mean(estimates) - 0.25 * weight) < 4 * stderr < 0.04


def slopes(function, theta):
    return [(function(theta + step) - function(theta - step)) / 2e-6 for step in 1e-6 * np.eye(len(theta))]


def layers_of(theta, sizes):
    layers = []
    for inputs, outputs in pairwise(sizes):
        block, theta = np.split(theta, [outputs * (inputs + 1)])
        layers.append((block.reshape(outputs, -1)[:, :-1], block.reshape(outputs, -1)[:, -1]))
    return layers


def outputs_of(theta, sizes, values):
    *hidden, (last_weights, last_bias) = layers_of(theta, sizes)
    for weights, bias in hidden:
        values = np.tanh(weights @ values + bias)
    return last_weights @ values + last_bias


def test_the_table_score():
    theta = np.random.default_rng(0).normal(size=6)
    expected = slopes(lambda theta: log_softmax(theta.reshape(2, 3)[1])[2], theta)
    assert_allclose(reference.table_score(theta.reshape(2, 3))(1, 2), expected, atol=1e-8)
    assert_allclose(reference.table_score([[800, 0]])(0, 1), [-1, 1])


@pytest.mark.parametrize(("sizes", "count"), [((3, 2), 8), ((3, 4, 2), 26), ((3, 4, 5, 2), 53)])
def test_the_network_scores(sizes, count):
    rng = np.random.default_rng(count)
    theta, log_scales, seen, action = (rng.normal(size=size) / 2 for size in (count, 2, 3, 2))
    layers = layers_of(theta, sizes)
    expected = slopes(lambda theta: log_softmax(outputs_of(theta, sizes, seen))[1], theta)
    assert_allclose(reference.softmax_score(layers)(seen, 1), expected, atol=1e-8)
    expected = slopes(
        lambda both: norm.logpdf(action, outputs_of(both[:-2], sizes, seen), np.exp(both[-2:])).sum(),
        np.concatenate([theta, log_scales]),
    )
    assert_allclose(reference.gaussian_score(layers, log_scales)(seen, action), expected, atol=1e-7)
