"""Time and memory at ten times the size, and memory over a thousand calls: python bench/scaling.py

Each job runs alone on one core. Time is the processor's in user mode: the kernel's goes to fresh pages, which
the memory columns count, and on a virtual machine varies tenfold. Memory is the peak over that of a warm
interpreter, the job's input included. A word on the command line picks the rows that contain it.
"""

import gc
import os
import sys
import tempfile
from contextlib import chdir
from functools import cache, partial
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np

import steadygrad as sg
from generated import chain_with_a_parameter_for_each_state, random_pomdp, ring_file, stock
from steadygrad.policies import MLP, Controller, Tabular
from timing import alone, megabytes, pin_to_one_core

estimate = partial(sg.estimate, seed=0, threads=1, progress=False)
optimize = partial(sg.optimize, seed=0, threads=1, progress=False)
diagnose = partial(sg.diagnose, seed=0, threads=1, progress=False)


def finite(states=100, observations=12):
    return random_pomdp(states, 4, 5, observations, seed=0)


@cache  # so that it is compiled once
def shop():
    return sg.Simulator(stock, start=0, n_actions=2, n_observations=31)


def controlled(states, nodes):
    return (model := finite(states)), Controller(model, nodes)


def network(parameters):
    """Two equal layers, with about so many parameters in all."""
    return (cart := sg.problems.cart_pole()), MLP(cart, hidden=[round(parameters**0.5)] * 2)


def replay(steps, observations=12):
    policy = Tabular(model := finite(observations=observations))
    log = sg.simulate(model, policy, steps=steps, seed=0)

    def run():
        stream = sg.POMDPG(policy)
        stream.update(log.observations, log.actions, log.rewards)
        return stream.result()

    return run


def explore(states):
    def outcomes(jobs, speed):
        return (0.4, min(jobs + 1, states - 1), 0), (0.6, max(jobs - speed, 0), 1)

    return lambda: sg.explore(0, outcomes, [1, 2])


def load(text):
    Path("model").write_text(text)
    return lambda: sg.load("model")


def dense_file(numbers):
    states = round(numbers**0.5)
    return f"values: reward states: {states} actions: 1 T: 0\n" + f"{1 / states:.6g} " * states**2


