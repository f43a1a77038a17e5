"""Estimates at a given beta converge to `exact` at that beta, with error bars of the right size."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import steadygrad as sg
from steadygrad.sampling.system import FiniteSystem
from support import (
    EXPECTED,
    MODELS,
    assert_agrees,
    bandit,
    probe_policy,
    public_files,
    random_chain,
    random_pomdp,
    random_table,
)

SEEDS = st.integers(0, 2**32)
BETAS = st.sampled_from([0.0, 0.5, 0.9])
#: Student's t with 15 degrees of freedom passes this once in 100,000 draws.
MOST = 6.5


@settings(max_examples=20)
@given(SEEDS, BETAS, st.booleans(), st.booleans())
def test_pomdpg(seed, beta, control_rewards, baseline):
    model = random_pomdp(seed, by_action=seed % 2 == 0, rewards="transition")
    policy, options = random_table(model, seed), {"beta": beta, "control_rewards": control_rewards}
    result = sg.estimate(model, policy, steps=2e6, seed=seed, baseline=baseline, **options)
    assert_agrees(result, sg.exact(model, policy, **options), MOST)


@settings(max_examples=20)
@given(SEEDS, BETAS, st.booleans())
def test_mcg(seed, beta, control_rewards):
    chain, options = random_chain(seed)[0], {"beta": beta, "control_rewards": control_rewards}
    assert_agrees(sg.estimate(chain, steps=2e6, seed=seed, **options), sg.exact(chain, **options), MOST)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("restarts", [True, False])
@pytest.mark.parametrize("by_action", [True, False])
def test_each_sampler_is_sharp_enough_to_show_a_wrong_lag(fused, restarts, by_action, monkeypatch):
    if not fused:
        monkeypatch.setattr(FiniteSystem, "sampler", lambda system, steps: system.stepwise_sampler())
    model = random_pomdp(3, by_action=by_action, rewards="transition")
    model = model.discounted(0.7) if restarts else model
    policy = random_table(model, 3)
    result = sg.estimate(model, policy, steps=1e7, beta=0.3, seed=0)
    assert_agrees(result, sg.exact(model, policy, beta=0.3))
    shifted = sg.exact(model, policy, beta=0.3, control_rewards=True)
    assert np.abs((result.gradient - shifted.gradient) / result.stderr).max() > 10


@pytest.mark.parametrize("beta", [0.5, None])
def test_a_controller_with_restarts(beta):
    model = random_pomdp(4, by_action=True).discounted(0.8)
    policy = sg.policies.Controller(model, nodes=2, seed=2)
    result, truth = (
        sg.estimate(model, policy, steps=4e6, beta=beta, seed=0),
        sg.exact(model, policy, beta=beta or 1),
    )
    met = np.isfinite(result.stderr)
    assert met.sum() == len(met) - 2  # only node 0 ever sees "start"
    np.testing.assert_array_less(np.abs(result.gradient - truth.gradient), 5 * result.stderr)


@pytest.mark.parametrize("beta", [0.9, None])
def test_rewards_that_depend_on_theta(beta):
    up, down = np.eye(4, k=1), np.eye(4, k=-1)
    chain = sg.MarkovChain.from_rates(
        {"in": 1.0, "also": 0.3, "out": 1.5},
        {"in": up, "also": up, "out": down},
        -np.arange(4.0),
        {"in": 2.0},
    )
    assert chain.reward_jacobian is not None
    assert_agrees(sg.estimate(chain, steps=4e6, beta=beta, seed=0), sg.exact(chain, beta=beta or 1))


@public_files(lambda expected: "probe" in expected)
@pytest.mark.slow
def test_public_files(name):
    model, probe = sg.load(MODELS / name), EXPECTED[name]["probe"]
    truth = SimpleNamespace(gradient=probe["gradient_at_beta_0.9"], average_reward=probe["average_reward"])
    assert_agrees(sg.estimate(model, probe_policy(model), steps=2e7, beta=0.9, seed=0), truth, MOST)


@public_files(lambda expected: expected.get("absorbing") or expected.get("reachable_classes", 1) > 1)
def test_files_that_absorb_or_split_are_refused_until_discounted(name):
    model = sg.load(MODELS / name)
    with pytest.raises(sg.ModelError, match=r"discounted\(\)"):
        sg.estimate(model, steps=1000, beta=0.9)
    result = sg.estimate(model.discounted(0.95), steps=2e6, beta=0.9, seed=0)
    assert (
        abs(result.average_reward - EXPECTED[name]["uniform_value_at_0.95"])
        < 5 * result.average_reward_stderr + 1e-9
    )


@pytest.mark.parametrize("chains", [1, 3, None])
@pytest.mark.slow
def test_error_bars_have_the_right_size(chains):
    model = random_pomdp(5)
    truth = sg.exact(model, beta=0.8).gradient
    results = [sg.estimate(model, steps=50_000, beta=0.8, chains=chains, seed=seed) for seed in range(300)]
    held = np.mean([(r.interval(0.8)[0] <= truth) & (truth <= r.interval(0.8)[1]) for r in results])
    assert abs(held - 0.8) < 3 * np.sqrt(0.16 / 300)


@pytest.mark.parametrize("beta", [None, 0.0, 0.9, 0.999])
@pytest.mark.slow
def test_the_baseline_adds_no_bias_over_100_steps(beta):
    model = bandit()
    gradients = np.array(
        [sg.estimate(model, steps=100, beta=beta, seed=seed).gradient for seed in range(1500)]
    )
    np.testing.assert_array_less(
        np.abs(gradients.mean(axis=0) - [0.25, -0.25]), 4 * gradients.std(axis=0) / np.sqrt(1500)
    )


@pytest.mark.parametrize("steps", [1000, 10**6], ids=["stepwise", "fused"])
def test_the_alias_tables_draw_each_outcome_at_its_rate(steps):
    chances = np.random.default_rng(0).dirichlet(np.full(200, 0.3))
    model = sg.POMDP([np.tile(chances, (200, 1))], np.zeros(200))
    draws = np.concatenate(
        [sg.simulate(model, steps=steps, seed=seed).next_states for seed in range(10**6 // steps)]
    )
    deviations = (np.bincount(draws, minlength=200) - 1e6 * chances) / np.sqrt(1e6 * chances + 1)
    assert np.abs(deviations).max() < 4.5
