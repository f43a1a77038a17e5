"""With no beta, intervals hold the true gradient: a slice of the study in bench/calibration.py."""

import numpy as np
import pytest

import calibration
import steadygrad as sg
from hard_models import built_in_problems, hard_models
from steadygrad.estimation import budget
from steadygrad.sampling.memory import memory_of
from support import assert_agrees, bandit, random_pomdp

CASES = built_in_problems() | hard_models()
QUEUE = CASES["slow_queue"]


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("call_admission", 10**5),
        ("slow_queue", 10**6),
        ("tandem(20)", 10**6),
        ("queue of 100", 10**5),
        ("clusters, gap 1e-3, hidden", 10**6),
        ("period 12", 10**5),
        ("rare prize", 10**5),
        ("10,000 states", 10**5),
    ],
)
@pytest.mark.slow
def test_intervals_hold_and_are_useful(name, steps):
    truth = calibration.Truth(*CASES[name])
    results = [sg.estimate(*CASES[name], steps=steps, seed=seed) for seed in range(50)]
    assert "*" not in calibration.judge(results, truth, steps)


@pytest.mark.parametrize("name", ["slow_queue", "clusters, gap 1e-2", "period 12"])
@pytest.mark.slow
def test_a_streams_intervals_hold(name):
    results = [calibration.stream_results(*CASES[name], seed, [250_000])[0] for seed in range(50)]
    assert "*" not in calibration.judge(results, calibration.Truth(*CASES[name]), 250_000)


@pytest.mark.slow
def test_the_study_fails_intervals_around_a_fixed_beta():
    results = [sg.estimate(*QUEUE, steps=10**6, beta=0.9, seed=seed) for seed in range(10)]
    assert "*" in calibration.judge(results, calibration.Truth(*QUEUE), 10**6)


@pytest.mark.slow
def test_the_slow_queue_to_2_5_percent():
    results = [sg.estimate(*QUEUE, steps=10**7, seed=seed) for seed in range(20)]
    assert calibration.relative_error(results, sg.exact(*QUEUE)) < 0.025
    assert 0.8 < results[0].mixing_time * (1 - 0.9853) / 2 < 1.2


def test_a_run_too_short_for_the_mixing_says_so():
    stream = calibration.stream_results(*CASES["queue of 220"], 0, [10**5])[0]
    for result in (sg.estimate(*CASES["queue of 220"], steps=10**5, seed=0), stream):
        assert np.isinf(result.stderr).all()
        assert np.isinf(result.average_reward_stderr)
        assert "too short" in result.notes[0]


def test_a_late_reward_is_found_though_nothing_shows_memory():
    actions = np.random.default_rng(0).integers(2, size=10**6)
    stream = sg.POMDPG(sg.policies.Tabular(bandit()))
    stream.update(0 * actions, actions, np.roll(1.0 - actions, 100))
    assert abs(stream.gradient[0] - 0.25) < 4 * stream.stderr[0] < 0.1


@pytest.mark.parametrize("rtol", [0.05, None])
def test_a_tolerance_is_reached(rtol):
    result = sg.estimate(*QUEUE, rtol=rtol, seed=0)
    assert result.converged
    assert np.linalg.norm(result.interval()[1] - result.gradient) <= (rtol or 0.02) * np.linalg.norm(
        result.gradient
    )
    assert_agrees(result, sg.exact(*QUEUE))


@pytest.mark.parametrize("rtol", [0.01, None])
def test_a_gradient_of_0_ends_and_says_so(rtol, monkeypatch):
    monkeypatch.setattr(budget, "_PATIENCE_WITH_ZERO", 10**7)
    result = sg.estimate(sg.POMDP(np.full((2, 2, 2), 0.5), [0, 1]), rtol=rtol, seed=0)
    assert result.converged is False
    assert result.steps <= 10**7
    assert "was not reached" in result.notes[-1]


@pytest.mark.parametrize("mixing_time", [1, 30, 1000])
def test_memory_from_the_spectrum_of_a_two_state_chain(mixing_time):
    # The Haar variance at scale m of a signal whose correlation is exp(-lag / mixing_time).
    scales = 2.0 ** np.arange(22)
    x = scales / mixing_time
    variances, counts = 1 - (3 - 4 * np.exp(-x) + np.exp(-2 * x)) / (2 * x), 1e7 // (2 * scales)
    assert 2 <= memory_of((variances * 2 * scales * counts)[:, None], counts) / mixing_time <= 16


