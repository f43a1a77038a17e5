"""Recurrent classes, and the refusals that they lead to."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import steadygrad as sg
from steadygrad.models.structure import check_ergodic, recurrent_classes
from support import EXPECTED, MODELS, public_files

FORK = [[[0, 0.25, 0.75], [0, 1, 0], [0, 0, 1]]]


def classes(model, policy=None):
    return [members.tolist() for members in recurrent_classes(model, policy or model.default_policy())]


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 3), st.booleans())
def test_classes_of_a_deterministic_controller_match_its_runs(seed, n, nodes, restarts):
    rng = np.random.default_rng(seed)
    successor, seen = rng.integers(n, size=(2, n)), rng.integers(2, size=n)
    memory, action, start = rng.integers(nodes, size=(nodes, 2)), rng.integers(2, size=nodes), rng.integers(n)
    model = sg.POMDP(np.eye(n)[successor], np.arange(n), np.eye(2)[seen], np.eye(n)[start])
    model = model.restarting() if restarts else model
    logits = 800 * np.r_[np.eye(nodes)[memory].ravel(), np.eye(2)[action].ravel()]
    path, paid, state, node = [], [], start, 0
    for _ in range(60):
        node = memory[node, seen[state]]
        path.append((state, node))
        paid.append(entered := successor[action[node], state])
        state, node = (start, 0) if restarts and (successor[:, state] == state).all() else (entered, node)
    period = 1 + path[-2::-1].index(path[-1])
    policy = sg.policies.Controller(model, nodes, logits)
    assert classes(model, policy) == [sorted({state for state, _ in path[-period:]})]
    assert_allclose(sg.exact(model, policy).average_reward, np.mean(paid[-period:]), atol=1e-12)


def test_two_classes_are_named_with_both_remedies():
    model = sg.POMDP(FORK, [0, 1, 2], start=[1, 0, 0], state_names=["fork", "left", "right"])
    with pytest.raises(
        sg.ModelError, match=r"2 recurrent classes.*\{left\}, \{right\}.*--discounted.*--restarting"
    ):
        sg.exact(model)
    assert classes(model) == [[1], [2]]
    assert classes(model.restarting()) == classes(model.discounted(0.5)) == [[0, 1, 2]]


def test_restarting_is_not_offered_where_it_would_not_help():
    cycles = sp.kron(sp.eye_array(1000), np.roll(np.eye(7), 1, axis=1))
    with pytest.raises(sg.ModelError, match=r"\{0, 1, 2, 3, 4 and 2 more\}.* and 995 more") as refusal:
        sg.exact(sg.POMDP([cycles], np.zeros(7000)))
    assert "restarting" not in str(refusal.value)


def test_unreachable_classes_do_not_count():
    model = sg.POMDP(FORK, [0, 1, 2], start=[0, 1, 0])
    check_ergodic(model, model.default_policy(), sampling=True)
    assert sg.exact(model).stationary.tolist() == [0, 1, 0]


def test_an_action_of_probability_0_opens_no_way():
    model = sg.POMDP([np.eye(2), [[0, 1], [1, 0]]], [0, 1], np.ones((2, 1)))
    for logits, expected in [([0, -800], [[0], [1]]), ([0, -700], [[0, 1]]), ([-800, 0], [[0, 1]])]:
        assert classes(model, sg.policies.Tabular(model, logits)) == expected


def test_only_sampling_refuses_an_absorbing_state():
    model = sg.POMDP([[[0.5, 0.5], [0, 1]]], [0, 3], state_names=["on", "done"])
    assert sg.exact(model).average_reward == 3
    with pytest.raises(sg.ModelError, match=r"absorbing state done.*--discounted.*--restarting"):
        check_ergodic(model, model.default_policy(), sampling=True)


def test_only_sampling_refuses_a_zero_probability_with_a_derivative():
    matrix, jacobian = [[0, 1, 0], [1, 0, 0], [0, 1, 0]], np.zeros((2, 3, 3))
    jacobian[0, 0, :2] = jacobian[1, 2, :2] = 1, -1
    with pytest.raises(sg.ModelError, match=r"state 0 to state 0.*Assumption 3.*exact"):
        check_ergodic(sg.MarkovChain(matrix, [0, 1, 0], jacobian[:1], [1, 0, 0]), None, sampling=True)
    check_ergodic(sg.MarkovChain(matrix, [0, 1, 0], jacobian[1:], [1, 0, 0]), None, sampling=True)


@public_files(lambda expected: "reachable_classes" in expected)
def test_public_file(name):
    model, expected = sg.load(MODELS / name), EXPECTED[name]
    found = classes(model)
    assert len(found) == expected["reachable_classes"]
    assert all(len(members) == 1 for members in found) == expected["absorbing"]
