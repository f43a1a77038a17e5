"""The verb `exact`."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .. import arguments
from ..arguments import Floats
from ..errors import ConvergenceError
from ..models.base import Model
from ..policies.base import Policy
from ..report import Readable, Summary
from . import weights
from .steady import SteadyState


@dataclass(frozen=True, repr=False, eq=False)
class Exact(Readable):
    """What `exact` returns.

    Attributes:
        gradient: flat, in the order of the parameters. Below beta = 1, the estimators' limit at that beta.
        stationary: the long-run share of time in each of the model's states.
        method: what solved the chain: "elimination", "bicgstab" or "gcrot".
    """

    average_reward: float
    gradient: Floats
    stationary: Floats
    beta: float
    method: str
    notes: tuple[str, ...] = ()
    parameter_name: Callable[[int], str] = field(default=str, metadata={"json": False})

    def summary(self) -> Summary:
        title = "Exact gradient" if self.beta == 1 else f"Exact limit of the estimate at beta = {self.beta}"
        # An availability of 0.99999999999 must not read as 1.
        digits = 14 if f"{abs(self.average_reward):.10g}" == "1" else 10
        facts = {"average reward": f"{self.average_reward:z.{digits}g}"}
        return Summary(title, facts, {"gradient": self.gradient}, self.parameter_name, self.notes)


def exact(
    model: Model, policy: Policy | None = None, *, beta: float = 1.0, control_rewards: bool = False
) -> Exact:
    """The average reward of a finite model and its gradient, by linear algebra.

    Args:
        beta: 1 gives the true gradient (equation 12); less gives the estimators' limit (equation 16).
        control_rewards: weigh the rewards after a step 1, 1, beta, ... as in section 6.1.

    Raises:
        ModelError: if the start can reach several recurrent classes.
        ConvergenceError: if no solve passes its checks.
    """
    beta = arguments.fraction("beta", beta)
    steady = SteadyState(model, policy)
    gradient = weights.gradient(steady, beta, arguments.flag("control_rewards", control_rewards))
    if not np.isfinite(gradient).all():
        raise ConvergenceError("The gradient is beyond the range of a double. Scale the rewards down.")
    facts = (steady.average_reward, gradient, steady.stationary, beta, steady.solver.method)
    return Exact(*facts, model.notes, steady.parameter_name)
