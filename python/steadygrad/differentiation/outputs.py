"""A function's arrays, dense or sparse and from any library, as one long sparse vector."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from .. import arguments
from ..arguments import Floats
from ..sparse import sound_copy


class Output(NamedTuple):
    """One array, by its stored `values` and their `coordinates`, which are None if it is dense."""

    shape: tuple[int, ...]
    values: Any
    coordinates: Any = None

    def keys(self) -> NDArray[np.int64]:
        """The row-major position of each value."""
        if self.coordinates is None:
            return np.arange(math.prod(self.shape))
        # JAX pads sparse arrays with zeros whose indices are out of range.
        return np.ravel_multi_index(tuple(np.asarray(self.coordinates)), self.shape, mode="clip")

    def array(self) -> Any:
        """As a NumPy or SciPy array."""
        if self.coordinates is None:
            return np.array(self.values).reshape(self.shape)
        return sp.coo_array((self.values, np.unravel_index(self.keys(), self.shape)), self.shape)


def library_of(value: Any) -> str:
    """Whether `value` belongs to "torch", "jax" or "numpy", without importing any of them."""
    package = type(value).__module__.partition(".")[0]
    return {"torch": "torch", "jax": "jax", "jaxlib": "jax"}.get(package, "numpy")


def output_of(name: str, value: Any) -> Output:
    """Take an array apart. The values stay in its library, so that their derivatives are still tracked."""
    if sp.issparse(value):
        entries = sound_copy(name, value).tocoo(copy=False)
        return Output(entries.shape, arguments.floats(name, entries.data), entries.coords)
    if (library := library_of(value)) == "numpy":
        value = arguments.floats(name, value)
    elif library == "torch" and str(value.layout) != "torch.strided":
        entries = value.to_sparse_coo().coalesce()
        return Output(tuple(value.shape), entries.values(), entries.indices().cpu())
    elif library == "jax" and hasattr(value, "todense"):
        entries = value.to_bcoo() if hasattr(value, "to_bcoo") else value
        return Output(value.shape, entries.data, entries.indices.T)
    return Output(tuple(value.shape), value.reshape(-1))


def to_numpy(name: str, value: Any) -> Floats:
    """A dense array of any library in float64."""
    return arguments.floats(name, value.detach().cpu().numpy() if library_of(value) == "torch" else value)


def offsets(outputs: Sequence[Output]) -> NDArray[np.int64]:
    """Where each output begins in the long vector, and then its length."""
    return np.cumsum([0, *(math.prod(output.shape) for output in outputs)])


def joined_keys(outputs: Sequence[Output]) -> NDArray[np.int64]:
    """The position in the long vector of each stored value."""
    return np.concatenate([out.keys() + first for out, first in zip(outputs, offsets(outputs), strict=False)])


def long_vector(outputs: Sequence[Output]) -> Any:
    """The outputs end to end, as a canonical CSR array of one row."""
    values, keys = np.concatenate([output.values for output in outputs]), joined_keys(outputs)
    return sparse_row(values, keys, int(offsets(outputs)[-1]))


def sparse_row(values: Floats, keys: NDArray[np.int64], length: int) -> Any:
    """A canonical CSR array of one row, without zeros."""
    stored = np.flatnonzero(values)
    row = sp.csr_array((values[stored], keys[stored], [0, len(stored)]), shape=(1, length))
    row.sum_duplicates()
    return row
