"""The T and O tables as sparse matrices, with their sizes and sums checked."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..arguments import Floats
from ..errors import ModelError
from ..models.matrices import Sparse
from .expander import COLUMN, Expander
from .header import SUM_TOLERANCE
from .source import Source
from .table import NEVER, Cells, Layer, Table, last_writes

#: Rows are worked out this many at a time, so that a model that is wrong or too large is refused early.
ROWS_AT_ONCE = 1 << 16


def distributions(source: Source, tables: list[Table], start: Floats | None) -> list[Sparse]:
    """For each table, row a * S + s holds the probabilities of action a and state s, rescaled to sum to 1."""
    expanders = [Expander(table, start, len(source.text)) for table in tables]
    _check_sizes(source, expanders)
    return [_whole_matrix(source, expander) for expander in expanders]


def _check_sizes(source: Source, expanders: list[Expander]) -> None:
    """Count the non-zeros of all tables, and refuse too many or an empty row, before building any."""
    totals = [0] * len(expanders)
    for rows in _batches(expanders[0].table):
        for index, expander in enumerate(expanders):
            times, fills = last_writes(expander.whole_rows, rows)
            counts = expander.counts(rows, times, fills)
            totals[index] += int(counts.sum())
            time, what = int(times[counts.argmax()]), f"or more non-zeros in {expander.table.letter}"
            source.check_size(None if time == NEVER else time, what, totals[index], limits.NONZEROS)
            if not counts.all():
                raise _sum_error(source, expander.table, rows, int(counts.argmin()), 0)


def _whole_matrix(source: Source, expander: Expander) -> Sparse:
    parts = []
    for rows in _batches(expander.table):
        matrix = expander.matrix(rows)
        sums = matrix.sum(axis=1)
        for bad in np.flatnonzero(np.abs(sums - 1) > SUM_TOLERANCE)[:1]:
            raise _sum_error(source, expander.table, rows, int(bad), sums[bad])
        matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
        parts.append(matrix)
    return sp.vstack(parts, format="csr")


def _batches(table: Table) -> Iterator[Cells]:
    n_actions, n_states, _ = table.shape
    for first in range(0, n_actions * n_states, ROWS_AT_ONCE):
        yield np.divmod(np.arange(first, min(first + ROWS_AT_ONCE, n_actions * n_states)), n_states)


def _sum_error(source: Source, table: Table, rows: Cells, bad: int, total: float) -> ModelError:
    row = [indices[bad : bad + 1] for indices in rows]
    place = ", ".join(axis.describe(int(index[0])) for axis, index in zip(table.axes, row, strict=False))
    time = max((_last_touch(layer, row) for layer in table.layers), default=NEVER)
    if time == NEVER:
        cause = f"no entry gives the {table.letter} row of {place}, so it sums to 0, not 1. Add one."
        return source.error(len(source.text.rstrip()), f"the file ends here, and {cause}")
    cause = f"the {table.letter} row of {place} sums to {total:.6g}, not 1."
    return source.error(time, f"{cause} Correct this entry, the last to touch the row, or an earlier one.")


def _last_touch(layer: Layer, row: Cells) -> int:
    return int(layer.times[layer.key(layer.indices[:COLUMN]) == layer.key(row)].max(initial=NEVER))
