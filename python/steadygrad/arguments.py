"""Conversion of what users pass into clean values, with errors that name the argument."""

import math
import os
import secrets
from collections.abc import Iterable, Sized
from contextlib import suppress
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import limits
from .errors import ModelError

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Names = tuple[str, ...] | None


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


def flag(name: str, value: Any) -> bool:
    """True or False. Anything else is more likely a misplaced argument than a truth value."""
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise ModelError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def generator(name: str, value: Any) -> np.random.Generator:
    """The caller's generator, or a new one from a seed or, for None, from the system's entropy."""
    if value is None or isinstance(
        value, np.random.Generator | np.random.BitGenerator | np.random.SeedSequence
    ):
        return np.random.default_rng(value)
    return np.random.default_rng(whole_number(name, value, 0))


def check_entries(name: str, value: Any) -> None:
    """Call before copying: a view or a range can be vast, and yet take no memory."""
    if isinstance(value, np.ndarray | range):
        size = value.size if isinstance(value, np.ndarray) else len(value[: limits.DENSE_ENTRIES + 1])
        limits.check_size(
            f"entries in {name}", size, limits.DENSE_ENTRIES, "A matrix may be given as sparse."
        )


def floats(name: str, value: Any) -> Floats:
    """A float64 array, which may share the caller's memory."""
    check_entries(name, value)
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


def is_list(value: Any) -> bool:
    """Whether it holds items to go through. Text does not, nor an array with no axis, nor a sparse matrix."""
    single = isinstance(value, str) or getattr(value, "ndim", 1) == 0 or hasattr(value, "tocsr")
    return isinstance(value, Iterable) and not single


def items(name: str, values: Iterable[Any], most: int) -> tuple[Any, ...]:
    """The first `most` of some labels. Printing a damaged sparse matrix can crash, so none may be one."""
    taken = tuple(islice(values, most))
    if any(hasattr(kind, "tocsr") for kind in set(map(type, taken))):
        raise ModelError(f"{name} holds a sparse matrix. Give names or numbers.")
    return taken


def path(name: str, value: Any) -> str:
    """A path that the file system can spell."""
    with suppress(TypeError, UnicodeError):
        if b"\0" not in os.fsencode(value):
            return os.path.expanduser(os.fsdecode(value))
    raise ModelError(f"{name} must be the path of a file, not {value!r}.")


def names(name: str, values: Iterable[object] | None, count: int) -> Names:
    """One label for each of `count` things, as text."""
    if values is None:
        return None
    if not is_list(values):
        raise ModelError(f"{name} must be a list of {count} names, not {values!r}.")
    labels = tuple(map(str, items(name, values, count + 1)))
    if len(labels) != count:
        given = len(values) if isinstance(values, Sized) else "a wrong number of"
        raise ModelError(f"{name} has {given} entries. Give {count}.")
    return labels


def label(labels: Names, index: int) -> str:
    """The name at `index`, or the index itself where there are no names."""
    return str(index) if labels is None else labels[index]


def checked_seed(seed: int | None) -> int:
    """The caller's seed, or a fresh one that JSON can hold exactly."""
    return secrets.randbits(53) if seed is None else whole_number("seed", seed, 0, 2**64 - 1)
