"""Solves by Krylov methods, for chains whose factors would fill in. No answer leaves here unchecked."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.sparse.linalg import LinearOperator, bicgstab, gcrotmk

from ..arguments import Floats
from ..errors import ConvergenceError

_TOLERANCE = 1e-9
_REFINEMENTS = 4
_BASIS = 30
#: A chain that restarts this often from every state turns a small residual into a small error.
_SURE_MIXING = 1e-3


class Flows(Protocol):
    """A chain known by its products: x (P - I) = inflow(x) - exits * x, and (P - I) h = drift(h)."""

    @property
    def exits(self) -> Floats: ...
    def inflow(self, mass: Floats, /) -> Floats: ...
    def drift(self, values: Floats, /) -> Floats: ...


class Krylov:
    """Works on the chain of jumps, which is Jacobi preconditioning, with its eigenvalue 1 deflated.

    Args:
        products: how many products one solve may take before it counts as stalled.
        restarts: the least chance of a restart from any state.
        patient: minimise the residual (GCROT), which is slower than BiCGSTAB but cannot break down.
        sweeps: how many Jacobi sweeps may be spent on the digits of tiny probabilities.
    """

    def __init__(self, flows: Flows, products: int, restarts: float, patient: bool, sweeps: int) -> None:
        self.name = "gcrot" if patient else "bicgstab"
        self._flows, self._products, self._patient = flows, products, patient
        self._exits = flows.exits
        self._pace = np.where(self._exits > 0, self._exits, 1)
        self._stays = self._exits == 0
        with np.errstate(all="ignore"):  # a breakdown shows in the checks
            self.stationary = self._balance(sweeps)
            if restarts < _SURE_MIXING:
                self._cross_check()

    def values(self, rewards: Floats, beta: float) -> tuple[Floats, Floats]:
        """For rewards of stationary mean 0: the values, and zeros for what rounding left out of them."""
        stationary, diagonal = self.stationary, 1 - beta + beta * self._pace

        def apply(values: Floats) -> Floats:
            return (1 - beta) * values - beta * self._flows.drift(values)

        values, residual, sizes = np.zeros(len(rewards)), rewards, np.abs(rewards)
        with np.errstate(all="ignore"):
            for _ in range(_REFINEMENTS):
                values += self._solve(lambda h: apply(h) / diagonal + stationary @ h, residual / diagonal)
                values -= values[stationary.argmax()]  # small values where it counts keep their digits
                residual = rewards - apply(values)
                residual -= stationary @ residual
                errors = np.abs(residual)
                # The mean's test is the strict one where the rewards come from rare states.
                if (
                    errors.max() <= 100 * _TOLERANCE * sizes.max()
                    and stationary @ errors <= _TOLERANCE * (stationary @ sizes) + 1e-30 * sizes.max()
                ):
                    return values, np.zeros(len(values))
        raise self._stalled(errors.max() / sizes.max(), "the values")

    def visits(self, flow: Floats) -> Floats:
        """For a flow that sums to 0: a solution of x (I - P) = flow."""
        jumps, residual = np.zeros(len(flow)), flow - flow.mean()
        with np.errstate(all="ignore"):
            for _ in range(_REFINEMENTS):
                jumps += self._solve(self._deflated, residual)
                residual = flow - flow.mean() - jumps + self._jump(jumps)
                if np.abs(residual).sum() <= _TOLERANCE * np.abs(flow).sum():
                    return jumps / self._pace
        raise self._stalled(np.abs(residual).sum(), "the gradient of the stationary distribution")

    def _deflated(self, mass: Floats) -> Floats:
        return mass - self._jump(mass) + mass.mean()

    def _jump(self, mass: Floats) -> Floats:
        return self._flows.inflow(mass / self._pace) + self._stays * mass

    def _balance(self, sweeps: int) -> Floats:
        jumps = np.full(len(self._pace), 1 / len(self._pace))
        residual = self._jump(jumps) - jumps
        for _ in range(_REFINEMENTS):
            jumps = np.maximum(jumps + self._solve(self._deflated, residual), 0)
            jumps /= jumps.sum()
            residual = self._jump(jumps) - jumps
            # The solve is accurate relative to the largest entry. Sweeps mend the small ones.
            for _ in range(sweeps):
                if (np.abs(residual) <= _TOLERANCE * jumps + 1e-30).all():
                    break
                jumps += 0.95 * residual
                residual = self._jump(jumps) - jumps
            time = jumps / self._pace
            error = max(np.abs(residual).sum(), np.abs(residual / self._pace).sum() / time.sum())
            if error <= _TOLERANCE / 100:
                return time / time.sum()
        raise self._stalled(error, "the balance")

    def _cross_check(self) -> None:
        """A distribution can balance to rounding and still share time wrongly between distant parts.

        For any rewards z and any h, the true mean of z lies between the least and the greatest entry of
        z + (P - I) h. So a solve for random rewards gives narrow, certain bounds that the mean must meet.
        """
        probe = np.random.default_rng(0).uniform(-1, 1, len(self._pace))
        jumps = self.stationary * self._pace
        bounds = probe - jumps @ probe / jumps.sum()
        for _ in range(_REFINEMENTS):
            values = self._solve(lambda h: h.mean() - self._flows.drift(h) / self._pace, bounds, 1e-11)
            bounds = bounds + self._flows.drift(values) / self._pace
            if np.abs(bounds).max() <= _TOLERANCE:
                return
        raise self._stalled(np.abs(bounds).max(), "the check of the stationary distribution")

    def _solve(self, apply: Callable[[Floats], Floats], target: Floats, rtol: float = 1e-13) -> Floats:
        if (scale := np.abs(target).max()) == 0:
            return np.zeros(len(target))
        operator, unit = LinearOperator((len(target),) * 2, apply, dtype=np.float64), target / scale
        if self._patient:
            cycles = self._products // _BASIS + 1
            solution, status = gcrotmk(operator, unit, rtol=rtol, m=_BASIS, k=10, maxiter=cycles)
        else:
            solution, status = bicgstab(operator, unit, rtol=rtol, maxiter=self._products // 2)
        # Short of its goal, a solve is worth refining only if it came most of the way.
        if status != 0 and not (left := np.abs(apply(solution) - unit).max()) <= 1e-4:
            raise self._stalled(left, "a solve")
        return solution * scale

    def _stalled(self, residual: float, where: str) -> ConvergenceError:
        return ConvergenceError(f"{self.name.upper()} stalled at a residual of {residual:.2g} in {where}.")
