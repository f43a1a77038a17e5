"""Theorems 1 to 4 on random models, and against the formulas of the paper with dense inverses."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import steadygrad as sg
from support import random_pomdp, random_table

seeds, betas = st.integers(0, 10**6), st.floats(0, 0.999)


def random_chain(seed, n, by_transition=False):
    rng = np.random.default_rng(seed)
    matrix = rng.dirichlet(np.ones(n), n)
    jacobian = rng.normal(size=(3, n, n)) * matrix
    jacobian -= matrix * jacobian.sum(axis=2, keepdims=True)
    return matrix, rng.normal(size=(n, n) if by_transition else n), jacobian


@st.composite
def cases(draw):
    seed, n = draw(seeds), draw(st.integers(2, 5))
    if draw(st.booleans()):
        model = sg.MarkovChain(*random_chain(seed, n, draw(st.booleans())))
    else:
        kind = draw(st.sampled_from(["state", "action", "transition"]))
        model = random_pomdp(seed, n, by_action=draw(st.booleans()), rewards=kind)
    model = model.discounted(0.8) if draw(st.booleans()) else model
    if model.spaces is None:
        return model, None
    return model, sg.policies.Controller(model, 2, seed=seed) if draw(st.booleans()) else random_table(
        model, seed
    )


@given(seeds, st.integers(2, 6), betas)
def test_each_quantity_equals_the_papers_formula(seed, n, beta):
    matrix, rewards, jacobian = random_chain(seed, n)
    chain, identity = sg.MarkovChain(matrix, rewards, jacobian), np.eye(n)
    stationary = np.linalg.solve((identity - matrix + 1).T, np.ones(n))
    values = np.linalg.solve(identity - beta * matrix, rewards)  # (14)
    slopes = stationary @ jacobian @ np.linalg.inv(identity - matrix + stationary)  # (11)
    assert_allclose(sg.discounted_values(chain, beta=beta), values, atol=1e-9)
    assert_allclose(sg.stationary_gradient(chain), slopes, atol=1e-12)
    terms = sg.gradient_terms(chain, beta=beta)
    assert_allclose(terms.gradient, slopes @ rewards, atol=1e-12)  # (9)
    assert_allclose(terms.neglected, (1 - beta) * slopes @ values, atol=1e-11)
    assert_allclose(terms.estimated, beta * stationary @ jacobian @ values, atol=1e-10)

    eigenvalues, vectors = np.linalg.eig(matrix)
    root = np.sqrt(stationary)
    scaled = root[:, None] * vectors
    right = np.linalg.cond(scaled / np.linalg.norm(scaled, axis=0)) * np.linalg.norm(slopes / root / 2, 2)
    right *= np.linalg.norm(root * rewards) * (1 - beta) / (1 - beta * np.sort(np.abs(eigenvalues))[-2])
    assert_allclose(sg.bias_bound(chain, beta=beta).bound, 2 * right / np.linalg.norm(terms.gradient), 1e-8)


@given(cases(), betas)
def test_theorem_1(case, alpha):
    sides = sg.discounted_identity(*case, alpha=alpha)
    assert_allclose(sides.discounted_reward, sides.scaled_average_reward, atol=1e-9)
    assert_allclose(sides.discounted_reward * (1 - alpha), sg.exact(*case).average_reward, atol=1e-11)


@given(cases(), betas)
def test_theorem_2(case, beta):
    terms = sg.gradient_terms(*case, beta=beta)
    assert_allclose(terms.neglected + terms.estimated, sg.exact(*case).gradient, atol=1e-11)


def test_theorem_2_with_rewards_that_depend_on_theta():
    chain = sg.MarkovChain(*random_chain(0, 4), reward_jacobian=np.arange(12.0).reshape(3, 4))
    terms = sg.gradient_terms(chain, beta=0.5)
    assert_allclose(terms.direct, np.arange(12).reshape(3, 4) @ sg.exact(chain).stationary)
    assert_allclose(terms.neglected + terms.estimated + terms.direct, terms.gradient)
    assert "depend on theta" in repr(sg.bias_bound(chain, beta=0.5))


@given(cases(), st.booleans())
def test_theorem_3(case, control_rewards):
    limit = sg.gradient_limit(*case, betas=[1 - 1e-4, 1 - 1e-6, 1 - 1e-14], control_rewards=control_rewards)
    assert_allclose(limit.errors[1], limit.errors[0] / 100, rtol=0.05, atol=1e-12)
    assert_allclose(limit.limits[2], sg.exact(*case).gradient, atol=1e-11)


@given(cases(), betas)
def test_theorem_4(case, beta):
    result = sg.bias_bound(*case, beta=beta)
    assume(not result.notes)
    assert abs(result.error) <= result.bound * (1 + 1e-9) < np.inf


def test_theorem_4_needs_its_factor_of_2():
    chain = sg.MarkovChain([[0.8, 0.2], [0.2, 0.8]], [-1, 1], [[[-0.16, 0.16], [0, 0]]])
    result = sg.bias_bound(chain, beta=0.5)
    assert_allclose([result.error, result.bound, result.second_eigenvalue], [5 / 7, 5 / 7, 0.6])


def test_theorem_4_says_where_it_does_not_apply():
    # The second term squares to 0, so the eigenvalue 0 has one eigenvector.
    matrix = 1 / 3 + np.outer([1, -1, 0], [1, 1, -2]) / 9
    chain = sg.MarkovChain(matrix, [0, 1, 5], [[[-1, 1, 0], [0, 0, 0], [0, 0, 0]]])
    assert "not diagonalisable" in repr(result := sg.bias_bound(chain, beta=0.5))
    assert result.bound == np.inf
    opening = sg.MarkovChain([[1, 0], [0.5, 0.5]], [0, 1], [[[-1, 1], [0, 0]]])
    assert "probability is 0" in repr(sg.bias_bound(opening, beta=0.5))


@given(seeds, st.booleans(), st.booleans())
def test_stationary_gradient_of_a_pomdp_equals_finite_differences(seed, by_action, memory):
    model = random_pomdp(seed, by_action=by_action)
    policy = sg.policies.Controller(model, 2, seed=seed) if memory else random_table(model, seed)
    step = 1e-5 * np.random.default_rng(seed).normal(size=policy.n_parameters)
    up, down = (sg.exact(model, policy.with_theta(policy.theta + d)).stationary for d in (step, -step))
    assert_allclose(step @ sg.stationary_gradient(model, policy), (up - down) / 2, atol=1e-13)


def test_stationary_gradient_of_a_large_queue():
    # The first queue is M/M/1, empty for 1 - arrival / first of the time.
    slopes = sg.stationary_gradient(sg.problems.tandem(60, arrival=0.5))
    assert_allclose(slopes[:, :60].sum(axis=1), [-1, 0.5, 0], atol=1e-9)


def test_discounted_values_need_no_assumption_1():
    model = sg.POMDP([[[0, 0.25, 0.75], [0, 1, 0], [0, 0, 1]]], [[7], [1], [2]])
    assert_allclose(sg.discounted_values(model, beta=0.5), [7 + 0.5 * (0.25 * 2 + 0.75 * 4), 2, 4])


@given(seeds, st.booleans())
def test_discounted_values_from_the_start_equal_the_discounted_model(seed, memory):
    model = random_pomdp(seed, rewards="action")
    policy = sg.policies.Controller(model, 3, seed=seed) if memory else random_table(model, seed)
    value = sg.exact(model.discounted(0.9), policy).average_reward
    assert_allclose(model.start @ sg.discounted_values(model, policy, beta=0.9), value, atol=1e-11)


@pytest.mark.parametrize("call", ["discounted_values", "gradient_terms", "bias_bound"])
def test_beta_of_1_is_refused(call):
    with pytest.raises(sg.ModelError, match="below 1"):
        getattr(sg, call)(random_pomdp(0), beta=1)
