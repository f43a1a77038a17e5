"""A huge array that is stored as the list of writes to it, where the last write to a cell wins."""

import math
from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats
from .axis import ALL, Axis

type Integers = NDArray[np.int64]
#: An array of indices for each axis; the last axes may be left off where no write fixes them.
type Cells = Sequence[Integers]

#: The time of a cell that nothing wrote.
NEVER = -1


class Table:
    """Each write has a time (its offset in the file), an index or ALL for each axis, and a value."""

    def __init__(self, letter: str, axes: Sequence[Axis]) -> None:
        self.letter, self.axes = letter, axes
        self.shape = tuple(axis.size for axis in axes)
        self._places, self._values = array("q"), array("d")

    def write(self, time: int, indices: list[int], value: float) -> None:
        """Set every cell under `indices` to `value`. Axes left off count as ALL."""
        self._places.fromlist([time, *indices] + [ALL] * (len(self.shape) - len(indices)))
        self._values.append(value)

    def write_block(self, time: int, indices: list[int], values: Floats) -> None:
        """Set the axes after `indices` to a flat row or matrix: erase them, then write its non-zeros."""
        self.write(time, indices, 0.0)
        (nonzero,) = values.nonzero()
        places = np.empty((1 + len(self.shape), len(nonzero)), np.int64)
        places[: 1 + len(indices)].T[:] = [time + 1, *indices]
        places[1 + len(indices) :] = np.unravel_index(nonzero, self.shape[len(indices) :])
        self._places.frombytes(places.T.tobytes())
        self._values.frombytes(values[nonzero].tobytes())

    @cached_property
    def layers(self) -> list[Layer]:
        """The writes, grouped by which axes they fix. Read this only after the last write."""
        places = np.frombuffer(self._places, np.int64).reshape(-1, 1 + len(self.shape))
        values = np.frombuffer(self._values, np.float64)
        patterns = (places[:, 1:] != ALL) @ (1 << np.arange(len(self.shape)))
        groups = (patterns == pattern for pattern in np.flatnonzero(np.bincount(patterns)))
        return [Layer(self.shape, places[group].T, values[group]) for group in groups]

    def split(self, axis: int) -> tuple[list[Layer], list[Layer]]:
        """The layers that cover the whole of `axis`, and those that fix it."""
        return (
            [layer for layer in self.layers if axis not in layer.fixed],
            [layer for layer in self.layers if axis in layer.fixed],
        )


class Layer:
    """Writes that all fix the same axes, sorted by place, with only the last write to each place."""

    def __init__(self, shape: tuple[int, ...], places: Integers, values: Floats) -> None:
        self._shape = shape
        self.fixed = [axis for axis in range(len(shape)) if places[1 + axis, 0] != ALL]
        self.keys, from_end = np.unique(self.key(list(places[1:]))[::-1], return_index=True)
        last = len(values) - 1 - from_end
        self.times, *self.indices = places[:, last]
        self.values = values[last]

    def key(self, cells: Cells) -> NDArray[Any]:
        """One number for each cell, made of its indices on the axes that this layer fixes."""
        axes = [axis for axis in self.fixed if axis < len(cells)]
        fits = math.prod(self._shape[axis] for axis in axes) < 2**63
        keys = np.zeros(len(cells[0]), np.int64 if fits else object)
        for axis in axes:
            keys = keys * self._shape[axis] + cells[axis]
        return keys


def last_writes(layers: Iterable[Layer], cells: Cells) -> tuple[Integers, Floats]:
    """The time and value of the last write to each cell; NEVER and 0 where there is none."""
    times, values = np.full(len(cells[0]), NEVER), np.zeros(len(cells[0]))
    for layer in layers:
        keys = layer.key(cells)
        found = np.minimum(np.searchsorted(layer.keys, keys), len(layer.keys) - 1)
        (newer,) = ((layer.keys[found] == keys) & (layer.times[found] > times)).nonzero()
        times[newer], values[newer] = layer.times[found[newer]], layer.values[found[newer]]
    return times, values


def ranges(firsts: Integers | int, counts: Integers) -> tuple[Integers, Integers]:
    """Lay end to end the ranges from firsts[i] of length counts[i]. Returns each place's i and number."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + np.repeat(firsts - (counts.cumsum() - counts), counts)
