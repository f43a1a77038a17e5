"""The gradient of the stationary distribution (equation 11)."""

import numpy as np

from .. import limits
from ..arguments import Floats
from ..models.base import Model
from ..models.chain import MarkovChain
from ..policies.base import Policy
from ..solving.steady import SteadyState
from .steps import Steps


def stationary_gradient(model: Model, policy: Policy | None = None) -> Floats:
    """The derivative of each state's stationary probability in each parameter: (K, S).

    After one factorisation it takes a solve for each parameter of a chain, or for each state of a POMDP.
    """
    return of_states(SteadyState(model, policy))


def of_states(steady: SteadyState) -> Floats:
    """`stationary_gradient` of a chain that is already solved."""
    model, wiring = steady.model, steady.loop.wiring
    remedy = "For the gradient of one mean, make that the reward and use sg.exact."
    if isinstance(model, MarkovChain):
        limits.check_size("derivatives", model.n_parameters * model.n_states, limits.NONZEROS, remedy)
        left = (steady.mass * (1 if wiring.restart is None else 1 - wiring.restart))[wiring.entry_rows]
        result = np.empty((model.n_parameters, model.n_states))
        for index, row in enumerate(result):
            slopes = model.jacobian[[index]]
            entries = slopes.indices
            flow = np.bincount(wiring.move.indices[entries], slopes.data * left[entries], model.n_states)
            row[:] = steady.displacement(flow.astype(float))
        return result
    assert steady.policy is not None
    size = model.n_states * max(steady.policy.n_parameters, steady.row_mass.size)
    limits.check_size("numbers in these solves", size, limits.NONZEROS, remedy)
    steps, states = Steps(steady), np.arange(steady.row_mass.size) // steady.loop.nodes % model.n_states
    return np.column_stack([steps.mean_gradient(1.0 * (states == state)) for state in range(model.n_states)])
