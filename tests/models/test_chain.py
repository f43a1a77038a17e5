import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import steadygrad as sg

P = [[0.8, 0.2], [0.2, 0.8]]


def test_a_zero_is_stored_where_only_the_derivative_is_not_zero():
    chain = sg.MarkovChain([[1, 0], [1, 0]], [0, 7], [[[-1, 1], [0, 0]]])
    assert_array_equal(chain.transition_rows.data, [1, 0, 1])
    assert_array_equal(chain.transition_rewards, [0, 7, 0])
    assert_array_equal(chain.jacobian.toarray(), [[-1, 1, 0]])
    assert_array_equal(chain.pull_back(np.array([2.0, 5, 3]), np.ones(3)), [-2])
    assert_array_equal(chain.absorbing_states(), [True, False])
    assert (chain.spaces, chain.tick_rate, chain.reward_jacobian) == (None, None, None)


@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 4))
def test_pull_back_sums_weighted_scores_and_reward_slopes(seed, size, count):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.ones(size), size)
    slopes, reward_slopes = rng.normal(size=(count, size, size)), rng.normal(size=(count, size))
    slopes -= slopes.mean(axis=2, keepdims=True)
    chain = sg.MarkovChain(transitions, np.ones(size), slopes, reward_jacobian=reward_slopes)
    weights, visits = rng.normal(size=(2, 2, 3, size, size))
    expected = np.einsum("kij,abij->abk", slopes / transitions, weights)
    expected += np.einsum("kj,abij->abk", reward_slopes, visits)
    assert_allclose(chain.pull_back(weights.reshape(2, 3, -1), visits.reshape(2, 3, -1)), expected, atol=1e-9)


def test_rescaled_rows_have_the_derivative_of_the_rescaled_chain():
    typed, slope = np.full((3, 3), 0.3333), np.tile([0.667, -0.333, -0.333], (3, 1))
    up, down = ((rows := typed + step * slope) / rows.sum(axis=1, keepdims=True) for step in (1e-6, -1e-6))
    jacobian = sg.MarkovChain(typed, np.zeros(3), [slope]).jacobian.toarray()[0]
    assert_allclose(jacobian, (up - down).ravel() / 2e-6, rtol=1e-8)


@pytest.mark.parametrize(
    ("jacobian", "message"),
    [
        ([np.zeros((2, 2)), [[0, 0], [0.1, 0]]], r"jacobian\[1\].*state 1 \('up'\).* sum to 0.1, not 0"),
        ([[[1e-9, 0], [0, 0]]], "sum to 1e-09"),
        ([[[-1, 0], [1, 0]]], "columns sum to 0.*transpose"),
        ([[[0, 0], [np.nan, 0]]], r"jacobian\[0\]\[1, 0\] is nan"),
        ([np.zeros((2, 2)), np.zeros((3, 3))], r"jacobian\[1\] has shape \(3, 3\)"),
        (np.zeros((2, 2)), "even if there is only one"),
        (sp.eye_array(2), "even if there is only one"),
        ([], "no matrix"),
        (None, "jacobian"),
    ],
)
def test_bad_jacobians_are_refused_by_place(jacobian, message):
    with pytest.raises(sg.ModelError, match=message):
        sg.MarkovChain(P, [0, 1], jacobian, state_names=["down", "up"])


@pytest.mark.parametrize("reward_jacobian", [np.ones((2, 2)), np.ones((1, 3)), [[np.nan, 0]], [1, 2]])
def test_bad_reward_jacobians_are_refused(reward_jacobian):
    with pytest.raises(sg.ModelError, match="reward_jacobian"):
        sg.MarkovChain(P, [0, 1], np.zeros((1, 2, 2)), reward_jacobian=reward_jacobian)


def test_a_thousand_sparse_derivatives_stay_sparse():
    size = 100_000
    ring = (sp.eye_array(size) + sp.eye_array(size, k=1) + sp.eye_array(size, k=1 - size)) / 2
    rows = range(size - 1001, size - 1)
    slopes = [sp.coo_array(([-1, 1], ([row, row], [row, row + 1])), (size, size)) for row in rows]
    jacobian = sg.MarkovChain(ring, np.zeros(size), slopes).jacobian
    assert_array_equal(jacobian.indices, np.arange(2 * rows.start, 2 * rows.stop))
    assert_array_equal(jacobian.data, [-1, 1] * 1000)


def test_a_sparse_array_of_three_dimensions_is_a_jacobian():
    slopes = sp.coo_array(np.array([[[-1, 1], [0, 0]], [[0, 0], [2, -2]]]))
    assert_array_equal(sg.MarkovChain(P, [0, 1], slopes).jacobian.toarray(), [[-1, 1, 0, 0], [0, 0, 2, -2]])


def test_discounting_scales_the_slope_of_the_rewards():
    chain = sg.MarkovChain(P, [3, 3], np.zeros((1, 2, 2)), reward_jacobian=[[1, 1]])
    assert sg.exact(chain.discounted(0.9)).gradient == pytest.approx([10])


def test_a_chain_of_matrices_has_no_other_theta():
    with pytest.raises(sg.ModelError, match="from_function"):
        sg.MarkovChain(P, [0, 1], np.zeros((1, 2, 2))).with_theta([1])


def test_a_lone_jacobian_typed_as_lists_is_asked_for_in_a_list():
    with pytest.raises(sg.ModelError, match="even if there is only one"):
        sg.MarkovChain([[0.5, 0.5], [0.5, 0.5]], [1, 0], [[-1, 1], [0, 0]])


def test_a_high_availability_does_not_print_as_1():
    chain = sg.MarkovChain([[1 - 1e-12, 1e-12], [0.5, 0.5]], [1, 0], [[[-1, 1], [0, 0]]])
    assert "0.999999999998\n" in str(sg.exact(chain))
