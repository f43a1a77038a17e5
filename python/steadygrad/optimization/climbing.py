"""Local ascent on exact gradients, by L-BFGS-B."""

from typing import Any

import numpy as np

from ..arguments import Floats
from ..policies import Policy
from .objective import TOLERANCE, Objective, Trial, gains
from .rows import improve_rows, is_table

#: Iterations of L-BFGS-B. Tables have a second kind of move, which should get its turn soon.
SHORT_ROUND, _LONG_ROUND = 30, 300
_FIRST_STEPS = (1, 1e-2, 1e-5)


def ascend(objective: Objective, trial: Trial) -> Trial:
    """A local maximum near `trial`."""
    iterations = SHORT_ROUND if is_table(trial.candidate) else _LONG_ROUND
    while True:
        top = improve_rows(objective, climb(objective, trial, iterations))
        if not gains(top, trial, 1e-7):
            return top
        trial, iterations = top, min(2 * iterations, _LONG_ROUND)


def climb(objective: Objective, trial: Trial, iterations: int, *, record: bool = True) -> Trial:
    """One round of L-BFGS-B, begun again with a shorter first step if it gets nowhere."""
    for length in _FIRST_STEPS:
        top, blocked = _quasi_newton(objective, trial, length * _units(objective, trial), iterations, record)
        if top is not trial or not blocked:
            break
    return top


def _units(objective: Objective, trial: Trial) -> Floats:
    """A first step for each parameter. A chain's may differ by many powers of ten."""
    low, high = objective.run.bounds
    sizes = np.abs(trial.theta) / 2 * (not isinstance(trial.candidate, Policy))
    if sizes.any():  # a parameter that is passing through 0 is not small by nature
        sizes = np.maximum(sizes, np.abs(objective.first_theta) / 2)
    return np.minimum(np.where(sizes > 0, sizes, 1), np.where(high > low, high - low, 1))


def _quasi_newton(
    objective: Objective, start: Trial, units: Floats, iterations: int, record: bool
) -> tuple[Trial, bool]:
    """The best point met, and whether any could not be solved. Its units are free of the rewards."""
    from scipy.optimize import Bounds, minimize  # slow to import, and most controllers never climb

    top, blocked = start, False
    low, high = ((end - start.theta) / units for end in objective.run.bounds)
    pinned = np.where(start.gradient > 0, high, low) == 0
    if not (scale := np.abs(start.gradient * units * ~pinned).max(initial=0)) > 1e-250:
        return top, blocked

    def loss(step: Floats) -> tuple[float, Floats]:
        nonlocal top, blocked
        theta = np.select([step <= low, step >= high], objective.run.bounds, start.theta + step * units)
        trial = objective.moved(start.candidate, theta, record=record) if step.any() else start
        if trial is None:  # worse than anything so far, so that the line search turns back
            blocked = True
            return (top.gain - start.gain) / scale * -0.9 + 0.1, np.zeros(len(step))
        top = trial if trial.gain > top.gain else top
        return (start.gain - trial.gain) / scale, -trial.gradient * units / scale

    options: Any = {"maxiter": iterations, "ftol": TOLERANCE, "gtol": TOLERANCE, "maxcor": 20}
    bounds = Bounds(low, high) if np.isfinite(np.append(low, high)).any() else None
    minimize(loss, np.zeros(len(units)), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return top, blocked
