"""On one path, the engine's block form equals the paper's step-by-step recurrence."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steadygrad as sg
from steadygrad import _core, reference
from steadygrad.estimation.fixed import at_fixed_beta
from steadygrad.sampling.joining import system_for
from steadygrad.sampling.runs import Runner
from steadygrad.sampling.totals import Channels
from steadygrad.sampling.workers import Job, Threads
from support import random_chain, random_pomdp, random_table

SEEDS = st.integers(0, 2**32)
BETAS = st.sampled_from([0.0, 0.3, 0.9, 0.99, 0.999, 1 - 1e-9])
TO_THE_LETTER = {"baseline": False, "chains": 1}


def assert_same(ours, expected):
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-10 * max(1, np.abs(expected).max()))


def algorithm_2(model, policy, steps, seed, beta, control_rewards=False):
    path = sg.simulate(model, policy, steps=steps, seed=seed)
    score = reference.table_score(policy.theta.reshape(policy.shape))
    return reference.pomdpg(score, path.observations, path.actions, path.rewards, beta, control_rewards)


@given(
    SEEDS,
    st.integers(1, 3000),
    BETAS,
    st.booleans(),
    st.booleans(),
    st.sampled_from(["state", "action", "transition"]),
)
def test_estimate_is_algorithm_2(seed, steps, beta, control_rewards, by_action, rewards):
    model = random_pomdp(seed, by_action=by_action, rewards=rewards)
    model = model.discounted(0.8) if seed % 3 == 0 else model
    policy = random_table(model, seed)
    result = sg.estimate(
        model, policy, steps=steps, seed=seed, beta=beta, control_rewards=control_rewards, **TO_THE_LETTER
    )
    assert_same(result.gradient, algorithm_2(model, policy, steps, seed, beta, control_rewards))
    assert_same(result.average_reward, sg.simulate(model, policy, steps=steps, seed=seed).rewards.mean())


@given(SEEDS, st.integers(1, 2000), BETAS, st.booleans())
def test_estimate_is_algorithm_1(seed, steps, beta, control_rewards):
    chain, transitions, jacobian = random_chain(seed)
    path = sg.simulate(chain, steps=steps, seed=seed)
    scores = (jacobian / transitions)[:, path.states, path.next_states].T
    result = sg.estimate(
        chain, steps=steps, seed=seed, beta=beta, control_rewards=control_rewards, **TO_THE_LETTER
    )
    assert_same(result.gradient, reference.mcg(scores, path.rewards, beta, control_rewards))


@pytest.mark.parametrize("states", [4, 40], ids=["fused", "stepwise"])
@pytest.mark.parametrize(
    ("beta", "control_rewards"),
    [(0.9, False), (0.999, False), (0.999, True)],
    ids=["held", "trace", "trace-6.1"],
)
def test_any_block_length(states, beta, control_rewards):
    steps, model = 20_001, random_pomdp(1, states=states)
    policy = random_table(model, 1)
    expected = algorithm_2(model, policy, steps, 5, beta, control_rewards)
    system = system_for(model, policy)
    job, channels = Job(system, "sampler", steps), Channels(system.scoring, (beta,))
    assert type(job.sampler).__name__ == ("FusedSampler" if states == 4 else "StepwiseSampler")
    weighing = channels.weighing(baseline=False, control_rewards=control_rewards)
    for block in (0, 1, 2, 7, 64, 1000, 10**5):
        sample = Runner(Threads(1), seed=5, chains=1).run(job, channels, weighing, steps, block=block)
        assert_same(at_fixed_beta(sample.totals, beta).gradient, expected)


@pytest.mark.parametrize("beta", [0.9, 0.999])
def test_a_controller_scores_both_of_its_draws(beta):
    model = random_pomdp(2, by_action=True)
    policy = sg.policies.Controller(model, nodes=3, seed=1)
    path = sg.simulate(model, policy, steps=17_000, seed=3)
    memory, acting = map(reference.table_score, policy.logits())
    rows = np.append(0, path.nodes[:-1]) * model.n_observations + path.observations
    scores = [
        np.append(memory(*drawn[:2]), acting(*drawn[1:]))
        for drawn in zip(rows, path.nodes, path.actions, strict=True)
    ]
    result = sg.estimate(model, policy, steps=17_000, seed=3, beta=beta, **TO_THE_LETTER)
    assert_same(result.gradient, reference.mcg(scores, path.rewards, beta))


@given(SEEDS, st.sampled_from([50, 5000]))
def test_a_path_follows_the_model(seed, steps):
    rng = np.random.default_rng(seed)
    moves, rewards, seen = (
        rng.integers(5, size=(2, 5)),
        rng.normal(size=(2, 5, 5)),
        rng.integers(3, size=(2, 5)),
    )
    path = sg.simulate(sg.POMDP(np.eye(5)[moves], rewards, np.eye(3)[seen]), steps=steps, seed=seed)
    np.testing.assert_array_equal(path.next_states, moves[path.actions, path.states])
    np.testing.assert_array_equal(path.states[1:], path.next_states[:-1])
    np.testing.assert_array_equal(path.observations[1:], seen[path.actions, path.next_states][:-1])
    np.testing.assert_array_equal(path.rewards, rewards[path.actions, path.states, path.next_states])


@pytest.mark.parametrize("level", [level for level in _core.LEVELS if level != _core.LEVEL])
def test_every_other_instruction_set(level):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "not instruction_set",
    ]
    child = subprocess.run(
        command, env=os.environ | {"STEADYGRAD_LEVEL": level}, capture_output=True, text=True
    )
    assert child.returncode == 0, child.stdout
