"""The stationary distribution and the values of one chain, by the method that suits it."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .. import limits
from .._core import engine
from ..arguments import Floats
from ..errors import ConvergenceError
from .direct import Direct
from .krylov import Flows, Krylov

type Restart = tuple[Floats, Floats] | None
type Attempts = Iterator[Callable[[], Direct | Krylov]]

#: Up to here, elimination is quick even if it fills in completely.
_SMALL = 600
#: The time of a Krylov method's product, in flops of elimination: once, and for each state and entry.
_PRODUCT_FLOPS = (5e5, 150, 30)
#: Elimination this cheap, a second or so, comes before a second Krylov method.
_QUICK_FLOPS = 5e10
#: A Krylov solve that has taken this long, some twenty seconds, has stalled.
_STALL_FLOPS = 6e11
_NOTHING = np.zeros(0)


class ChainSolver:
    """A chain with one recurrent class. Raises `ConvergenceError` rather than give a doubtful answer.

    Args:
        matrix: square and non-negative, dense or sparse. Its diagonal is implied by the rest and never read.
        restart: (leave, enter), whose outer product is added to `matrix`, though never formed.
        solves: about how many will be asked for. Many repay a closer look at the fill-in.
    """

    def __init__(self, matrix: Any, restart: Restart = None, solves: int = 3) -> None:
        self._begin(_explicit_attempts(matrix, restart, solves))

    @classmethod
    def matrix_free(cls, flows: Flows, restarts: float, explicit: Callable[[], tuple[Any, Restart]]) -> Self:
        """From a chain's products and its least chance of a restart; `explicit` is the last resort."""

        def attempts() -> Attempts:
            yield partial(Krylov, flows, 600, restarts, patient=False, sweeps=0)
            yield partial(Krylov, flows, 1500, restarts, patient=True, sweeps=0)
            yield from _explicit_attempts(*explicit(), stalled=True)

        solver = object.__new__(cls)
        solver._begin(attempts())
        return solver

    @property
    def stationary(self) -> Floats:
        """The stationary distribution."""
        return self._method.stationary

    @property
    def method(self) -> str:
        """What gave the latest answer: "elimination", "bicgstab" or "gcrot"."""
        return self._method.name

    def values(self, rewards: Floats, beta: float = 1.0) -> Floats:
        """The solution of h = rewards + beta P h, up to a constant; at beta = 1, of the Poisson equation.

        `rewards` are paid in the state left, and are (n,), or (n, m) for m problems.
        """
        rewards = np.asarray(rewards, dtype=np.float64)
        if rewards.ndim == 1:
            return self.split_values(rewards, beta)[0]
        values = np.empty(rewards.shape[::-1])
        for row, column in zip(values, rewards.T, strict=True):
            row[:] = self.split_values(column, beta)[0]
        return values.T

    def split_values(self, rewards: Floats, beta: float = 1.0) -> tuple[Floats, Floats]:
        """`values` as a sum of two parts. Subtract each from its like to keep the digits of a difference."""
        # The first shift is exact, and the mean of what remains keeps its digits however small it is.
        shifted = rewards - rewards[self.stationary.argmax()]
        if beta < 1e-100 or not shifted.any():
            return shifted, np.zeros(len(shifted))
        return self._ask(lambda method: method.values(_centred(shifted, method.stationary), beta))

    def displacement(self, flow: Floats) -> Floats:
        """The x that sums to 0 with x (I - P) = flow. A flow of pi dP gives the change in pi."""
        visits = self._ask(lambda method: method.visits(flow))
        return visits - visits.sum() * self.stationary

    def _ask(self, question: Callable[[Direct | Krylov], Any]) -> Any:
        while True:
            try:
                return question(self._method)
            except ConvergenceError as error:
                self._failures.append(str(error))
                self._next_method()

    def _begin(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self._failures: list[str] = []
        self._next_method()

    def _next_method(self) -> None:
        try:
            for attempt in self._attempts:
                try:
                    self._method: Direct | Krylov = attempt()
                    return
                except ConvergenceError as error:
                    self._failures.append(str(error))
        except ConvergenceError as error:  # the last resort is too large to write out
            self._failures.append(str(error))
        raise ConvergenceError(" ".join(["No method gave an answer that can be trusted.", *self._failures]))


def _centred(rewards: Floats, stationary: Floats) -> Floats:
    """Twice, because an error in the mean adds up over all the steps that a slow chain takes to mix."""
    rewards = rewards - stationary @ rewards
    return rewards - stationary @ rewards


def _explicit_attempts(matrix: Any, restart: Restart, solves: int = 3, stalled: bool = False) -> Attempts:
    """The methods, most promising first. Each step of the prediction is paid for only when it is needed."""
    n, restarts = matrix.shape[0], 0.0 if restart is None else restart[0].min()
    rates = engine.Rates(matrix.tocsr() if sp.issparse(matrix) else matrix, *(restart or [_NOTHING] * 2))
    del matrix
    root = rates.busy_state()
    fronts = cache(lambda: engine.Fronts(rates, limits.FACTOR_ENTRIES))

    def eliminate() -> Direct:
        if fronts().flops > limits.FACTOR_FLOPS:
            raise ConvergenceError(
                "A factorisation would fill in past its limits. Use discounted() (--discounted), which "
                "shortens the mixing, or a smaller model."
            )
        return Direct(rates, fronts(), root)

    if n <= _SMALL or stalled:
        yield eliminate
        return
    width, depth = rates.width_and_depth(root)
    products = min(50 + 6 * depth, 30 / max(restarts, 1e-9))
    product_flops = np.dot(_PRODUCT_FLOPS, (1, n, rates.entries))
    krylov_flops, most = (
        3 * products * product_flops,
        np.clip(_STALL_FLOPS / product_flops, 1000, 10_000),
    )
    krylov = partial(Krylov, rates, restarts=restarts, sweeps=100)
    methods: list[Any] = [
        partial(krylov, int(min(300 + 4 * products, most)), patient=False),
        partial(krylov, int(min(1500 + 4 * products, most / 4)), patient=True),
    ]
    if width**3 <= solves / 3 * krylov_flops and fronts().flops <= min(3 * krylov_flops, limits.FACTOR_FLOPS):
        methods.insert(0, eliminate)
    else:
        methods.insert(1 if width**3 <= _QUICK_FLOPS else 2, eliminate)
    yield from methods
