"""The mean reward of each state and action, from only those cells of R that can occur."""

import numpy as np

from ..arguments import Floats
from ..models.matrices import Sparse, entry_rows
from .table import Cells, Integers, Table, last_writes, ranges

CELLS_AT_ONCE = 1 << 20
_STATE_LEFT, _OBSERVATION = 1, 3


def mean_rewards(table: Table, transitions: Sparse, observations: Sparse | None) -> Floats:
    """An (S, A) table. The matrices have a row a * S + s, as `distributions` returns them."""
    n_actions, n_states = table.shape[:2]
    moves = (*np.divmod(entry_rows(transitions).astype(np.int64), n_states), transitions.indices)
    if table.split(_OBSERVATION)[1]:
        distinct, copies = _distinct(table, moves)
        rewards = _over_observations(table, distinct, observations)[copies]
    else:
        rewards = last_writes(table.layers, moves)[1]
    return _means(rewards, transitions.data, transitions.indptr[:-1]).reshape(n_actions, n_states).T


def _distinct(table: Table, moves: Cells) -> tuple[Cells, Integers]:
    """Merge moves that differ only in a state left which no R entry names: they pay the same."""
    action, left, entered = moves
    named = np.zeros(table.shape[_STATE_LEFT], bool)
    for layer in table.split(_STATE_LEFT)[1]:
        named[layer.indices[_STATE_LEFT]] = True
    left = np.where(named[left], left, named.argmin())
    keys, copies = np.unique(
        np.ravel_multi_index((action, left, entered), table.shape[:3]), return_inverse=True
    )
    return np.unravel_index(keys, table.shape[:3]), copies


def _over_observations(table: Table, moves: Cells, observations: Sparse) -> Floats:
    """The mean reward of each move, a batch at a time."""
    rows = moves[0] * table.shape[1] + moves[2]
    firsts, counts = observations.indptr[rows], np.diff(observations.indptr)[rows]
    cuts = np.flatnonzero(np.diff(counts.cumsum() // CELLS_AT_ONCE)) + 1
    means = []
    for batch in np.split(np.arange(len(rows)), cuts):
        owners, seen = ranges(firsts[batch], counts[batch])
        cells = [*(indices[batch][owners] for indices in moves), observations.indices[seen]]
        starts = counts[batch].cumsum() - counts[batch]
        means.append(_means(last_writes(table.layers, cells)[1], observations.data[seen], starts))
    return np.concatenate(means)


def _means(values: Floats, probabilities: Floats, starts: Integers) -> Floats:
    """The mean of each run. Clipping undoes rounding, so that equal values have exactly their own mean."""
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    return np.add.reduceat(values * probabilities, starts).clip(low, high)
