"""The best candidate so far, to go back to when a step goes wrong."""

import math

from ..candidates import Candidate
from .reading import Reading

#: In standard errors.
_FALL = 3.0


class Peak:
    def __init__(self) -> None:
        self._best: Reading | None = None
        self._before = math.inf

    def see(self, reading: Reading) -> bool:
        """Whether it is the new peak. Only a rise counts, since new chains earn more than they will."""
        rose = reading.reward > self._before and not reading.is_short
        self._before = math.inf if reading.is_short else reading.reward
        if rose and (self._best is None or _floor(reading) > _floor(self._best)):
            self._best = reading
        return self._best is reading

    def is_far_above(self, reading: Reading) -> bool:
        """Episodes alone can tell: a continuing system may only be settling."""
        if self._best is None or not reading.is_episodic:
            return False
        return self._best.reward - reading.reward > _FALL * math.hypot(self._best.stderr, reading.stderr)

    def take(self) -> Candidate | None:
        """It must then prove itself again, in case it was luck."""
        best, self._best, self._before = self._best, None, math.inf
        return None if best is None else best.candidate


def _floor(reading: Reading) -> float:
    return reading.reward - reading.stderr
