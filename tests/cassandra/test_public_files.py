"""Other people's files, against the values of an independent reader."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadygrad as sg
from steadygrad.models.structure import recurrent_classes
from support import EXPECTED, MODELS, probe_policy, public_files

TOLERANCE = {"rtol": 0, "atol": 1e-8}
CAUSES = {
    "floatreset.v0.pomdp": r"line 41: .* found 'OO'",
    "paint-lambda.POMDP": r"line 79: the O row of action 0 .*, state 4 .* sums to 2",
}


@public_files(lambda expected: "refused" in expected)
def test_a_faulty_file_is_refused(name):
    with pytest.raises(sg.ModelError, match=CAUSES.get(name, r"line \d+: ")):
        sg.load(MODELS / name)


@public_files(lambda expected: "refused" not in expected)
def test_the_uniform_policy(name, dense):
    model, expected = sg.load(MODELS / name), EXPECTED[name]
    sizes = (model.n_states, model.n_actions, model.n_observations, model.discount)
    assert sizes == tuple(expected[key] for key in ("states", "actions", "observations", "discount"))
    classes = recurrent_classes(model, model.default_policy())
    assert len(classes) == expected["reachable_classes"]
    assert all(len(states) == 1 for states in classes) == expected["absorbing"]
    value = sg.exact(model.discounted(0.95)).average_reward
    assert_allclose(value, expected["uniform_value_at_0.95"], **TOLERANCE)
    if len(classes) == 1:
        average = sg.exact(model).average_reward
    else:
        with pytest.raises(sg.ModelError, match=f"{len(classes)} recurrent classes"):
            sg.exact(model)
        average = average_from_the_start(model, *dense(model))
    assert_allclose(average, expected["uniform_average_reward"], **TOLERANCE)


def average_from_the_start(model, transitions, _, rewards):
    lazy = (np.eye(model.n_states) + transitions.mean(axis=0)) / 2
    return model.start @ np.linalg.matrix_power(lazy, 2**18) @ rewards.mean(axis=0)


@public_files(lambda expected: "probe" in expected)
def test_the_probe_policy(name):
    model, expected = sg.load(MODELS / name), EXPECTED[name]["probe"]
    policy = probe_policy(model)
    result = sg.exact(model, policy)
    assert_allclose(result.average_reward, expected["average_reward"], **TOLERANCE)
    assert_allclose(result.gradient, expected["gradient"], **TOLERANCE)
    assert_allclose(sg.exact(model, policy, beta=0.9).gradient, expected["gradient_at_beta_0.9"], **TOLERANCE)
