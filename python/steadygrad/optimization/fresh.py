"""The average reward from a run of its own, which spends nothing on gradients' horizons."""

import math

import numpy as np

from ..errors import ModelError
from ..sampling.joining import system_for
from ..sampling.memory import memory_of
from ..sampling.parallel import workers_for
from ..sampling.runs import Runner
from ..sampling.simulated import SimulatedSystem
from ..sampling.totals import Channels
from ..sampling.workers import Job
from .candidates import Candidate, pair
from .run import Run

#: A run must be this many times the system's memory for its error bar to hold.
_LONG_ENOUGH = 100
#: The memory is not known beforehand, so chains are laid out as if it were this share of the run.
_MEMORY_SHARE = 1 / 6400
#: Runs this short would get too few chains to fill a vector register. `_LONG_ENOUGH` makes that many safe.
_SHORT_RUNS, _REGISTER = range(1 << 12, 1 << 19), 16
#: Equal rewards in fewer steps of each chain may only be how the system starts.
_FLAT_ENOUGH = 1000
_ROUNDING = 1e-14
#: The most numbers that a run of episodes may observe.
_MOST_KEPT = 1 << 22


def says_unstable(error: ModelError) -> bool:
    """Whether the engine gave up on a state that overflowed."""
    return "the system is unstable" in str(error)


def fresh_reward(run: Run, candidate: Candidate, steps: int, seed: int) -> tuple[float, float]:
    """With its standard error."""
    system = system_for(*pair(run.model, candidate))
    if isinstance(system, SimulatedSystem) and getattr(run.model, "objective", None) == "episode":
        return _mean_return(run, system, steps, seed)
    chains = _REGISTER if steps in _SHORT_RUNS else None
    runner = Runner(workers_for(run.threads, run.executor), seed, run.spend, chains)
    channels = Channels(system.scoring, (0.0,), system.durations)
    job, weighing = Job(system, "sampler", steps), channels.weighing(spectrum=True)
    sample = runner.run(job, channels, weighing, steps, mixing_time=_MEMORY_SHARE * steps)
    reward, stderr = sample.totals.average_reward()
    if stderr <= _ROUNDING * abs(reward):  # rounding errors repeat, which would pass for a long memory
        return reward, stderr if steps >= _FLAT_ENOUGH * sample.chains else math.inf
    return reward, stderr if steps >= _LONG_ENOUGH * memory_of(*sample.spectrum()) else math.inf


def _mean_return(run: Run, system: SimulatedSystem, steps: int, seed: int) -> tuple[float, float]:
    """Over as many whole episodes of each lane, so that short ones count no more than long ones.

    If the search saw episodes end, this goes on until each lane has ended one, even past the budget.
    """
    lanes, width = system.fixed_lanes, system.policy.spaces.observation_size or 1
    length = max(1, min(steps, _MOST_KEPT // width) // lanes)
    while True:
        survey = system.survey(length, lanes, seed)
        run.spend(length * lanes)
        ends = [np.flatnonzero(lane) for lane in survey.durations.T]
        count = min(map(len, ends))
        if count or not run.snapshot.points or 2 * length * lanes * width > _MOST_KEPT:
            break
        length *= 2
    totals = survey.rewards.cumsum(axis=0).T
    returns = np.concatenate(
        [np.diff(total[at[: count or None]], prepend=0) for total, at in zip(totals, ends, strict=True)]
    )
    if not returns.size:
        raise ModelError(f"No time passed in these steps, so they have no average. {system.no_time_remedy}")
    known = count and returns.size > 1
    return float(returns.mean()), float(returns.std(ddof=1)) / math.sqrt(returns.size) if known else math.inf
