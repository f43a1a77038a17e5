"""The finite built-in problems, against values that were computed independently."""

import pickle

import numpy as np
import pytest

import steadygrad as sg

approx = pytest.approx


def test_three_state():
    model = sg.problems.three_state()
    policy = model.default_policy().with_theta([1, 1, -1, -1])
    result = sg.exact(model, policy)
    assert result.average_reward == approx(0.2941975, abs=5e-8)
    assert result.gradient == approx([-0.03272585, -0.03524847, 0.03272585, 0.03524847], abs=5e-9)
    for beta, percent in {0: 7.708, 0.4: 4.772, 0.8: 1.643, 0.95: 0.416}.items():
        bias = sg.exact(model, policy, beta=beta).gradient - result.gradient
        assert 100 * np.linalg.norm(bias) / np.linalg.norm(result.gradient) == approx(percent, abs=5e-4)


def test_call_admission_with_thresholds():
    model = sg.problems.call_admission()
    policy = model.default_policy().with_theta([8, 8, 8])
    result = sg.exact(model, policy)
    assert result.average_reward == approx(0.691563, abs=5e-7)
    assert result.gradient == approx([-0.007839, 0.013918, 0.051527], abs=5e-7)
    assert sg.exact(model, policy, beta=0.9).gradient == approx([0.004582, 0.029952, 0.072445], abs=5e-7)


@pytest.mark.parametrize(("limit", "expected"), [(11, 0.784499), (8, 0.804653)])
def test_call_admission_with_a_limit_for_the_cheapest_calls(limit, expected):
    model = sg.problems.call_admission()
    caller, busy = np.divmod(np.arange(44), 11)
    refuse = (caller == 1) & (busy >= limit)
    policy = sg.policies.Tabular(model, mask=np.column_stack([refuse, ~refuse]))
    assert sg.exact(model, policy).average_reward == approx(expected, abs=5e-7)


def test_slow_queue():
    model = sg.problems.slow_queue()
    policy = model.default_policy().with_theta(np.tile(np.log([0.1, 0.9]), 21))
    chain = np.tensordot([0.1, 0.9], model.transition_rows.toarray().reshape(2, 21, 21), 1)
    assert np.sort(np.abs(np.linalg.eigvals(chain)))[-2] == approx(0.9853, abs=5e-5)
    result = sg.exact(model, policy)
    stationary = (0.9 * 0.48 / 0.52) ** np.arange(21)
    stationary /= stationary.sum()
    assert result.average_reward == approx(
        3 * 0.9 * 0.48 * (1 - stationary[-1]) - 0.1 * stationary @ range(21)
    )
    for beta, percent in {0.9: 146, 0.99: 65, 0.999: 10}.items():
        bias = sg.exact(model, policy, beta=beta).gradient - result.gradient
        assert 100 * np.linalg.norm(bias) / np.linalg.norm(result.gradient) == approx(percent, abs=0.5)


def test_tandem_approaches_the_product_form():
    result = sg.exact(sg.problems.tandem(200))
    assert result.average_reward == approx(15, rel=1e-6)
    assert result.gradient == approx([440 / 3, -90, -40], rel=1e-5)


@pytest.mark.parametrize("name", ["three_state", "call_admission", "slow_queue"])
def test_default_policies_start_at_zero_and_survive_pickling(name):
    policy = pickle.loads(pickle.dumps(getattr(sg.problems, name)())).default_policy()
    assert not policy.theta.any()
    assert (policy.with_theta(np.arange(policy.n_parameters)).tables[0] != policy.tables[0]).any()


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("three_state", {"accuracy": 2}),
        ("call_admission", {"payments": [1, 2]}),
        ("call_admission", {"capacity": 10**6}),
        ("slow_queue", {"arrival": -1}),
        ("tandem", {"size": 10**6}),
    ],
)
def test_bad_parameters_are_refused_by_name(name, named):
    with pytest.raises(sg.ModelError, match=next(iter(named))):
        getattr(sg.problems, name)(**named)
