"""Each of the solver's methods, on chains that defeat plainer ones."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import steadygrad as sg
from steadygrad import limits
from steadygrad.solving import ChainSolver


def scattered(seed, n, successors=4):
    """Random moves, and a ring that keeps the chain irreducible."""
    rng = np.random.default_rng(seed)
    columns = rng.integers(n, size=(n, successors))
    columns[:, 0] = (np.arange(n) + 1) % n
    chances = rng.dirichlet(np.ones(successors), n)
    return sp.csr_array((chances.ravel(), (np.arange(n).repeat(successors), columns.ravel())), (n, n))


def birth_and_death(up, down):
    stay = 1 - np.append(up, 0) - np.append(0, down)
    return sp.diags_array([down, stay, up], offsets=[-1, 0, 1], format="csr")


def assert_solves(solver, matrix, beta=1.0, atol=1e-9):
    rewards = np.random.default_rng(1).normal(size=(matrix.shape[0], 2))
    stationary, values = solver.stationary, solver.values(rewards, beta)
    assert stationary.min() >= 0
    assert_allclose([stationary.sum(), np.abs(stationary @ matrix - stationary).sum()], [1, 0], atol=1e-11)
    assert np.ptp(rewards + beta * (matrix @ values) - values, axis=0).max() < atol
    flow = rewards[:, 0] - rewards[:, 0].mean()
    moved = solver.displacement(flow)
    assert_allclose(moved - moved @ matrix, flow, atol=1e3 * atol)


@given(
    st.integers(0, 10**6),
    st.integers(1, 300),
    st.integers(1, 40),
    st.sampled_from([0, 0.5, 1]),
    st.booleans(),
)
def test_elimination_solves_random_chains(seed, n, successors, beta, restarts):
    rng, matrix = np.random.default_rng(seed), scattered(seed, n, successors)
    leave, enter = restarts * rng.random(n), rng.dirichlet(np.ones(n))
    matrix = sp.diags_array(1 - leave) @ matrix
    solver = ChainSolver(matrix if seed % 2 else matrix.toarray(), (leave, enter) if restarts else None)
    assert solver.method == "elimination"
    assert_solves(solver, matrix + np.outer(leave, enter), beta)


@pytest.mark.parametrize("beta", [0.9, 1])
def test_a_chain_that_would_fill_in_gets_a_krylov_method(beta):
    solver = ChainSolver(matrix := scattered(0, 5000))
    assert_solves(solver, matrix, beta)
    assert solver.method == "bicgstab"


def test_krylov_with_a_restart_and_with_an_absorbing_state():
    n = 5000
    matrix, ones = scattered(0, n), np.ones(n)
    solver = ChainSolver(0.9 * matrix, (0.1 * ones, ones / n))
    assert solver.method == "bicgstab"
    assert_allclose(0.9 * solver.stationary @ matrix + 0.1 / n, solver.stationary, rtol=1e-8)
    rewards = np.random.default_rng(0).normal(size=n)
    values = sg.discounted_values(sg.POMDP([matrix], rewards), beta=0.99)
    assert_allclose(rewards + 0.99 * (matrix @ values), values, atol=1e-8)


def test_holding_times_over_twelve_orders_of_magnitude():
    # Slowing a state by a factor multiplies its share of the time by that factor.
    n, rng = 5000, np.random.default_rng(0)
    matrix = sum(sp.eye_array(n, format="csr")[rng.permutation(n)] for _ in range(4)) / 4
    pace = 10 ** rng.uniform(-12, 0, n)
    solver = ChainSolver(sp.diags_array(pace) @ matrix)
    assert solver.method == "bicgstab"
    assert_allclose(solver.stationary, (1 / pace) / (1 / pace).sum(), rtol=1e-9)


def test_a_rare_failure_of_many_independent_parts_keeps_its_digits():
    # 13 parts each fail at rate f and are repaired at rate 1. The reward is 1 while the first five are down.
    parts, f = 13, 1e-3
    states = np.arange(2**parts).repeat(parts)
    flipped = states ^ np.tile(2 ** np.arange(parts), 2**parts)
    moves = {
        name: sp.csr_array((np.ones(which.sum()), (states[which], flipped[which])), (2**parts,) * 2)
        for name, which in {"fail": flipped > states, "repair": flipped < states}.items()
    }
    result = sg.exact(
        sg.MarkovChain.from_rates({"fail": f, "repair": 1}, moves, np.arange(2**parts) % 32 == 31)
    )
    down = (f / (1 + f)) ** 5
    assert result.method == "bicgstab"
    assert_allclose(result.average_reward, down, rtol=1e-7)
    assert_allclose(result.gradient, np.array([1 / f, -1]) * 5 * down / (1 + f), rtol=1e-6)


def weakly_coupled_halves(n, coupling):
    swap = sp.kron([[0, 1], [3, 0]], sp.eye_array(n))
    return sp.block_diag([scattered(0, n), scattered(1, n)], format="csr") + coupling * swap


@pytest.mark.parametrize("coupling", [1e-7, 1e-17])
def test_a_small_residual_is_not_taken_for_a_right_answer(coupling):
    assert_allclose(
        ChainSolver(weakly_coupled_halves(1500, coupling)).stationary[:1500].sum(), 0.75, rtol=1e-7
    )


def test_a_stall_with_no_other_method_is_an_error(monkeypatch):
    monkeypatch.setattr(limits, "FACTOR_ENTRIES", 1000)
    with pytest.raises(sg.ConvergenceError, match=r"stalled at a residual of \d.*fill in"):
        ChainSolver(weakly_coupled_halves(1000, 1e-17))


def test_a_breakdown_of_bicgstab_passes_to_gcrot(monkeypatch):
    monkeypatch.setattr("steadygrad.solving.krylov.bicgstab", lambda _, b, **__: (np.nan * b, -10))
    solver = ChainSolver(matrix := scattered(0, 20_000))
    assert_solves(solver, matrix)
    assert solver.method == "gcrot"


def test_a_large_grid_matches_the_product_form():
    result = sg.exact(sg.problems.tandem(400))
    assert result.method == "elimination"
    assert_allclose([result.average_reward, *result.gradient], [15, 440 / 3, -90, -40], rtol=1e-9)


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_coupling_below_rounding(form):
    e = 1e-17
    result = sg.exact(sg.MarkovChain(form([[1 - e, e], [3 * e, 1 - 3 * e]]), [0, 1], [[[-e, e], [0, 0]]]))
    assert_allclose([*result.stationary, *result.gradient], [0.75, 0.25, 3 / 16], rtol=1e-14)


@pytest.mark.parametrize("n", [1, 2, 50])
def test_a_cycle_is_uniform(n):
    solver = ChainSolver(cycle := sp.csr_array(np.roll(np.eye(n), 1, axis=1)))
    assert_allclose(solver.stationary, 1 / n)
    assert_solves(solver, cycle)


def test_a_long_ring_takes_memory_in_proportion():
    n = 200_000
    ring = sp.eye_array(n, format="csr")[np.roll(np.arange(n), -1)]
    tracemalloc.start()
    lazy = sg.MarkovChain((ring + sp.eye_array(n)) / 2, np.arange(n) == 0, [(ring - sp.eye_array(n))])
    result, peak = sg.exact(lazy), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * n
    assert_allclose(result.stationary, 1 / n)
    assert_allclose(result.gradient, 0, atol=1e-12)


@pytest.mark.parametrize("back", [0, 1e-300])
def test_a_transient_or_very_rare_first_state(back):
    matrix = [[0.999, 0.001, 0], [back, 0.75, 0.25], [0, 0.5, 0.5]]
    result = sg.exact(sg.MarkovChain(matrix, [5, 0, 1], [[[0, 0, 0], [0, -1, 1], [0, 0, 0]]]))
    assert_allclose(result.stationary, [back * 2000 / 3, 2 / 3, 1 / 3], rtol=1e-12)
    assert_allclose(result.gradient, [0.5 / 0.75**2], rtol=1e-12)


@pytest.mark.parametrize("barrier", [20, 100])
def test_the_first_state_lies_in_a_shallow_well(barrier):
    # A walk from state 0 never finds the deep well, where probabilities are beyond 1e308 times larger.
    up = np.r_[np.full(barrier, 0.1), np.full(2000, 0.4)]
    solver = ChainSolver(matrix := birth_and_death(up, 0.5 - up))
    assert_allclose(solver.stationary[-3:], 0.75 / np.array([16, 4, 1]), rtol=1e-12)
    rewards = 1.0 * (np.arange(matrix.shape[0]) == len(up))
    assert_allclose(np.diff(solver.values(rewards))[-1], 0.25 / 0.1, rtol=1e-12)


def test_several_classes_are_an_error_not_a_number():
    with pytest.raises(sg.ConvergenceError, match="parts"):
        ChainSolver(np.eye(2))
