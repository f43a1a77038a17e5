"""The engine's samplers and networks, on models that can only be stepped."""

import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadygrad as sg
from steadygrad.policies import MLP, Controller, Linear, Tabular
from steadygrad.reference.algorithms import pomdpg
from steadygrad.reference.scores import gaussian_score, softmax_score

in_python = partial(sg.Simulator, compile=False)
TO_THE_LETTER = {"steps": 701, "beta": 0.8, "baseline": False, "chains": 1, "seed": 3}


def shaken(policy):
    return policy.with_theta(policy.theta + np.random.default_rng(0).normal(0, 0.2, policy.n_parameters))


def assert_close_in_floats(actual, expected):
    assert_allclose(actual, expected, atol=2e-5 * np.abs(expected).max())


def ring(state, action, rng):
    return (state + int(np.sum(action) > 0) + int(rng.random() < 0.3)) % 3, float(state + np.sum(action))


def wander(state, action, rng):
    return 0.5 * state + rng.normal() + 0.3 * action, state


@pytest.mark.parametrize("hidden", [(), (8,), (19, 6)])
@pytest.mark.parametrize("name", ["linear_gaussian", "cart_pole", "puck"])
def test_the_engine_equals_the_reference_on_its_path(name, hidden):
    model = getattr(sg.problems, name)()
    policy = shaken(MLP(model, hidden) if hidden else Linear(model))
    layers = [(layer[:, :-1], layer[:, -1]) for layer in policy.layers]
    score = softmax_score(layers) if model.spaces.n_actions else gaussian_score(layers, policy.log_scales)
    path = sg.simulate(model, policy, steps=701, seed=3)
    expected = pomdpg(score, path.observations, path.actions, path.rewards, 0.8)
    assert_close_in_floats(sg.estimate(model, policy, **TO_THE_LETTER).gradient, expected)


@pytest.mark.parametrize(
    ("model", "build"),
    [
        (lambda: in_python(ring, 0, n_observations=3, n_actions=3), Tabular),
        (lambda: in_python(ring, 0, n_observations=3, action_size=2), Linear),
        (
            lambda: in_python(ring, 0, n_observations=3, action_size=2),
            partial(MLP, hidden=3, features=np.eye(3, 2)),
        ),
    ],
)
def test_finite_observations_give_what_a_stream_does(model, build):
    model = model()
    policy = shaken(build(model))
    path, stream = sg.simulate(model, policy, steps=701, seed=3), sg.POMDPG(policy, beta=0.8, baseline=False)
    stream.update(path.observations, path.actions, path.rewards)
    assert_close_in_floats(sg.estimate(model, policy, **TO_THE_LETTER).gradient, stream.gradient)


@pytest.mark.parametrize("actions", [2, 3])
def test_a_network_follows_the_masks(actions):
    def allowed(state):
        return np.array([state > -0.5, state < 0.5, True][:actions])

    model = in_python(wander, 0.0, n_actions=actions, allowed=allowed)
    policy = shaken(MLP(model, 4))
    path, stream = sg.simulate(model, policy, steps=701, seed=3), sg.POMDPG(policy, beta=0.8, baseline=False)
    stream.update(
        path.observations, path.actions, path.rewards, mask=[allowed(x) for x in path.observations[:, 0]]
    )
    assert_close_in_floats(sg.estimate(model, policy, **TO_THE_LETTER).gradient, stream.gradient)


def test_a_table_follows_the_masks():
    mask = ~np.eye(3, dtype=bool)
    model = in_python(ring, 0, n_observations=3, n_actions=3, allowed=lambda state: mask[state])
    policy = shaken(Tabular(model))
    path = sg.simulate(model, policy, steps=701, seed=3)
    stream = sg.POMDPG(Tabular(model, policy.theta, mask=mask), beta=0.8, baseline=False)
    stream.update(path.observations, path.actions, path.rewards)
    assert_close_in_floats(sg.estimate(model, policy, **TO_THE_LETTER).gradient, stream.gradient)


