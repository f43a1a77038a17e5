"""Do the default intervals hold? python bench/calibration.py [--seeds 100] [--steps 1e5 1e6 1e7]

Prints a Markdown table. For each model, estimator and length, a cell gives the share of (seed, component)
pairs whose 95% interval holds the true gradient, the share of seeds for the average reward, the share of
infinite intervals and, in runs of 1,000 mixing times or more, the worst ratio of median half-width to
root-mean-square error. A * marks a cell that misses 90%, 88% or a ratio of 4.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import eigs

import steadygrad as sg
from hard_models import built_in_problems, hard_models
from steadygrad.models.matrices import entry_rows
from timing import geometric_mean, probe_policy, public_models

RTOL = 0.1
BETAS = 1 - 0.5 ** np.arange(16)


@cache
def cases():
    public = {name: (model, probe_policy(model)) for name, model in public_models().items()}
    return built_in_problems() | public | hard_models()


class Truth:
    """What is known exactly of a model under a policy."""

    def __init__(self, model, policy):
        exact = sg.exact(model, policy)
        self.gradient, self.average_reward = exact.gradient, exact.average_reward
        self.is_zero = np.linalg.norm(exact.gradient) < 1e-12
        matrix, self.shares = model.transition_rows, np.ones(len(exact.gradient))
        if policy is not None:
            # The chain of (action, state) pairs is Markov whether or not observations depend on actions.
            seen = model.observation_rows
            seen = seen if seen.shape[0] > model.n_states else sp.vstack([seen] * model.n_actions)
            blocks = np.repeat(np.arange(model.n_actions), model.n_states)[entry_rows(matrix)]
            enters = sp.csr_array(
                (matrix.data, matrix.indices + model.n_states * blocks, matrix.indptr), (matrix.shape[0],) * 2
            )
            states = sp.vstack([sp.eye_array(model.n_states)] * model.n_actions)
            matrix = enters @ sp.hstack(
                [sp.diags_array(chosen) @ states for chosen in (seen @ policy.tables[0]).T]
            )
        lazy = (sp.eye_array(matrix.shape[0]) + matrix).T / 2
        if lazy.shape[0] < 2000:
            values, vectors = np.linalg.eig(lazy.toarray())
        else:
            values, vectors = eigs(lazy, 2, ncv=60, tol=1e-6, v0=np.ones(lazy.shape[0]))
        first, second = np.argsort(-np.abs(values))[:2]
        self.mixing_time = 1 / (1 - abs(values[second]))
        if isinstance(policy, sg.policies.Tabular):
            stationary = np.abs(vectors[:, first]) / np.abs(vectors[:, first]).sum()
            self.shares = ((stationary @ enters @ seen)[:, None] * policy.tables[0]).ravel()


def judge(results, truth, steps):
    """A cell of the table."""
    errors = np.array(
        [np.append(r.gradient - truth.gradient, r.average_reward - truth.average_reward) for r in results]
    )
    widths = np.array(
        [
            np.append(r.interval()[1] - r.gradient, r.average_reward_interval()[1] - r.average_reward)
            for r in results
        ]
    )
    held = np.abs(errors) <= widths + 1e-13
    gradient, reward, infinite = held[:, :-1].mean(), held[:, -1].mean(), np.isinf(widths[:, :-1]).mean()
    cell, passes = f"{gradient:.0%} {reward:.0%} {infinite:.0%}", gradient >= 0.9 and reward >= 0.88
    if steps >= 1000 * truth.mixing_time:
        judged = np.append(truth.shares * steps >= 1000, True)
        worst = (np.median(widths, axis=0) / np.maximum(np.sqrt(np.square(errors).mean(axis=0)), 1e-13))[
            judged
        ].max()
        cell, passes = f"{cell} {worst:.1f}", passes and worst <= 4
    return cell + ("" if passes else " *")


def stream_results(model, policy, seed, lengths):
    """A stream's result after each of the rising `lengths` of one path."""
    path = sg.simulate(model, policy, steps=lengths[-1], seed=seed)
    if policy is None:
        rows, stream = model.transition_rows, sg.MCG(model.n_parameters)
        numbers = sp.csr_array((np.arange(rows.nnz), rows.indices, rows.indptr)).toarray()
        columns = [
            (model.jacobian.toarray() / rows.data).T[numbers[path.states, path.next_states]],
            path.rewards,
        ]
    else:
        stream, columns = sg.POMDPG(policy), [path.observations, path.actions, path.rewards]
    results = []
    for length in lengths:
        stream.update(*(column[stream.steps : length] for column in columns))
        results.append(stream.result())
    return results


