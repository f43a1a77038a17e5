"""The method "sampled": natural gradient ascent that sets its own step, batch and horizon."""

import math

import numpy as np

from ...policies import Tabular
from ..candidates import Candidate, theta_of
from ..run import Run
from .ascent import Ascent
from .moves import moved
from .pace import LONGEST
from .units import widened

_MOMENTUM = 0.5
#: A direction that is all noise still gets a step as if it were this clear.
_LEAST_CLARITY = 0.04
#: But not within this share of the budget, where many short batches would wander onto a poor hill.
_OPENING, _OPENING_CLARITY = 0.02, 0.002
#: Further attempts may take this many steps, or more while all are unstable, and this share of the budget.
_MOST_ATTEMPTS, _ATTEMPT_STEPS, _ATTEMPT_SHARE = 4, 1 << 21, 1 / 4
#: A climb has stalled if this many readings gain less than this share of the way ahead, or behind.
_STRETCH, _STALL = 4, 0.15
_MOST_RUNAWAYS = 3


def sampled(run: Run) -> str:
    """The first steps are noisy and choose the hill, so a climb that soon stalls is tried again."""
    is_new = run.steps_in_all == run.steps_taken
    start = widened(run, run.candidate) if is_new else run.candidate
    climbs, retries = [_Climb(run, start)], is_new and not isinstance(start, Tabular)
    while retries and run.steps_taken < _ATTEMPT_SHARE * climbs[-1].ascent.budget():
        if run.steps_taken >= _ATTEMPT_STEPS and not all(climb.is_unstable() for climb in climbs):
            break
        climbs[-1].step()
        if climbs[-1].has_stalled():
            if len(climbs) == _MOST_ATTEMPTS:
                break
            climbs.append(_Climb(run, start))
    best = max(climbs, key=_Climb.height)
    if best is not climbs[-1]:
        best.ascent.walk.restart()
    while True:
        best.step()


class _Climb:
    def __init__(self, run: Run, start: Candidate) -> None:
        self.ascent, self._candidate = Ascent(run, start, with_critic=True), start
        self._step = np.zeros(len(theta_of(start)))
        self._rewards: list[float] = []
        self._best = -math.inf
        self._first = math.nan

    def step(self) -> None:
        """A step has a set KL divergence, which is the smaller the more of its direction is noise."""
        reading, metric, bearing = self.ascent.look(self._candidate)
        pace = self.ascent.pace
        if reading.candidate is not self._candidate:
            self._step = np.zeros(len(self._step))
        pace.steer(bearing.slope(self._step), reading.steps)
        opening = self.ascent.run.steps_in_all < _OPENING * self.ascent.budget()
        length = pace.radius * math.sqrt(max(pace.clarity, _OPENING_CLARITY if opening else _LEAST_CLARITY))
        direction = bearing.direction(metric)
        if (last := metric.length(self._step)) > 0:
            direction += _MOMENTUM * self._step / last
        self._step = metric.restrained(direction * (length / metric.length(direction)), length / LONGEST)
        self._candidate = moved(self.ascent.walk, reading.candidate, self._step, self.ascent.run.bounds)
        self._first = reading.reward if math.isnan(self._first) else self._first
        self._rewards.append(reading.reward)
        if reading.is_short:
            self._rewards.clear()
        self._best = max(self._best, reading.best)

    def is_unstable(self) -> bool:
        """Whether its chains have run away, and it does not yet earn what its first steps did."""
        return self.ascent.runaways > 0 and self.height() < self._first

    def height(self) -> float:
        latest = self._rewards[-_STRETCH:]
        return sum(latest) / len(latest) if latest else -math.inf

    def has_stalled(self) -> bool:
        """While unstable; or after a clear gain, and well below the best that a step or an episode earned."""
        if self.is_unstable() and self.ascent.runaways >= _MOST_RUNAWAYS:
            return True
        if len(self._rewards) < 3 * _STRETCH:
            return False
        latest, height = np.array(self._rewards[-2 * _STRETCH :]), self.height()
        gain, left = height - self._rewards[0], self._best - height
        progress = height - latest[:_STRETCH].mean()
        return bool(gain > 3 * latest.std() and left > 0.02 * gain and progress < _STALL * min(gain, left))
