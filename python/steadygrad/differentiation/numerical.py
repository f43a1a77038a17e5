"""Derivatives from values alone, with no step size to choose.

Difference quotients, at steps that shrink and alternate in sign, are extrapolated to a step of 0. Each entry
of the function keeps the extrapolation that agrees best with its neighbours, so entries may vary on different
scales. A step at which the function fails is left out, so differences are one-sided at the edge of a domain.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats

_EPSILON = np.finfo(float).eps
_WINDOW = 5  # quotients in one extrapolation
_SHRINK = 0.47  # not 1/2, at which rounded values can fall on a perfect line
_GOAL = 1e-10  # the relative error at which an entry is done
_ACCEPTED = 1e-6  # of the error estimate, which is that of a lower order than the result


class Slope(NamedTuple):
    """The derivatives of the entries that vary, and bounds on their absolute errors."""

    keys: NDArray[np.int64]
    values: Floats
    errors: Floats


def slope(at: Callable[[float], Any], x: float, base: Any) -> Slope | None:
    """The derivative of `at`, which gives a sparse row or None, where `base = at(x)`. None if it has none."""
    curve = _Curve(at, x, base)
    with np.errstate(all="ignore"):
        wide = curve.slope(curve.first_step())
        if wide is None or not 0 < abs(x) < 1e-4:
            return wide
        # Long steps miss a bend on the scale of a tiny x, as in x * x / (x + 1e-20), and short ones drown in
        # the rounding of 1 - x. Take the short ones where they are sure, and surely differ.
        close = curve.extrapolate(abs(x) / 256, -_SHRINK, checked=False)
    if close is not None:
        _, ours, theirs = np.intersect1d(wide.keys, close.keys, assume_unique=True, return_indices=True)
        values, errors = close.values[theirs], close.errors[theirs]
        sure = (errors < _ACCEPTED * np.abs(values)) & (np.abs(values - wide.values[ours]) > 100 * errors)
        wide.values[ours[sure]], wide.errors[ours[sure]] = values[sure], errors[sure]
    return wide


class _Curve:
    def __init__(self, at: Callable[[float], Any], x: float, base: Any) -> None:
        self.at, self.x, self.base = at, x, base
        finite = np.isfinite(base.data)
        self.infinite = base.indices[~finite]

    def slope(self, first: float) -> Slope | None:
        if (both := self.extrapolate(first, -_SHRINK)) is not None:
            return both
        # A kink. Where the function clips its argument, the side that is flat lies outside the domain.
        forward = self.extrapolate(first, _SHRINK)
        if forward is not None and forward.values.any():
            return forward
        backward = self.extrapolate(-first, _SHRINK)
        return None if forward is None and (backward is None or not backward.values.any()) else backward

    def change(self, step: float) -> Any:
        """The entries that differ after a step, or None outside the domain."""
        moved = self.at(self.x + step)
        if moved is None or moved.shape != self.base.shape:
            return None
        change = moved - self.base
        if self.infinite.size:
            change.data[np.isin(change.indices, self.infinite)] = 0
            change.eliminate_zeros()
        return change if np.isfinite(change.data).all() else None

    def first_step(self) -> float:
        """A small share of x or of 1; more if the function varies so slowly that rounding would swamp it."""
        step = max(abs(self.x), 1) / 256
        for _ in range(12):
            change = self.change(step)
            if change is None or change.nnz == 0:
                break
            if (np.abs(change.data) > 1e-5 * np.abs(_values_at(self.base, change.indices))).any():
                break
            step *= 32
        return step

    def changes(self, step: float, ratio: float) -> Iterator[tuple[float, Any]]:
        while abs(step) > (2 * _EPSILON * abs(self.x) if self.x else 1e-60):
            exact = (self.x + step) - self.x
            if (change := self.change(exact)) is not None:
                yield exact, change
            step *= ratio

    def extrapolate(self, first: float, ratio: float, checked: bool = True) -> Slope | None:
        changes = self.changes(first, ratio)
        opening = list(islice(changes, _WINDOW))
        if len(opening) < _WINDOW:
            return None
        keys = np.unique(np.concatenate([change.indices for _, change in opening])).astype(np.int64)
        size = np.abs(_values_at(self.base, keys))
        values, errors, scores = np.zeros(len(keys)), np.zeros(len(keys)), np.full(len(keys), np.inf)
        steepest, open_ = np.zeros(len(keys)), np.ones(len(keys), bool)
        window: deque[tuple[float, Floats]] = deque(maxlen=_WINDOW)
        for step, change in chain(opening, changes):
            quotient = _values_at(change, keys) / step
            window.append((step, quotient))
            steepest = np.where(open_, np.maximum(steepest, np.abs(quotient)), steepest)
            if len(window) < _WINDOW:
                continue
            value, truncation = _neville(window)
            rounding = 4 * _EPSILON * (size / abs(step) + np.abs(quotient))
            score = (truncation + rounding) / np.abs(value)
            # Until an entry has a few digits, the latest estimate is the best: that is how zeros are found.
            better = open_ & ((score < scores) | ~(scores < 1e-3))
            values[better], scores[better] = value[better], score[better]
            errors[better] = (truncation + rounding)[better]
            open_ &= ~(scores < _GOAL) & ~(truncation <= rounding)
            if not open_.any():
                break
        # An entry that varied on both sides and then lay flat is coarsely rounded, not constant. Its slope
        # must be negligible beside those of the others, or beside the function as a whole.
        rounded = (values == 0) & (quotient == 0)
        if rounded.any():
            for change in (self.change(first), self.change(-first)):
                rounded &= change is not None and _values_at(change, keys) != 0
        errors[rounded] = np.max([np.abs(_values_at(change, keys) / step) for step, change in opening], 0)[
            rounded
        ]
        size[rounded] = np.abs(self.base.data[np.isfinite(self.base.data)]).max(initial=0)
        # An entry's error may be small beside its own slope, the slopes of the others, or its size.
        yardstick = np.maximum(steepest, np.abs(values[scores < _ACCEPTED]).max(initial=0))
        if checked and not (errors <= _ACCEPTED * yardstick + 1e-12 * size / abs(first)).all():
            return None
        return Slope(keys, np.where(np.abs(values) > errors, values, 0.0), errors)


def _neville(window: deque[tuple[float, Floats]]) -> tuple[Floats, Floats]:
    """The polynomial through the quotients, at a step of 0; and its distance from those of lower order."""
    steps, column = np.array([step for step, _ in window]), np.array([quotient for _, quotient in window])
    for order in range(1, len(steps)):
        lower, shares = column, steps[order:] / (steps[:-order] - steps[order:])
        column = lower[1:] + (lower[1:] - lower[:-1]) * shares[:, None]
    return column[0], np.abs(lower - column).max(axis=0)


def _values_at(row: Any, keys: NDArray[np.int64]) -> Floats:
    if row.nnz == 0:
        return np.zeros(len(keys))
    places = row.indices.searchsorted(keys).clip(max=row.nnz - 1)
    return np.where(row.indices[places] == keys, row.data[places], 0.0)
