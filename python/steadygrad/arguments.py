"""Conversion of what users pass into clean values, with errors that name the argument."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import ModelError

Floats: TypeAlias = NDArray[np.float64]
Names: TypeAlias = tuple[str, ...] | None


def whole_number(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """An integer from `low` to `high`. Floats such as 1e8 pass."""
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if isinstance(value, bool) or not whole or not low <= int(value) <= high:
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ModelError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def fraction(name: str, value: Any) -> float:
    """A number from 0 to 1, both included."""
    if not isinstance(value, Real) or not 0 <= value <= 1:  # type: ignore[operator]
        raise ModelError(f"{name} must be a number from 0 to 1, not {value!r}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    """A finite number above 0."""
    if not isinstance(value, Real) or not 0 < value < 1e308:  # type: ignore[operator]
        raise ModelError(f"{name} must be a finite number above 0, not {value!r}.")
    return float(value)


def floats(name: str, value: Any) -> Floats:
    """A float64 array, which may share the caller's memory."""
    try:
        if np.iscomplexobj(value) or value is None:
            raise TypeError(f"it is {'None' if value is None else 'complex'}")
        return np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"{name} must be a rectangular array of real numbers: {error}") from None


def finite_floats(name: str, value: Any) -> Floats:
    """A read-only float64 copy with no NaN or infinity."""
    array = np.array(floats(name, value), order="C")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
        bad = np.atleast_1d(array)[tuple(place)]
        raise ModelError(f"{name}{place.tolist()} is {bad}. Every entry must be finite.")
    array.setflags(write=False)
    return array


def names(name: str, values: Iterable[object] | None, count: int) -> Names:
    """One label for each of `count` things, as text."""
    if values is None:
        return None
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise ModelError(f"{name} must be a list of {count} names, not {values!r}.")
    labels = tuple(map(str, values))
    if len(labels) != count:
        raise ModelError(f"{name} has {len(labels)} entries. Give {count}.")
    return labels


def label(labels: Names, index: int) -> str:
    """The name at `index`, or the index itself where there are no names."""
    return str(index) if labels is None else labels[index]
