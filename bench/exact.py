"""Times `sg.exact` beside SciPy on one core, with peak memory: python bench/exact.py [--size 1000].

Each job runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, bicgstab, splu

import steadygrad as sg
from generated import random_pomdp
from timing import alone, megabytes

RATES = (0.9, 1.0, 1.05)
SYMMETRIC_LU = {"permc_spec": "MMD_AT_PLUS_A", "diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}


def tandem_with_steadygrad(size):
    """Building and validating the model are part of the time."""
    started = time.perf_counter()
    gradient = sg.exact(sg.problems.tandem(size)).gradient
    return time.perf_counter() - started, gradient


def tandem_with_splu(size, options):
    """One factorisation with the empty state pinned, and two solves. Listing the moves is not timed."""
    first, second = np.indices((size, size)).reshape(2, -1)
    allowed = (first < size - 1, (first > 0) & (second < size - 1), second > 0)
    offsets = (size, 1 - size, -1)
    started = time.perf_counter()
    bands = [rate * np.roll(ok, offset) for rate, ok, offset in zip(RATES, allowed, offsets, strict=True)]
    exits = np.dot(RATES, allowed)
    outflow = sp.dia_array(([exits, *np.negative(bands)], (0, *offsets)), shape=(size**2, size**2)).tocsc()
    factors = splu(outflow[1:, 1:], **options)
    visits = np.append(1, factors.solve(-outflow[:1, 1:].toarray().ravel(), trans="T"))
    stationary, jobs = visits / visits.sum(), first + second
    values = np.append(0, factors.solve((jobs - stationary @ jobs)[1:]))
    gains = [ok * (np.roll(values, -offset) - values) for ok, offset in zip(allowed, offsets, strict=True)]
    gradient = np.dot(gains, stationary)
    return time.perf_counter() - started, gradient


def random_case(states, by_action):
    model = random_pomdp(states, 4, 8, 100, seed=0, by_action=by_action)
    return model, sg.policies.Tabular(model, np.random.default_rng(1).normal(size=400))


def random_with_steadygrad(states, by_action):
    model, policy = random_case(states, by_action)
    started = time.perf_counter()
    gradient = sg.exact(model, policy).gradient
    return time.perf_counter() - started, gradient


def random_with_bicgstab(states):
    """Two Krylov solves, with no check of the recurrent classes or of the answer."""
    model, policy = random_case(states, by_action=False)
    moves, seen, (table,) = model.transition_rows, model.observation_rows, policy.tables
    started = time.perf_counter()
    choices = seen @ table
    chain = sp.hstack([sp.diags_array(column) for column in choices.T], format="csr") @ moves
    paid = np.add.reduceat(moves.data * model.transition_rewards, moves.indptr[:-1])

    def solve(matrix, target):
        operator = LinearOperator(matrix.shape, lambda x: x - matrix @ x + x.mean(), dtype=float)
        return bicgstab(operator, target, rtol=1e-12)[0]

    stationary = solve(chain.T, np.full(states, 1 / states))
    values = solve(chain, (choices * paid.reshape(-1, states).T).sum(axis=1))
    worth = (paid + moves @ values).reshape(-1, states).T
    gradient = policy.pull_back((table * (seen.T @ (stationary[:, None] * worth))).ravel())
    return time.perf_counter() - started, gradient


def measured(job, *arguments):
    return *job(*arguments), megabytes("VmHWM") / 1e3


def compare(title, jobs):
    """Print each job beside the first, which is ours, and stop if their gradients differ."""
    print(f"\n{title}\n  {'':27}{'seconds':>9}{'peak GB':>9}{'time / ours':>13}")
    ours = None
    for name, job in jobs.items():
        seconds, gradient, memory = alone(measured, *job)
        ours = ours or (seconds, gradient)
        np.testing.assert_allclose(gradient, ours[1], atol=1e-6 * np.abs(ours[1]).max())
        print(f"  {name:27}{seconds:9.2f}{memory:9.2f}{seconds / ours[0]:13.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000, help="places in each of the tandem's queues")
    parser.add_argument("--states", type=int, default=100_000, help="states of the random POMDP")
    options = parser.parse_args()
    size, states = options.size, options.states
    tandem = {
        "steadygrad": (tandem_with_steadygrad, size),
        "SciPy splu, tuned": (tandem_with_splu, size, SYMMETRIC_LU),
        "SciPy splu, default": (tandem_with_splu, size, {}),
    }
    compare(f"tandem({size}): {size**2:,} states", tandem)
    random = {
        "steadygrad": (random_with_steadygrad, states, False),
        "SciPy bicgstab, unchecked": (random_with_bicgstab, states),
    }
    compare(f"A random POMDP: {states:,} states, 4 actions, 8 successors, 100 observations", random)
    compare("The same, observed by action", {"steadygrad": (random_with_steadygrad, states, True)})


if __name__ == "__main__":
    main()
