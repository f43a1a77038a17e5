"""Matrices as users really pass them, to chains and to POMDPs."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import steadygrad as sg

P = np.array([[0.25, 0.75, 0], [0, 0.5, 0.5], [1, 0, 0]])
DP = np.array([[-1.0, 1, 0], [0, 2, -2], [0, 0, 0]])
R = np.array([[1.0, 2, 0], [0, 3, 4], [5, 0, 0]])


def as_chain(transitions, rewards, **named):
    size = np.shape(rewards)[0]
    return sg.MarkovChain(transitions, rewards, [sp.csr_array((size, size))], **named)


def as_pomdp(transitions, rewards, **named):
    return sg.POMDP([transitions], [rewards] if np.ndim(rewards) == 2 else rewards, **named)


either_model = pytest.mark.parametrize("build", [as_chain, as_pomdp])


def read_only(array):
    array = array.copy()
    array.setflags(write=False)
    return array


def untidy_csr(array):
    """Every entry stored twice, zeros too, in descending order."""
    halves = np.tile(array[:, ::-1] / 2, 2).ravel()
    return sp.csr_array((halves, np.tile([2, 1, 0], 6), [0, 6, 12, 18]), shape=(3, 3))


KINDS = {
    "list": np.ndarray.tolist,
    "float32": np.float32,
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "untidy csr": untidy_csr,
    "untidy coo": lambda array: untidy_csr(array).tocoo(),
    **{
        f"{form}_{flavour}": getattr(sp, f"{form}_{flavour}")
        for form in ("bsr", "coo", "csc", "csr", "dia", "dok", "lil")
        for flavour in ("array", "matrix")
    },
}


@pytest.mark.parametrize("kind", KINDS)
def test_any_kind_of_matrix_gives_the_same_model_and_is_left_alone(kind):
    given = transitions, rewards, slopes = [KINDS[kind](matrix.copy()) for matrix in (P, R, DP)]
    before = pickle.dumps(given)
    chain = sg.MarkovChain(transitions, rewards, [slopes], reward_jacobian=[rewards])
    for model in (chain, sg.POMDP([transitions], [rewards])):
        assert_array_equal(model.transition_rows.toarray(), P)
        assert_array_equal(model.transition_rewards, [1, 2, 3, 4, 5])
    assert_array_equal(chain.jacobian.toarray(), [[-1, 1, 2, -2, 0]])
    assert_array_equal(chain.reward_jacobian.toarray(), [[1, 2, 3, 4, 5]])
    assert pickle.dumps(given) == before


@either_model
def test_integers_pass(build):
    model = build(np.array([[0, 1], [1, 0]]), np.array([2, 3], np.int8))
    assert_array_equal(model.transition_rewards, [3.0, 2.0])


@either_model
def test_later_changes_to_the_callers_arrays_do_not_reach_the_model(build):
    transitions, rewards = sp.csr_array(P), np.arange(3.0)
    model = build(transitions, rewards)
    transitions.data[:], rewards[:] = 9, 9
    assert_array_equal(model.transition_rows.toarray(), P)
    assert_array_equal(model.transition_rewards, [0, 1, 1, 2, 0])


@either_model
def test_typed_thirds_are_rescaled(build):
    model = build(np.full((3, 3), 0.333333), np.zeros(3))
    assert_allclose(model.transition_rows.data, 1 / 3, rtol=1e-15)


@either_model
@pytest.mark.parametrize(
    ("transitions", "rewards", "message"),
    [
        ([[0.9, 0.4], [0.1, 0.6]], [0, 1], "columns sum to 1.*transpose"),
        ([[0.5, 0.5], [0.5, 0.4]], [0, 1], "state 1 sum to 0.9"),
        ([[0.5, 0.5], [1.5, -0.5]], [0, 1], "state 1 hold -0.5 for state 1"),
        ([[0.5, 0.5], [np.nan, 1]], [0, 1], r"\[1, 0\] is nan|state 1 hold nan for state 0"),
        ([[0.5, 0.5], [0, 1]], [0, np.inf], r"rewards\[1\] is inf"),
        ([[0.5, 0.5], [0, 1]], [[0, np.nan], [0, 0]], r"rewards\[(0, )?0, 1\] is nan"),
        ([[0.5, 0.5, 0], [0, 1, 0]], [0, 1], "transitions has shape"),
        ([[0.5, 0.5], [1]], [0, 1], "transitions.* rectangular"),
        ([[0, 0], [0, 0]], [0, 1], "sum to"),
    ],
)
def test_bad_matrices_are_refused_by_place(build, transitions, rewards, message):
    with pytest.raises(sg.ModelError, match=message):
        build(transitions, rewards)


@either_model
@pytest.mark.parametrize(("start", "message"), [([1, 0], "start has shape"), ([1, 1, 0], "start.* sum to 2")])
def test_a_bad_start_is_refused(build, start, message):
    with pytest.raises(sg.ModelError, match=message):
        build(P, R, start=start)


def test_a_ring_needs_memory_in_proportion_to_its_non_zeros():
    size = 200_000
    ring = sp.eye_array(size, k=1) + sp.eye_array(size, k=1 - size)
    stay, rewards = sp.eye_array(size), np.arange(size)
    tracemalloc.start()
    try:
        models = sg.MarkovChain(ring, rewards, [stay - ring]), sg.POMDP([ring, stay], rewards)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [model.transition_rows.nnz for model in models] == [2 * size, 2 * size]
    assert peak < 400 * size


@either_model
@pytest.mark.parametrize("alpha", [0, 0.5, 0.99])
def test_discounted_is_the_value_from_the_start(build, alpha):
    start = np.array([0.5, 0, 0.5])
    value = start @ np.linalg.solve(np.eye(3) - alpha * P, (P * R).sum(axis=1))
    assert sg.exact(build(P, R, start=start).discounted(alpha)).average_reward == pytest.approx(value)


def test_a_discount_of_zero_is_not_the_models_own():
    assert_array_equal(as_pomdp(P, R, discount=0.9).discounted(0).restart, 1)


@pytest.mark.parametrize("model", [as_chain(P, R), as_pomdp(P, R), as_pomdp(P, R, discount=1.0)])
@pytest.mark.parametrize("alpha", [None, 1])
def test_discounted_asks_for_an_alpha_below_one(model, alpha):
    with pytest.raises(sg.ModelError, match="alpha below 1"):
        model.discounted(alpha)


@either_model
def test_restarting_leads_from_absorbing_states_to_the_start(build):
    model = build([[0.75, 0.25], [0, 1]], [1, 0], start=[1, 0]).restarting()
    # A round has four steps from state 0, of which three pay, and one step in state 1.
    assert sg.exact(model).average_reward == pytest.approx(3 / 5)


@either_model
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_models_can_be_copied(build, clone):
    model = build(P, R).discounted(0.5)
    assert sg.exact(clone(model)).average_reward == sg.exact(model).average_reward
