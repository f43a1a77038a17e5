"""Algorithms 1 and 2 at a given beta."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._core import engine
from ..sampling.memory import memory_of
from ..sampling.runs import Runner
from ..sampling.scoring import Scoring
from ..sampling.system import FiniteSystem, System
from ..sampling.totals import Channels, Totals
from ..sampling.workers import Job
from .result import Estimate, cut_by_gaps, cut_short
from .unseen import mark_unknown

_SMALLEST_PILOT = 1 << 12
#: The spectrum looks at about this many steps of a long run, and at least these of a run and of a chain.
_LOOKS, _FEWEST_LOOKS, _LOOKS_PER_CHAIN = 4096, 1024, 64
#: Rises in the variance per step: one that chance often gives, and one of a run of about 100 mixing times.
_BY_CHANCE, _UNBOUNDED = 1.5, 16.0
#: Of the limit, to gaps.
_MOST_LOST = 0.25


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
            baseline=self.baseline,
            control_rewards=self.control_rewards,
            negligible=system.negligible,
            spectrum=True,
            stride=_stride(steps, system.fixed_lanes or runner.chains or 1),
        )
        job, before = Job(system, "sampler", steps), runner.steps_taken
        mixing_time = _mixing_time(runner, job, steps)
        steps -= runner.steps_taken - before
        sample = runner.run(job, channels, weighing, steps, mixing_time=mixing_time)
        result = replace(at_fixed_beta(sample.totals, self.beta), chains=sample.chains)
        result = _with_memory(result, engine.last_rise(sample.groups))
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


def _stride(steps: int, chains: int) -> int:
    """Only a memory near the run's length matters, so a longer run is looked at ever more thinly."""
    root = math.isqrt(steps)
    looks = max(min(16 * root, _LOOKS + 2 * root), _FEWEST_LOOKS, _LOOKS_PER_CHAIN * chains)
    return max(1, min(steps // looks, 1 << 30))


def _with_memory(result: Estimate, rise: float) -> Estimate:
    """A variance per step that rises up to the batches' length may rise as much again beyond it."""
    if rise <= _BY_CHANCE:
        return result
    if rise > _UNBOUNDED:
        return cut_short(result)
    factor = math.sqrt(rise / _BY_CHANCE)
    return replace(
        result, stderr=factor * result.stderr, average_reward_stderr=factor * result.average_reward_stderr
    )


def at_fixed_beta(totals: Totals, beta: float) -> Estimate:
    """The means and standard errors of totals with one beta."""
    average_reward, average_reward_stderr = totals.average_reward()
    gradient, stderr, freedom = engine.combine(totals.gradients()[:, 0], totals.durations)
    return Estimate(
        gradient, stderr, average_reward, average_reward_stderr, freedom, beta, "trace", 1 / (1 - beta)
    )


def with_gaps(result: Estimate, stretch: float) -> Estimate:
    """`result` for a log with gaps `stretch` steps apart, which cut a lag of k with chance k / stretch."""
    lost = (result.horizon - 1) / stretch
    if lost > _MOST_LOST:
        return cut_by_gaps(result, stretch)
    known = np.isfinite(result.stderr) & (result.stderr > 0)
    if lost == 0 or not known.any():
        return result
    # A component's lags may cancel, so it is taken to stand out from its noise as much as the others do.
    typical = np.sqrt(np.square(result.gradient[known] / result.stderr[known]).mean())
    sizes = np.fmax(np.abs(result.gradient), typical * np.where(known, result.stderr, 0))
    return replace(result, stderr=np.hypot(result.stderr, lost * sizes))
