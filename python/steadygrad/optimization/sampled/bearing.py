"""Which way a reading points, and how much of that is noise.

Batches have independent errors, so the products of different batches' gradients estimate the squared
length of the true one without bias. Lengths are those of the natural gradient.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...arguments import Floats
from .geometry import Metric
from .reading import Reading

#: The long horizon may turn the direction by this much, a squared sine, without counting as dissent.
_TOLERATED = 0.1
#: In standard errors, and as a share of the whole direction's slope.
_STANDS_OUT, _MOST_OF_GAIN = 3.0, 0.7


@dataclass(frozen=True)
class Bearing:
    """From a short horizon's gradient, and what a long one adds to it as far as that stands out of the noise.

    Attributes:
        gradients: by batch, on no particular scale.
        naturals: the natural gradient of each.
        clarity: the share of its squared length that is not noise. Noise can make it negative.
        dissent: in standard errors, how clearly the long horizon points elsewhere.
        free: the parameters that are not pressed against a bound.
    """

    gradients: Floats
    naturals: Floats
    clarity: float
    dissent: float
    free: NDArray[np.bool_]

    def direction(self, metric: Metric) -> Floats:
        """Of length 1. If the parameters that stand out of the noise give most of the gain, only they move.

        Noise in a parameter that has no effect yet costs nothing at first, and then picks the hill.
        """
        natural, count = self.naturals.sum(axis=0), len(self.naturals)
        doubts = _STANDS_OUT**2 * count / (count - 1) * np.square(self.naturals - natural / count).sum(axis=0)
        whole, squares = natural / metric.length(natural), np.square(natural)
        if not (clear := squares > doubts).any():
            return whole
        part = natural * (1 - np.divide(doubts, squares, out=np.ones(len(natural)), where=clear))
        part /= metric.length(part)
        return part if (self.gradients @ (part - _MOST_OF_GAIN * whole)).sum() > 0 else whole

    def slope(self, step: Floats) -> float:
        """How clearly the reward rises along `step`, from -1 to 1."""
        slopes = self.gradients @ step
        spread = math.sqrt(slopes.sum() ** 2 + len(slopes) * slopes.var())
        return float(slopes.sum()) / spread if spread > 0 else 0.0


def bearing_of(reading: Reading, metric: Metric, free: NDArray[np.bool_]) -> Bearing | None:
    """None if the gradient is 0."""
    count, _, size = reading.gradients.shape
    if not (largest := np.abs(reading.gradients * free).max()) > 0:
        return None
    gradients = reading.gradients.swapaxes(0, 1).reshape(-1, size) / largest
    naturals = metric.solve(gradients, free)
    products = gradients @ naturals.T
    short, long = np.eye(2 * count)[:count], np.eye(2 * count)[count:]
    totals = products.reshape(2, count, 2, count).sum(axis=(1, 3))
    # A longer horizon that only stretches the gradient changes nothing.
    short *= max(0.5, totals[0, 1] / totals[0, 0]) if totals[0, 0] > 0 else 1
    added, noise, total = _signal((long - short) @ products @ (long - short).T)
    mixture = short + (long - short) * (max(0.0, added - noise) / total if total > 0 else 0)
    signal, _, total = _signal(mixture @ products @ mixture.T)
    if not total > 0:
        return None
    dissent = (added - _TOLERATED * max(signal, 0)) / noise if noise > 0 else 0.0
    return Bearing(mixture @ gradients, mixture @ naturals, signal / total, dissent, free)


def _signal(products: Floats) -> tuple[float, float, float]:
    """The true squared length, its standard error if it were 0, and the squared length with the noise."""
    count, total, own = len(products), float(products.sum()), products.diagonal()
    across = max(float(np.square(products).sum() - own @ own), 0.0)
    scale = count / (count - 1)
    return (total - float(own.sum())) * scale, math.sqrt(2 * across) * scale, total
