"""Checked copies of users' sparse matrices."""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp

from . import arguments, limits
from .arguments import Floats
from .errors import ModelError


def as_dense(name: str, values: Any) -> Floats:
    """A read-only float64 copy with no NaN or infinity."""
    if sp.issparse(values):
        limits.check_size(f"entries in {name}", math.prod(values.shape), limits.DENSE_ENTRIES)
        values = sound_copy(name, values).toarray()
    return arguments.finite_floats(name, values)


def sound_copy(name: str, matrix: Any) -> Any:
    """A float64 copy of a sparse matrix whose indices have been checked."""
    if matrix.dtype.kind == "c":
        raise ModelError(f"{name} is complex. Pass real numbers.")
    try:
        limits.check_size(f"non-zeros in {name}", matrix.nnz, limits.NONZEROS)
        # SciPy's kernels trust the indices, so a matrix built from bad ones must stop here.
        copied = matrix.copy()
        if hasattr(copied, "check_format"):
            copied.check_format(full_check=True)
    except ModelError:
        raise
    except ValueError as error:
        raise ModelError(f"{name} is a damaged sparse matrix: {error}") from None
    return copied.astype(np.float64, copy=False)
