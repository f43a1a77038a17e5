"""Discounted values (equations 4 and 28) and Theorem 1."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..arguments import Floats
from ..models.base import Model
from ..models.controller_loop import close_loop
from ..models.finite import FiniteModel
from ..models.loops import Loop
from ..policies.base import Policy
from ..report import Readable, Summary
from ..solving import ChainSolver
from ..solving.steady import SteadyState, finite_pair
from .steps import discount


@dataclass(frozen=True, repr=False, eq=False)
class DiscountedIdentity(Readable):
    """The two sides of equation 7: pi' J_alpha, and the average reward over 1 - alpha."""

    discounted_reward: float
    scaled_average_reward: float
    alpha: float

    def summary(self) -> Summary:
        sides = {"value": [self.discounted_reward, self.scaled_average_reward]}
        names = "pi' J", "average reward / (1 - alpha)"
        return Summary(f"Theorem 1 at alpha = {self.alpha}", {}, sides, names.__getitem__)


def discounted_values(model: Model, policy: Policy | None = None, *, beta: float) -> Floats:
    """J_beta: the expected discounted reward of a run that starts in each state. Any finite model has it.

    With rewards by state it is equation 4, which counts the first state's own reward. With any others it is
    equation 28, which begins with the first step's. A controller starts in node 0.
    """
    model, policy = finite_pair(model, policy)
    loop = close_loop(model, policy)
    by_view = loop.before_observing(_values(model, loop, discount("beta", beta)))[:, 0]
    return by_view.reshape(-1, model.n_states)[0 if model.restart is None else -1]


def discounted_identity(model: Model, policy: Policy | None = None, *, alpha: float) -> DiscountedIdentity:
    """Theorem 1: from a stationary start, the discounted reward is the average reward over 1 - alpha."""
    alpha, steady = discount("alpha", alpha), SteadyState(model, policy)
    discounted = float(steady.mass @ _values(steady.model, steady.loop, alpha))
    return DiscountedIdentity(discounted, steady.average_reward / (1 - alpha), alpha)


def _values(model: FiniteModel, loop: Loop, beta: float) -> Floats:
    """By position. Discounting is a move to one more state, which absorbs and pays nothing."""
    limits.check_size("entries in the chain", loop.entries, limits.NONZEROS, "Use fewer nodes.")
    rows = model.transition_rows
    if model.state_rewards is None:
        by_row = np.add.reduceat(rows.data * model.transition_rewards, rows.indptr[:-1])
        rewards = loop.before_acting(by_row[:, None].repeat(loop.nodes, axis=1))
    else:
        rewards = model.state_rewards[loop.states()]
    ending = sp.csr_array(np.full((loop.size, 1), 1 - beta))
    matrix = sp.block_array([[beta * sp.csr_array(loop.matrix()), ending], [None, sp.eye_array(1)]])
    if (restart := loop.restart()) is not None:
        restart = np.append(beta * restart[0], 0), np.append(restart[1], 0)
    values = ChainSolver(matrix, restart).values(np.append(rewards, 0))
    return values[:-1] - values[-1]
