"""A finite model laid out for linear algebra, whatever the policy."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..arguments import Floats
from .finite import FiniteModel
from .matrices import Sparse, entry_rows


class Wiring:
    """A step leads from a *row*, a * S + s, to a *view*: the state entered, and how it is observed.

    Views come in blocks of S, so view v is in state v % S. There is one block, or one for each action where
    the action changes the observation; and one more where a restart has an observation of its own.

    Attributes:
        seen: (views, Y), the distribution of the observation.
        move: (rows, views), restarts left out; its stored entries are those of the model's transitions.
        restart: by row, the chance of a restart, or None.
        start: the distribution of the view at the start and after a restart.
    """

    def __init__(self, model: FiniteModel) -> None:
        self.n_states, self.n_actions = states, actions = model.n_states, model.n_actions
        rows, seen = model.transition_rows, model.observation_rows
        self.by_action = seen.shape[0] > states and not _repeats(seen[: actions * states], states)
        if seen.shape[0] > states and not self.by_action:
            seen = seen[(actions - 1) * states :]
        self.seen: Sparse = seen
        self.n_views: int = seen.shape[0]
        self.entry_rows = entry_rows(rows)
        self.restart = None if model.restart is None else np.tile(model.restart, actions)
        chances = rows.data if self.restart is None else rows.data * (1 - self.restart)[self.entry_rows]
        views = rows.indices + self.entry_rows // states * states if self.by_action else rows.indices
        self.move: Sparse = sp.csr_array((chances, views, rows.indptr), (actions * states, self.n_views))
        self.start = np.zeros(self.n_views)
        self.start.reshape(-1, states)[0 if self.restart is None else -1] = model.start

    @cached_property
    def move_back(self) -> Sparse:
        """The transpose of `move`. Making one costs more than a small product."""
        return self.move.T

    @cached_property
    def seen_back(self) -> Sparse:
        """The transpose of `seen`."""
        return self.seen.T

    @cached_property
    def dense_move(self) -> Floats:
        """`move` as (A, S, views), for small models."""
        return self.move.toarray().reshape(self.n_actions, self.n_states, self.n_views)


def wiring_of(model: FiniteModel) -> Wiring:
    """The model's wiring, made once."""
    if Wiring not in model.cache:
        model.cache[Wiring] = Wiring(model)
    return model.cache[Wiring]


def _repeats(rows: Sparse, block: int) -> bool:
    """Whether every `block` rows are the same, as they are in most POMDP files."""
    blocks = rows.shape[0] // block
    return all(
        part.size % blocks == 0 and (part.reshape(blocks, -1) == part[: part.size // blocks]).all()
        for part in (np.diff(rows.indptr), rows.indices, rows.data)
    )
