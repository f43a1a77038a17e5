"""What a run hands back when its last policy is poor, or lets the system run away."""

import math

import pytest

import steadygrad as sg
from steadygrad.optimization.optimize import METHODS

pytest.importorskip("numba")


def doubling(reach):
    def step(place, action, rng):
        return 2 * place + min(max(action[0], -reach), reach) + rng.normal(), -(place**2)

    return sg.Simulator(step, 0.0, action_size=1)


def test_a_stable_peak_beats_an_unstable_start_and_end(monkeypatch):
    def slipping(run):
        run.peak = run.candidate.with_theta([-2, 0, 0])
        run.record(run.candidate.with_theta([-0.5, 0, 0]), math.nan, math.nan)
        return "out of steps"

    monkeypatch.setitem(METHODS, "sampled", slipping)
    fit = sg.optimize(doubling(math.inf), steps=1e6, seed=0)
    assert fit.theta[0] == -2
    assert fit.average_reward == pytest.approx(-2, rel=0.1)  # two noises of variance 1


def test_a_solvable_model_gets_the_better_of_its_peak_and_its_end(monkeypatch):
    def stumbling(run):
        run.peak = run.candidate.with_theta([-30, -30, 30, 30])
        run.record(run.candidate.with_theta([-1, -1, 1, 1]), math.nan, math.nan)
        return "out of steps"

    monkeypatch.setitem(METHODS, "sampled", stumbling)
    fit = sg.optimize(sg.problems.three_state(), method="sampled", steps=1e3)
    assert fit.average_reward == pytest.approx(0.8)


def test_a_system_that_cannot_be_held_says_that_no_policy_was_found():
    with pytest.raises(sg.ModelError, match="No stable policy was found"):
        sg.optimize(doubling(0.1), steps=1e5, seed=0)


def test_an_overloaded_queue_explains_its_infinite_error():
    def step(jobs, fast, rng):
        return max(jobs + (rng.random() < 0.9) - (rng.random() < 0.2 + 0.4 * fast), 0), -1.0 * jobs

    model = sg.Simulator(step, 0, n_actions=2, n_observations=2, observe=lambda jobs: min(jobs, 1))
    fit = sg.optimize(model, steps=1e6, seed=0)
    assert fit.average_reward_stderr == math.inf
    assert "may be unstable" in str(fit)