def relative_error(results, truth):
    return np.sqrt(np.mean([np.square(r.gradient - truth.gradient).sum() for r in results])) / np.linalg.norm(
        truth.gradient
    )


def best_fixed_error(estimate, model, policy, truth, seeds):
    """The error at the best beta. One whose bias alone is over the best error so far needs no run."""
    biases = [relative_error([sg.exact(model, policy, beta=beta)], truth) for beta in BETAS]
    best = np.inf
    for beta, bias in zip(BETAS[::-1], biases[::-1], strict=True):
        if (
            bias < best
            and relative_error([estimate(beta=beta, seed=seed) for seed in range(3)], truth) < 1.5 * best
        ):
            best = min(best, relative_error([estimate(beta=beta, seed=seed) for seed in range(seeds)], truth))
    return best


def study(name, seeds, lengths, parts):
    """A model's row, and the default's error over the best fixed beta's."""
    model, policy = cases()[name]
    truth, estimate = Truth(model, policy), partial(sg.estimate, model, policy, threads=1)
    row, ratio = [name, f"{truth.mixing_time:.0f}"], None
    if "estimate" in parts:
        for steps in lengths:
            results = [estimate(steps=steps, seed=seed) for seed in range(seeds)]
            row.append(judge(results, truth, steps))
    if "rtol" in parts:
        row.append(
            judge([estimate(rtol=RTOL, steps=lengths[-1], seed=seed) for seed in range(seeds)], truth, 0)
        )
    if "stream" in parts:
        by_seed = [stream_results(model, policy, seed, lengths) for seed in range(seeds)]
        row += [
            judge(at, truth, steps) for steps, at in zip(lengths, zip(*by_seed, strict=True), strict=True)
        ]
    if "errors" in parts and not truth.is_zero:
        fixed = best_fixed_error(partial(estimate, steps=lengths[-1]), model, policy, truth, min(seeds, 20))
        ratio = relative_error(results, truth) / fixed
        row.append(f"{ratio * fixed:.2%} / {fixed:.2%}")
    return row, ratio


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--steps", type=float, nargs="+", default=[1e5, 1e6, 1e7])
    parser.add_argument("--models", nargs="+", default=[""], help="parts of the names of the models to study")
    parser.add_argument("--skip", nargs="+", default=[], choices=["estimate", "rtol", "stream", "errors"])
    parser.add_argument("--jobs", type=int)
    options = parser.parse_args()
    lengths = sorted(map(int, options.steps))
    parts = {"estimate", "rtol", "stream", "errors"} - {
        *options.skip,
        "errors" if "estimate" in options.skip else "",
    }
    headings = ["model", "mixing time"] + [f"{steps:.0e}" for steps in lengths] * ("estimate" in parts)
    headings += [f"rtol {RTOL}"] * ("rtol" in parts) + [f"stream {steps:.0e}" for steps in lengths] * (
        "stream" in parts
    )
    headings += ["error: default / best beta"] * ("errors" in parts)
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    names, ratios = [name for name in cases() if any(part in name for part in options.models)], []
    with ProcessPoolExecutor(options.jobs) as pool:
        for row, ratio in pool.map(partial(study, seeds=options.seeds, lengths=lengths, parts=parts), names):
            print("|", " | ".join(row + [""] * (len(headings) - len(row))), "|", flush=True)
            ratios += [] if ratio is None else [ratio]
    if ratios:
        print(
            f"\nThe default's error over the best fixed beta's, geometric mean: {geometric_mean(ratios):.2f}"
        )


if __name__ == "__main__":
    main()
