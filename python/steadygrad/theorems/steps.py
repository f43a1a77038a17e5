"""The chain whose states are whole steps. Its rewards depend on its state alone, as the theorems assume."""

import numpy as np

from .. import arguments
from ..arguments import Floats
from ..errors import ModelError
from ..solving import weights
from ..solving.steady import SteadyState


class Steps:
    """A step is a transition of a Markov chain, or an (action, state, node) of a POMDP."""

    def __init__(self, steady: SteadyState) -> None:
        self._steady, self._loop, self._rows = steady, steady.loop, steady.model.transition_rows
        if steady.policy is None:
            self.stationary = steady.mass[steady.loop.wiring.entry_rows] * self._rows.data
            self.rewards = steady.entry_rewards
        else:
            self.stationary, self.rewards = steady.row_mass.ravel(), steady.step_rewards.ravel()

    def ahead(self, values: Floats) -> Floats:
        """By step, the mean of the values of the positions that it leads to."""
        loop = self._loop
        if self._steady.policy is not None:
            return loop.before_moving(loop.before_observing(values)).ravel()
        entered = values[self._rows.indices]
        if loop.wiring.restart is None:
            return entered
        return entered + loop.wiring.restart[loop.wiring.entry_rows] * (loop.wiring.start @ values - entered)

    def matrix(self) -> Floats:
        """The transition matrix, dense."""
        columns = (self._steady.paying(unit).step_rewards for unit in np.eye(len(self.rewards)))
        return np.column_stack([self.ahead(self._loop.before_acting(column)) for column in columns])

    def mean_gradient(self, function: Floats) -> Floats:
        """grad(pi)' function, for a function of the step that is held fixed."""
        return weights.through_choices(self._steady.paying(function))


def discount(name: str, value: float) -> float:
    """A number from 0 up to, but without, 1."""
    if arguments.fraction(name, value) == 1:
        raise ModelError(f"{name} must be below 1 here: an undiscounted sum has no limit.")
    return float(value)