def test_a_controller_on_a_simulator_estimates_the_exact_gradient():
    stay = 0.7 * np.eye(3) + 0.3 * np.roll(np.eye(3), 1, axis=1)
    matrices = sg.POMDP([stay, np.roll(stay, 1, axis=1)], np.add.outer(np.arange(3), np.arange(2)))
    policy = Controller(matrices, 2)
    result = sg.estimate(
        in_python(ring, 0, n_observations=3, n_actions=2), policy, steps=6e4, beta=0.5, seed=0
    )
    assert (
        np.abs(result.gradient - sg.exact(matrices, policy, beta=0.5).gradient) < 4.5 * result.stderr
    ).all()


def test_the_score_is_that_of_the_unclipped_action():
    model = in_python(lambda state, action, rng: (state, min(max(action[0], -1.0), 1.0)), 0.0, action_size=1)
    result = sg.estimate(model, steps=3e4, beta=0, seed=0)
    assert abs(result.gradient[1] - 0.6827) < 4 * result.stderr[1] < 0.04


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e60), (0, 1e-60)])
def test_offsets_and_scales_survive_single_precision(offset, scale):
    def step(state, action, rng):
        state, reward = wander(state, action, rng)
        return state, offset + scale * reward

    run = partial(sg.estimate, steps=2000, beta=0.5, seed=0)
    plain = in_python(wander, 0.0, n_actions=2)
    moved = in_python(step, 0.0, n_actions=2, observe=lambda state: state + offset)
    expected = run(plain, Linear(plain, [0, 0, 1, 0])).gradient[3]
    assert run(moved, Linear(moved, [0, 0, 1, -offset])).gradient[3] / scale == pytest.approx(
        expected, rel=1e-4
    )


def test_overflow_is_refused():
    model = sg.problems.linear_gaussian()
    with pytest.raises(sg.ModelError, match="unstable"):
        sg.estimate(model, Linear(model, [1, 0, 0]), steps=1e4)
    with pytest.raises(sg.ModelError, match="output overflowed"):
        sg.estimate(model, Linear(model, [0, 1e200, 0]), steps=1e4)


@pytest.mark.parametrize("beta", [0.9, None])
def test_any_threads_and_a_pickled_model_give_the_same_bits(beta):
    model = sg.problems.cart_pole(force=9)
    run = partial(sg.estimate, policy=MLP(model, 8), steps=2e5, chains=150, beta=beta, seed=1)
    expected = run(model, threads=1).gradient
    for threads in (2, 8):
        assert_array_equal(run(pickle.loads(pickle.dumps(model)), threads=threads).gradient, expected)


def test_the_default_takes_a_state_that_is_constant_or_infinite():
    def step(state, action, rng):
        return state, 1.0 - action

    model = in_python(step, np.array([5.0, np.inf]), n_observations=1, n_actions=2, observe=lambda state: 0)
    result = sg.estimate(model, steps=5e4, seed=0)
    assert abs(result.gradient[0] - 0.25) < 4 * result.stderr[0] < 0.05


@pytest.mark.parametrize("beta", [0.9, None])
def test_steps_that_take_no_time_are_refused_with_a_remedy(beta):
    model = in_python(lambda state, action, rng: (rng.normal(), 1.0, 0.0), 0.0, n_actions=2)
    with pytest.raises(sg.ModelError, match=r"No time passed.*duration"):
        sg.estimate(model, steps=2e4, beta=beta)


def test_the_default_finds_a_slow_state_that_the_policy_cannot_see():
    def step(state, action, rng):
        return 0.98 * state + action, state

    model = in_python(step, 25.0, n_observations=1, n_actions=2, observe=lambda state: 0)
    result = sg.estimate(model, steps=2e5, seed=0)
    assert abs(result.gradient[1] - 0.25 / 0.02) < 4 * result.stderr[1] < 5
