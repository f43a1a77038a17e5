"""Controllers against known optima."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import steadygrad as sg
from steadygrad.optimization.graphs.conversion import controller_of
from steadygrad.optimization.graphs.graph import Graph
from steadygrad.optimization.graphs.world import World
from support import MODELS, random_pomdp

Controller = sg.policies.Controller


def tiger(scale=1, shift=0):
    even, heard = np.full((2, 2), 0.5), [[0.85, 0.15], [0.15, 0.85]]
    rewards = scale * np.array([[-1, -100, 10], [-1, 10, -100]]) + shift
    return sg.POMDP([np.eye(2), even, even], rewards, [heard, even, even])


@pytest.mark.parametrize("nodes", [None, 5, 12])
@pytest.mark.parametrize(("model", "optimum"), [(tiger(), 1.083789), (tiger().discounted(0.95), 19.3714)])
def test_tiger_is_solved_with_the_size_asked_for_or_else_the_least(model, optimum, nodes):
    fit = sg.optimize(model, Controller(model, nodes), steps=500, seed=0)
    assert fit.average_reward == pytest.approx(optimum, rel=3e-6)
    assert fit.average_reward == pytest.approx(sg.exact(model, fit.policy).average_reward)
    assert (fit.policy.nodes, fit.reason) == (nodes or 5, "converged")


def test_the_optimum_holds_in_a_run_and_not_just_in_the_limit():
    fit = sg.optimize(tiger(), Controller(tiger()), steps=40, seed=0)
    rewards = sg.simulate(tiger(), fit.policy, steps=10**6, seed=0).rewards.reshape(100, -1).mean(axis=1)
    assert abs(rewards.mean() - 1.083789) < 4 * rewards.std() / 10


def test_a_seed_repeats_a_run_whatever_the_scale_and_the_shift():
    models = [tiger(), tiger(), tiger(scale=1e-6), tiger(shift=1e6)]
    first, *others = (sg.optimize(model, Controller(model), steps=40, seed=3).policy for model in models)
    assert_array_equal(others[0].theta, first.theta)
    for other in others:
        assert_allclose(other.tables[0], first.tables[0], atol=1e-6)
        assert_allclose(other.tables[1], first.tables[1], atol=1e-6)


def test_one_node_finds_that_it_must_toss_a_coin():
    model = sg.POMDP([[[0, 1], [0, 1]], [[1, 0], [1, 0]]], np.eye(2), np.ones((2, 1)))
    assert sg.optimize(model, Controller(model, 1), steps=300, seed=0).average_reward == pytest.approx(0.5)
    assert sg.optimize(model, Controller(model), steps=300, seed=0).average_reward == pytest.approx(1)


def test_bounds_hold_a_controller_too():
    fit = sg.optimize(tiger(), Controller(tiger(), 3), bounds=(-4, 4), steps=50)
    assert np.abs(fit.theta).max() == 4


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([2, 120]))
def test_a_graph_is_worth_what_its_controller_is(seed, by_action, nodes):
    model = random_pomdp(seed, by_action=by_action, rewards="action").discounted(0.9)
    world, rng = World(model, 0, lambda steps: None), np.random.default_rng(seed)
    successors = rng.integers(nodes, size=(nodes, model.n_observations))
    graph = Graph(
        world, rng.integers(3, size=nodes), successors, rng.integers(nodes, size=len(world.openings))
    )
    shift = np.quantile(model.transition_rewards, 0.5, method="lower")
    solved = sg.exact(model, controller_of(graph, Controller(model))).average_reward
    assert graph.value * world.scale + shift == pytest.approx(solved, abs=1e-4)


#: Whether discounted, the most nodes, and a value just under the best that is known.
TARGETS = {
    "cheese.pomdp": (True, 30, 3.485),
    "4x3.pomdp": (True, 30, 1.88),
    "network.pomdp": (True, 30, 292),
    "hallway.original.pomdp": (True, 200, 0.97),
    "loadunload.pomdp": (False, 2, 0.249),
    "heavenhell.pomdp": (False, 30, 0.09),
}


@pytest.mark.skipif(MODELS is None, reason="STEADYGRAD_MODELS is not set")
@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.slow
def test_public_files(name):
    discounted, nodes, target = TARGETS[name]
    model = sg.load(MODELS / name)
    model = model.discounted() if discounted else model
    fit = sg.optimize(model, Controller(model), steps=90, seed=0)
    assert fit.average_reward >= target
    assert fit.policy.nodes <= nodes


@pytest.mark.parametrize("code", [(1, 2, 0, 2), (0, 1, 0, 1, 1, 0)])
def test_a_controller_recovers_from_its_own_slips(code):
    """A blind lock pays 1 for its code. The smallest graph that types it can stay out of step for ever."""
    states = np.arange(len(code) + 1)
    moves = np.zeros((3, len(states), len(states)))
    for action in range(3):
        moves[action, states, np.where(np.append(code, -1) == action, states + 1, 0)] = 1
    opened = 1.0 * (states == len(code))
    model = sg.POMDP(moves, opened, np.column_stack([1 - opened, opened]), states == 0)
    fit = sg.optimize(model, Controller(model), steps=1000, seed=0)
    assert fit.average_reward == pytest.approx(1 / len(states), rel=1e-5)


def test_a_trap_that_no_small_graph_escapes_is_planned_for():
    """Seen states would earn 8. So does a graph of two nodes, until it slips; gradients then reach only 5."""
    targets = [[1, 2, 3, 4, 5, 6, 7, 0], [5, 6, 0, 3, 4, 3, 3, 2], [0, 0, 4, 3, 7, 1, 6, 2]]
    rewards = np.transpose([[1, 1, 8, 2, 4, 6, 5, 3], [1, 8, 4, 4, 6, 0, 1, 8], [3, 8, 0, 5, 3, 9, 8, 2]])
    model = sg.POMDP(np.eye(8)[targets], rewards, np.eye(2)[[1, 1, 0, 0, 0, 0, 0, 0]], np.eye(8)[0])
    assert sg.optimize(model, Controller(model), steps=500, seed=0).average_reward > 7
