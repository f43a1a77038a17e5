"""Algorithms 1 and 2 at a given beta."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._core import engine
from ..sampling.memory import memory_of
from ..sampling.runs import Runner, Sample
from ..sampling.scoring import Scoring
from ..sampling.system import FiniteSystem, System
from ..sampling.totals import Channels, Totals
from ..sampling.workers import Job
from .result import Estimate, cut_short
from .unseen import mark_unknown

_SMALLEST_PILOT = 1 << 12
_SHORTEST_JUDGED = 200
#: Von Neumann's ratio is about 2 for independent batches, and under this one time in a few hundred.
_SMOOTH = 0.8


@dataclass(frozen=True)
class FixedBeta:
    """Estimates the limit at `beta`."""

    system: System
    beta: float
    baseline: bool
    control_rewards: bool

    def __call__(self, runner: Runner, steps: int) -> Estimate:
        system = self.system
        channels = Channels(system.scoring, (self.beta,), system.durations)
        weighing = channels.weighing(
            baseline=self.baseline, control_rewards=self.control_rewards, negligible=system.negligible
        )
        job, before = Job(system, "sampler", steps), runner.steps_taken
        mixing_time = _mixing_time(runner, job, steps)
        steps -= runner.steps_taken - before
        sample = runner.run(job, channels, weighing, steps, mixing_time=mixing_time)
        result = replace(at_fixed_beta(sample.totals, self.beta), chains=sample.chains)
        if isinstance(system, FiniteSystem) and _drifts(sample, np.ptp(system.model.transition_rewards)):
            result = cut_short(result)
        return mark_unknown(result, system.scoring, sample.totals.visits)


def _mixing_time(runner: Runner, job: Job, steps: int) -> float:
    """From a pilot, so that a slow system gets few chains and a long warm-up. 0 where none is made."""
    # Chains lengthen as the root of the run, and only a memory near their length matters.
    length = min(steps // 32, 64 * math.isqrt(steps))
    if runner.chains or not isinstance(job.system, FiniteSystem) or length < _SMALLEST_PILOT:
        return 0.0
    if job.sampler.size > length:
        return 0.0
    channels = Channels(Scoring(str), (0.0,), signal="VISIT")
    weighing = channels.weighing(spectrum=True, cells_alike=job.system.scoring.cells_alike)
    pilot = runner.run(job, channels, weighing, length, pilot=True, mixing_time=length / 800, warms_up=False)
    memory = memory_of(*pilot.spectrum())
    # A memory that fills the pilot's chains may be far longer.
    return 4 * memory if 8 * memory > length / pilot.chains else memory


def _drifts(sample: Sample, reward_range: float) -> bool:
    """Whether successive batches earn alike, and differ more than a system with a short memory allows."""
    steps, _, excess = sample.totals.sizes
    length = steps.mean() * len(sample.groups) / sample.chains
    if length < _SHORTEST_JUDGED:
        return False
    means = excess[steps > 0] / steps[steps > 0]
    # Over the most that one reward can vary, this is at most the steps that count as one.
    variance_per_step = means.var() * steps.mean()
    if variance_per_step <= max(5, length / 100) * reward_range**2 / 4:
        return False
    return bool(np.square(np.diff(means)).mean() < _SMOOTH * means.var())


def at_fixed_beta(totals: Totals, beta: float) -> Estimate:
    """The means and standard errors of totals with one beta."""
    average_reward, average_reward_stderr = totals.average_reward()
    gradient, stderr, freedom = engine.combine(totals.gradients()[:, 0], totals.durations)
    return Estimate(
        gradient, stderr, average_reward, average_reward_stderr, freedom, beta, "trace", 1 / (1 - beta)
    )
