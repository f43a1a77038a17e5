"""Finds the size of a Gaussian policy's actions, which may be in the hundreds where its noise starts at 1."""

import math
from contextlib import suppress

import numpy as np

from ...policies.network import Network
from ..candidates import Candidate
from ..run import Run
from .walk import Diverged, Walk

_FACTOR, _MOST_TRIALS = 10.0, 6
_STEPS, _SHARE = 1 << 13, 1 / 200
#: In standard errors.
_CLEARLY = 3.0


def widened(run: Run, start: Candidate) -> Candidate:
    """`start` with ten times the noise, again and again, while that earns clearly more."""
    if not isinstance(start, Network) or not len(start.log_scales) or start.log_scales.any():
        return start
    walk = Walk(run, start, with_critic=False)
    walk.restart()
    mark, steps = walk.mark(), min(_STEPS, _SHARE * walk.affordable())
    rise = math.log(_FACTOR) * (np.arange(start.n_parameters) >= start.n_parameters - len(start.log_scales))
    with suppress(Diverged):
        best = walk.read(start, steps, (1.0,), mark)
        for _ in range(_MOST_TRIALS):
            wider = start.with_theta(np.clip(start.theta + rise, *run.bounds))
            trial = walk.read(wider, steps, (1.0,), mark)
            if not trial.reward - best.reward > _CLEARLY * math.hypot(trial.stderr, best.stderr):
                break
            start, best = wider, trial
    return start
