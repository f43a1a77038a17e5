"""The random source follows each distribution, and compiled code draws the very same numbers."""

import numpy as np
import pytest
from scipy import stats

from steadygrad.adapters.random import Random

N = 4000
CONTINUOUS = [
    ("random", (), stats.uniform()),
    ("uniform", (2, 5), stats.uniform(2, 3)),
    ("exponential", (3,), stats.expon(scale=3)),
    ("standard_exponential", (), stats.expon()),
    ("normal", (1, 2), stats.norm(1, 2)),
    ("standard_normal", (), stats.norm()),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
    ("gamma", (0.3, 2), stats.gamma(0.3, scale=2)),
    ("gamma", (4,), stats.gamma(4)),
    ("beta", (0.5, 3), stats.beta(0.5, 3)),
    ("weibull", (1.5,), stats.weibull_min(1.5)),
    ("pareto", (2.5,), stats.lomax(2.5)),
    ("triangular", (1, 2, 5), stats.triang(0.25, 1, 4)),
]
DISCRETE = [
    ("integers", (-2, 5), stats.randint(-2, 5)),
    ("integers", (6,), stats.randint(0, 6)),
    ("geometric", (0.3,), stats.geom(0.3)),
    ("binomial", (7, 0.2), stats.binom(7, 0.2)),
    ("binomial", (200, 0.1), stats.binom(200, 0.1)),
    ("poisson", (2.5,), stats.poisson(2.5)),
    ("poisson", (45,), stats.poisson(45)),
    ("choice", (4,), stats.randint(0, 4)),
]


@pytest.mark.parametrize(("name", "parameters", "law"), CONTINUOUS + DISCRETE)
def test_each_method_follows_its_distribution(name, parameters, law):
    values = getattr(Random(1), name)(*parameters, size=N)
    if hasattr(law, "pmf"):  # spread each atom evenly over its jump
        assert values.dtype == np.int64
        levels = law.cdf(values) - np.random.default_rng(0).random(N) * law.pmf(values)
    else:
        levels = law.cdf(values)
    assert stats.kstest(levels, "uniform").pvalue > 1e-3


def test_arrays_choices_and_orders():
    rng = Random(2)
    assert len(set(rng.normal(np.zeros(3)))) == 3  # not one draw, broadcast
    assert rng.poisson([1, 1e6], size=(5, 2)).mean(axis=0) == pytest.approx([1, 1e6], rel=0.01, abs=2)
    counts = np.bincount([rng.choice([0, 1, 2], p=(0.2, 0, 0.8)) for _ in range(N)])
    assert counts[1] == 0
    assert abs(counts[0] - 0.2 * N) < 4 * np.sqrt(0.16 * N)
    assert sorted(rng.choice(5, 5, replace=False)) == sorted(rng.permutation(5)) == [0, 1, 2, 3, 4]
    assert set(rng.integers(1, 2, size=50, endpoint=True)) == {1, 2}


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("poisson", [np.nan]), ("normal", [0, -1]), ("integers", [0]), ("choice", [2, None, True, [0.5, 0.6]])],
)
def test_bad_parameters_are_refused(name, parameters):
    with pytest.raises(ValueError, match=name):
        getattr(Random(0), name)(*parameters)


def draw_everything(rng):
    items = np.arange(4.0)
    rng.shuffle(items)
    continuous = (
        rng.random(),
        rng.uniform(high=3),
        rng.exponential(2),
        rng.lognormal(),
        rng.beta(0.5, 2),
        rng.weibull(2),
        rng.pareto(2.0),
        rng.triangular(0, 1, 3),
    )
    discrete = (rng.integers(5), rng.integers(2, 9), rng.geometric(0.1), rng.poisson(99), rng.choice(3))
    arrays = (rng.normal(items, 2.0), items, rng.permutation(3), rng.choice(items, 2, replace=False))
    return continuous, discrete, rng.choice((1.5, 2.5), p=[0.1, 0.9]), arrays


@pytest.mark.slow
def test_compiled_draws_are_the_same_and_normal_into_the_tails():
    numba = pytest.importorskip("numba")
    from steadygrad.adapters.compiled_random import keyed

    inner = numba.njit(draw_everything)
    compiled = numba.njit(lambda key: inner(keyed(key)))
    for key in map(int, np.random.default_rng(0).integers(2**64, size=50, dtype=np.uint64)):
        np.testing.assert_equal(compiled(np.uint64(key)), draw_everything(Random(key)))
    values = numba.njit(lambda: keyed(np.uint64(3)).normal(size=4_000_000))()
    edges = np.array([-np.inf, *np.linspace(-4.2, 4.2, 85), np.inf])
    assert (
        stats.chisquare(np.histogram(values, edges)[0], len(values) * np.diff(stats.norm.cdf(edges))).pvalue
        > 1e-3
    )
