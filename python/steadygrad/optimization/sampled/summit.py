"""When to stop: at a ceiling that nearly every step reaches, or on a plateau."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field

from ..run import CONVERGED, FLAT, Run, Stop
from .reading import Outcome

#: What may be left to gain, as a share of what was gained: with no budget, and with one.
_TOLERANCE, _STRICT_TOLERANCE = 1e-3, 1e-5
_FEWEST_READINGS, _FEWEST_CYCLES = 24, 100
#: With no budget, a reward that has not varied in this many steps is taken never to.
_FLAT_STEPS = 10**8


@dataclass
class _Tally:
    """Sums over the readings so far. `gain`, over the first, and its `variance` are weighted by steps."""

    steps: int = 0
    cycles: int = 0
    short: int = 0
    gain: float = 0.0
    variance: float = 0.0


@dataclass
class Summit:
    """Raises `Stop` once the outcomes show that there is no more to gain."""

    run: Run
    first: float = math.nan
    _best: float = -math.inf
    #: The largest share of a reading's cycles that fell short of the best.
    _worst: float = 0.0
    _tallies: list[_Tally] = field(default_factory=lambda: [_Tally()])

    def see(self, reading: Outcome) -> None:
        if not reading.cycles:
            return
        if math.isnan(self.first):
            self.first = reading.reward
        last = self._tallies[-1]
        if reading.best > self._best:
            for tally in self._tallies:
                tally.short = tally.cycles
            self._best, self._worst = reading.best, float(last.cycles > 0)
        short = reading.cycles - reading.at_best * (reading.best == self._best)
        self._worst = max(self._worst, short / reading.cycles)
        gain, error = (reading.reward - self.first) * reading.steps, reading.stderr * reading.steps
        now = _Tally(
            last.steps + reading.steps,
            last.cycles + reading.cycles,
            last.short + short,
            last.gain + gain,
            last.variance + error * error,
        )
        self._tallies.append(now)
        if not self._worst:
            if self.run.open_ended and now.steps >= _FLAT_STEPS:
                raise Stop(FLAT)
            return
        tolerance = _TOLERANCE if self.run.open_ended else _STRICT_TOLERANCE
        if self._at_ceiling(tolerance) or self._on_plateau(tolerance):
            raise Stop(CONVERGED)

    def _at(self, share: float) -> _Tally:
        """The latest tally from no further than this share of the way."""
        steps = share * self._tallies[-1].steps
        return self._tallies[bisect_right(self._tallies, steps, key=lambda tally: tally.steps) - 1]

    def _at_ceiling(self, tolerance: float) -> bool:
        """Whether nearly all of the last third of the steps earned the best."""
        then, now = self._at(2 / 3), self._tallies[-1]
        if then is self._tallies[-2]:  # a first sight of the best may be a step on the way up
            return False
        cycles = now.cycles - then.cycles
        return (
            cycles * self._worst >= _FEWEST_CYCLES
            and now.short - then.short <= tolerance * self._worst * cycles
        )

    def _on_plateau(self, tolerance: float) -> bool:
        """Whether the last half of the steps surely earned about the same as the quarter before them."""
        quarter, half, now = self._at(1 / 4), self._at(1 / 2), self._tallies[-1]
        if len(self._tallies) < _FEWEST_READINGS or quarter is half:
            return False
        (before, doubt_before), (after, doubt) = _mean(quarter, half), _mean(half, now)
        # A start far below the rewards' own spread, an unstable one say, must not loosen the tolerance.
        scale = min(after, doubt * math.sqrt(now.cycles - half.cycles))
        return abs(after - before) + 2 * math.hypot(doubt, doubt_before) < tolerance * scale


def _mean(start: _Tally, end: _Tally) -> tuple[float, float]:
    steps = end.steps - start.steps
    return (end.gain - start.gain) / steps, math.sqrt(max(end.variance - start.variance, 0)) / steps