def test_a_run_that_never_left_its_cluster_says_so():
    within = np.kron(np.eye(2), np.full((2, 2), 0.5))
    moves = (1 - 1e-9) * within + 1e-9 * within[::-1]
    result = sg.estimate(sg.POMDP([moves] * 2, [0, 1, 5, 6], start=[1, 0, 0, 0]), steps=10**5, seed=0)
    assert np.isinf(result.average_reward_stderr)
    assert "rare move" in result.notes[-1]


def test_states_behind_an_avoided_action_do_not_spoil_the_rest():
    queue = QUEUE[0]
    logits = np.column_stack([np.zeros(21), np.where(np.arange(21) < 3, 0, -40)])
    policy = sg.policies.Tabular(queue, logits)
    result = sg.estimate(queue, policy, steps=10**5, seed=0)
    error = result.average_reward - sg.exact(queue, policy).average_reward
    assert abs(error) < 4 * result.average_reward_stderr < 0.05


def test_a_queue_that_grows_for_ever_has_no_finite_interval():
    def step(jobs, action, rng):
        return jobs + 1 if rng.random() < 0.5 + 0.02 * action else max(jobs - 1, 0), -jobs

    queue = sg.Simulator(step, start=0, n_actions=2, n_observations=1, observe=lambda jobs: 0)
    for seed in range(3):
        assert np.isinf(sg.estimate(queue, steps=10**6, seed=seed).average_reward_stderr)


def test_a_reward_at_an_episodes_end_is_owed_to_its_first_action():
    actions = np.random.default_rng(0).integers(2, size=(3000, 200))
    endings = np.zeros(actions.shape)
    endings[:, -1] = 1
    stream = sg.POMDPG(sg.policies.Tabular(bandit()))
    stream.update(0 * actions.ravel(), actions.ravel(), (endings * actions[:, :1]).ravel(), endings.ravel())
    assert abs(stream.gradient[1] - 0.25) < 3 * stream.stderr[1] < np.inf


def test_a_reward_that_comes_on_a_schedule_shows_memory():
    actions = np.random.default_rng(0).integers(2, size=(2000, 100))
    rewards = np.zeros(actions.shape)
    rewards[:, -1] = 100 * actions[:, :3].sum(axis=1)
    stream = sg.POMDPG(sg.policies.Tabular(bandit()))
    stream.update(0 * actions.ravel(), actions.ravel(), rewards.ravel())
    assert stream.result().mixing_time >= 16
    assert abs(stream.gradient[1] - 0.75) < 3 * stream.stderr[1] < np.inf


def absorbing():
    """Its last state is never left."""
    rng = np.random.default_rng(0)
    moves = rng.dirichlet(np.ones(5), (2, 5))
    moves[:, -1] = np.eye(5)[-1]
    rewards = rng.normal(size=(5, 2)) * (np.arange(5) < 4)[:, None]
    return sg.POMDP(moves, rewards, rng.dirichlet(np.ones(2), 5), np.eye(5)[0])


@pytest.mark.parametrize(
    "model",
    [
        random_pomdp(1, by_action=True, rewards="transition"),
        random_pomdp(2, rewards="action").discounted(0.8),
        absorbing().restarting(),
    ],
)
def test_a_controller_gets_counts_and_their_intervals_hold(model):
    policy = sg.policies.Controller(model, 2)
    policy = policy.with_theta(np.random.default_rng(0).normal(size=policy.n_parameters))
    truth = sg.exact(model, policy)
    runs = [sg.estimate(model, policy, steps=30_000, seed=k, control_rewards=k % 2 == 1) for k in range(60)]
    assert {run.method for run in runs} == {"counts"}
    errors = np.array([run.gradient - truth.gradient for run in runs])
    assert (abs(errors.mean(axis=0)) < 4 * errors.std(axis=0) / np.sqrt(60)).all()
    assert np.mean(abs(errors) < [run.interval()[1] - run.gradient for run in runs]) > 0.93
    one, two = (sg.estimate(model, policy, steps=10**6, seed=0, threads=threads) for threads in (1, 2))
    assert_agrees(one, truth)
    assert one.gradient.tobytes() == two.gradient.tobytes()
