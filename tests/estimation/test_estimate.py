"""The verb `estimate` as a caller meets it: budgets, seeds, threads, signals and bad arguments."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steadygrad as sg
from support import assert_agrees, bandit, random_pomdp

MODEL = random_pomdp(0)
BOTH = pytest.mark.parametrize("beta", [0.9, None])


@given(st.integers(1, 300_000), st.sampled_from([None, 0.0, 0.9, 0.9999]), st.none() | st.integers(1, 70))
def test_exactly_the_steps_asked_for_are_taken(steps, beta, chains):
    result = sg.estimate(MODEL, steps=max(steps, chains or 1), beta=beta, chains=chains, seed=0)
    assert result.steps == max(steps, chains or 1)
    assert result.chains == (chains or result.chains)
    assert np.isfinite(result.gradient).all()
    assert not np.isnan(result.stderr).any()


@pytest.mark.slow
def test_more_than_2_to_the_32_steps():
    model = bandit()
    result = sg.estimate(model, steps=float(2**32 + 3), beta=0.0, seed=0)
    assert result.steps == 2**32 + 3
    assert_agrees(result, sg.exact(model))


@BOTH
@pytest.mark.parametrize(
    "model", [MODEL, random_pomdp(1, states=150, observations=20)], ids=["fused", "stepwise"]
)
def test_any_number_of_threads_gives_the_same_bits(model, beta):
    results = [sg.estimate(model, steps=2e6, beta=beta, seed=7, threads=threads) for threads in (1, 2, 8)]
    assert results[0].chains >= 16
    assert len({result.to_json() for result in results}) == 1
    assert (sg.estimate(model, steps=2e6, beta=beta, seed=7 + 2**32).gradient != results[0].gradient).all()


def test_a_result_names_the_seed_that_repeats_it():
    first, second = sg.estimate(MODEL, steps=10**4), sg.estimate(MODEL, steps=10**4)
    assert first.seed != second.seed
    assert sg.estimate(MODEL, steps=10**4, seed=first.seed).to_json() == first.to_json()


@BOTH
def test_a_run_by_the_clock_is_right(beta):
    result = sg.estimate(MODEL, seconds=0.3, beta=beta)
    np.testing.assert_array_less(
        np.abs(result.gradient - sg.exact(MODEL, beta=beta or 1).gradient), 10 * result.stderr
    )
    assert result.converged is None


@BOTH
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_run_and_its_threads(beta, threads):
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    before = sg.estimate(MODEL, steps=1000, beta=beta, seed=0)
    sg.estimate(
        MODEL, steps=2e6, beta=beta, threads=2
    )  # a sanitizer starts a thread of its own with the first
    tasks = set(os.listdir("/proc/self/task"))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        sg.estimate(MODEL, steps=10**12, beta=beta, threads=threads)
    timer.join()
    for _ in range(500):  # the kernel lists a joined thread for a moment longer
        if not (left := set(os.listdir("/proc/self/task")) - tasks):
            break
        time.sleep(0.01)
    assert not left
    assert sg.estimate(MODEL, steps=1000, beta=beta, seed=0).to_json() == before.to_json()


def test_a_forked_child_works_after_a_threaded_call():
    """In a process of its own, since ThreadSanitizer aborts on a fork beside other libraries' threads."""
    program = """
import multiprocessing, sys, steadygrad as sg
def call():
    return sg.estimate(sg.problems.slow_queue(), steps=2e6, beta=0.9, seed=0, threads=2).to_json()
expected = call()
child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(call() != expected), daemon=True)
child.start()
child.join(60)
print(child.exitcode)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "0\n"


@pytest.mark.slow
def test_memory_does_not_grow_with_steps_or_calls():
    program = r"""
import re, steadygrad as sg
model = sg.problems.slow_queue()
def peak(calls, steps):
    for beta in (0.9, 0.99999, None) * calls:
        sg.estimate(model, steps=steps, beta=beta)
    # getrusage would give the peak of pytest, which started this process.
    return re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1]
