"""Linear and MLP in double precision: scores, tables, streams, actions and files."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from scipy.stats import norm

import steadygrad as sg
from steadygrad.policies import MLP, Linear
from support import ROOT, random_pomdp

FEATURES = np.array([[1, 0.5], [-1, 2], [0, -0.3]])
SEEN = {"vector": {"observation_size": 2}, "one-hot": {"n_observations": 3}, "table": {"n_observations": 3}}
CHOSEN = {"softmax": {"n_actions": 3}, "gaussian": {"action_size": 2}}
VECTORS = sg.Spaces(observation_size=2, n_actions=3)


def random_policy(seen, chosen, hidden, seed):
    spaces, features = sg.Spaces(**SEEN[seen], **CHOSEN[chosen]), FEATURES if seen == "table" else None
    policy = MLP(spaces, hidden, features=features) if hidden else Linear(spaces, features=features)
    return policy.with_theta(np.random.default_rng(seed).normal(0, 0.7, policy.n_parameters))


def log_probability(policy, theta, observation, action):
    """From the documented order of theta alone."""
    finite, spaces = policy.spaces.n_observations, policy.spaces
    x = (np.eye(3) if policy.features is None else FEATURES)[observation] if finite else observation
    for depth, width in enumerate([*policy.hidden, spaces.n_actions or spaces.action_size]):
        x = np.tanh(x) if depth else x
        x = np.append(x, 1) if policy.hidden or not finite else x
        x, theta = theta[: width * len(x)].reshape(width, -1) @ x, theta[width * len(x) :]
    return log_softmax(x)[action] if spaces.n_actions else norm.logpdf(action, x, np.exp(theta)).sum()


def slopes(function, theta):
    return np.array(
        [(function(theta + step) - function(theta - step)) / 2e-6 for step in 1e-6 * np.eye(len(theta))]
    )


def random_log(steps):
    rng = np.random.default_rng(0)
    return rng.normal(size=(steps, 2)), rng.integers(3, size=steps), rng.normal(size=steps)


@pytest.mark.parametrize("seen", SEEN)
@pytest.mark.parametrize("chosen", CHOSEN)
@settings(max_examples=6)
@given(hidden=st.lists(st.integers(1, 4), max_size=2), seed=st.integers(0, 999))
def test_a_score_is_the_slope_of_the_log_probability(seen, chosen, hidden, seed):
    policy = random_policy(seen, chosen, hidden, seed)
    observation = np.array([0.4, -1.1]) if seen == "vector" else seed % 3
    action = policy.act(observation, seed)
    stream = sg.POMDPG(policy, beta=0.5, baseline=False)
    logged = np.exp(log_probability(policy, policy.theta, observation, action))
    stream.update(observation, action, 1.0, probability=logged)
    expected = slopes(lambda theta: log_probability(policy, theta, observation, action), policy.theta)
    assert_allclose(stream.trace, expected, atol=1e-6)


def test_the_exact_gradient_of_a_network_is_the_slope_of_the_average_reward():
    model = random_pomdp(0, observations=3)
    policy = MLP(model, (3, 2), features=FEATURES, mask=~np.eye(3, dtype=bool))
    expected = slopes(lambda theta: sg.exact(model, policy.with_theta(theta)).average_reward, policy.theta)
    assert_allclose(sg.exact(model, policy).gradient, expected, atol=1e-8)


def test_actions_have_the_policys_distribution():
    run = Linear(VECTORS, [[0, 0, 9], [0, 0, 0], [np.log(3), 0, 0]]).runner(0)
    counts = np.bincount([run([1, 5], mask=[False, True, True]) for _ in range(2000)])
    assert counts[0] == 0
    assert abs(counts[2] - 1500) < 4 * np.sqrt(2000 * 3 / 16)
    run = Linear(sg.Spaces(observation_size=1, action_size=1), [2, 1, np.log(3)]).runner(0)
    draws = (np.array([run([2.0]) for _ in range(2000)]) - 5) / 3
    assert max(abs(draws.mean()), abs(draws.var() - 1) / np.sqrt(2)) < 4 / np.sqrt(2000)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [(0, np.nan, "observation"), (1, 3, "action"), (1, 0, "action"), (2, np.inf, "reward")],
)
def test_a_refused_call_changes_no_stream(column, value, message):
    stream, log = sg.POMDPG(MLP(VECTORS, (32, 32)), beta=0.9), random_log(600)
    stream.update(*log)
    before, mask = pickle.dumps(stream), np.ones((600, 3), bool)
    log[1][590], mask[590, 0] = 1, False
    log[column][590] = value
    with pytest.raises(sg.ModelError, match=f"{message} at index 590"):
        stream.update(*log, mask=mask)
    assert pickle.dumps(stream) == before


def test_a_long_log_takes_little_memory():
    stream, log = sg.POMDPG(MLP(VECTORS, (32, 32)), beta=0.9), random_log(10_000)
    tracemalloc.start()
    stream.update(*log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 15e6  # all the scores would take 100 MB


def test_a_saved_network_loads(tmp_path):
    policy = MLP(sg.Spaces(observation_size=2, action_size=1), (2, 1), np.arange(12) / 7)
    policy.save(tmp_path / "policy")
    for path in (tmp_path / "policy", ROOT / "tests" / "fixtures" / "mlp.npz"):
        loaded = sg.load_policy(path)
        assert (type(loaded), loaded.hidden, loaded.spaces) == (MLP, (2, 1), policy.spaces)
        assert_array_equal(loaded.theta, policy.theta)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MLP(VECTORS, ()), "Linear"),
        (lambda: MLP(VECTORS, (8, 0)), "hidden"),
        (lambda: MLP(VECTORS, (10**5, 10**5)), "limit"),
        (lambda: Linear(VECTORS, features=FEATURES), "finite observations"),
        (lambda: Linear(sg.Spaces(1, action_size=1), [0, 99]), "log scales"),
        (lambda: Linear(VECTORS).act([1, np.nan]), "observation"),
        (lambda: Linear(VECTORS).act([1, 2, 3]), "3 entries"),
        (lambda: Linear(VECTORS).act([1, 2], mask=[0, 0, 0]), "every action"),
        (lambda: Linear(VECTORS, [1e308] * 9).act([9, 9]), "logits"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(sg.ModelError, match=message):
        call()
