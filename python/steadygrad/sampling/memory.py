"""How long a system remembers, judged from the variance of its signals at each time scale."""

import numpy as np
from scipy.special import fdtri

from ..arguments import Floats

#: Variance per step that is still this much higher at longer scales, beyond doubt, means memory.
_RISE = 1.15
#: So does one that holds near its peak and then falls this far, as when a reward comes on a schedule.
_NEAR_PEAK, _FALL = 0.7, 2.0
_DOUBT = 1e-3
_FEWEST_PAIRS = 2


def memory_of(energies: Floats, counts: Floats) -> float:
    """The steps after which no signal's variance per step rises or starts to fall: some four mixing times."""
    levels = int(np.count_nonzero(counts >= _FEWEST_PAIRS))
    pairs = counts[:levels]
    variances = energies[:levels] / (pairs * 2.0 ** np.arange(1, levels + 1))[:, None]
    # Each level pooled with all above it, whose few pairs say little alone.
    pooled_pairs = pairs[::-1].cumsum()[::-1]
    pooled = (variances * pairs[:, None])[::-1].cumsum(axis=0)[::-1] / pooled_pairs[:, None]
    # A level that is low by chance would look like a rise, so it must have its neighbours' support.
    lows = np.maximum(variances, 1e-9 * variances.max(axis=0, initial=0))
    for _ in range(2):
        lows[1:] = np.maximum(lows[1:], lows[:-1])
    bars = _RISE * fdtri(pooled_pairs, pairs[:, None], 1 - _DOUBT)
    rises = (pooled > bars[..., None] * lows[:, None]).any(axis=2)
    changing = np.triu(rises, 1).any(axis=1)
    floors = _FALL * fdtri(pairs[:-2], pooled_pairs[2:], 1 - _DOUBT)[:, None] * pooled[2:]
    peaks = _NEAR_PEAK * np.maximum.accumulate(variances)[:-2]
    changing[:-2] |= (variances[:-2] > np.maximum(floors, peaks)).any(axis=1)
    return 2.0 ** (np.flatnonzero(changing)[-1] + 1) if changing.any() else 1.0
