"""The random source that a `Simulator`'s functions are handed."""

from numbers import Integral
from typing import Any

import numpy as np

from . import draws

#: SplitMix64's constants.
INCREMENT, FIRST_FACTOR, SECOND_FACTOR = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_WORD = 2**64 - 1
_SCALARS = (int, float, np.number)


class Random:
    """Draws by the names and arguments of `numpy.random.Generator`, in Python and in compiled code alike.

    Each step of each chain gets its own, keyed by 64 of the engine's bits, so any step can be repeated.
    """

    __slots__ = ("_state",)

    def __init__(self, key: int) -> None:
        self._state = key

    def uniform_draw(self) -> float:
        """The one primitive: a multiple of 2**-53 in [0, 1)."""
        x = self._state
        self._state = (x + INCREMENT) & _WORD
        x = ((x ^ (x >> 30)) * FIRST_FACTOR) & _WORD
        x = ((x ^ (x >> 27)) * SECOND_FACTOR) & _WORD
        return (x >> 11) * 2.0**-53

    def random(self, size: Any = None) -> Any:
        return sample(draws.uniform, np.float64, self, size, 0.0, 1.0, 0)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return sample(draws.uniform, np.float64, self, size, low, high, 0)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return sample(draws.exponential, np.float64, self, size, scale, 0, 0)

    def standard_exponential(self, size: Any = None) -> Any:
        return sample(draws.exponential, np.float64, self, size, 1.0, 0, 0)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return sample(draws.normal, np.float64, self, size, loc, scale, 0)

    def standard_normal(self, size: Any = None) -> Any:
        return sample(draws.normal, np.float64, self, size, 0.0, 1.0, 0)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return sample(draws.lognormal, np.float64, self, size, mean, sigma, 0)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return sample(draws.gamma, np.float64, self, size, shape, scale, 0)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return sample(draws.beta, np.float64, self, size, a, b, 0)

    def weibull(self, a: Any, size: Any = None) -> Any:
        return sample(draws.weibull, np.float64, self, size, a, 0, 0)

    def pareto(self, a: Any, size: Any = None) -> Any:
        return sample(draws.pareto, np.float64, self, size, a, 0, 0)

    def triangular(self, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
        return sample(draws.triangular, np.float64, self, size, left, mode, right)

    def geometric(self, p: Any, size: Any = None) -> Any:
        return sample(draws.geometric, np.int64, self, size, p, 0, 0)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return sample(draws.binomial, np.int64, self, size, n, p, 0)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return sample(draws.poisson, np.int64, self, size, lam, 0, 0)

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = None, endpoint: bool = False
    ) -> Any:
        if high is None:
            return sample(draws.integers, np.int64, self, size, 0, low + endpoint, 0)
        return sample(draws.integers, np.int64, self, size, low, high + endpoint, 0)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        count = option_count(a)
        if size is None:
            return option(a, index_below(self, count, p))
        chances = np.full(count, 1 / count) if p is None else np.asarray(p).astype(np.float64)
        chosen = np.empty(size, np.int64)
        for k in range(chosen.size):
            chosen.flat[k] = index = draws.weighted(self, chances, count)
            if not replace and k + 1 < chosen.size:
                chances[index] = 0
                chances *= 1 / float(chances.sum())
        return as_array(a)[chosen.ravel()].reshape(chosen.shape)

    def shuffle(self, x: Any) -> None:
        before = x.copy()
        order = np.argsort(self.random(len(x)))
        for k in range(len(x)):
            x[k] = before[order[k]]

    def permutation(self, x: Any) -> Any:
        items = as_array(x)
        return items[np.argsort(self.random(len(items)))]


def index_below(rng: Random, count: int, p: Any) -> int:
    if p is None:
        return draws.integers(rng, 0, count, 0)
    return draws.weighted(rng, p, count)


# The rest depend on the types of their arguments, so each has a counterpart in `compiled_random`.


def sample(draw: Any, dtype: Any, rng: Random, size: Any, a: Any, b: Any, c: Any) -> Any:
    """One draw, or an array of them if there is a size or a parameter is an array."""
    if size is None and isinstance(a, _SCALARS) and isinstance(b, _SCALARS) and isinstance(c, _SCALARS):
        return draw(rng, a, b, c)
    shape = np.broadcast_shapes(np.shape(a), np.shape(b), np.shape(c)) if size is None else size
    return draws.filled(draw, np.empty(shape, dtype), rng, a, b, c)


def option_count(a: Any) -> int:
    return int(a) if isinstance(a, Integral) else len(a)


def option(a: Any, index: int) -> Any:
    return index if isinstance(a, Integral) else a[index]


def as_array(a: Any) -> Any:
    return np.arange(int(a)) if isinstance(a, Integral) else np.asarray(a)
