"""Steps a second on finite models, beside Numba and JAX, on one core each: python bench/finite.py"""

import os
import timeit

from timing import geometric_mean, pin_to_one_core, probe_policy, public_models, steps_a_second

CORES = pin_to_one_core()

import numpy as np  # noqa: E402

import steadygrad as sg  # noqa: E402
from finite_peers import BETA, jax_peer, numba_peer  # noqa: E402
from generated import random_pomdp  # noqa: E402

STEPS = 10**8


def ours(model, policy, steps=STEPS, **options):
    """The better of two calls, with all that a call does before and after its steps."""
    options = {"beta": BETA, "threads": 1, "seed": 0, "steps": steps} | options
    return steps / min(timeit.repeat(lambda: sg.estimate(model, policy, **options), number=1, repeat=2))


def compare(name, model, seconds=0.08):
    """Prints a row, and returns the ratios: many chains, one chain, and the default to a given beta."""
    policy = probe_policy(model)
    numba = max(steps_a_second(numba_peer(model, policy, chains), seconds) for chains in (16, 32))
    jax = steps_a_second(jax_peer(model, policy), seconds)
    numba_alone = steps_a_second(numba_peer(model, policy, 1), seconds)
    many, alone, default = (
        ours(model, policy, **how) for how in ({}, {"chains": 1, "steps": STEPS // 10}, {"beta": None})
    )
    ratios = many / max(numba, jax), alone / numba_alone, default / many
    rates = np.array([numba, jax, many, numba_alone, alone, default]) / 1e6
    print(
        f"{name:26}", *(f"{rate:8.1f}" for rate in rates), *(f"{ratio:8.2f}" for ratio in ratios), flush=True
    )
    return ratios


def main():
    headings = "Numba", "JAX", "ours", "Numba 1", "ours 1", "default", "ratio", "ratio 1", "default"
    print(f"{'million steps a second':26}", *(f"{heading:>8}" for heading in headings))
    models = public_models()
    if models:
        ratios = np.array([compare(name, model) for name, model in models.items()])
        for label, column in zip(("many chains", "one chain", "default / given beta"), ratios.T, strict=True):
            print(f"{label}: geometric mean {geometric_mean(column):.2f}, least {column.min():.2f}")
    compare("random, 100,000 states", random_pomdp(100_000, 4, 8, 100, seed=0), seconds=0.5)

    small = models.get("tiger.pomdp") or random_pomdp(2, 3, 2, 2, seed=0)
    call = min(timeit.repeat(lambda: sg.estimate(small, steps=1000, beta=BETA), number=100, repeat=3)) / 100
    print(f"a call of 1,000 steps: {call * 1e3:.3f} ms")
    os.sched_setaffinity(0, CORES)
    medium = models.get("hallway.pomdp") or random_pomdp(60, 5, 8, 20, seed=0)
    one, two = (ours(medium, probe_policy(medium), 10 * STEPS, threads=threads) for threads in (1, 2))
    print(f"two threads against one: {two / one:.2f}")


if __name__ == "__main__":
    main()
