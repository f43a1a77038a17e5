"""Each form of the format, and each way that real files stray from it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadygrad as sg

HEADER = "discount: 0.9 values: reward states: a b c actions: x observations: u v\n"
MDP_HEADER = "discount: 0.9 values: reward states: a b c actions: x\n"
BODY = "T: * identity O: * uniform\n"

CLEAN = """discount: 0.5
values: reward
states: startx T-1
actions: startx
observations: low high
start: 0.25 0.75
T: startx
0.1 0.9
1.0 0.0
O: startx : startx 0.5 0.5
O: startx : T-1 : high 1.0
R: startx : startx : * : * -0.1
R: startx : T-1 : startx : low 3.0
"""

SPELLINGS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", " # remark\r"),
    "mark": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(" ", "\t"),
    "one line": CLEAN.replace("\n", " "),
    "a word a line": CLEAN.replace(" ", "\n").replace(":", "\n:"),
    "tight colons": CLEAN.replace(" :", ":").replace(": ", ":"),
    "bytes in comments": CLEAN.encode().replace(b"\n", b"#T: \xff\x00\x85\x0c\xe2\x80\xa8 R: \xe2\n"),
    "long lines": CLEAN.replace("\n", " " * 25_000 + "\n"),
    "rewards": CLEAN.replace("reward", "rewards"),
    "short numbers": CLEAN.replace("0.1", ".1").replace("1.0", "1.").replace("3.0", "+30E-1"),
    "loose signs": CLEAN.replace("-0.1", "-\n0.1").replace("3.0", "+ 3").replace(": 0.5", ": + 0.5"),
    "colon before a value": CLEAN.replace("high 1.0", "high : 1.0").replace("* -0.1", "* : -0.1"),
    "colon before a row": CLEAN.replace("startx 0.5", "startx : 0.5").replace("startx\n0.1", "startx:\n0.1"),
    "positions": CLEAN.replace(": T-1 :", ": 1 :").replace("T: startx", "T: 0"),
    "header in another order": "\n".join(CLEAN.split("\n")[5::-1] + CLEAN.split("\n")[6:]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_model(load_text, dense, spelling):
    model = load_text(SPELLINGS[spelling])
    transitions, observations, rewards = dense(model)
    assert_allclose(transitions, [[[0.1, 0.9], [1, 0]]])
    assert_allclose(observations, [[[0.5, 0.5], [0, 1]]])
    assert_allclose(rewards, [[-0.1, 1.5]])
    assert_allclose(model.start, [0.25, 0.75])
    assert (model.discount, model.notes) == (0.5, ())
    assert model.state_names == ("startx", "T-1")
    assert (model.action_names, model.observation_names) == (("startx",), ("low", "high"))


@pytest.mark.parametrize(
    ("header", "line", "weights"),
    [
        (HEADER, "", [1, 1, 1]),
        (HEADER, "start: uniform", [1, 1, 1]),
        (HEADER, "start: 0.333 0.333 0.333", [1, 1, 1]),
        (HEADER, "start: 0 1 0", [0, 1, 0]),
        (HEADER, "start: b", [0, 1, 0]),
        (HEADER, "start: 0", [1, 0, 0]),
        (HEADER, "start: a c", [1, 0, 1]),
        (HEADER, "start include: a 2 c", [1, 0, 1]),
        (HEADER, "start exclude: a", [0, 1, 1]),
        (MDP_HEADER, "", [1, 1, 1]),
        (MDP_HEADER, "start: 2", [0, 0, 1]),
        (MDP_HEADER, "start: b", [0, 1, 0]),
    ],
)
def test_start_and_reset(load_text, dense, header, line, weights):
    model = load_text(f"{header}{line} T: x : * reset" + " O: x uniform" * (header == HEADER))
    start = np.divide(weights, sum(weights))
    assert_allclose(model.start, start)
    assert_allclose(dense(model)[0], [[start] * 3])


@pytest.mark.parametrize(
    "entry", ["b : b 4", "b : b : 4", "b : * : * 4", "b : b : b 4", "b : * : * : 4", "b 1 4 9"]
)
def test_an_mdp_sees_its_state(load_text, dense, entry):
    model = load_text(f"{MDP_HEADER} T: x identity R: x : {entry}")
    assert model.observation_names == ("a", "b", "c")
    assert model.discounted().n_observations == 3
    assert_array_equal(dense(model)[1], [np.eye(3)])
    assert_array_equal(dense(model)[2], [[0, 4, 0]])


def test_a_pomdp_gains_an_observation_for_restarts(load_text):
    assert load_text(HEADER + BODY).discounted().observation_names == ("u", "v", "start")


def test_costs_are_negated_and_said_to_be(load_text, dense):
    model = load_text(HEADER.replace("reward", "cost") + BODY + "R: x : b : * : * 2")
    assert_array_equal(dense(model)[2], [[0, -2, 0]])
    assert "negated" in model.notes[0]


@pytest.mark.parametrize(("line", "discount"), [("", None), ("discount: 1.0", 1), ("discount: 0", 0)])
def test_discounts(load_text, line, discount):
    assert load_text(HEADER.replace("discount: 0.9", line) + BODY).discount == discount


def test_rows_are_rescaled_before_rewards_are_averaged(load_text, dense):
    model = load_text(HEADER + "T: x : * 0.333 0.333 0.333 O: x : * 0.4996 0.4996 R: x : * : a : u 6")
    assert_allclose(dense(model)[2], 1, rtol=1e-15)


def test_equal_rewards_stay_equal_to_the_bit(load_text, dense):
    model = load_text(HEADER + "T: x .1 .2 .7 .3 .3 .4 .15 .8 .05 O: x uniform R: * : * : * : * 0.1")
    assert_array_equal(dense(model)[2], 0.1)


def test_tiny_probabilities_are_kept(load_text, dense):
    assert dense(load_text(HEADER + BODY + "T: x : a : c 1e-300"))[0][0, 0, 2] == 1e-300


def test_a_file_with_a_discount_of_1_needs_an_alpha_and_takes_0(load_text):
    model = load_text(
        "discount: 1.0 values: reward states: 2 actions: 1 start: 0 T: 0 : * : 1 1 R: 0 : 0 : * 3"
    )
    with pytest.raises(sg.ModelError, match="alpha below 1"):
        model.discounted()
    assert sg.exact(model.discounted(0)).average_reward == pytest.approx(3)
