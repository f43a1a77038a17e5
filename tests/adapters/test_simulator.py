"""`sg.Simulator`: right answers, one path whether compiled or not, and errors that point at the cause."""

import functools
import math
import pickle
import subprocess
import sys
import traceback
import types
from collections import namedtuple
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import steadygrad as sg
from steadygrad.adapters.layouts import layout_of
from support import ADMITTING, covers_slow_queue, slow_queue_step

pytest.importorskip("numba")
QUEUE = sg.Simulator(slow_queue_step, 0, n_observations=21, n_actions=2)
Shop = namedtuple("Shop", "stock open level")
DEMANDS = [1, 2.5]
tools = types.ModuleType(f"{__name__}.tools")


def clip(x, high):
    return min(max(x, 0), high)


tools.clip = clip


def shop_step(state, order, rng, price=1.0):
    state.stock[order] += 3
    for k in range(2):
        state.stock[k] = tools.clip(state.stock[k] - rng.poisson(DEMANDS[k]), 9)
    level = 0.5 * state.level + rng.normal()
    return Shop(state.stock, not state.open, level), price * state.stock.sum(), rng.exponential(2.0)


def shop(compile):
    return sg.Simulator(
        functools.partial(shop_step, price=2.0),
        lambda rng: Shop(rng.integers(0, 5, size=2), True, 0),
        n_actions=2,
        observe=lambda state, rng: (state.stock / 9, state.level + rng.random()),
        allowed=lambda state: (True, state.open),
        compile=compile,
    )


def within(result, gradient, average_reward):
    assert abs(result.average_reward - average_reward) <= 4 * result.average_reward_stderr
    assert (abs(result.gradient - gradient) <= 4.5 * result.stderr).all()


def test_a_queue_agrees_with_its_matrices():
    policy = sg.policies.Tabular(QUEUE, ADMITTING)
    exact = sg.exact(sg.problems.slow_queue(), policy, beta=0.9)
    result = sg.estimate(QUEUE, policy, steps=10**7, beta=0.9, seed=0)
    within(result, exact.gradient, exact.average_reward)
    assert QUEUE.compiled
    assert np.linalg.norm(result.stderr) < 0.02 * np.linalg.norm(exact.gradient)


@pytest.mark.slow
def test_default_intervals_cover_the_truth():
    assert covers_slow_queue(QUEUE, steps=10**6, seeds=20) > 0.88


def test_durations_give_a_reward_per_unit_time():
    # Action 0 pays 1 in time 1 and action 1 pays 0 in time 3: p / (3 - 2p), of slope 3/4 at p = 1/2.
    model = sg.Simulator(
        lambda state, action, rng: (0, 1 - action, rng.exponential(1 + 2 * action)),
        0,
        n_observations=1,
        n_actions=2,
    )
    within(sg.estimate(model, steps=10**6, seed=0), [3 / 16, -3 / 16], 0.25)


def test_vector_observations_and_actions_agree_with_a_closed_form():
    def step(x, u, rng):
        return 0.7 * x + u[0] + rng.normal(), -(x * x + 0.1 * u[0] ** 2)

    model = sg.Simulator(step, 0, action_size=1, compile=True)  # the int in `start` turns out to be a float
    result = sg.estimate(model, steps=2 * 10**6, seed=0)
    variance = 2 / 0.51
    assert abs(result.average_reward + variance + 0.1) < 4 * result.average_reward_stderr
    assert abs(result.gradient[0] + variance * 1.4 / 0.51) < 4 * result.stderr[0] < 1


def test_compiled_and_plain_follow_one_path_and_obey_the_mask(monkeypatch):
    models = shop(True), shop(False)
    monkeypatch.setattr(models[0]._loop.rules, "step_lanes", pytest.fail)  # no falling back on Python
    assert [model.compiled for model in models] == [True, False]
    paths = [sg.simulate(model, steps=300, seed=5) for model in models]
    np.testing.assert_equal(vars(paths[0]), vars(paths[1]))
    assert paths[0].observations.shape == (300, 3)
    assert paths[0].actions[::2].any()
    assert not paths[0].actions[1::2].any()
    first, second = (sg.estimate(m, steps=4001, beta=0.8, chains=130, seed=1, threads=2) for m in models)
    assert first.gradient.tobytes() == second.gradient.tobytes()


@given(
    st.recursive(
        st.booleans() | st.integers(-(2**53), 2**53) | st.floats(allow_nan=False),
        lambda parts: st.lists(parts, min_size=1, max_size=3).map(tuple),
    )
)
def test_a_state_comes_back_with_its_own_types(state):
    layout = layout_of(state)
    assert repr(layout.build(map(float, layout.flatten(state)))) == repr(state)


TABLE = np.zeros(100)


