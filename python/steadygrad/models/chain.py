"""Markov chains whose transitions depend on parameters."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from .. import arguments
from ..arguments import Floats, Names
from .chain_parts import ChainParts, balanced_jacobian, count_states, discrete_parts, entry_reward_jacobian
from .entries import flat_stack, indicator
from .finite import FiniteModel
from .matrices import Sparse


class MarkovChain(FiniteModel):
    """P(theta) at one theta. Matrices are dense or sparse, with a row for the state left.

    Args:
        transitions: (S, S).
        rewards: (S,) paid on entering a state, or (S, S).
        jacobian: the derivatives of `transitions`: (K, S, S), or a list of K matrices.
        start: a distribution over states, uniform by default.
        reward_jacobian: the derivatives of rewards that depend on theta: (K, S) or (K, S, S).

    Attributes:
        transition_rows: stores a zero wherever a probability is 0 but its derivative is not.
        jacobian: CSR, (K, entries): the derivatives of the stored entries of `transition_rows`.
        reward_jacobian: the same for `transition_rewards`; None if they are free of theta.
        tick_rate: steps per unit time; None in discrete time.
    """

    parameter_names: Names = None

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        jacobian: Any,
        start: ArrayLike | None = None,
        *,
        reward_jacobian: Any = None,
        state_names: Iterable[object] | None = None,
        parameter_names: Iterable[object] | None = None,
    ) -> None:
        flat = flat_stack("jacobian", jacobian, count_states("transitions", transitions))
        parts = discrete_parts(transitions, rewards, flat)
        if reward_jacobian is not None:
            parts.reward_jacobian = entry_reward_jacobian(reward_jacobian, parts.entries, flat.shape[0])
        self._build(parts, start, state_names, parameter_names)

    def parameter_name(self, index: int) -> str:
        """A label for parameter `index`."""
        return f"theta[{index}]" if self.parameter_names is None else self.parameter_names[index]

    def pull_back(self, weights: Floats, visits: Floats) -> Floats:
        """From the summed weights and the visit counts of each entry, (..., entries), to (..., K)."""
        probabilities = self.transition_rows.data
        possible = probabilities > 0
        rows = np.reshape(weights, (-1, len(probabilities)))
        gradients = self.jacobian @ np.divide(rows, probabilities, np.zeros(rows.shape), where=possible).T
        if self.reward_jacobian is not None:
            gradients += self.reward_jacobian @ (np.reshape(visits, rows.shape) * possible).T
        return gradients.T.reshape(*np.shape(weights)[:-1], self.n_parameters)

    def __repr__(self) -> str:
        ticks = "" if self.tick_rate is None else f", {self.tick_rate:.6g} ticks per unit time"
        return f"<MarkovChain: {self.n_states} states, {self.n_parameters} parameters{ticks}>"

    def _build(self, parts: ChainParts, start: Any, state_names: Any, parameter_names: Any) -> None:
        n_states = parts.entries.n_states
        self.n_parameters: int = parts.jacobian.shape[0]
        self.tick_rate = parts.tick_rate
        self.state_names = arguments.names("state_names", state_names, n_states)
        self.parameter_names = arguments.names("parameter_names", parameter_names, self.n_parameters)
        unseen = indicator(np.zeros(n_states, np.int32), 1)
        self._assemble(parts.entries.matrix(parts.probabilities), parts.rewards, unseen, start)
        self.jacobian: Sparse = _frozen(balanced_jacobian(parts, self._place))
        self.reward_jacobian: Sparse | None = None
        if parts.reward_jacobian is not None and parts.reward_jacobian.data.any():
            self.reward_jacobian = _frozen(parts.reward_jacobian)

    def _place(self, parameter: int, state: int) -> str:
        name = "" if self.state_names is None else f" ('{self.state_names[state]}')"
        return (
            f"In jacobian[{parameter}], for {self.parameter_name(parameter)}, the derivatives of the "
            f"probabilities from state {state}{name} (row {state})"
        )

    def _with_restart(self, restart: Floats, scale: float) -> Self:
        other = super()._with_restart(restart, scale)
        if self.reward_jacobian is not None:
            other.reward_jacobian = _frozen(self.reward_jacobian * scale)
        return other


def _frozen(matrix: Sparse) -> Sparse:
    matrix = sp.csr_array(matrix, copy=not matrix.data.all())
    matrix.eliminate_zeros()
    matrix.sum_duplicates()
    matrix.data.setflags(write=False)
    return matrix
