"""Notices chains that run away, as a queue's do under an unstable policy. Their backlog would hide a cure."""

import math

import numpy as np

from ...arguments import Floats
from .reading import Reading

#: From the first half of a path to the second, a linear cost grows 3 times, and a quadratic one 7.
_EXPLOSIVE = 5.0
#: Chains have run away once they are this many times further below the best reward than they have been,
_FAR = 5.0
#: or once the reward has fallen at this many readings in a row, and by this many standard errors.
_FALLS, _CLEARLY = 3, 3.0
_FEWEST_STEPS = 1000


def explodes(best: float, halves: Floats) -> bool:
    """From the best reward of a reading, and the average over each of its halves."""
    early, late = np.abs(best - halves)
    return bool(late > _EXPLOSIVE * early)


class Drift:
    """Each alarm makes the next harder to raise, since a stable system may settle far below its start."""

    def __init__(self) -> None:
        self._top, self._least_gap = math.nan, 0.0
        self._far, self._patience = _FAR, _FALLS
        self._falling: list[tuple[float, float]] = []

    def is_seen_in(self, reading: Reading) -> bool:
        if reading.steps < _FEWEST_STEPS:
            return False
        if self._keeps_falling(reading):
            self._patience *= 2
        elif self._is_far_down(reading):
            self._far *= 2
        else:
            return False
        self._falling.clear()
        return True

    def _keeps_falling(self, reading: Reading) -> bool:
        if reading.is_short or (self._falling and reading.reward >= self._falling[-1][0]):
            self._falling.clear()
        self._falling.append((reading.reward, reading.stderr))
        if len(self._falling) <= self._patience:
            return False
        reward, stderr = self._falling[1]  # the first fall may be new chains settling
        return reward - reading.reward > _CLEARLY * stderr

    def _is_far_down(self, reading: Reading) -> bool:
        if not self._least_gap:
            self._top, self._least_gap = reading.best, max(reading.best - reading.reward, 0)
        gap = self._top - reading.reward
        if 0 < gap < self._least_gap and not reading.is_short:
            self._least_gap = gap
        return gap > self._far * self._least_gap
