"""Whatever is passed in whichever position, a public call gives a sound result or a `ModelError`."""

import inspect
import signal
import traceback
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import steadygrad as sg
from hostile.hostile_values import anywhere, near
from hostile.public_calls import public_calls

CALLS = public_calls()
HANG_CPU_SECONDS = 10
#: Right requests that take long.
LONG = {("steps", ascii(2**31))}
NUMBERS = ("gradient", "stderr", "average_reward", "stationary", "theta", "rewards", "values", "trace")


@contextmanager
def not_hanging():
    def stop(*_):
        raise TimeoutError("it hangs")

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, HANG_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def check_sound(result):
    """It prints and holds no NaN; and neither does what comes of using it."""
    repr(result)
    parts = result if isinstance(result, tuple) else [result]
    for part in [*parts, *(getattr(result, name, None) for name in NUMBERS)]:
        assert not (isinstance(part, float | np.ndarray) and np.isnan(part).any()), "a silent NaN"
    if isinstance(result, sg.POMDP | sg.MarkovChain):
        check_sound(sg.exact(result))
    elif hasattr(result, "default_policy"):
        check_sound(sg.estimate(result, steps=100, beta=0.5, seed=0, threads=1))
    elif isinstance(result, sg.policies.Policy):
        size = result.spaces.observation_size
        check_sound(result.runner(0)(np.ones(size) if size else 0))


def fault_of(call, arguments):
    try:
        with not_hanging(), suppress(sg.ModelError, sg.ConvergenceError):
            check_sound(call(**arguments))
            if isinstance(stream := getattr(call, "__self__", None), sg.MCG | sg.POMDPG):
                check_sound(stream)
    except Exception as error:
        ours = [
            frame for frame in traceback.extract_tb(error.__traceback__) if "steadygrad" in frame.filename
        ]
        return f"{error!r:.100}" + "".join(f" at {frame.filename}:{frame.lineno}" for frame in ours[-1:])
    return None


@pytest.mark.parametrize("name", CALLS)
def test_hostile_arguments(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call, valid = CALLS[name]
    check_sound(call(**valid))
    faults = [
        f"{name}({parameter.name}={what}): {fault}"
        for parameter in inspect.signature(call).parameters.values()
        if parameter.kind != parameter.VAR_KEYWORD
        for what, value in (anywhere() | near(valid.get(parameter.name, parameter.default))).items()
        if (parameter.name, what) not in LONG and (fault := fault_of(call, valid | {parameter.name: value}))
    ]
    assert not faults, "\n".join(faults)


def test_no_public_call_is_left_out():
    """Results and errors are ours to construct, and the reference is the paper's lines with no checks."""
    exempt = {
        "Estimate",
        "Fit",
        "Diagnosis",
        "ModelError",
        "ConvergenceError",
        "policies.Policy",
        "reference",
    }
    inside = {f"{home}.{name}" for home in ("policies", "problems") for name in getattr(sg, home).__all__}
    assert ({*sg.__all__} - {"policies", "problems"} | inside) - exempt <= CALLS.keys()
