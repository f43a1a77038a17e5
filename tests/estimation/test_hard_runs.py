"""Error bars on systems that mix slowly, or that pay only on rare events."""

import numpy as np
import pytest

import steadygrad as sg
from hard_models import built_in_problems, two_clusters


def two_regimes(chance):
    """Starts in the first regime, where it spends 4/7 of the time. The average reward is 13/14."""
    moves = chance * np.array([[[-1, 1], [3, -3]], [[-2, 2], [1, -1]]])
    return sg.POMDP(np.eye(2) + moves, [[1, 0], [0, 3]], start=[1, 0])


def four_pumps(failure_rate):
    moves = {"fail": np.diag([4, 3, 2, 1], 1), "repair": np.diag([1, 1, 1, 1], -1)}
    return sg.MarkovChain.from_rates({"fail": failure_rate, "repair": 0.5}, moves, [1, 1, 1, 1, 0])


def test_a_slow_system_gets_few_chains_at_a_given_beta():
    runs = [sg.estimate(two_regimes(1e-4), steps=4_000_001, beta=0.9, seed=seed) for seed in range(10)]
    assert all(run.steps == 4_000_001 for run in runs)
    assert np.mean([run.chains for run in runs]) <= 16
    assert all(abs(run.average_reward - 13 / 14) < 4 * run.average_reward_stderr < 0.4 for run in runs)
    assert sg.estimate(two_regimes(0.1), steps=4_000_001, beta=0.9, seed=0).chains == 32


def test_a_run_that_is_still_drifting_has_no_finite_interval():
    short = sg.estimate(two_regimes(1e-4), steps=80_000, chains=16, beta=0.9, seed=0)  # 2 mixing times each
    assert np.isinf(short.stderr).all()
    assert "too short" in short.notes[0]


@pytest.mark.parametrize(
    ("case", "steps"), [(built_in_problems()["slow_queue"], 1000), (two_clusters(1e-3, seen=False), 10**5)]
)
def test_short_runs_at_a_given_beta_hold_the_average_reward(case, steps):
    truth = sg.exact(*case).average_reward
    runs = [sg.estimate(*case, steps=steps, beta=0.9, seed=seed) for seed in range(200)]
    low, high = np.transpose([run.average_reward_interval() for run in runs])
    assert np.isfinite(high).mean() > 0.9
    assert np.mean((low < truth) & (truth < high)) > 0.95 - 4 * np.sqrt(0.95 * 0.05 / 200)


@pytest.mark.parametrize("beta", [None, 0.9])
def test_a_failure_that_never_came_is_no_certain_zero(beta):
    result = sg.estimate(four_pumps(1e-4), steps=10**6, beta=beta, seed=0)
    assert np.isinf(result.stderr).all()
    assert np.isinf(result.average_reward_stderr)
    assert "too rare" in result.notes[0]


def test_diagnose_does_not_promise_a_run_that_saw_no_failure():
    advice = sg.diagnose(four_pumps(1e-4), steps=10**5, seed=0).recommendation
    assert "cannot bound" in advice
    assert "too rare" in advice


@pytest.mark.parametrize("beta", [None, 0.9])
def test_rewards_that_cannot_recur_leave_a_zero_certain(beta):
    # State 0 is left at once, and the mask rules out the only other reward.
    model = sg.POMDP([[[0, 1], [0, 1]]] * 3, [[5, 5, 5], [1, 1, 7]], np.ones((2, 1)), start=[0, 1])
    policy = sg.policies.Tabular(model, mask=[[True, True, False]])
    result = sg.estimate(model, policy, steps=10**4, beta=beta, seed=0)
    assert np.abs(result.interval()).max() < 1e-12


@pytest.mark.parametrize("beta", [None, 0.9])
def test_equal_rewards_end_the_run_at_once(beta):
    result = sg.estimate(sg.POMDP(np.full((2, 2, 2), 0.5), [0.1, 0.1]), beta=beta, seed=0)
    assert result.converged is False
    assert "was not reached" in result.notes[0]
    assert result.steps < 2e6
    assert not result.gradient.any()


def test_the_default_budget_outlasts_a_rare_loss():
    # Action 0 pays 1 more, but costs 10,000 once in 100,000 steps.
    moves = np.array([[[1 - 1e-5, 1e-5], [1, 0]], [[1, 0], [1, 0]]])
    model = sg.POMDP(moves, [[1, 0], [-1e4, -1e4]], np.ones((2, 1)), start=[1, 0])
    intervals = [sg.estimate(model, seed=seed).interval(0.99) for seed in range(8)]
    assert all(low[0] < 0.25 * 0.9 < high[0] for low, high in intervals)


def test_diagnose_asks_for_more_steps_where_noise_swamps_the_gradient():
    # The two actions differ by far less than the noise of the state that follows them.
    model = sg.POMDP([[[0.5, 0.5]] * 2, [[0.499, 0.501]] * 2], [0, 1], np.ones((2, 1)))
    assert "to bring it under 10%" in sg.diagnose(model, steps=10**4, seed=0).recommendation


def test_a_rare_choice_in_a_rare_state_is_allowed_for():
    """Only that pair, expected 0.2 times a run, gives the gradient: the rare action doubles a prize."""
    visit, slip = 1e-3, 2e-3
    moves = [[1 - visit, visit]] * 2
    model = sg.POMDP([moves, moves], [[0, 0], [10, 20]], observations=[[1], [1]])
    policy = sg.policies.Tabular(model, np.log([1 - slip, slip]))
    truth = 10 * visit * slip * (1 - slip)
    intervals = np.array([sg.estimate(model, policy, steps=1e5, seed=seed).interval() for seed in range(40)])
    low, high = intervals[:, :, 1].T
    assert np.isfinite(intervals).all()
    assert np.mean((low < truth) & (truth < high)) > 0.9
