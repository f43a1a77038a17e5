"""Solves by the engine's subtraction-free sparse elimination."""

from typing import Any

import numpy as np

from .._core import engine
from ..arguments import Floats
from ..errors import ConvergenceError

#: Values are sums up to the next visit to one state, the root. They lose as many digits as it is rare.
_RAREST_ROOT = 1e-3
_ROOT_ATTEMPTS = 8
_TOLERANCE = 1e-8


class Direct:
    """One factorisation gives the stationary distribution and the Poisson equation; a beta takes another."""

    name = "elimination"

    def __init__(self, rates: Any, fronts: Any, root: int) -> None:
        self._rates, self._fronts, self._exits = rates, fronts, rates.exits
        self._beta = 1.0
        self._root, self._factors, visits = self._rooted(root)
        self._discounted = None
        self.stationary: Floats = visits / visits.sum()
        outflow = self.stationary * self._exits
        imbalance = np.abs(rates.inflow(self.stationary) - outflow)
        if not (imbalance <= _TOLERANCE * outflow + 1e-290).all():
            raise ConvergenceError(f"Elimination leaves a residual of {imbalance.max():.2g} in the balance.")

    def values(self, rewards: Floats, beta: float) -> tuple[Floats, Floats]:
        """For rewards of stationary mean 0: the values, and what rounding left out of them."""
        if beta not in (1, self._beta):
            self._discounted, self._beta = engine.Elimination(self._fronts, -1, beta), beta
        factors: Any = self._factors if beta == 1 else self._discounted
        high, low = factors.sums(rewards)
        with np.errstate(all="ignore"):
            drift = self._rates.drift(high) + self._rates.drift(low)
            residual = np.abs(rewards - (1 - beta) * high + beta * drift)
            rounding = 1e-13 * np.abs(high).max() * self._exits
            # The root's equation collects the rounding of every step between two visits to it.
            rounding[self._root] += 1e-12 * np.abs(rewards).max() / self.stationary[self._root]
        if not (
            np.isfinite(high).all() and (residual <= _TOLERANCE * np.abs(rewards).max() + rounding).all()
        ):
            raise ConvergenceError(f"Elimination leaves a residual of {residual.max():.2g} in the values.")
        return high, low

    def visits(self, flow: Floats) -> Floats:
        """For a flow that sums to 0: a solution of x (I - P) = flow."""
        return self._factors.visits(flow)

    def _rooted(self, root: int) -> tuple[int, Any, Floats]:
        """Factors whose root is a likely state. The first guess is nearly always one."""
        for _ in range(_ROOT_ATTEMPTS):
            factors = engine.Elimination(self._fronts, root, 1.0)
            if 0 <= factors.trap < len(self._exits):
                root = factors.trap
            elif factors.trap < 0:
                visits = factors.visits()
                if visits.max() * _RAREST_ROOT <= 1:
                    return root, factors, visits
                root = int(np.nanargmax(visits))
            else:  # the restart never leads to the root, so go on from the restart
                root = int(self._rates.inflow(np.ones(len(self._exits))).argmax())
            del factors
        raise ConvergenceError(
            "The chain has parts that reach each other with a probability under 1e-300, or not at all, so "
            "their shares of time cannot be told. Use discounted(), or model the parts one by one."
        )
