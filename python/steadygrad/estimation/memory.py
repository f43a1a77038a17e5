"""How long a system remembers, judged from the variance of its signals at each time scale."""

import numpy as np

from ..arguments import Floats

#: Variance per step that is still this much higher at longer scales, beyond doubt, means memory.
_RISE = 1.15
_DOUBT = 2.5
_FEWEST_PAIRS = 2


def memory_of(energies: Floats, counts: Floats) -> float:
    """The steps after which no signal's variance per step rises further: some four mixing times."""
    levels = int(np.count_nonzero(counts >= _FEWEST_PAIRS))
    pairs = counts[:levels]
    variances = energies[:levels] / (pairs * 2.0 ** np.arange(1, levels + 1))[:, None]
    # Each level pooled with all above it, whose few pairs say little alone.
    pooled_pairs = pairs[::-1].cumsum()[::-1]
    pooled = (variances * pairs[:, None])[::-1].cumsum(axis=0)[::-1] / pooled_pairs[:, None]
    # Wilson and Hilferty: the cube root of a mean of n squares is normal, with variance 2 / 9n.
    noise = 2 / (9 * pairs[:, None]) + 2 / (9 * pooled_pairs)
    bars = _RISE * (1 + _DOUBT * np.sqrt(noise)) ** 3
    floor = 1e-9 * variances.max(axis=0, initial=0)
    rises = (pooled > bars[..., None] * np.maximum(variances, floor)[:, None]).any(axis=2)
    still_rising = np.flatnonzero(np.triu(rises, 1).any(axis=1))
    return 2.0 ** (still_rising[-1] + 1) if len(still_rising) else 1.0
