import numpy as np
import pytest
from numpy.testing import assert_array_equal

import steadygrad as sg
from steadygrad.policies import Controller

SPACES = sg.Spaces(2, 3, observation_names=("keep", 'a "flip" \\N'), action_names=("<b>&lt;", "two", "three"))


def toggle():
    """Observation 1 swaps nodes 0 and 1, which take actions 0 and 1. Nothing leads to node 2."""
    return Controller(SPACES, 3, 50 * np.r_[np.eye(3)[[0, 1, 1, 0, 2, 2]].ravel(), np.eye(3).ravel()])


def test_the_action_comes_from_the_next_node():
    run = toggle().runner(0)
    assert [run(seen) for seen in (0, 1, 0, 1, 1)] == [0, 1, 1, 0, 1]
    run.reset()
    assert run(0) == 0


def test_act_names_the_runner():
    with pytest.raises(sg.ModelError, match="runner"):
        toggle().act(0, 0)


def test_theta_is_the_memory_and_then_the_actions():
    controller = Controller(SPACES, theta=np.arange(14))
    memory, actions = controller.logits()
    assert_array_equal(memory, np.arange(8).reshape(4, 2))
    assert_array_equal(actions, np.arange(8, 14).reshape(2, 3))
    assert [controller.parameter_name(index) for index in (5, 12)] == ["node 1, keep: node 1", "node 1: two"]


def test_the_default_is_seeded_and_may_grow():
    assert_array_equal(Controller(SPACES).theta, Controller(SPACES, seed=0).theta)
    assert not np.isin(Controller(SPACES).theta, Controller(SPACES, seed=1).theta).any()
    assert Controller(SPACES).grows
    assert not Controller(SPACES, 4).grows


def test_the_table_shows_what_is_likely():
    assert toggle().table().splitlines() == [
        "node  action   observation  next node",
        "0     <b>&lt;  keep         0",
        '               a "flip" \\N  1',
        "1     two      keep         1",
        '               a "flip" \\N  0',
    ]
    assert "0 (50%), 1 (50%)" in Controller(SPACES, 2, np.zeros(14)).table(threshold=0.9)


def test_the_graph_escapes_names_and_omits_unlikely_edges():
    graph = toggle().to_dot()
    assert r'0 [label="node 0\n<b>&amp;lt;"];' in graph
    assert r'0 -> 1 [label="a \"flip\" \\N"];' in graph
    assert (graph.count("->"), graph.count("node 2")) == (5, 0)


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"nodes": 0}, "nodes"),
        ({"nodes": 10**6}, "limit"),
        ({"theta": [1, 2]}, "2 entries"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments_are_refused(named, message):
    with pytest.raises(sg.ModelError, match=message):
        Controller(SPACES, **named)
