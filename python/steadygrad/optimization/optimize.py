"""The verb `optimize`."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import arguments, limits
from ..arguments import checked_seed
from ..errors import ModelError
from ..models.base import Model
from ..models.finite import FiniteModel
from ..models.structure import check_ergodic, structure_of
from ..policies import Controller, Policy
from ..policies.archive import PathLike
from ..report.progress import Progress
from ..sampling.parallel import workers_for
from .blas import one_blas_thread
from .candidates import Candidate, checked_bounds, first_candidate, pair, theta_of
from .checkpoint import Snapshot, resumed
from .exact import exact
from .fit import Fit
from .history import History
from .judge import Judge, Verdict, affordable
from .run import FLAT, Run, Stop
from .sampled.conjpomdp import conjpomdp
from .sampled.natural import sampled
from .sampled.olpomdp import olpomdp

METHODS: dict[str, Callable[[Run], str]] = {
    "exact": exact,
    "sampled": sampled,
    "conjpomdp": conjpomdp,
    "olpomdp": olpomdp,
}

#: With no budget, a run has this many seconds, or the time of this many solves if that is longer.
_PATIENCE_SECONDS, _PATIENCE_SOLVES = 10.0, 100
_UNSETTLED = (
    "The last run was too short for this system to settle, so the average reward may be far off. Give a "
    "larger budget. If that does not help, the system may be unstable under this policy."
)


def optimize(
    model: Model,
    policy: Policy | None = None,
    *,
    method: str = "auto",
    steps: float | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    checkpoint: PathLike | None = None,
    bounds: Any = None,
    callback: Callable[[Any, float], object] | None = None,
    threads: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Fit:
    """A policy with a higher average reward, or for a chain, better parameters.

    A run stops at convergence or at the end of its budget; with no budget, after about 10 s on a small
    model. It never hands back anything worse than its start.

    Args:
        method: "exact", "sampled", "conjpomdp" or "olpomdp". "auto" is "exact" where solves are affordable.
        steps: the most to simulate in this call. For "exact", a step is one solve of the chain, or one sweep
            of a controller's search.
        seconds: the longest that this call may take.
        seed: with `steps` and no `seconds`, repeats a run.
        checkpoint: a file that is kept up to date, and from which the run resumes if it exists.
        bounds: (low, high) for all of theta, a pair for each parameter, or a mapping from names to pairs.
        callback: called with each policy, or chain, on the way and its reward so far. True stops the run.
        threads, executor: who simulates, as in `estimate`.
        progress: whether to show a bar; by default only for long runs, on a terminal or in a notebook.
    """
    began = time.perf_counter()
    start = first_candidate(model, policy)
    steps = None if steps is None else arguments.whole_number("steps", steps, 1, limits.STEPS)
    seconds = None if seconds is None else arguments.positive("seconds", seconds)
    if not isinstance(method, str):
        raise ModelError(f'method must be a name such as "auto", not {method!r}.')
    if callback is not None and not callable(callback):
        raise ModelError(f"callback must be a function of a policy and its reward, not {callback!r}.")
    automatic, method = method == "auto", _chosen(method, model, seconds)
    workers_for(threads, executor)
    _refuse_misleading(model, start, method)
    snapshot = Snapshot(start, method)
    if checkpoint is not None:
        snapshot = resumed(checkpoint, model, snapshot)
    origin = "starts" if snapshot.candidate is start else "resumes from the checkpoint"
    run = Run(model, snapshot, checked_bounds(bounds, snapshot.candidate, origin), checked_seed(seed), began)
    run.threads, run.executor, run.path = threads, executor, checkpoint
    run.save()
    judge = Judge(run, start, method == "exact" or affordable(model, seconds))
    if automatic and method == "exact" and not judge.solves:
        _refuse_misleading(model, start, method := "sampled")
        run.snapshot = replace(run.snapshot, method=method, state={})
    run.open_ended = steps is None and seconds is None
    if run.open_ended:
        seconds = max(_PATIENCE_SECONDS, _PATIENCE_SOLVES * judge.solve_seconds)
    run.steps, run.deadline = steps or math.inf, began + (seconds or math.inf)
    judge.reserve()
    try:
        with one_blas_thread, Progress(progress, steps) as run.on_progress:
            reason = FLAT if _is_flat(model, start) else _carry_out(method, run, callback)
            verdict = judge.verdict()
        if verdict.candidate is not run.candidate:
            run.snapshot = replace(run.snapshot, candidate=verdict.candidate, state={})
        run.record(verdict.candidate, verdict.reward, verdict.stderr)
    finally:
        run.save()
    return _fit(run, verdict, reason)


def _chosen(method: str, model: Model, seconds: float | None) -> str:
    if method == "auto":
        return "exact" if affordable(model, seconds) else "sampled"
    if not isinstance(method, str) or method not in METHODS:
        raise ModelError(f"method must be one of auto, {', '.join(METHODS)}, not {method!r}.")
    if method == "exact" and not isinstance(model, FiniteModel):
        raise ModelError(
            f'The method "exact" needs a finite model, not {type(model).__name__}. Use "sampled".'
        )
    return method


def _refuse_misleading(model: Model, start: Candidate, method: str) -> None:
    """Exact gradients can open a transition of probability 0, but no method gains on an absorbed run."""
    if isinstance(model, FiniteModel):
        policy = pair(model, start)[1]
        check_ergodic(model, policy, sampling=method != "exact" or structure_of(model, policy).absorbed)


def _is_flat(model: Model, start: Candidate) -> bool:
    if not isinstance(model, FiniteModel) or getattr(start, "reward_jacobian", None) is not None:
        return False
    rewards = model.transition_rewards
    return bool(np.ptp(rewards) <= 2 * np.spacing(np.abs(rewards).max()))


def _carry_out(method: str, run: Run, callback: Callable[[Any, float], object] | None) -> str:
    run.callback = callback
    try:
        return METHODS[method](run)
    except Stop as stop:
        return str(stop)
    finally:
        run.callback = None


def _fit(run: Run, verdict: Verdict, reason: str) -> Fit:
    model, policy = pair(run.model, verdict.candidate)
    return Fit(
        policy=policy,
        model=model,
        theta=theta_of(verdict.candidate),
        average_reward=verdict.reward,
        average_reward_stderr=verdict.stderr or 0.0,
        exact=verdict.stderr is None,
        reason=reason,
        method=run.snapshot.method,
        steps=run.steps_in_all,
        seconds=time.perf_counter() - run.began,
        seed=run.seed,
        history=History.of(run.snapshot.points),
        nodes=policy.nodes if isinstance(policy, Controller) else None,
        notes=(*model.notes, _UNSETTLED) if verdict.stderr == math.inf else model.notes,
    )
