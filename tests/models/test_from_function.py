import copy
import math
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

import steadygrad as sg

# The first use of PyTorch's sparse tensors prints notices.
pytestmark = pytest.mark.filterwarnings("ignore:Sparse:UserWarning")


def switch(a, b):
    return [[1 - a, a], [b, 1 - b]]


def slope_of(g, x):
    """The derivative that a chain finds for the reward g(x)."""
    chain = sg.MarkovChain.from_function(lambda theta: ([[1]], [g(theta[0])]), [x])
    return 0 if chain.reward_jacobian is None else chain.reward_jacobian.data[0]


def only_probabilities(x):
    if not 0 <= x <= 1:
        raise ValueError("not a probability")
    return math.exp(3 * x)


@pytest.mark.parametrize(
    ("g", "x", "expected"),
    [
        (np.exp, 1e-300, 1),
        (np.log, 1e-300, 1e300),
        (math.log, 1e-9, 1e9),
        (np.log, 1e200, 1e-200),
        (lambda x: x / (x + 1e-20), 1e-20, 2.5e19),
        (lambda x: x * x / (x + 1e-20), 1e-20, 0.75),
        (lambda x: 1 - np.exp(-x), 1e-12, 1),
        (lambda x: expit(x - 1e6), 1e6, 0.25),
        (lambda x: np.exp(-((x - 1e6) ** 2)), 1e6 + 1, -2 / np.e),
        (lambda x: expit(x / 1e9), 0, 0.25e-9),
        (lambda x: expit(x * 1e9), 0, 0.25e9),
        (lambda x: np.sin(1000 * x), 1, 1000 * np.cos(1000)),
        (lambda x: np.sqrt(1 - x), 1 - 2**-30, -(2**14)),
        (lambda x: 1 / (1 - x), 1 - 2**-20, 2**40),
        (only_probabilities, 0, 3),
        (only_probabilities, 1, 3 * np.exp(3)),
        (lambda x: 1 + np.clip(x, 0, 1), 0, 1),
        (lambda x: np.clip(x, 0, 1), 1, 1),
        (lambda x: np.clip(x, 0, 1), 1e-9, 1),
        (lambda x: np.clip(x, 0, 1), 2, 0),
        (lambda x: max(x, 1), 0.9999, 0),
        (np.cos, 0, 0),
        (lambda x: x**1.5, 0, 0),
        (lambda x: x**2 * np.exp(x), 0, 0),
        (expit, -200, np.exp(-200)),
    ],
)
def test_numerical_derivatives_at_any_scale_and_at_edges(g, x, expected):
    assert slope_of(g, x) == pytest.approx(expected, rel=1e-7, abs=0 if expected else 1e-12)


@given(st.floats(-3, 3), st.floats(-12, 12))
def test_numerical_derivatives_do_not_depend_on_the_unit(x, exponent):
    unit = 10**exponent
    slope = slope_of(lambda value: expit(value / unit), x * unit)
    assert slope == pytest.approx(expit(x) * expit(-x) / unit, rel=1e-7, abs=0)


@pytest.mark.parametrize(
    ("g", "x"),
    [
        (np.sqrt, 0),
        (np.sign, 0),
        (np.floor, 1),
        (lambda x: np.float32(0.5 + x / 1000), 3.1),
        (lambda x: np.exp(np.float32(x)), 0.3),
        (lambda x: x + 1e-3 * np.random.default_rng(hash(x)).random(), 0.3),
    ],
)
def test_a_function_with_no_derivative_is_refused(g, x):
    with pytest.raises(sg.ModelError, match=r"no derivative.*theta\[0\]"):
        slope_of(g, x)


@pytest.mark.parametrize("theta", [(0.3, 0.1), (1e-17, 3e-17), (0, 0.5), (1, 1e-9)])
def test_the_gradient_of_a_switch(theta):
    chain = sg.MarkovChain.from_function(lambda theta: (switch(*theta), [0, 1]), theta)
    a, b = theta
    assert_allclose(sg.exact(chain).gradient, np.array([b, -a]) / (a + b) ** 2, rtol=1e-7, atol=1e-12)


def test_a_probability_too_small_to_change_its_complement():
    chain = sg.MarkovChain.from_function(lambda theta: (switch(*np.sqrt(theta)), [0, 1]), [1e-40, 1e-40])
    assert_allclose(sg.exact(chain).gradient, [1.25e39, -1.25e39], rtol=1e-7)


def test_a_parameter_whose_only_effect_is_rounding_has_no_gradient():
    def f(theta):
        weights = theta[0] * np.array([[1, 2, 4], [3, 1, 7], [5, 5, 1]])
        return weights / weights.sum(axis=1, keepdims=True), [1, 2, 3]

    assert sg.exact(sg.MarkovChain.from_function(f, [0.7])).gradient == pytest.approx([0], abs=1e-10)


