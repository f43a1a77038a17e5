"""The rows of a T or O table, worked out at a cost in proportion to their non-zeros."""

import numpy as np
import scipy.sparse as sp

from ..arguments import Floats
from ..models.matrices import Sparse
from .entries import IDENTITY, RESET
from .table import Cells, Integers, Layer, Table, last_writes, ranges

#: The last axis. The action and the state before it make up a row.
COLUMN = 2


class Expander:
    """A row is its *fill*, the last write to the whole of it, under the later writes to single columns."""

    def __init__(self, table: Table, start: Floats | None, end_of_time: int) -> None:
        self.table, self.width = table, table.shape[COLUMN]
        self.whole_rows, self.columns = table.split(COLUMN)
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
        keys = (layer.key(layer.indices[:COLUMN]) * self.period + layer.times)[nonzero]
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
        return row, self.layer.indices[COLUMN][writes], self.layer.times[writes], self.layer.values[writes]
