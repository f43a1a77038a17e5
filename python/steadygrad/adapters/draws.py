"""Random variates from `rng.uniform_draw()`, in the part of Python that Numba compiles.

Both ways of running a step use these same functions, so they follow the same path. Each takes three
parameters, of which it may ignore some.
"""

import math
from typing import Any

import numpy as np

#: Marsaglia and Tsang's ziggurat of 256 layers: where its tail starts, and the area of a layer.
_TAIL, _LAYER_AREA = 3.6541528853610088, 0.00492867323399
#: Larger counts are split in two by an order statistic.
_SMALL_COUNT = 30


def _layer_edges() -> Any:
    edges = [_LAYER_AREA / math.exp(-0.5 * _TAIL**2), _TAIL]
    for _ in range(254):
        edges.append(math.sqrt(-2 * math.log(_LAYER_AREA / edges[-1] + math.exp(-0.5 * edges[-1] ** 2))))
    return np.array([*edges, 0.0])


_EDGES = _layer_edges()


def uniform(rng: Any, low: float, high: float, _: float) -> float:
    return low + (high - low) * rng.uniform_draw()


def integers(rng: Any, low: float, high: float, _: float) -> int:
    if not low < high:
        raise ValueError("integers needs low < high")
    return int(low) + int((int(high) - int(low)) * rng.uniform_draw())


def exponential(rng: Any, scale: float, _: float, __: float) -> float:
    if not scale >= 0:
        raise ValueError("exponential needs scale >= 0")
    return scale * abs(math.log(1 - rng.uniform_draw()))


def normal(rng: Any, loc: float, scale: float, _: float) -> float:
    if not scale >= 0:
        raise ValueError("normal needs scale >= 0")
    while True:
        spot = 256 * rng.uniform_draw()
        layer = int(spot)
        x = float((2 * (spot - layer) - 1) * _EDGES[layer])
        if abs(x) < _EDGES[layer + 1]:
            return loc + scale * x
        if layer == 0:
            return loc + scale * math.copysign(_normal_tail(rng), x)
        low, high = math.exp(-0.5 * _EDGES[layer] ** 2), math.exp(-0.5 * _EDGES[layer + 1] ** 2)
        if uniform(rng, low, high, 0) < math.exp(-0.5 * x * x):
            return loc + scale * x


def _normal_tail(rng: Any) -> float:
    while True:
        beyond = exponential(rng, 1 / _TAIL, 0, 0)
        if beyond * beyond < exponential(rng, 2.0, 0, 0):
            return _TAIL + beyond


def lognormal(rng: Any, mean: float, sigma: float, _: float) -> float:
    return math.exp(normal(rng, mean, sigma, 0))


def gamma(rng: Any, shape: float, scale: float, _: float) -> float:
    """Marsaglia and Tsang's method."""
    if not (0 < shape < math.inf and scale >= 0):
        raise ValueError("gamma needs a finite shape > 0 and scale >= 0")
    boost = math.exp(-exponential(rng, 1 / shape, 0, 0)) if shape < 1 else 1.0
    d = shape + (shape < 1) - 1 / 3
    while True:
        x = normal(rng, 0.0, 1.0, 0)
        root = 1 + x / math.sqrt(9 * d)
        v = root * root * root
        if v > 0 and -exponential(rng, 1.0, 0, 0) < 0.5 * x * x + d * (1 - v + math.log(v)):
            return scale * boost * d * v


def beta(rng: Any, a: float, b: float, _: float) -> float:
    if not (a > 0 and b > 0):
        raise ValueError("beta needs a > 0 and b > 0")
    # In logarithms, since a gamma variate of small shape can round to 0.
    first = math.log(gamma(rng, a + 1.0, 1.0, 0)) - exponential(rng, 1 / a, 0, 0)
    second = math.log(gamma(rng, b + 1.0, 1.0, 0)) - exponential(rng, 1 / b, 0, 0)
    return 1 / (1 + math.exp(min(second - first, 700.0)))


def weibull(rng: Any, a: float, _: float, __: float) -> float:
    if not a > 0:
        raise ValueError("weibull needs a > 0")
    return math.pow(exponential(rng, 1.0, 0, 0), 1 / a)


def pareto(rng: Any, a: float, _: float, __: float) -> float:
    if not a > 0:
        raise ValueError("pareto needs a > 0")
    return math.expm1(exponential(rng, 1 / a, 0, 0))


def triangular(rng: Any, left: float, mode: float, right: float) -> float:
    if not left <= mode <= right:
        raise ValueError("triangular needs left <= mode <= right")
    spot = (right - left) * rng.uniform_draw()
    if spot < mode - left:
        return left + math.sqrt(spot * (mode - left))
    return right - math.sqrt((right - left - spot) * (right - mode))


def geometric(rng: Any, p: float, _: float, __: float) -> int:
    if not 0 < p <= 1:
        raise ValueError("geometric needs 0 < p <= 1")
    return 1 if p == 1 else 1 + int(min(exponential(rng, -1 / math.log1p(-p), 0, 0), 9e18))


def binomial(rng: Any, n: float, p: float, _: float) -> int:
    if not (n >= 0 and 0 <= p <= 1):
        raise ValueError("binomial needs n >= 0 and 0 <= p <= 1")
    count, left, chance = 0, int(n), float(p)
    while left > _SMALL_COUNT:
        rank = left // 2 + 1
        middle = beta(rng, float(rank), float(left + 1 - rank), 0)
        if middle < chance:
            count, left, chance = count + rank, left - rank, (chance - middle) / (1 - middle)
        else:
            left, chance = rank - 1, chance / middle
    for _trial in range(left):
        count += rng.uniform_draw() < chance
    return count


def poisson(rng: Any, lam: float, _: float, __: float) -> int:
    if not 0 <= lam < 1e18:
        raise ValueError("poisson needs 0 <= lam < 1e18")
    count, left = 0, float(lam)
    while left > _SMALL_COUNT:
        arrivals = int(0.875 * left)
        elapsed = gamma(rng, float(arrivals), 1.0, 0)
        if elapsed > left:
            return count + binomial(rng, arrivals - 1, left / elapsed, 0)
        count, left = count + arrivals, left - elapsed
    more, mass, spot = 0, math.exp(-left), rng.uniform_draw()
    while spot >= mass > 0:
        more, spot, mass = more + 1, spot - mass, mass * left / (more + 1)
    return count + more


def weighted(rng: Any, p: Any, count: int) -> int:
    """An index below `count`, with the probabilities `p`."""
    total, lowest = 0.0, 0.0
    for k in range(len(p)):
        total, lowest = total + float(p[k]), min(lowest, float(p[k]))
    if not (len(p) == count and lowest == 0 and abs(total - 1) < 1e-6):
        raise ValueError("choice needs a probability for each option, none negative, with a sum of 1")
    spot, index, below = total * rng.uniform_draw(), 0, 0.0
    for k in range(count - 1):
        below += float(p[k])
        index += spot >= below
    return index


def filled(draw: Any, out: Any, rng: Any, a: Any, b: Any, c: Any) -> Any:
    """`out`, with a draw in each entry. The parameters broadcast."""
    first, second = np.broadcast_to(np.asarray(a), out.shape), np.broadcast_to(np.asarray(b), out.shape)
    third = np.broadcast_to(np.asarray(c), out.shape)
    for place in np.ndindex(out.shape):
        out[place] = draw(rng, first[place], second[place], third[place])
    return out