def test_sparse_stays_sparse_where_the_pattern_changes():
    size = 100_000
    ring = sp.eye_array(size, k=1, format="csr") + sp.eye_array(size, k=1 - size)
    chain = sg.MarkovChain.from_function(lambda p: ((1 - p) * ring + p * sp.eye_array(size), ring), 0.0)
    assert_allclose(chain.jacobian.toarray()[0], 1 - 2 * chain.transition_rows.data, rtol=1e-10)
    assert chain.transition_rows.nnz == 2 * size


def check_exponential_switch(f, theta=(-1.0, -2.0), rtol=1e-14):
    """`f` switches with probabilities exp(theta), and pays theta[0] on entering state 1."""
    a, b = np.exp([-1, -2])
    expected = [a / (a + b) - a * b / (a + b) ** 2, a * b / (a + b) ** 2]
    assert_allclose(sg.exact(sg.MarkovChain.from_function(f, theta)).gradient, expected, rtol=rtol)


@pytest.mark.slow
def test_jax_functions_use_autodiff_in_double_precision():
    jax = pytest.importorskip("jax")
    from jax.experimental.sparse import BCOO

    jnp = jax.numpy

    def f(theta):
        return jnp.array(switch(*jnp.exp(theta))), jnp.zeros(2).at[1].set(theta[0])

    def sparse(theta):
        transitions, rewards = f(theta.at[0].get() * jnp.array([1, 0]) + theta * jnp.array([0, 1]))
        return BCOO((transitions.ravel(), np.array(list(np.ndindex(2, 2)))), shape=(2, 2)), rewards

    check_exponential_switch(f)
    check_exponential_switch(jax.jit(f), jnp.array([-1.0, -2.0]))
    check_exponential_switch(sparse)
    check_exponential_switch(lambda theta: f(np.asarray(theta)), rtol=1e-8)
    assert jnp.ones(1).dtype == np.float32


@pytest.mark.slow
def test_torch_functions_use_autodiff_in_double_precision():
    torch = pytest.importorskip("torch")
    single = torch.eye(2)

    def f(theta):
        a, b = torch.exp(single @ theta)
        transitions = torch.zeros(2, 2)
        transitions[0, 0], transitions[0, 1], transitions[1, 0], transitions[1, 1] = 1 - a, a, b, 1 - b
        return transitions, theta[0] * torch.tensor([0.0, 1.0])

    check_exponential_switch(f)
    with torch.no_grad():
        check_exponential_switch(f, torch.tensor([-1.0, -2.0], requires_grad=True))
    check_exponential_switch(lambda theta: (f(theta)[0].to_sparse(), f(theta)[1]))
    # torch.tensor cuts the graph, so autodiff alone would miss the transitions.
    check_exponential_switch(lambda theta: (torch.tensor(switch(*theta.exp())), f(theta)[1]), rtol=1e-8)
    assert torch.get_default_dtype() == torch.float32


def test_theta_keeps_its_shape_for_f_and_is_flat_for_the_chain():
    def f(theta):
        return np.exp(theta) / np.exp(theta).sum(axis=1, keepdims=True), [0, 1]

    chain = sg.MarkovChain.from_function(f, np.ones((2, 2))).with_theta(np.zeros(4))
    assert chain.theta.shape == (4,)
    assert sg.exact(chain).gradient == pytest.approx(np.array([-1, 1, -1, 1]) / 8)


def test_a_chain_of_a_lambda_can_be_pickled_without_it():
    chain = sg.MarkovChain.from_function(lambda theta: (switch(*theta), [0, 1]), [0.5, 0.5])
    assert sg.exact(copy.deepcopy(chain).with_theta([0.1, 0.3])).average_reward == pytest.approx(0.25)
    clone = pickle.loads(pickle.dumps(chain))
    assert sg.exact(clone).gradient == pytest.approx([0.5, -0.5])
    with pytest.raises(sg.ModelError, match="top of a module"):
        clone.with_theta([0.1, 0.3])


@pytest.mark.parametrize(
    ("f", "error", "message"),
    [
        (lambda theta: np.eye(2), sg.ModelError, r"must return \(transitions, rewards\)"),
        (lambda theta: ([[0.5, theta[0]], [0, 1]], [0, 1]), sg.ModelError, "state 0.* sum to 1, not 0"),
        (lambda theta: (np.eye(2), [np.log(-theta[0]), 1]), sg.ModelError, r"rewards\[0\] is nan"),
        (lambda theta: (np.eye(2), [1, 2, 3]), sg.ModelError, "rewards has shape"),
        (lambda theta: theta[5], IndexError, "index 5"),
        (None, sg.ModelError, "must be a function"),
    ],
)
def test_bad_functions_are_refused(f, error, message):
    with pytest.raises(error, match=message):
        sg.MarkovChain.from_function(f, [0.5])
