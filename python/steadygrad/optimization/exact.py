"""The method "exact"."""

import numpy as np

from ..arguments import Floats
from ..errors import ConvergenceError
from ..policies import Controller, Policy
from .climbing import SHORT_ROUND, ascend, climb
from .controllers import can_plan, find_controller
from .objective import Objective, gains
from .rows import improve_rows, is_table
from .run import CONVERGED, Run

#: A softmax is saturated if its logits differ by more than the first of these, and is softened to the second.
_SATURATED, _SOFT = 10.0, 3.0
#: A chain's parameter that has grown by this factor was stopped by overflow alone.
_RUNAWAY = 1e30


def exact(run: Run) -> str:
    """Climb until nothing is gained, and then once more from a softer policy in case that was a plateau."""
    objective = Objective(run)
    if isinstance(run.candidate, Controller) and can_plan(run):
        return find_controller(objective)
    reason = CONVERGED
    try:
        # Where the state is seen, policy iteration alone finds the best table, and in fewer solves.
        if is_table(run.candidate) and not objective.best.steady.model.partially_observed():
            ascend(objective, improve_rows(objective, objective.best))
            return reason
        ascend(objective, objective.best)
    except ConvergenceError:
        reason = "the gradient cannot be solved here"
    top = objective.best
    if isinstance(policy := top.candidate, Policy) and (gap := _widest_gap(policy)) > _SATURATED:
        soft = objective.moved(_Tempered(policy, gap / _SOFT), top.theta, record=False)
        if soft is not None:
            theta = climb(objective, soft, SHORT_ROUND, record=False).theta
            if (again := objective.moved(policy, theta)) is not None and gains(again, top):
                ascend(objective, again)
                reason = CONVERGED
    return _runaway(objective) or reason


def _runaway(objective: Objective) -> str | None:
    chain, sizes = objective.best.candidate, np.abs(objective.best.theta)
    if isinstance(chain, Policy) or sizes.max() < _RUNAWAY * np.abs(objective.first_theta).max(initial=1):
        return None
    return f"{chain.parameter_name(int(sizes.argmax()))} grows without limit, so it needs bounds"


def _widest_gap(policy: Policy) -> float:
    return max(np.ma.masked_invalid(table).ptp(axis=1).max() for table in policy.logits())


class _Tempered(Policy):
    """A policy whose logits are divided by a temperature."""

    def __init__(self, policy: Policy, temperature: float) -> None:
        super().__init__(policy.spaces, policy.n_parameters, policy.theta)
        self._policy, self._temperature = policy, temperature

    def with_theta(self, theta: object) -> _Tempered:
        return _Tempered(self._policy.with_theta(np.asarray(theta)), self._temperature)

    def logits(self) -> tuple[Floats, ...]:
        return tuple(table / self._temperature for table in self._policy.logits())

    def pull_back_logits(self, gradients: Floats) -> Floats:
        return self._policy.pull_back_logits(gradients / self._temperature)