def faulty(n, action, rng, fault):
    """Counts its steps, and goes wrong on the hundred and first."""
    if n < 100:
        return n + 1, 0.0
    if fault == 0:
        raise LookupError("my own words")
    if fault == 1:
        return 0, TABLE[n * 10**9]
    return (n + 0.5 if fault == 2 else 999 if fault == 3 else 0), math.nan if fault == 4 else 1 / (
        n - 100 + (fault < 5)
    )


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        (0, LookupError, "my own words"),
        (1, IndexError, "out of bounds"),
        (2, sg.ModelError, "100.5 where `start` has an int"),
        (3, sg.ModelError, "observation 999 .* from 0 to 199"),
        (4, sg.ModelError, "state 100 .* reward is nan"),
        (5, ZeroDivisionError, "division"),
    ],
)
def test_a_fault_reaches_the_caller_from_any_thread(fault, kind, message):
    for compile in True, False:
        step = functools.partial(faulty, fault=fault)
        model = sg.Simulator(step, 0, n_observations=200, n_actions=2, compile=compile)
        with pytest.raises(kind, match=message) as caught:
            sg.estimate(model, steps=10**6, beta=0.5, chains=128, threads=2)
        if kind is not sg.ModelError:
            assert traceback.extract_tb(caught.tb)[-1].name == "faulty"
            assert "state 100" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (lambda state, action: (0, 0), {}, r"step\(state, action, rng\)"),
        (lambda state, action, rng: 1.0, {}, r"\(state, reward\)"),
        (lambda state, action, rng: ("a", 0), {}, "not a number"),
        (lambda state, action, rng: ((0, 0), 0), {}, "keep its form"),
        (lambda state, action, rng: (0, 0, -1), {}, "duration is -1"),
        (lambda state, action, rng: (math.inf, 0), {}, "not finite"),
        (lambda state, action, rng: (0, np.random.default_rng().random()), {}, "`rng` that is handed in"),
        (lambda state, action, rng: (0, 0), {"allowed": lambda state: [False, False]}, "one at least"),
        (lambda state, action, rng: (0, 0), {"action_size": 1}, "either n_actions"),
    ],
)
def test_mistakes_are_named_at_once(step, options, message):
    with pytest.raises(sg.ModelError, match=message):
        sg.Simulator(step, 0, n_actions=2, **options)


def test_what_cannot_compile_runs_and_says_why_once():
    prices = {"high": 2.0}
    arguments = (lambda state, action, rng: (0, prices["high"]), 0)
    model = sg.Simulator(*arguments, n_actions=2)
    with pytest.warns(RuntimeWarning, match="far slower.*prices.*test_simulator.py"):
        assert sg.estimate(model, steps=1000, beta=0.5).average_reward == 2
    assert sg.estimate(model, steps=1000, beta=0.5).average_reward == 2
    with pytest.raises(sg.ModelError, match="cannot compile"):
        sg.estimate(sg.Simulator(*arguments, n_actions=2, compile=True), steps=10)


def test_without_numba_it_follows_the_same_path(monkeypatch):
    expected = sg.simulate(QUEUE, steps=500, seed=2).rewards
    monkeypatch.setitem(sys.modules, "numba", None)
    model = sg.Simulator(slow_queue_step, 0, n_observations=21, n_actions=2)
    with pytest.warns(RuntimeWarning, match=r"steadygrad\[numba\]"):
        np.testing.assert_equal(sg.simulate(model, steps=500, seed=2).rewards, expected)


def test_constants_are_read_when_the_model_is_made_and_travel_with_it():
    def pay():
        return wage

    models = []
    for wage in 1.0, 2.0:  # noqa: B007
        models.append(sg.Simulator(lambda state, action, rng: (0, pay()), 0, n_actions=2))
    models.append(pickle.loads(pickle.dumps(models[0])))
    assert [sg.simulate(model, steps=1).rewards[0] for model in models] == [1, 2, 1]


class Annotated:
    def step(self, state: int, action: int, rng: OnlyForTypeCheckers):  # noqa: F821
        return 0, 3.0


@pytest.mark.parametrize("step", [Annotated().step, functools.partial(Annotated.step, None)])
def test_annotations_are_never_evaluated(step):
    model = sg.Simulator(step, 0, n_actions=2, compile=False)
    assert sg.simulate(model, steps=1).rewards[0] == 3


def test_threads_and_processes_give_the_same_bits():
    call = {"steps": 10**6, "seed": 4}
    with ProcessPoolExecutor(2) as pool:
        results = [
            sg.estimate(QUEUE, **call, **how) for how in ({"threads": 1}, {"threads": 8}, {"executor": pool})
        ]
    assert len({result.gradient.tobytes() for result in results}) == 1


def test_a_finite_run_loads_no_optional_package():
    program = (
        "import sys, steadygrad as sg; sg.estimate(sg.problems.three_state(), steps=1e5); sg.Simulator; "
        "sg.from_gymnasium; optional = 'numba gymnasium dask distributed cloudpickle matplotlib jax torch'; "
        "sys.exit(str(set(optional.split()) & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr == "set()\n"


def test_a_python_step_that_raises_on_its_tenth_call():
    fuse = SimpleNamespace(calls_left=10**9)

    def step(state, action, rng):
        fuse.calls_left -= 1
        if fuse.calls_left <= 0:
            raise KeyError("the tenth")
        return state, 1.0 * action

    model = sg.Simulator(step, start=0, n_actions=2, n_observations=1, compile=False)
    fuse.calls_left = 10
    with pytest.raises(KeyError, match="the tenth"):
        sg.estimate(model, steps=10**5, beta=0.5, chains=128, threads=2)
