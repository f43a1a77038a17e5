"""Keeps a table from settling on an action before the evidence does.

An action that is no longer tried is never found to be better, when a longer horizon or a change elsewhere in
the table makes it so. So each row's entropy earns a bonus, at a temperature that is a few times the error
in its advantages: that falls as visits add up, and goes to 0 as the budget ends.
"""

from dataclasses import replace

import numpy as np

from ...arguments import Floats
from ...policies import Tabular
from .reading import Reading

_ERRORS = 2.0


class Exploration:
    def __init__(self) -> None:
        self._met: Floats | float = 1.0

    def encouraged(self, reading: Reading, strength: float) -> Reading:
        """`reading` with this share of the bonus in its gradients."""
        policy = reading.candidate
        if not isinstance(policy, Tabular) or reading.visits is None:
            return reading
        visits, logits = reading.visits.reshape(policy.shape), policy.theta.reshape(policy.shape)
        met = visits.sum(axis=1, keepdims=True)
        self._met = self._met + met
        shares = visits / np.maximum(met, 1)
        # The variance of one step's weight, from the spread between batches.
        variance = (
            len(reading.gradients) * reading.gradients[:, 0].var(axis=0, ddof=1).sum() * reading.steps**2
        )
        temperatures = (
            strength * _ERRORS * np.sqrt(variance / max((visits * (1 - shares)).sum(), 1) / self._met)
        )
        tried = (visits + 10.0 * (met > 0)) * (policy.tables[0] > 0)
        bonus = temperatures * tried * ((shares * logits).sum(axis=1, keepdims=True) - logits)
        return replace(
            reading, gradients=reading.gradients + bonus.ravel() / (reading.steps * len(reading.gradients))
        )
