"""CONJPOMDP and GSEARCH, after Baxter, Bartlett and Weaver (2001): conjugate gradients on slopes alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...arguments import Floats
from ..candidates import Candidate, theta_of
from ..run import Run
from .ascent import Ascent
from .moves import moved
from .pace import LONGEST
from .walk import Diverged

_MOST_HALVINGS, _MOST_DOUBLINGS = 6, 2


def conjpomdp(run: Run) -> str:
    """Polak and Ribiere's directions. The batch and the horizon are set as for "sampled"."""
    ascent = Ascent(run, run.candidate, with_critic=False)
    walk, pace = ascent.walk, ascent.pace
    candidate, last, direction = run.candidate, None, np.zeros(0)
    while True:
        reading, metric, bearing = ascent.look(candidate)
        candidate = reading.candidate
        gradient = reading.gradients[:, 0].sum(axis=0) * bearing.free
        if not gradient.any():
            continue
        if last is not None:
            scale = np.abs(last).max()  # keeps the squares of tiny or huge rewards in range
            new, old = gradient / scale, last / scale
            direction = (gradient + (new - old) @ new / (old @ old) * direction) * bearing.free
        if last is None or not direction.any() or _unit(direction) @ gradient <= 0:
            direction = gradient
        last = gradient

        unit = _unit(direction)
        first = metric.restrained(unit * (pace.radius / metric.length(unit)), 0.5)
        size = gsearch(partial(_slope, ascent, candidate, first, reading.steps, walk.mark()))
        pace.radius = min(LONGEST, max(pace.radius * size, reading.steps**-0.5))
        candidate = moved(walk, candidate, size * first, run.bounds)


def gsearch(slope: Callable[[float], float]) -> float:
    """The step at which `slope` is about 0. From 1, it halves or doubles until the sign changes."""
    size, now = 1.0, slope(1.0)
    factor, trials = (2.0, _MOST_DOUBLINGS) if now > 0 else (0.5, _MOST_HALVINGS)
    for _ in range(trials if now else 0):
        before, earlier = now, size
        now = slope(size := size * factor)
        if now == 0 or (now > 0) != (before > 0):
            return earlier + (size - earlier) * before / (before - now)
    return size


def _slope(ascent: Ascent, start: Candidate, step: Floats, steps: int, mark: Any, size: float) -> float:
    """One `mark` gives all the trials of a search the same random numbers."""
    trial = moved(ascent.walk, start, size * step, ascent.run.bounds)
    try:
        reading = ascent.walk.read(trial, steps, (ascent.pace.horizon,), mark)
    except Diverged:
        return -np.finfo(float).tiny
    inside = (ascent.run.bounds[0] < theta_of(trial)) & (theta_of(trial) < ascent.run.bounds[1])
    return 0.0 if reading.is_flat else float(reading.gradients[:, 0].sum(axis=0) @ (step * inside))


def _unit(vector: Floats) -> Floats:
    return vector / np.abs(vector).max()
