"""The true gradient from traces at a ladder of betas on one path.

The limit at beta falls short by about mixing time / horizon, where the horizon is 1 / (1 - beta). A line
through two neighbouring rungs, taken to beta = 1, leaves the square of that. The answer comes from the first
such pair that outlasts the system's memory and that the pairs above it agree with.

Gaps in a log, a `stretch` of steps apart, part each action from its later rewards as a further discount of
1 / stretch would. The line is then taken that much past beta = 1.
"""

import math

import numpy as np

from .._core import engine
from ..arguments import Floats
from ..sampling.totals import Totals
from .result import Estimate, cut_by_gaps, cut_short, of_true_gradient

RATIO = 4
#: Batches are as good as independent once a run is this many times the memory, or the horizon.
_LONG_ENOUGH = 100
#: How clearly two pairs must differ, next door and further up the ladder.
_CLEARLY, _VERY_CLEARLY = 3.0, 5.0
#: An episode's last reward may be owed to its first action. A pair this many episodes long keeps 92% of that.
_EPISODES = 4
#: Stretches between gaps can show no memory over about a quarter of their length, so that much may be more.
_MEMORIES_A_STRETCH = 4


def betas_for(horizons: Floats) -> tuple[float, ...]:
    return tuple((1 - 1 / horizons).tolist())


def least_horizon(memory: float, steps: float, episode_length: float) -> float:
    """Longer runs resolve smaller biases, so the horizon grows even where no memory shows."""
    return max(memory / 2, steps**0.25 / 2, _EPISODES * episode_length)


def climb(
    totals: Totals, horizons: Floats, memory: float, episode_length: float, stretch: float = math.inf
) -> Estimate:
    """The estimate from totals with a beta for each of the rising `horizons`."""
    average_reward, average_reward_stderr = totals.average_reward()
    rungs, tops = totals.gradients(), horizons[1:]
    to_beta_1 = np.diff(rungs, axis=1) * (horizons[:-1] / np.diff(horizons))[:, None]
    pairs = rungs[:, 1:] + to_beta_1 * (1 + tops / stretch)[:, None]
    usable = max(1, int(np.count_nonzero(tops * _LONG_ENOUGH / RATIO <= totals.steps)))
    changes = [_evidence(change) for change in np.diff(pairs[:, :usable], axis=1).swapaxes(0, 1)]
    chosen = int(np.searchsorted(tops, least_horizon(memory, totals.steps, episode_length)))
    outlasts = chosen < usable
    # A change into a pair is the bias of the one below, and says that this one may still have some.
    for below, evidence in enumerate(changes):
        if evidence > (_CLEARLY if below <= chosen else _VERY_CLEARLY):
            chosen = max(chosen, below + 2)
    # A bias that was plain lower down and has faded at the top is less than the last change.
    fades = chosen >= usable > 2 and outlasts and changes[-1] < _VERY_CLEARLY < changes[-2]
    too_short = (chosen >= usable and not fades) or totals.steps < _LONG_ENOUGH * memory
    chosen = min(chosen, usable - 1)
    gradient, stderr, freedom = engine.combine(pairs[:, chosen], totals.durations)
    if chosen > 0:
        change = gradient - pairs[:, chosen - 1].sum(axis=0) / totals.durations.sum()
        stderr = np.hypot(stderr, change if fades else change / RATIO)
    # Gaps that come close together cost less than their number says, and at best nothing.
    for_gaps = to_beta_1[:, chosen].sum(axis=0) * tops[chosen] / stretch / totals.durations.sum()
    result = of_true_gradient(
        gradient,
        np.hypot(stderr, for_gaps / 2),
        average_reward,
        average_reward_stderr,
        freedom,
        "ladder",
        float(tops[chosen]),
        max(1.0, memory / 2, episode_length),
    )
    if stretch < _MEMORIES_A_STRETCH * memory:
        result = cut_by_gaps(result, stretch)
    return cut_short(result, reward_too=totals.steps < _LONG_ENOUGH * memory) if too_short else result


def _evidence(batches: Floats) -> float:
    """How clearly independent rows share a direction. About standard normal if they do not."""
    sizes = np.sqrt(np.square(batches).mean(axis=0))
    scaled = batches / np.where(sizes > 0, sizes, 1)
    products = np.triu(scaled @ scaled.T, 1)
    spread = np.linalg.norm(products)
    return float(products.sum() / spread) if spread > 0 else 0.0
