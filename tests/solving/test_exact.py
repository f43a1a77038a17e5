"""`exact` against finite differences, a brute-force sum over lags, and the public files' known values."""

import json
import pickle

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import steadygrad as sg
from steadygrad.solving import steady, weights
from steadygrad.solving.steady import SteadyState
from support import EXPECTED, MODELS, probe_policy, public_files, random_pomdp, random_table

seeds = st.integers(0, 10**6)


@st.composite
def cases(draw):
    seed = draw(seeds)
    sizes = [draw(st.integers(1, top)) for top in (4, 3, 3)]
    kind = draw(st.sampled_from(["state", "action", "transition"]))
    model = random_pomdp(seed, *sizes, by_action=draw(st.booleans()), rewards=kind)
    if draw(st.booleans()):
        model = model.discounted(0.8)
    nodes = draw(st.integers(0, 3))
    return model, sg.policies.Controller(model, nodes, seed=seed) if nodes else random_table(model, seed)


def written_out(model, policy):
    """The chain on (state, observation, node), and the reward of a step, by loops over the definitions."""
    states, actions, observations = model.n_states, model.n_actions, model.n_observations
    moves = model.transition_rows.toarray().reshape(actions, states, states)
    paid = model.transition_rows.copy()
    paid.data = paid.data * model.transition_rewards
    paid = paid.sum(axis=1).reshape(actions, states)
    seen = model.observation_rows.toarray().reshape(-1, states, observations)
    restart = np.zeros(states) if model.restart is None else model.restart
    if len(policy.tables) == 1:
        choice = policy.tables[0][None, :, None, :]
    else:
        memory, acting = policy.tables
        choice = memory.reshape(len(acting), observations, -1)[..., None] * acting
    nodes = len(choice)
    chain = np.zeros((states, observations, nodes) * 2)
    for a in range(actions):
        onward = (1 - restart)[:, None, None] * moves[a][:, :, None] * seen[a if len(seen) > 1 else 0]
        chain += np.einsum("nym,stz->syntzm", choice[..., a], onward)
    chain[..., 0] += restart[:, None, None, None, None] * (model.start[:, None] * seen[-1])
    rewards = np.einsum("nyma,as->syn", choice, paid).ravel()
    return chain.reshape(len(rewards), -1), rewards


def stationary_of(chain):
    return np.linalg.solve((np.eye(len(chain)) - chain + 1).T, np.ones(len(chain)))


def differences(function, theta, step=1e-5):
    return np.array([function(theta + d) - function(theta - d) for d in step * np.eye(len(theta))]) / (
        2 * step
    )


@given(cases())
def test_gradient_equals_finite_differences(case):
    model, policy = case

    def average(theta):
        chain, rewards = written_out(model, policy.with_theta(theta))
        return stationary_of(chain) @ rewards

    result = sg.exact(model, policy)
    assert_allclose(result.average_reward, average(policy.theta), atol=1e-12)
    assert_allclose(result.gradient, differences(average, policy.theta), atol=1e-8)
    by_state = stationary_of(written_out(model, policy)[0]).reshape(model.n_states, -1).sum(axis=1)
    assert_allclose(result.stationary, by_state, atol=1e-12)


@given(cases(), st.sampled_from([0, 0.3, 0.95]), st.booleans())
def test_limit_at_beta_is_the_sum_over_lags(case, beta, control_rewards):
    model, policy = case
    chain, rewards = written_out(model, policy)
    later = np.linalg.solve(np.eye(len(chain)) - beta * chain, rewards) * (1 if control_rewards else beta)

    def one_step(theta):
        changed, paid = written_out(model, policy.with_theta(theta))
        return stationary_of(chain) @ (paid + changed @ later)

    result = sg.exact(model, policy, beta=beta, control_rewards=control_rewards)
    assert_allclose(result.gradient, differences(one_step, policy.theta), atol=1e-7)


@given(cases(), st.sampled_from([0.7, 1]), st.sampled_from(["sparse", "matrix-free"]))
def test_every_form_of_the_chain_agrees(case, beta, form):
    expected = sg.exact(*case, beta=beta)

    class Other(SteadyState):
        def _solver(self):
            if form == "matrix-free":
                return steady.ChainSolver.matrix_free(self, 0.0, None)
            return steady.ChainSolver(steady_loop_matrix(self.loop), self.loop.restart())

    assert_allclose(weights.gradient(Other(*case), beta), expected.gradient, atol=1e-9)


