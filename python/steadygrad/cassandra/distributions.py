"""The T or O table as a sparse matrix, at a cost in proportion to its non-zeros."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..arguments import Floats
from ..models.matrices import Sparse
from .entries import IDENTITY, RESET
from .header import SUM_TOLERANCE
from .source import Source
from .table import NEVER, Cells, Integers, Layer, Table, last_writes, ranges

#: Rows are worked out this many at a time, so that a model that is wrong or too large is refused early.
ROWS_AT_ONCE = 1 << 16
_COLUMN = 2


def distributions(source: Source, table: Table, start: Floats | None) -> Sparse:
    """Row a * S + s holds the probabilities of action a and state s, rescaled to sum to 1."""
    expander = _Expander(table, start, len(source.text))
    total = 0
    for rows in _batches(table):
        times, fills = last_writes(expander.whole_rows, rows)
        counts = expander.counts(rows, times, fills)
        total += int(counts.sum())
        time = int(times[counts.argmax()])
        what = f"or more non-zeros in {table.letter}"
        source.check_size(None if time == NEVER else time, what, total, limits.NONZEROS)
        if not counts.all():
            break  # the next loop refuses this empty row
    parts = [_rescaled(source, table, rows, expander.matrix(rows)) for rows in _batches(table)]
    return sp.vstack(parts, format="csr")


def _batches(table: Table) -> Iterator[Cells]:
    n_actions, n_states, _ = table.shape
    for first in range(0, n_actions * n_states, ROWS_AT_ONCE):
        yield np.divmod(np.arange(first, min(first + ROWS_AT_ONCE, n_actions * n_states)), n_states)


class _Expander:
    """A row is its *fill*, the last write to the whole of it, under the later writes to single columns."""

    def __init__(self, table: Table, start: Floats | None, end_of_time: int) -> None:
        self.width = table.shape[_COLUMN]
        self.whole_rows, self.columns = table.split(_COLUMN)
        self.column_writes = [_ColumnWrites(layer, end_of_time) for layer in self.columns]
        self.start = start
        self.start_states = np.zeros(0, np.int64) if start is None else np.flatnonzero(start)

    def counts(self, rows: Cells, times: Integers, fills: Floats) -> Integers:
        """An upper bound on each row's non-zeros."""
        return sum((writes.after(rows, times)[1] for writes in self.column_writes), self._fill_counts(fills))

    def matrix(self, rows: Cells) -> Sparse:
        """These rows as the file leaves them."""
        times, fills = last_writes(self.whole_rows, rows)
        candidates = [self._fill_cells(rows, times, fills)]
        candidates += [writes.cells(rows, times) for writes in self.column_writes]
        row, column, time, value = map(np.concatenate, zip(*candidates, strict=True))
        kept = last_writes(self.columns, (rows[0][row], rows[1][row], column))[0] <= time
        return sp.csr_array((value[kept], (row[kept], column[kept])), shape=(len(times), self.width))

    def _fill_counts(self, fills: Floats) -> Integers:
        starts = len(self.start_states) or self.width
        return np.select([fills == IDENTITY, fills == RESET, fills > 0], [1, starts, self.width])

    def _fill_cells(
        self, rows: Cells, times: Integers, fills: Floats
    ) -> tuple[Integers, Integers, Integers, Floats]:
        row, column = ranges(0, self._fill_counts(fills))
        value = fills[row]
        stays, resets = value == IDENTITY, value == RESET
        column[stays], value[stays] = rows[1][row[stays]], 1
        if self.start is None:
            value[resets] = 1 / self.width
        else:
            column[resets] = self.start_states[column[resets]]
            value[resets] = self.start[column[resets]]
        return row, column, times[row], value


class _ColumnWrites:
    """A layer's non-zero writes, sorted by row and then time, so that those after a fill form one range."""

    def __init__(self, layer: Layer, end_of_time: int) -> None:
        self.layer, self.period = layer, end_of_time + 1
        (nonzero,) = layer.values.nonzero()
        keys = (layer.key(layer.indices[:_COLUMN]) * self.period + layer.times)[nonzero]
        order = keys.argsort(kind="stable")
        self.keys, self.writes = keys[order], nonzero[order]

    def after(self, rows: Cells, times: Integers) -> tuple[Integers, Integers]:
        """For each row, the first of its writes that comes after its time, and how many do."""
        origins = self.layer.key(rows) * self.period
        firsts = self.keys.searchsorted(origins + times, side="right")
        return firsts, self.keys.searchsorted(origins + self.period) - firsts

    def cells(self, rows: Cells, times: Integers) -> tuple[Integers, Integers, Integers, Floats]:
        """The row, column, time and value of each of those writes."""
        row, places = ranges(*self.after(rows, times))
        writes = self.writes[places]
        return row, self.layer.indices[_COLUMN][writes], self.layer.times[writes], self.layer.values[writes]


def _rescaled(source: Source, table: Table, rows: Cells, matrix: Sparse) -> Sparse:
    sums = matrix @ np.ones(matrix.shape[1])
    for bad in np.flatnonzero(np.abs(sums - 1) > SUM_TOLERANCE)[:1]:
        row = [indices[bad : bad + 1] for indices in rows]
        place = ", ".join(axis.describe(int(index[0])) for axis, index in zip(table.axes, row, strict=False))
        time = max((_last_touch(layer, row) for layer in table.layers), default=NEVER)
        if time == NEVER:
            cause = f"no entry gives the {table.letter} row of {place}, so it sums to 0, not 1. Add one."
            raise source.error(len(source.text.rstrip()), f"the file ends here, and {cause}")
        cause = f"the {table.letter} row of {place} sums to {sums[bad]:.6g}, not 1."
        raise source.error(time, f"{cause} Correct this entry, the last to touch the row, or an earlier one.")
    matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
    return matrix


def _last_touch(layer: Layer, row: Cells) -> int:
    return int(layer.times[layer.key(layer.indices[:_COLUMN]) == layer.key(row)].max(initial=NEVER))
