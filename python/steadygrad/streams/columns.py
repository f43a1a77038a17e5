"""The columns of a log, one step or many, as arrays with an entry for each step."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats, floats
from ..errors import ModelError

_NONE = np.zeros(0)


def rewards(values: Any) -> Floats:
    """The rewards, which set the number of steps."""
    array = floats("reward", values)
    if array.ndim > 1:
        raise ModelError(f"reward has shape {array.shape}. Give a number, or one for each step.")
    return array.reshape(-1)


def optional(name: str, values: Any, steps: int) -> Floats:
    """A number for each step, or one for all; empty for None."""
    if values is None:
        return _NONE
    array = floats(name, values)
    return np.full(steps, array) if array.ndim == 0 else _one_each(name, array, steps)


def indices(name: str, values: Any, steps: int) -> NDArray[Any]:
    """A whole number for each step. Floats pass, as they come from a spreadsheet."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iub":
        return _one_each(name, np.atleast_1d(values), steps)
    array = _one_each(name, np.atleast_1d(floats(name, values)), steps)
    for step in np.flatnonzero((array != np.floor(array)) | (np.abs(array) > 1e18))[:1]:
        raise ModelError(f"The {name} at index {step} is {array[step]}. It must be a whole number, from 0.")
    return array


def vectors(name: str, values: Any, steps: int, size: int) -> Floats:
    """A vector for each step, (steps, size). An axis of length 1 may be left out."""
    array = floats(name, values)
    if array.shape != (steps, size) and not (
        array.ndim < 2 and 1 in (steps, size) and array.size == steps * size
    ):
        raise ModelError(f"{name} has shape {array.shape}. For {steps} rewards it must be ({steps}, {size}).")
    return array.reshape(steps, size)


def _one_each(name: str, array: NDArray[Any], steps: int) -> NDArray[Any]:
    if array.shape != (steps,):
        raise ModelError(f"{name} has shape {array.shape}. Give one for each of the {steps} rewards.")
    return array
