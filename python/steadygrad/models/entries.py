"""Stacks of S x S matrices, at a cost in proportion to their non-zeros.

Entry (i, j) has the *key* i * S + j. A *flat* stack is a CSR array with a row for each matrix and a column
for each key. It has far too many columns for SciPy's arithmetic, so it serves only as a container.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .. import arguments, limits
from ..arguments import Floats
from ..errors import ModelError
from ..sparse import sound_copy
from .matrices import Sparse, dimensions, entry_rows

type Keys = NDArray[np.int64]


class Entries:
    """The union of some patterns over `n_states` states, in the order of a CSR array."""

    def __init__(self, n_states: int, *patterns: Keys) -> None:
        keys = np.sort(np.concatenate(patterns, dtype=np.int64), kind="stable")  # merges sorted runs
        self.keys = keys[np.r_[True, keys[1:] != keys[:-1]]]
        self.n_states, self.size = n_states, len(self.keys)
        limits.check_size("transitions", self.size, limits.NONZEROS)
        self.rows, self.columns = np.empty((2, self.size), np.int32)
        np.divmod(self.keys, n_states, out=(self.rows, self.columns), casting="unsafe")

    def matrix(self, values: Floats) -> Sparse:
        """The S x S array that stores these values, zeros included."""
        starts = np.r_[0, np.bincount(self.rows, minlength=self.n_states).cumsum()].astype(np.int32)
        return sp.csr_array((values, self.columns, starts), shape=(self.n_states, self.n_states))

    def select(self, flat: Sparse) -> Sparse:
        """A flat stack at these entries alone: CSR, (matrices, entries)."""
        places = self.keys.searchsorted(flat.indices).clip(max=self.size - 1)
        values = np.where(self.keys[places] == flat.indices, flat.data, 0.0)
        parts = (values, places.astype(np.int32), flat.indptr.astype(np.int32))
        selected = sp.csr_array(parts, shape=(flat.shape[0], self.size))
        selected.eliminate_zeros()
        return selected

    def by_state_entered(self, values: Sparse) -> Sparse:
        """From CSR (K, S) to (K, entries): each entry takes the value of the state that it enters."""
        return values @ indicator(self.columns, self.n_states).T


def indicator(targets: NDArray[np.integer], n_targets: int) -> Sparse:
    """The 0/1 matrix whose row i has its 1 in column `targets[i]`."""
    starts = np.arange(len(targets) + 1, dtype=np.int32)
    return sp.csr_array((np.ones(len(targets)), targets, starts), shape=(len(targets), n_targets))


def scale_columns(matrix: Sparse, factors: Floats) -> Sparse:
    """A CSR array with each column multiplied by its factor."""
    return sp.csr_array((matrix.data * factors[matrix.indices], matrix.indices, matrix.indptr), matrix.shape)


def flat_stack(name: str, matrices: Any, n_states: int) -> Sparse:
    """A three-dimensional array or a list of matrices as a flat stack."""
    if sp.issparse(matrices) and matrices.ndim == 3:
        whole = sound_copy(name, matrices)
        if whole.shape[0] == 0 or whole.shape[1:] != (n_states, n_states):
            raise ModelError(f"{name} has shape {whole.shape}. It must be (K, {n_states}, {n_states}).")
        layer, row, column = whole.coords
        keys = row * np.int64(n_states) + column
        flat = sp.csr_array((whole.data, (layer, keys)), shape=(whole.shape[0], n_states**2))
        return _canonical(flat, [f"{name}[{index}]" for index in range(flat.shape[0])], n_states)
    listed = isinstance(matrices, list | tuple)
    # Only the first item is read, as a list of matrices may be ragged or large.
    if (len(matrices) and dimensions(name, matrices[0]) == 1) if listed else dimensions(name, matrices) != 3:
        raise ModelError(
            f"{name} does not have three axes. Give a list with a {n_states} x {n_states} matrix "
            "for each parameter, even if there is only one."
        )
    if len(matrices) == 0:
        raise ModelError(f"{name} holds no matrix. Give one for each parameter.")
    return flatten([f"{name}[{index}]" for index in range(len(matrices))], matrices, n_states)


def flatten(names: Sequence[str], matrices: Any, n_states: int) -> Sparse:
    """Finite S x S matrices, dense or sparse, as a flat stack. `names` are for error messages."""
    keys, values, starts = [], [], [0]
    for name, given in zip(names, matrices, strict=True):
        matrix = given if sp.issparse(given) else arguments.floats(name, given)
        if matrix.shape != (n_states, n_states):
            raise ModelError(f"{name} has shape {matrix.shape}. It must be ({n_states}, {n_states}).")
        if sp.issparse(matrix):
            matrix = sound_copy(name, matrix).tocoo(copy=False)
            keys.append(matrix.row * np.int64(n_states) + matrix.col)
            values.append(matrix.data)
        else:
            keys.append(np.flatnonzero(matrix))
            values.append(matrix.ravel()[keys[-1]])
        starts.append(starts[-1] + len(keys[-1]))
        limits.check_size(f"non-zeros up to {name}", starts[-1], limits.NONZEROS)
    flat = sp.csr_array((np.concatenate(values), np.concatenate(keys), starts), (len(names), n_states**2))
    return _canonical(flat, names, n_states)


def first_place(flat: Sparse, wrong: NDArray[np.bool_], names: Sequence[str], n_states: int) -> str:
    """Where the first `wrong` entry of a flat stack is, and its value."""
    entry = int(wrong.argmax())
    place = list(divmod(int(flat.indices[entry]), n_states))
    return f"{names[entry_rows(flat)[entry]]}{place} is {flat.data[entry]}"


def _canonical(flat: Sparse, names: Sequence[str], n_states: int) -> Sparse:
    flat.sum_duplicates()
    flat.eliminate_zeros()
    if (wrong := ~np.isfinite(flat.data)).any():
        raise ModelError(f"{first_place(flat, wrong, names, n_states)}. Every entry must be finite.")
    return flat
