"""The verb `diagnose`."""

import math
from dataclasses import replace

import numpy as np

from .. import arguments, limits
from .._core import engine
from ..arguments import Floats, checked_seed
from ..errors import ModelError
from ..estimation.default import TrueGradient
from ..estimation.ladder import betas_for
from ..estimation.unseen import doubt_certainty
from ..models.base import Model, policy_for
from ..models.finite import FiniteModel
from ..models.structure import check_ergodic, recurrent_classes
from ..policies.base import Policy
from ..report.progress import Progress
from ..sampling.joining import system_for
from ..sampling.parallel import workers_for
from ..sampling.runs import Runner
from ..sampling.system import System
from ..sampling.totals import Channels
from ..sampling.workers import Job
from ..solving import weights
from ..solving.steady import SteadyState
from .mixing import mixing_of
from .result import Diagnosis

_MOST_BETAS = 11
#: Past this many transitions a factorisation for each beta is slow, and samples stand in.
_LARGEST_SOLVED = 2_000_000
_SAMPLED = "Biases are measured against a noisy estimate, so a 0 means only that this run could not show one."
_UNBOUNDED = "The true gradient is unknown, so the biases are guesses and the mixing may be much slower."


def diagnose(
    model: Model,
    policy: Policy | None = None,
    *,
    steps: float = 10**6,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Diagnosis:
    """How the system mixes, how bias and noise change with beta, and what to do about it.

    Eigenvalues and biases are exact where the model is finite and not too large, and otherwise come from
    samples. The noise is that of a run of `steps`; the call makes two such runs.
    """
    policy, length = policy_for(model, policy), arguments.whole_number("steps", steps, 100, limits.STEPS)
    found, steady = Diagnosis(None, 1.0, math.inf, "", exact=False, notes=model.notes), None
    if isinstance(model, FiniteModel):
        classes = recurrent_classes(model, policy)
        found = replace(found, classes=classes, exact=len(classes) > 1)
        try:
            if model.transition_rows.nnz <= _LARGEST_SOLVED:
                steady = SteadyState(model, policy)
                mixing = mixing_of(steady)
                found = replace(
                    found, second_eigenvalue=mixing.second_eigenvalue, mixing_time=mixing.time, exact=True
                )
            check_ergodic(model, policy, sampling=True)
        except ModelError as refusal:
            return replace(found, recommendation=str(refusal))
    with Progress(progress, 2 * length) as bar:
        runner = Runner(workers_for(threads, None), checked_seed(seed), bar)
        return _against_beta(found, system_for(model, policy), steady, runner, length)


def _against_beta(
    found: Diagnosis, system: System, steady: SteadyState | None, runner: Runner, steps: int
) -> Diagnosis:
    default = doubt_certainty(TrueGradient(system)(runner, steps), system.model, system.policy)
    if steady is None:
        time = default.mixing_time or 1.0
        found = replace(found, second_eigenvalue=max(0.0, 1 - 2 / time), mixing_time=time)
    doublings = int(np.log2(np.clip(32 * found.mixing_time, 2, max(2, steps / 200))))
    betas = betas_for(np.exp2(np.arange(0, doublings + 1, math.ceil((doublings + 1) / _MOST_BETAS))))
    limits_seen, stderr = _sampled(system, runner, steps, betas)
    if steady is None:
        # Noise adds to a measured distance, so its share is taken off.
        truth, noise = (
            default.gradient,
            _norm(stderr) ** 2 + np.nan_to_num(_norm(default.stderr), posinf=0) ** 2,
        )
        bias = np.sqrt(np.maximum(_norm(limits_seen - truth) ** 2 - noise, 0))
        found = replace(
            found, notes=(*found.notes, _UNBOUNDED if np.isinf(default.stderr).all() else _SAMPLED)
        )
    else:
        truth = weights.gradient(steady)
        bias = _norm(np.array([weights.gradient(steady, beta) for beta in betas]) - truth)
    found = replace(
        found,
        steps=steps,
        betas=np.array(betas),
        bias=bias,
        noise=_norm(stderr),
        gradient_norm=float(_norm(truth)),
        default_error=float(_norm(default.stderr)),
    )
    return replace(found, recommendation=_advice(found))


def _sampled(system: System, runner: Runner, steps: int, betas: tuple[float, ...]) -> tuple[Floats, Floats]:
    """The estimates and their standard errors at each beta, all from one path."""
    channels = Channels(system.scoring, betas, system.durations)
    weighing = channels.weighing(negligible=1e-3)
    totals = runner.run(Job(system, "sampler", steps), channels, weighing, steps).totals
    gradients = totals.gradients()
    means, stderr, _ = engine.combine(gradients.reshape(len(gradients), -1), totals.durations)
    return means.reshape(len(betas), -1), stderr.reshape(len(betas), -1)


def _norm(vectors: Floats) -> Floats:
    """Of each vector's finite part, or infinity if it has none."""
    known = np.isfinite(vectors)
    return np.where(known.any(axis=-1), np.linalg.norm(np.where(known, vectors, 0), axis=-1), np.inf)


def _advice(found: Diagnosis) -> str:
    norm, error = found.gradient_norm or 0.0, found.default_error or 0.0
    if math.isinf(error):
        to_mix = 500 * min(found.mixing_time, 1e18)
        if found.exact and found.steps >= to_mix:
            return (
                f"{found.steps:,} steps cannot bound the error, though the system mixes in them: the choices "
                "or moves that matter are too rare to be seen. Use sg.exact, which does not wait for them."
            )
        enough = 10 ** math.ceil(math.log10(max(10 * found.steps, to_mix)))
        return f"{found.steps:,} steps cannot bound the error. Take {enough:,} or more, and give no beta."
    if norm <= (1e-9 if found.exact else 2) * error:
        if found.exact:
            return "The gradient is 0. A fixed beta could only add bias, so give none."
        return (
            f"The gradient cannot be told from 0 in {found.steps:,} steps, and nor can the bias of a fixed "
            "beta. Take more steps, and give no beta."
        )
    if error > norm / 2:
        enough = 10 ** math.ceil(math.log10(found.steps * (10 * error / norm) ** 2))
        return (
            f"In {found.steps:,} steps the error is about {_percent(error / norm)} of the gradient's norm. "
            f"Take {enough:,} to bring it under 10%, and give no beta."
        )
    errors = np.hypot(found.bias, found.noise) / norm
    best = int(errors.argmin())
    bias = found.bias[best] / norm
    return (
        f"Give no beta: in {found.steps:,} steps the error is then about {_percent(error / norm)} of the "
        f"gradient's norm, and the intervals cover it. The best fixed beta, {found.betas[best]:.6g}, is "
        f"{_percent(errors[best])} off"
    ) + (f", and its intervals leave out a bias of {_percent(bias)}." if bias else ".")


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.095 else f"{100 * share:.2g}%"