def steady_loop_matrix(loop):
    return super(type(loop), loop).matrix()


@given(seeds, st.integers(1, 6), st.booleans(), st.booleans())
def test_chain_gradient_equals_finite_differences(seed, n, by_transition, discounted):
    rng = np.random.default_rng(seed)
    matrix, shape = rng.dirichlet(np.full(n, 2), n), (n, n) if by_transition else (n,)
    jacobian = rng.normal(size=(3, n, n)) * matrix
    jacobian -= matrix * jacobian.sum(axis=2, keepdims=True)
    rewards, slopes, start = rng.normal(size=shape), rng.normal(size=(3, *shape)), rng.dirichlet(np.ones(n))

    def objective(theta):
        moves = matrix + np.tensordot(theta, jacobian, 1)
        paid = (moves * (rewards + np.tensordot(theta, slopes, 1))).sum(axis=1)
        return (
            start @ np.linalg.solve(np.eye(n) - 0.9 * moves, paid)
            if discounted
            else stationary_of(moves) @ paid
        )

    chain = sg.MarkovChain(matrix, rewards, jacobian, start, reward_jacobian=slopes)
    result = sg.exact(chain.discounted(0.9) if discounted else chain)
    assert_allclose(result.average_reward, objective(np.zeros(3)), atol=1e-12)
    assert_allclose(result.gradient, differences(objective, np.zeros(3)), atol=1e-7)


@public_files(lambda expected: expected.get("reachable_classes") == 1)
def test_public_file(name):
    model, expected = sg.load(MODELS / name), EXPECTED[name]
    assert_allclose(sg.exact(model).average_reward, expected["uniform_average_reward"], atol=1e-9)
    if probe := expected.get("probe"):
        result = sg.exact(model, probe_policy(model))
        assert_allclose(result.average_reward, probe["average_reward"], atol=1e-9)
        assert_allclose(result.gradient, probe["gradient"], atol=1e-9)
        limit = sg.exact(model, probe_policy(model), beta=0.9)
        assert_allclose(limit.gradient, probe["gradient_at_beta_0.9"], atol=1e-9)


@public_files(lambda expected: "uniform_value_at_0.95" in expected)
def test_public_file_discounted(name):
    result = sg.exact(sg.load(MODELS / name).discounted(0.95))
    assert_allclose(result.average_reward, EXPECTED[name]["uniform_value_at_0.95"], atol=1e-9)


def test_zero_probability_into_a_state_that_is_otherwise_unreachable():
    # State 0 moves to 1 with probability theta = 0 and stays for 4 steps: eta = 4 theta / (1 + 4 theta).
    matrix, jacobian = [[1, 0, 0], [0.25, 0.75, 0], [0, 0, 1]], np.zeros((1, 3, 3))
    jacobian[0, 0, :2] = -1, 1
    assert_allclose(sg.exact(sg.MarkovChain(matrix, [0, 1, 9], jacobian, [1, 0, 0])).gradient, [4])


def test_zero_probability_into_another_class_has_no_gradient():
    with pytest.raises(sg.ModelError, match="no gradient"):
        sg.exact(sg.MarkovChain(np.eye(2), [0, 1], [[[-1, 1], [0, 0]]], [1, 0]))


@pytest.mark.parametrize("nodes", [0, 2])
@pytest.mark.parametrize("beta", [0.9, 1])
def test_a_shift_of_the_rewards_costs_no_digits(nodes, beta):
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.ones(5), (2, 5)), rng.integers(8, size=(5, 2)) / 8
    models = [sg.POMDP(moves, table) for table in (rewards, rewards + 1e6, 0 * rewards + 0.1)]
    policy = sg.policies.Controller(models[0], nodes) if nodes else random_table(models[0], 1)
    plain, shifted, equal = (sg.exact(model, policy, beta=beta) for model in models)
    assert_allclose(shifted.gradient, plain.gradient, rtol=0, atol=1e-16)
    assert (equal.average_reward, np.abs(equal.gradient).max()) == (0.1, 0)


