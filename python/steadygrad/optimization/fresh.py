"""The average reward from a run of its own, which spends nothing on gradients' horizons."""

import math

from ..errors import ModelError
from ..estimation.estimate import workers_for
from ..estimation.memory import memory_of
from ..estimation.runs import Runner
from ..estimation.system import system_for
from ..estimation.totals import Channels
from ..estimation.workers import Job
from .candidates import Candidate, pair
from .run import Run

#: A run must be this many times the system's memory for its error bar to hold.
_LONG_ENOUGH = 100
#: The memory is not known beforehand, so chains are laid out as if it were this share of the run.
_MEMORY_SHARE = 1 / 6400
_LONGER_TRIES = 4


def says_unstable(error: ModelError) -> bool:
    """Whether the engine gave up on a state that overflowed."""
    return "the system is unstable" in str(error)


def fresh_reward(run: Run, candidate: Candidate, steps: int) -> tuple[float, float]:
    """With its standard error. If the search saw episodes end, this goes on until some do."""
    system = system_for(*pair(run.model, candidate))
    runner = Runner(workers_for(run.threads, run.executor), run.fresh_seed(), run.spend)
    channels = Channels(system.scoring, (0.0,), system.durations)
    for tries_left in range(_LONGER_TRIES if run.snapshot.points else 0, -1, -1):
        job, weighing = Job(system, "sampler", steps), channels.weighing(spectrum=True)
        sample = runner.run(job, channels, weighing, steps, tries_left > 0, mixing_time=_MEMORY_SHARE * steps)
        if sample.totals.durations.any():
            break
        steps *= 4
    reward, stderr = sample.totals.average_reward()
    return reward, stderr if steps >= _LONG_ENOUGH * memory_of(*sample.spectrum()) else math.inf
