"""The edges that a simulator took, from the engine's tallies."""

from dataclasses import dataclass, field

import numpy as np

from ..arguments import Floats
from ..sampling.scoring import Scoring
from ..sampling.totals import Channels, Totals
from .counts import Edges

#: An edge's key, source, target, cell and first reward; then its count, surplus reward and duration.
_IDENTITY, _FIELDS = 5, 8


@dataclass(frozen=True)
class Tallies(Channels):
    """Each batch is a hash table of its own. This gives every edge one column, so that batches add up."""

    scoring: Scoring = field(default_factory=lambda: Scoring(str))
    betas: tuple[float, ...] = (0.0,) * _FIELDS
    signal: str = "VISIT"
    _columns: dict[float, int] = field(default_factory=dict)
    _identities: list[list[float]] = field(default_factory=list)

    def totals(self, sums: Floats, sizes: Floats, baseline: float) -> Totals:
        room = sums.shape[2]
        tallied = np.zeros((len(sums), _FIELDS - _IDENTITY, room))
        for table, out in zip(sums, tallied, strict=True):
            rows = table[:, table[_IDENTITY] > 0]
            for identity in rows[
                :_IDENTITY, [key not in self._columns for key in rows[0].tolist()]
            ].T.tolist():
                self._columns[identity[0]] = len(self._identities)
                self._identities.append(identity)
            columns = np.array([self._columns[key] for key in rows[0].tolist()], dtype=np.intp)
            rows[_IDENTITY + 1] += rows[_IDENTITY] * (rows[4] - [self._identities[k][4] for k in columns])
            out[:, columns[columns < room]] = rows[_IDENTITY:, columns < room]
        return Totals(tallied, None, sizes, baseline, None)

    def edges(self, totals: Totals) -> Edges:
        """Steps that found no room are missing from the counts."""
        identities = np.array(self._identities[: totals.weighed.shape[2]])
        identities = identities[order := identities[:, 1].argsort(kind="stable")]
        sources, targets = np.unique(identities[:, 1:3].T, return_inverse=True)[1].reshape(2, -1)
        counts, surplus, durations = totals.weighed.take(order, axis=2).swapaxes(0, 1)
        timed = None if (durations == counts).all() else durations
        return Edges(
            sources, targets, identities[:, 3].astype(np.int64), identities[:, 4], counts, surplus, timed
        )