print(peak(1, 1e7), peak(1, 2e8), peak(334, 2000))
"""
    short, long, many = map(int, subprocess.check_output([sys.executable, "-c", program]).split())
    assert long < 1.1 * short
    assert many < 1.02 * long


@BOTH
@pytest.mark.parametrize("logits", [(0, -800), (800, 0)])
def test_extreme_logits(logits, beta):
    policy = sg.policies.Tabular(bandit(), logits)
    result = sg.estimate(bandit(), policy, steps=10**5, beta=beta, seed=0)
    assert result.average_reward == 1
    assert not result.gradient.any()
    assert np.isfinite(result.stderr).all()
    assert not sg.simulate(bandit(), policy, steps=10**5).actions.any()


@BOTH
@pytest.mark.parametrize("reward", [0.0, 0.1, 1e6 + 0.1])
def test_equal_rewards_give_a_gradient_of_exactly_0(reward, beta):
    model = sg.POMDP(np.full((2, 3, 3), 1 / 3), np.full(3, reward))
    result = sg.estimate(model, steps=10**5, beta=beta, seed=0)
    assert not result.gradient.any()
    assert result.average_reward == reward


@BOTH
@pytest.mark.parametrize("states", [4, 200])
def test_scaled_or_shifted_rewards_give_the_same_estimate(states, beta):
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.ones(states), (2, states)), rng.normal(size=(states, 2))
    seen = rng.dirichlet(np.ones(5), states)
    plain, scaled, shifted = (
        sg.estimate(sg.POMDP(moves, changed, seen), steps=2e5, beta=beta, seed=0)
        for changed in (rewards, rewards * 1e-6, rewards + 1e6)
    )
    for name in ("gradient", "stderr"):
        np.testing.assert_allclose(getattr(scaled, name) * 1e6, getattr(plain, name), rtol=1e-7)
        np.testing.assert_allclose(getattr(shifted, name), getattr(plain, name), atol=1e-8)


@BOTH
def test_an_observation_that_no_chain_met_is_unknown(beta):
    model = sg.POMDP(np.ones((2, 1, 1)), [[1, 0]], [[1 - 1e-12, 1e-12]], observation_names=["usual", "rare"])
    result = sg.estimate(model, steps=10**5, beta=beta, seed=0)
    np.testing.assert_array_equal(np.isinf(result.stderr), [False, False, True, True])
    assert "'rare: 0'" in result.notes[0]
    assert json.loads(result.to_json())["stderr"][2:] == [None, None]


@BOTH
def test_a_move_too_rare_to_occur_is_unknown_and_one_of_probability_0_is_refused(beta):
    def chain(failure):
        moves = [[0.5 - failure, 0.5, failure], [0.5, 0.5, 0], [1, 0, 0]]
        jacobian = np.zeros((2, 3, 3))
        jacobian[0, 0], jacobian[1, 1] = (-1, 0, 1), (-1, 1, 0)
        return sg.MarkovChain(moves, [0, 1, -100], jacobian)

    result = sg.estimate(chain(1e-12), steps=10**5, beta=beta, seed=0)
    np.testing.assert_array_equal(np.isinf(result.stderr), [True, False])
    with pytest.raises(sg.ModelError, match="exact"):
        sg.estimate(chain(0), steps=10**5, beta=beta)


def test_the_progress_bar(capsys):
    sg.estimate(MODEL, steps=10**6, beta=0.9, progress=True)
    assert "steps" in capsys.readouterr().err
    sg.estimate(MODEL, steps=10**6, beta=0.9)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "bad",
    [
        {"steps": 0},
        {"steps": 1.5},
        {"steps": "many"},
        {"steps": 1e30},
        {"steps": np.nan},
        {"beta": 1.1},
        {"beta": -0.1},
        {"beta": np.nan},
        {"rtol": 0},
        {"seconds": np.inf},
        {"seed": -1},
        {"seed": 2**64},
        {"threads": 0},
        {"chains": 11, "steps": 10},
        {"baseline": False},
        {"policy": "uniform"},
        {"policy": sg.policies.Tabular(bandit())},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(sg.ModelError, match=next(iter(bad)).removesuffix("y")):
        sg.estimate(MODEL, **bad)
