"""The settings that a user would otherwise have to tune."""

import math
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ...policies.archive import Arrays
from .bearing import Bearing
from .reading import Reading

#: The longest step, a KL divergence of 1/8.
LONGEST = 0.5
#: The long horizon over the short one.
_RATIO = 4
#: Each lane runs for at least this many long horizons.
_SPAN = 2
#: A batch grows while its clarity is below the first of these, and shrinks above the second.
_MURKY, _CLEAR = 0.4, 0.8
#: It is at most this share of the steps so far, so that there are always many batches.
_SHARE = 0.1
_SURE = 2.5
_LONGEST_HORIZON = 1 << 14


@dataclass
class Pace:
    """How far to step, how long to look, and how far ahead.

    Attributes:
        batch: the steps to take at each theta.
        horizon: 1 / (1 - beta).
        radius: the length of a step, in the Fisher metric.
        clarity, dissent: running means of the bearings'.
    """

    batch: float = 0.0
    horizon: float = 64.0
    radius: float = LONGEST
    clarity: float = 0.6
    dissent: float = 0.0

    @classmethod
    def restored(cls, state: Arrays) -> Self:
        return cls(**{f.name: float(state[f.name]) for f in fields(cls) if f.name in state})

    def stored(self) -> Arrays:
        return {name: np.array(value) for name, value in vars(self).items()}

    @property
    def horizons(self) -> tuple[float, float]:
        return self.horizon, _RATIO * self.horizon

    def steps(self, lanes: int) -> float:
        return max(self.batch, _SPAN * _RATIO * self.horizon * lanes)

    def fit_into(self, length: float) -> None:
        """Start with a shorter horizon where the budget allows each lane only `length` steps a batch."""
        self.horizon = min(self.horizon, max(4.0, length / (_SPAN * _RATIO)))

    def search_on(self, steps: int, so_far: int) -> None:
        """After `steps` that showed nothing."""
        self.batch = max(self.batch, min(2.0 * steps, so_far / 2))

    def learn(self, bearing: Bearing, reading: Reading, so_far: int, lanes: int) -> None:
        """Adapt the batch to the bearing's noise, and the horizon to its bias."""
        self.clarity += (max(bearing.clarity, -0.5) - self.clarity) / 3
        self.dissent = 0.7 * self.dissent + math.sqrt(1 - 0.7**2) * max(bearing.dissent, -2)
        growth = 1.5 if self.clarity < _MURKY else 0.8 if self.clarity > _CLEAR else 1
        self.batch = min(growth * reading.steps, _SHARE * so_far)
        # A longer run can resolve a smaller bias, so the horizon grows even where none shows.
        least = max(reading.memory / 2, so_far**0.25 / 4)
        affordable = 2 * _SPAN * _RATIO * self.horizon * lanes <= so_far / 4
        if (self.dissent > _SURE or self.horizon < least) and affordable and self.horizon < _LONGEST_HORIZON:
            self.horizon, self.dissent = 2 * self.horizon, 0.0

    def steer(self, slope: float, steps: int) -> None:
        """Lengthen the steps while the last one's direction still leads uphill, and shorten them if not."""
        overshoot = min(slope, 0) ** 8  # only a sure one costs extra, or steps would circle the top for ever
        self.radius = min(LONGEST, max(self.radius * math.exp(0.4 * slope - 0.5 * overshoot), steps**-0.5))
