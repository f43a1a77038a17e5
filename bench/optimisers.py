"""The optimisers on the built-in problems, with default settings: python bench/optimisers.py [--rows puck].

Figures are medians over the seeds. Values are exact, or from a fresh run that is not timed.
A race times each side up to its first policy that solves the task, found with hindsight. It also times
our whole call, which goes on until it has converged and then checks its answer.
"""

import argparse
import time
from functools import partial

import numpy as np

import optimiser_peers as peers
import steadygrad as sg


def value(build, target, seconds, seeds, most_seconds, method="sampled", policy=None, check_steps=None):
    """Whether the target is reached within the time."""
    values, errors, times = [], [], []
    for seed in seeds:
        model = build()
        start = policy and policy(model, seed)
        fit = sg.optimize(
            model, start, method=method, seconds=min(seconds, most_seconds), seed=seed, progress=False
        )
        check = fit
        if check_steps:
            check = sg.estimate(
                model, fit.policy, steps=check_steps, beta=0, chains=128, seed=seed, progress=False
            )
        values.append(check.average_reward)
        errors.append(check.average_reward_stderr)
        times.append(fit.seconds)
    error = f" ± {np.median(errors):.2g}" if check_steps else ""
    figures = f"{np.median(values):.6g}{error} (worst {min(values):.6g}) in {np.median(times):.3g} s"
    return f"{target} in {seconds} s", figures, np.median(values) >= target


def race(build, peer, seeds, most_seconds, repeats=1):
    """Whether CartPole is solved in half of the peer's time. A seed's time is the best of its `repeats`."""
    sg.optimize(build(), steps=1e5, seed=0)  # loads the modules, as the peers' untimed compilation does

    def solves(policy):
        left, right = policy.theta.reshape(2, -1)
        return peers.linear_return(right - left) >= peers.SOLVED

    def timed(seed):
        model, passed, began = build(), [], time.perf_counter()

        def note(policy, reward):
            passed.append((time.perf_counter() - began, policy))

        fit = sg.optimize(model, seed=seed, callback=note, progress=False)
        whole = time.perf_counter() - began
        first = next((seconds for seconds, policy in passed if solves(policy)), np.inf)
        return first, whole if solves(fit.policy) else np.inf

    first, whole = np.median(
        [np.min([timed(seed) for _ in range(repeats)], axis=0) for seed in seeds], axis=0
    )
    theirs = np.median([peer(seed) for seed in seeds])
    figures = (
        f"peer {theirs:.3g} s; ours {first:.3g} s ({theirs / first:.2g}x); "
        f"whole call {whole:.3g} s ({theirs / whole:.2g}x)"
    )
    return "2x faster", figures, theirs >= 2 * first


def table(model, seed):
    return sg.policies.Tabular(model)


def network(model, seed):
    return sg.policies.MLP(model, (8,), seed=seed)


def criss_cross(load, second_rate, jobs):
    """The targets are the published results of PPO."""
    return partial(value, partial(sg.problems.criss_cross, load, second_rate), -jobs, 60, check_steps=2e9)


ROWS = {
    **{
        f"three_state {method}": partial(value, sg.problems.three_state, 0.799, 2, method=method)
        for method in ("exact", "sampled", "conjpomdp", "olpomdp")
    },
    "call_admission thresholds": partial(value, sg.problems.call_admission, 0.799, 2),
    "call_admission table": partial(value, sg.problems.call_admission, 0.804, 2, policy=table),
    "cart_pole against JAX": partial(
        race, sg.problems.cart_pole, peers.jax_seconds, repeats=peers.JAX_REPEATS
    ),
    "gymnasium against PPO": partial(race, partial(sg.from_gymnasium, "CartPole-v1"), peers.ppo_seconds),
    "puck": partial(value, sg.problems.puck, -6.5, 30, policy=network, check_steps=3e7),
    "criss_cross(0.9, 1)": criss_cross(0.9, 1, 15.35),
    "criss_cross(0.9, 1.5)": criss_cross(0.9, 1.5, 10.014),
    "criss_cross(0.6, 1)": criss_cross(0.6, 1, 2.833),
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", nargs="+", default=[""], help=f"parts of these names: {'; '.join(ROWS)}")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=60, help="give a run at most this long")
    parser.add_argument("--tune-jax", action="store_true", help="time the JAX peer's settings instead")
    options = parser.parse_args()
    if options.tune_jax:
        return peers.tune_jax(options.seeds)
    print("| Problem | Target | Measured | Met |\n|---|---|---|---|")
    for name, row in ROWS.items():
        if any(part in name for part in options.rows):
            target, figures, met = row(seeds=range(options.seeds), most_seconds=options.seconds)
            print(f"| {name} | {target} | {figures} | {'yes' if met else 'no'} |", flush=True)
    return None


if __name__ == "__main__":
    main()
