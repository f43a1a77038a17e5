"""Models and policies that many tests share."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import steadygrad as sg

ROOT = Path(__file__).parents[1]
MODELS = Path(os.environ["STEADYGRAD_MODELS"]) if os.environ.get("STEADYGRAD_MODELS") else None
EXPECTED = json.loads((MODELS / "expected.json").read_text()) if MODELS else {}
NO_MODELS = pytest.mark.skip(reason="STEADYGRAD_MODELS does not name the folder of public model files")


def public_files(wanted=lambda expected: True):
    """Parametrise a test's `name` over the public files whose expected values pass `wanted`."""
    names = [name for name, expected in EXPECTED.items() if wanted(expected)]
    return pytest.mark.parametrize("name", names if MODELS else [pytest.param("", marks=NO_MODELS)])


def probe_policy(model):
    """The table sin(1 + y + 2a)."""
    y, a = np.indices((model.n_observations, model.n_actions))
    return sg.policies.Tabular(model, np.sin(1 + y + 2 * a))


def random_pomdp(seed, states=4, actions=3, observations=2, by_action=False, rewards="state"):
    """A dense POMDP whose rewards are paid by "state", "action" or "transition"."""
    rng = np.random.default_rng(seed)
    shape = {"state": states, "action": (states, actions), "transition": (actions, states, states)}[rewards]
    return sg.POMDP(
        rng.dirichlet(np.full(states, 0.7), (actions, states)),
        rng.normal(size=shape),
        rng.dirichlet(np.full(observations, 0.7), (actions, states) if by_action else states),
        rng.dirichlet(np.ones(states)),
    )


def random_table(model, seed):
    rng = np.random.default_rng(seed)
    return sg.policies.Tabular(model, rng.normal(size=(model.n_observations, model.n_actions)))


def random_chain(seed, states=4, parameters=3):
    """A dense chain, with its transitions and its Jacobian."""
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.full(states, 2.0), states)
    slopes = rng.normal(size=(parameters, states, states))
    jacobian = transitions * (slopes - (transitions * slopes).sum(axis=2, keepdims=True))
    return sg.MarkovChain(transitions, rng.normal(size=states), jacobian), transitions, jacobian


def bandit(rewards=(1.0, 0.0)):
    """One state, and an action for each reward."""
    return sg.POMDP(np.ones((len(rewards), 1, 1)), [rewards])


def assert_agrees(estimate, truth, most=5.0):
    """Within `most` standard errors in each component, and in the average reward."""
    assert np.isfinite(estimate.stderr).all()
    np.testing.assert_array_less(np.abs(estimate.gradient - truth.gradient), most * estimate.stderr + 1e-12)
    assert abs(estimate.average_reward - truth.average_reward) < most * estimate.average_reward_stderr + 1e-12


#: The logits of the table that admits to `slow_queue` with probability 0.9.
ADMITTING = np.tile([0, np.log(9)], 21)


def slow_queue_step(jobs, admit, rng):
    """`sg.problems.slow_queue()` as a step function."""
    if rng.random() >= 0.48:
        return max(jobs - 1, 0), -0.1 * jobs
    joins = admit and jobs < 20
    return jobs + joins, -0.1 * jobs + 3 * joins


def covers_slow_queue(model, steps, seeds):
    """The share of finite default 95% intervals that hold the gradient of a model of `slow_queue`."""
    policy = sg.policies.Tabular(model, ADMITTING)
    truth = sg.exact(sg.problems.slow_queue(), policy).gradient
    low, high = np.stack(
        [sg.estimate(model, policy, steps=steps, seed=k).interval() for k in range(seeds)], 1
    )
    finite = np.isfinite(high - low)  # a long queue is rare, so what to do there may stay unknown
    assert finite.mean() > 0.5
    return np.mean(((low <= truth) & (truth <= high))[finite])