def save_and_load(parameters):
    policy = Tabular(sg.Spaces(parameters // 4, 4), np.sin(np.arange(parameters // 4 * 4)))
    return lambda: (policy.save("policy"), sg.load_policy("policy"))


#: What grows and in which job; the usual size; and from a size to the call.
GROWING = {
    "steps: estimate at a beta": (10**8, lambda n: partial(estimate, finite(), steps=n, beta=0.9)),
    "steps: estimate": (10**8, lambda n: partial(estimate, finite(), steps=n)),
    "steps: estimate, Simulator": (10**7, lambda n: partial(estimate, shop(), steps=n)),
    "steps: estimate, network": (10**6, lambda n: partial(estimate, *network(100), steps=n)),
    "steps: optimize, sampled": (10**7, lambda n: partial(optimize, finite(), method="sampled", steps=n)),
    "steps: simulate": (3 * 10**6, lambda n: partial(sg.simulate, finite(), steps=n)),
    "steps: stream": (3 * 10**6, replay),
    "states: build": (10**5, lambda n: partial(finite, n)),
    "states: explore": (10**5, explore),
    "states: estimate at a beta": (10**5, lambda n: partial(estimate, finite(n), steps=1e7, beta=0.9)),
    "states: estimate": (10**5, lambda n: partial(estimate, finite(n), steps=1e7)),
    "states: exact": (10**5, lambda n: partial(sg.exact, finite(n))),
    "states: exact, grid": (10**5, lambda n: partial(sg.exact, sg.problems.tandem(round(n**0.5)))),
    "states: exact, controller": (10**4, lambda n: partial(sg.exact, *controlled(n, 4))),
    "states: diagnose": (10**4, lambda n: partial(diagnose, finite(n))),
    "states: optimize, exact": (10**4, lambda n: partial(optimize, finite(n), method="exact", steps=20)),
    "parameters: estimate at a beta": (
        10**5,
        lambda n: partial(estimate, finite(10**5, n // 4), steps=1e7, beta=0.9),
    ),
    "parameters: estimate": (10**5, lambda n: partial(estimate, finite(10**5, n // 4), steps=1e7)),
    "parameters: estimate, chain": (
        10**3,
        lambda n: partial(estimate, chain_with_a_parameter_for_each_state(n, 8), steps=1e7),
    ),
    "parameters: estimate, network": (10**3, lambda n: partial(estimate, *network(n), steps=3e5)),
    "parameters: exact": (10**5, lambda n: partial(sg.exact, finite(10**5, n // 4))),
    "parameters: optimize, sampled": (
        10**4,
        lambda n: partial(optimize, finite(10**4, n // 4), method="sampled", steps=1e7),
    ),
    "parameters: stream": (10**3, lambda n: replay(10**6, n // 4)),
    "parameters: save and load": (3 * 10**6, save_and_load),
    "file: lines of entries": (10**5, lambda n: load(ring_file(n // 4))),
    "file: numbers of a matrix": (10**6, lambda n: load(dense_file(n))),
}

#: Small calls. Most build their model anew, so that models must be freed too.
REPEATED = {
    "calls: estimate at a beta": lambda: lambda: estimate(finite(), steps=1e4, beta=0.9),
    "calls: estimate, two threads": lambda: lambda: estimate(finite(), steps=1e5, threads=2),
    "calls: estimate, Simulator": lambda: partial(estimate, shop(), steps=1e4),
    "calls: estimate, network": lambda: lambda: estimate(*network(100), steps=1e3),
    "calls: exact": lambda: lambda: sg.exact(*controlled(20, 2)),
    "calls: diagnose": lambda: lambda: diagnose(finite(10), steps=1e3),
    "calls: optimize, exact": lambda: lambda: optimize(finite(10), method="exact", steps=3),
    "calls: optimize, sampled": lambda: lambda: optimize(finite(10), method="sampled", steps=1e4),
    "calls: simulate and stream": lambda: lambda: replay(1000)(),
    "calls: load": lambda: load(ring_file(100)),
    "calls: save and load": lambda: save_and_load(1000),
}


def cost(name, factor):
    usual, prepare = GROWING[name]
    prepare(usual // 100)()  # imports and compiles
    before = megabytes("VmRSS")
    call = prepare(factor * usual)
    started = getrusage(RUSAGE_SELF).ru_utime
    call()
    return getrusage(RUSAGE_SELF).ru_utime - started, megabytes("VmHWM") - before


def memory_after_calls(name):
    """After a hundred calls, which fill any cache, and after a thousand more."""
    call, resident = REPEATED[name](), []
    for calls in (100, 1000):
        for _ in range(calls):
            call()
        gc.collect()
        resident.append(megabytes("VmRSS"))
    return resident


def main():
    pin_to_one_core()
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    print(f"{'':32}{'usual':>7}{'seconds':>9}{'at 10x':>8}{'ratio':>7}{'MB':>8}{'at 10x':>8}")
    for name, (usual, _) in GROWING.items():
        if wanted in name:
            (short, small), (long, large) = (alone(cost, name, factor) for factor in (1, 10))
            times = f"{short:9.2f}{long:8.2f}{long / short:7.1f}"
            print(f"{name:32}{usual:7.0e}{times}{small:8.0f}{large:8.0f}", flush=True)
    print(f"\n{'':32}{'MB':>7}{'after 1,000 more':>18}")
    for name in REPEATED:
        if wanted in name:
            before, after = alone(memory_after_calls, name)
            print(f"{name:32}{before:7.1f}{after - before:+18.2f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()
