"""A parameterised chain as numbers on its stored entries, and the checks of its Jacobian."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import arguments, limits
from ..arguments import Floats
from ..errors import ModelError
from ..sparse import as_dense
from .entries import Entries, flat_stack, flatten, indicator, scale_columns
from .matrices import Sparse, as_sparse, by_state, check_finite, dimensions, entry_rows

#: A Jacobian's row may miss 0 by this share of its size, as typed numbers do.
_SUM_TOLERANCE = 1e-3


@dataclass
class ChainParts:
    """Values for each entry, and their derivatives as CSR arrays of (parameters, entries)."""

    entries: Entries
    probabilities: Floats
    jacobian: Sparse
    rewards: Floats
    reward_jacobian: Sparse | None = None
    tick_rate: float | None = None
    #: For each parameter, the absolute error that a row of the Jacobian may carry.
    noise: Floats | float = 0.0
    state_rewards: Floats | None = None


def count_states(name: str, matrix: Any) -> int:
    """The size of a square matrix."""
    shape = (matrix if sp.issparse(matrix) else arguments.floats(name, matrix)).shape
    if len(shape) != 2 or shape[0] != shape[1] or shape[0] == 0:
        raise ModelError(f"{name} has shape {shape}. It must be (states, states).")
    limits.check_size("states", shape[0], limits.STATES)
    return shape[0]


def discrete_parts(transitions: Any, rewards: Any, jacobian: Sparse) -> ChainParts:
    """The parts of a chain in discrete time. `jacobian` is a flat stack."""
    n_states = count_states("transitions", transitions)
    flat = flatten(["transitions"], [transitions], n_states)
    if flat.nnz == 0:
        raise ModelError("transitions holds only zeros. Each row must sum to 1.")
    entries = Entries(n_states, flat.indices, jacobian.indices)
    probabilities = entries.select(flat).toarray()[0]
    paid = entry_rewards(rewards, entries)
    return ChainParts(entries, probabilities, entries.select(jacobian), paid, state_rewards=by_state(rewards))


def entry_rewards(rewards: Any, entries: Entries) -> Floats:
    """Rewards of shape (S,), paid on entering, or (S, S), for each entry."""
    n_states = entries.n_states
    shape = (rewards if sp.issparse(rewards) else arguments.floats("rewards", rewards)).shape
    if shape == (n_states,):
        return as_dense("rewards", rewards)[entries.columns]
    if shape == (n_states, n_states):
        return entries.select(flatten(["rewards"], [rewards], n_states)).toarray()[0]
    raise ModelError(
        f"rewards has shape {shape}. With {n_states} states it must be ({n_states},) or "
        f"({n_states}, {n_states})."
    )


def entry_reward_jacobian(derivatives: Any, entries: Entries, n_parameters: int) -> Sparse:
    """Derivatives of shape (K, S) or (K, S, S), for each entry."""
    name, n_states = "reward_jacobian", entries.n_states
    if dimensions(name, derivatives) == 3:
        result = entries.select(flat_stack(name, derivatives, n_states))
    else:
        table = as_sparse(name, derivatives)
        if table.shape[1] != n_states:
            raise ModelError(f"{name} has shape {table.shape}. It must be ({n_parameters}, {n_states}).")
        check_finite(name, table)
        result = entries.by_state_entered(table)
    if result.shape[0] != n_parameters:
        raise ModelError(f"{name} is for {result.shape[0]} parameters, but jacobian for {n_parameters}.")
    return result


def balanced_jacobian(parts: ChainParts, place: Callable[[int, int], str]) -> Sparse:
    """The Jacobian of the chain whose rows are divided by their sums. Refuses rows far from summing to 0."""
    entries, jacobian = parts.entries, parts.jacobian
    if jacobian.nnz == 0:
        return jacobian
    jacobian.sort_indices()
    parameters, states = entry_rows(jacobian), entries.rows[jacobian.indices]
    firsts = np.flatnonzero(np.r_[True, (parameters[1:] != parameters[:-1]) | (states[1:] != states[:-1])])
    sums, sizes = np.add.reduceat(jacobian.data, firsts), np.add.reduceat(np.abs(jacobian.data), firsts)
    # Sums that are mere rounding stay, as correcting them would fill the rows.
    off = np.abs(sums) > 1e-14 * sizes
    sums, sizes, parameters, states = sums[off], sizes[off], parameters[firsts[off]], states[firsts[off]]
    row_sums = np.bincount(entries.rows, parts.probabilities, entries.n_states)[entries.rows]
    if off.any():
        largest = abs(jacobian).max(axis=1).toarray().ravel()
        slack = (parts.noise + 1e-9 * largest + 1e-15)[parameters]
        for bad in np.flatnonzero(np.abs(sums) > _SUM_TOLERANCE * sizes + slack)[:1]:
            raise ModelError(
                f"{place(int(parameters[bad]), int(states[bad]))} sum to {sums[bad]:.6g}, not 0. "
                + _remedy(jacobian[[parameters[bad]]], entries)
            )
        excess = sp.csr_array((sums, (parameters, states)), shape=(jacobian.shape[0], entries.n_states))
        jacobian = jacobian - scale_columns(
            excess @ indicator(entries.rows, entries.n_states).T, parts.probabilities / row_sums
        )
    return scale_columns(jacobian, 1 / row_sums)


def _remedy(derivatives: Sparse, entries: Entries) -> str:
    column_sums = np.bincount(entries.columns[derivatives.indices], derivatives.data)
    if np.abs(column_sums).max() <= 1e-6 * np.abs(derivatives.data).max():
        return "The columns sum to 0, so pass the transpose: a row is for the state left."
    return "Probabilities sum to 1 at every theta, so what one gains the others must lose."