@pytest.mark.parametrize("coupling", [1e-9, 1e-17])
def test_choices_within_weakly_coupled_groups_keep_their_digits(coupling):
    # The groups swap at a rate that no choice affects, so each holds half of the time.
    rng = np.random.default_rng(2)
    moves, rewards = rng.dirichlet(np.ones(3), (2, 2, 3)), rng.normal(size=(2, 3))
    swap = coupling * np.roll(np.eye(6), 3, axis=1)
    joined = sg.POMDP([scipy.linalg.block_diag(*moves[:, a]) + swap for a in range(2)], rewards.ravel())
    halves = [sg.exact(sg.POMDP(moves[group], rewards[group])).gradient / 2 for group in range(2)]
    assert_allclose(sg.exact(joined).gradient, np.concatenate(halves), atol=100 * coupling + 1e-14)


@pytest.mark.parametrize("rewards", [(0, 1), (1, 0)])
def test_rare_failure_keeps_its_digits(rewards):
    # Failure at rate f and repair at rate m: down for f / (f + m) of the time.
    f, m = 1e-19, 0.1
    jacobian = [[[-1, 1], [0, 0]], [[0, 0], [1, -1]]]
    result = sg.exact(sg.MarkovChain([[1 - f, f], [m, 1 - m]], rewards, jacobian))
    assert_allclose(result.gradient, (rewards[1] - rewards[0]) * np.array([m, -f]) / (f + m) ** 2, rtol=1e-12)


def test_a_saturated_policy_has_a_tiny_but_right_gradient():
    model = sg.POMDP(np.ones((2, 1, 1)), [[1, 0]])
    for gap in (0, 60, 800):
        slope = np.exp(-gap) / (1 + np.exp(-gap)) ** 2
        assert_allclose(
            sg.exact(model, sg.policies.Tabular(model, [gap, 0])).gradient, [slope, -slope], 1e-12
        )


@pytest.mark.parametrize("discounted", [False, True])
def test_a_large_controller_is_solved_without_its_matrix(discounted):
    model = random_pomdp(3, states=30, actions=3, observations=4, by_action=True)
    model = model.discounted(0.95) if discounted else model
    policy = sg.policies.Controller(model, 40)
    result, direction = sg.exact(model, policy), np.random.default_rng(0).normal(size=policy.n_parameters)

    def along(step):
        return sg.exact(model, policy.with_theta(policy.theta + step * direction)).average_reward

    assert result.method == "bicgstab"
    assert_allclose(result.gradient @ direction, differences(along, np.zeros(1), 1e-4)[0], rtol=1e-5)


def test_cells_give_frequencies_and_values():
    model = random_pomdp(5, by_action=True)
    policy = sg.policies.Controller(model, 3)
    cells = weights.cells(SteadyState(model, policy))
    memory, actions = np.split(cells.frequencies, [policy.tables[0].size])
    assert_allclose(memory.reshape(-1, 3).sum(axis=0), cells.occupancy.sum(axis=0))
    assert_allclose(actions.reshape(3, -1), cells.occupancy.sum(axis=0)[:, None] * policy.tables[1])
    assert_allclose(cells.weights, cells.frequencies * cells.advantages, atol=1e-15)
    assert cells.values.shape == (model.n_states, 3)


def test_result_prints_with_names_and_converts_to_json():
    model = sg.POMDP(
        np.ones((2, 1, 1)), [[1, 0]], state_names=["s"], action_names=["go", "wait"], notes=["Hm."]
    )
    result = pickle.loads(pickle.dumps(sg.exact(model)))
    assert all(part in repr(result) for part in ("s: wait", "-0.25", "Hm."))
    assert json.loads(result.to_json())["gradient"] == [0.25, -0.25]


@pytest.mark.parametrize("beta", [-0.1, 1.1, np.nan, "0.9"])
def test_bad_beta_is_refused(beta):
    with pytest.raises(sg.ModelError, match="beta"):
        sg.exact(random_pomdp(0), beta=beta)


def test_a_controller_that_rounding_would_swamp_is_refused():
    model = sg.POMDP(np.ones((2, 1, 1)), [[1, 0]])
    with pytest.raises(sg.ConvergenceError, match="--discounted"):
        sg.exact(model, sg.policies.Controller(model, 2, [40, 0, 0, 40, 1, 0, 0, 1]))
