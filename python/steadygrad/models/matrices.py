"""Conversion of users' matrices, dense or sparse, into canonical CSR arrays of our own."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .. import arguments, limits
from ..arguments import Floats
from ..errors import ModelError
from ..sparse import as_dense, sound_copy

type Sparse = Any  # scipy.sparse.csr_array, which ships no types


def as_sparse(name: str, matrix: Any) -> Sparse:
    """A float64 copy with sorted indices, no duplicates and no stored zeros."""
    if not sp.issparse(matrix):
        matrix = arguments.floats(name, matrix)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ModelError(f"{name} must be a matrix with rows and columns, but its shape is {matrix.shape}.")
    limits.check_size(f"rows or columns in {name}", max(matrix.shape), limits.STATES)
    if sp.issparse(matrix):
        matrix = sound_copy(name, matrix)
    elif matrix.size > limits.NONZEROS:
        limits.check_size(f"non-zeros in {name}", int(np.count_nonzero(matrix)), limits.NONZEROS)
    rows = sp.csr_array(matrix)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def dimensions(name: str, value: Any) -> int:
    """How many axes `value` has, where a list of sparse matrices counts as three."""
    if sp.issparse(value):
        return value.ndim
    if isinstance(value, list | tuple) and any(sp.issparse(item) for item in value):
        return 3
    return arguments.floats(name, value).ndim


def by_state(rewards: Any) -> Floats | None:
    """A copy of rewards that have one axis; None for any others."""
    if dimensions("rewards", rewards) != 1:
        return None
    return as_dense("rewards", rewards)


def stacked(name: str, matrices: Any, count: int | None = None) -> tuple[Sparse, int]:
    """A three-dimensional array or a list of matrices as one matrix, block under block; and their count."""
    if sp.issparse(matrices) and matrices.ndim == 3:
        matrices = sound_copy(name, matrices)
        if matrices.shape[0] == 0:
            raise ModelError(f"{name} holds no matrix.")
        blocks, rows = matrices.shape[0], as_sparse(name, matrices.reshape((-1, matrices.shape[2])))
    else:
        listed = isinstance(matrices, list | tuple)
        if (not listed and dimensions(name, matrices) != 3) or len(matrices) == 0:
            raise ModelError(f"{name} must be a three-dimensional array or a list of matrices.")
        parts = [as_sparse(f"{name}[{index}]", matrix) for index, matrix in enumerate(matrices)]
        for index, part in enumerate(parts):
            if part.shape != parts[0].shape:
                raise ModelError(
                    f"{name}[{index}] has shape {part.shape}, but {name}[0] has {parts[0].shape}."
                )
        limits.check_size(f"non-zeros in {name}", sum(part.nnz for part in parts), limits.NONZEROS)
        limits.check_size(f"rows in {name}", len(parts) * parts[0].shape[0], limits.NONZEROS)
        blocks, rows = len(parts), sp.vstack(parts, format="csr")
    if count not in (None, blocks):
        raise ModelError(f"{name} holds {blocks} matrices. Give {count}.")
    return rows, blocks


def entry_rows(matrix: Sparse) -> NDArray[np.int32]:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def values_at(values: Sparse, pattern: Sparse) -> Floats:
    """The entries of `values` at each stored entry of `pattern`."""
    if pattern.nnz == 0:
        return np.zeros(0)
    return np.asarray(values[entry_rows(pattern), pattern.indices]).ravel()


def check_finite(name: str, matrix: Sparse, block_rows: int | None = None) -> None:
    """Refuse a NaN or infinity, naming its index; `block_rows` says that the matrix was stacked."""
    for entry in np.flatnonzero(~np.isfinite(matrix.data))[:1]:
        row = int(entry_rows(matrix)[entry])
        place = [*(divmod(row, block_rows) if block_rows else [row]), int(matrix.indices[entry])]
        raise ModelError(f"{name}{place} is {matrix.data[entry]}. Every entry must be finite.")
