"""Keeps a policy on finite observations from settling on an action before the evidence does.

An action that is no longer tried is never found to be better, when a longer horizon or a change elsewhere in
the table makes it so. So each row's entropy earns a bonus, at a temperature that is a few times the error
in its advantages: that falls as visits add up, and goes to 0 as the budget ends.
"""

from dataclasses import replace

import numpy as np

from ...arguments import Floats
from ...models.chain import MarkovChain
from ...policies import Controller
from .geometry import Metric
from .reading import Reading

_ERRORS = 2.0


class Exploration:
    def __init__(self) -> None:
        self._met: Floats | float = 1.0

    def encouraged(self, reading: Reading, metric: Metric, strength: float) -> Reading:
        """`reading` with this share of the bonus in its gradients."""
        policy = reading.candidate
        if reading.visits is None or isinstance(policy, MarkovChain | Controller):
            return reading
        (table,) = policy.tables
        visits = reading.visits.reshape(table.shape)
        met = visits.sum(axis=1, keepdims=True)
        self._met = self._met + met
        shares = visits / np.maximum(met, 1)
        # The variance of one step's weight is the spread between batches over the steps' squared scores.
        spread = len(reading.gradients) * reading.gradients[:, 0].var(axis=0, ddof=1).sum() * reading.steps**2
        scores = reading.steps * np.square(metric.rows).sum() or (visits * (1 - shares)).sum()
        temperatures = strength * _ERRORS * np.sqrt(spread / max(scores, 1) / self._met)
        tried = (visits + 10.0 * (met > 0)) * (table > 0)
        logs = np.log(np.where(table > 0, table, 1))
        bonus = temperatures * tried * ((shares * logs).sum(axis=1, keepdims=True) - logs)
        gradient = policy.pull_back(bonus.ravel()) / (reading.steps * len(reading.gradients))
        return replace(reading, gradients=reading.gradients + gradient)
