"""What the benchmarks share: one core for everyone, a stopwatch, memory, and the public model files."""

import json
import multiprocessing
import os
import re
import time
from pathlib import Path

import numpy as np

import steadygrad as sg


def pin_to_one_core():
    """Call before JAX starts its threads. Returns the cores that were allowed."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    return allowed


def steps_a_second(run, seconds=0.15, repeats=2):
    """The best rate of `run(steps)`, over runs that take about `seconds` each."""
    steps, best = 1 << 18, 0.0
    while repeats > 0:
        start = time.perf_counter()
        run(steps)
        taken = time.perf_counter() - start
        if taken > 0.6 * seconds:
            best, repeats = max(best, steps / taken), repeats - 1
        else:
            steps *= 2 ** min(4, max(1, round(np.log2(seconds / taken))))
    return best


def megabytes(field):
    """This process's resident memory: "VmRSS" now, or "VmHWM" at its peak.

    The peak in `resource.getrusage` would start at that of the process that launched this one.
    """
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def alone(job, *arguments):
    """Call `job` in a fresh process, so that its peak memory is its own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(job, arguments)


def probe_policy(model):
    """The table sin(1 + y + 2a)."""
    y, a = np.indices((model.n_observations, model.n_actions))
    return sg.policies.Tabular(model, np.sin(1 + y + 2 * a))


def public_models():
    """The files in STEADYGRAD_MODELS that have a gradient to probe, by name."""
    if not os.environ.get("STEADYGRAD_MODELS"):
        print("Skipping the public files: STEADYGRAD_MODELS does not name their folder.")
        return {}
    folder = Path(os.environ["STEADYGRAD_MODELS"])
    expected = json.loads((folder / "expected.json").read_text())
    return {name: sg.load(folder / name) for name, values in expected.items() if "probe" in values}


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
