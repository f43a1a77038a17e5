"""The default estimate of a Gymnasium task's return, from whole episodes."""

import time
from types import SimpleNamespace

import numpy as np
import pytest

import steadygrad as sg
from steadygrad.estimation import episodic
from support import assert_agrees

gym = pytest.importorskip("gymnasium")

#: By state and action: the reward, and the chance of an ending. The next state is the action.
REWARDS, ENDS = np.array([[1.0, 0.0], [-1.0, 3.0]]), np.array([[0.05, 0.2], [0.3, 0.1]])


class TwoStates(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)

    def __init__(self, limit=None):
        self.limit = limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.age = 0
        return 0, {}

    def step(self, action):
        cell, self.state, self.age = (self.state, action), int(action), self.age + 1
        return self.state, REWARDS[cell], self.np_random.random() < ENDS[cell], self.age == self.limit, {}


def mean_return(policy, limit):
    """Follows the distribution of (node, state) through an episode."""
    *memory, actions = policy.tables
    choices = memory[0].reshape(2, 2, 2, 1) * actions if memory else actions.reshape(1, 2, 1, 2)
    alive, total = np.zeros(choices.shape[:2]), 0.0
    alive[0, 0] = 1
    for _ in range(limit or 500):
        flows = np.einsum("ns,nsma->msa", alive, choices)
        alive, total = (flows * (1 - ENDS)).sum(axis=1), total + (flows * REWARDS).sum()
    return total


def policy_and_truth(model, limit=None, kind=sg.policies.Tabular):
    policy = kind(model)
    policy = policy.with_theta(np.random.default_rng(0).normal(size=policy.n_parameters))
    ups, downs = (
        np.array([mean_return(policy.with_theta(theta), limit) for theta in policy.theta + shifts])
        for shifts in np.multiply.outer([1e-5, -1e-5], np.eye(policy.n_parameters))
    )
    return policy, SimpleNamespace(gradient=(ups - downs) / 2e-5, average_reward=mean_return(policy, limit))


@pytest.mark.parametrize("limit", [None, 4])
@pytest.mark.parametrize("mode", [*gym.vector.AutoresetMode, "with a dummy step"])
def test_every_way_to_end_and_restart(mode, limit):
    makers = [lambda: TwoStates(limit)] * 8
    if isinstance(mode, str):
        env = gym.wrappers.vector.RecordEpisodeStatistics(gym.vector.SyncVectorEnv(makers))
    else:
        env = gym.vector.SyncVectorEnv(makers, autoreset_mode=mode)
    model = sg.from_gymnasium(env)
    policy, truth = policy_and_truth(model, limit)
    result = sg.estimate(model, policy, steps=20_000, seed=0)
    assert (result.method, result.steps) == ("episodes", 20_000)
    assert_agrees(result, truth, most=3.5)
    assert np.linalg.norm(result.stderr) < 0.15 * np.linalg.norm(truth.gradient)


def test_a_controller_starts_each_episode_in_its_first_node():
    model = sg.from_gymnasium(lambda: TwoStates(4))
    policy, truth = policy_and_truth(model, 4, lambda model: sg.policies.Controller(model, 2))
    assert_agrees(sg.estimate(model, policy, steps=100_000, seed=0), truth, most=3.5)


def test_chains_of_few_episodes_are_unbiased_and_their_intervals_hold():
    model = sg.from_gymnasium(TwoStates, num_envs=32)
    policy, truth = policy_and_truth(model)
    runs = [sg.estimate(model, policy, steps=32 * 80, seed=seed) for seed in range(100)]
    errors = np.array(
        [[*(r.gradient - truth.gradient), r.average_reward - truth.average_reward] for r in runs]
    )
    assert (abs(errors.mean(axis=0)) < 3.5 * errors.std(axis=0) / np.sqrt(100)).all()
    widths = np.array([run.interval()[1] - run.gradient for run in runs])
    known = np.isfinite(widths)
    assert known.mean() > 0.5
    assert np.mean((abs(errors[:, :-1]) < widths)[known]) > 0.9


@pytest.mark.parametrize(("most_kept", "method"), [(1 << 16, "episodes"), (1 << 10, "ladder")])
def test_a_run_too_large_to_hold_goes_by_rounds_or_by_the_ladder(most_kept, method, monkeypatch):
    monkeypatch.setattr(episodic, "_MOST_KEPT", most_kept)
    model = sg.from_gymnasium(TwoStates)
    policy, truth = policy_and_truth(model)
    result = sg.estimate(model, policy, steps=40_000, seed=0)
    assert result.method == method
    assert result.steps <= 40_000
    assert_agrees(result, truth, most=3.5)


def test_a_run_that_slows_down_still_ends_on_time(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    class Slowing(TwoStates):
        def step(self, action):
            clock.now += 1e-5 if clock.now < 0.5 else 2e-5
            return super().step(action)

    model = sg.from_gymnasium(lambda: Slowing(4))
    policy, truth = policy_and_truth(model, 4)
    monkeypatch.setattr(time, "perf_counter", lambda: clock.now)
    result = sg.estimate(model, policy, seconds=1, seed=0)
    assert 0.9 < clock.now < 1.1
    assert result.method == "episodes"
    assert_agrees(result, truth, most=3.5)


def balancing(model, gain):
    return sg.policies.Linear(model, gain * np.array([[0, 0, 0, 0, 0], [0.3, 1, 10, 3, 0]]))


def test_long_episodes_of_cart_pole_have_finite_intervals():
    model = sg.from_gymnasium("CartPole-v1")
    result = sg.estimate(model, balancing(model, 0.9), steps=10**5, seed=0)
    # By plain REINFORCE on 100,000 episodes, whose own errors are a twentieth of this run's.
    slopes = np.array([-89.1, -100.9, 30.7, 111.8, -2.6])
    assert_agrees(
        result, SimpleNamespace(gradient=np.append(-slopes, slopes), average_reward=435.2), most=3.5
    )


@pytest.mark.parametrize(("steps", "gain", "note"), [(20_000, 0.9, "too short"), (40_000, 3, "same return")])
def test_too_few_episodes_or_too_few_failures_say_so(steps, gain, note):
    model = sg.from_gymnasium("CartPole-v1")
    result = sg.estimate(model, balancing(model, gain), steps=steps, seed=0)
    assert np.isinf(result.stderr).all()
    assert note in result.notes[-1]


@pytest.mark.parametrize("kind", [sg.policies.Linear, sg.policies.MLP])
@pytest.mark.parametrize("seen", [{"n_observations": 3}, {"observation_size": 3}])
@pytest.mark.parametrize("taken", [{"n_actions": 2}, {"action_size": 2}])
def test_a_networks_weighed_score_is_the_sum_of_its_scores(kind, seen, taken):
    rng, policy = np.random.default_rng(0), kind(sg.Spaces(**seen, **taken))
    policy = policy.with_theta(0.2 * rng.normal(size=policy.n_parameters))
    observations = rng.integers(3, size=600) if "n_observations" in seen else rng.normal(size=(600, 3))
    actions = rng.integers(2, size=600) if "n_actions" in taken else rng.normal(size=(600, 2))
    weights = 1e50 * rng.normal(size=600)
    expected = weights @ policy.scores(observations, actions)[0]
    found = policy.weighed_score(observations, actions, weights)
    np.testing.assert_allclose(found, expected, atol=1e-5 * abs(expected).max())
