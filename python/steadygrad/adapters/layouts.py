"""How a state or an observation lies in a row of doubles, and comes back with its own types."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..arguments import check_entries

#: Doubles hold whole numbers exactly up to here.
LARGEST_WHOLE = 2**53
_KINDS = {"b": bool, "i": int, "u": int, "f": float}
_WIDTHS = (bool, int, float)


class Misfit(Exception):
    """A value that a layout cannot hold. The message finishes a sentence about it."""


@dataclass(frozen=True)
class Numbers:
    """A bool, an int or a float; with a shape, an array of them."""

    kind: type
    shape: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def flatten(self, value: Any) -> list[float]:
        if type(value) is self.kind and not self.shape:
            numbers: list[Any] = [value]
        else:
            self.widened(_numbers_of(value))
            numbers = np.ravel(value).tolist()
        if self.kind is not float:
            low, high = (0, 1) if self.kind is bool else (-LARGEST_WHOLE, LARGEST_WHOLE)
            for number in numbers:
                if not (low <= number <= high and number % 1 == 0):
                    raise Misfit(
                        f"has {number!r} where `start` has {'a bool' if self.kind is bool else 'an int'}. "
                        "Write that part of `start` as a float, such as 0.0"
                    )
        return numbers

    def build(self, numbers: Iterator[float]) -> Any:
        if not self.shape:
            return self.kind(next(numbers))
        return np.fromiter(numbers, float, self.size).astype(self.kind).reshape(self.shape)

    def widened(self, other: Layout) -> Layout:
        if not isinstance(other, Numbers) or other.shape != self.shape:
            raise Misfit(
                f"does not keep its form: {f'shape {self.shape}' if self.shape else 'a number'} is due"
            )
        return replace(self, kind=max(self.kind, other.kind, key=_WIDTHS.index))


@dataclass(frozen=True)
class Parts:
    """A tuple, or a named one."""

    parts: tuple[Layout, ...]
    kind: Any = tuple

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def flatten(self, value: Any) -> list[float]:
        self._check(len(value) if isinstance(value, tuple | list | np.ndarray) else None)
        return [number for part, item in zip(self.parts, value, strict=True) for number in part.flatten(item)]

    def build(self, numbers: Iterator[float]) -> Any:
        items = [part.build(numbers) for part in self.parts]
        return tuple(items) if self.kind is tuple else self.kind(*items)

    def widened(self, other: Layout) -> Layout:
        if isinstance(other, Numbers):
            other = Parts((Numbers(other.kind, other.shape[1:]),) * sum(other.shape[:1]))
        self._check(len(other.parts))
        return replace(self, parts=tuple(a.widened(b) for a, b in zip(self.parts, other.parts, strict=True)))

    def _check(self, length: int | None) -> None:
        if length != len(self.parts):
            raise Misfit(f"does not keep its form: a tuple of {len(self.parts)} is due")


Layout = Numbers | Parts


def layout_of(value: Any, like: Layout | None = None) -> Layout:
    """The narrowest layout that holds `value`, and whatever `like` holds. A list counts as an array."""
    if isinstance(value, tuple) and not isinstance(like, Numbers):
        found: Layout = Parts(
            tuple(map(layout_of, value)), type(value) if hasattr(value, "_fields") else tuple
        )
    else:
        found = _numbers_of(value)
    return found if like is None else like.widened(found)


def as_floats(layout: Layout) -> Layout:
    """The same form, for any real numbers."""
    if isinstance(layout, Numbers):
        return replace(layout, kind=float)
    return replace(layout, parts=tuple(map(as_floats, layout.parts)))


def is_number(value: Any) -> bool:
    return isinstance(value, float | int | Real | np.bool_)


def _numbers_of(value: Any) -> Numbers:
    check_entries("a state or an observation", value)
    try:
        array = np.asarray(value)
        return Numbers(_KINDS[array.dtype.kind], array.shape)
    except KeyError, ValueError:
        raise Misfit("is not a number, an array of numbers or a tuple of those") from None
