"""A deterministic controller, and its values in a `World`."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lu_factor, lu_solve
from scipy.sparse.linalg import LinearOperator, bicgstab, gcrotmk

from ...arguments import Floats, Indices
from ...models.matrices import Sparse, entry_rows
from .world import World

#: Up to this many (node, state) pairs, a dense factorisation is the quickest.
_DENSE = 350
_RTOL = 1e-7


class Graph:
    """Node n takes `actions[n]`, and after observation y passes to `successors[n, y]`.

    These solves only guide the search. What is reported comes from the checked solver.

    Args:
        entries: the first node, for each of the world's openings.
        guess: values to start an iterative solve from.

    Attributes:
        values: (N, S), the discounted rewards to come.
        value: the same from the start, per step.
    """

    def __init__(
        self,
        world: World,
        actions: Indices,
        successors: Indices,
        entries: Indices,
        guess: Floats | None = None,
    ) -> None:
        world.tick(1)
        self.world, self.actions, self.successors, self.entries = world, actions, successors, entries
        start = np.zeros((len(self), world.n_states))
        np.add.at(start, entries, world.openings)
        self._start, self._returns = start.ravel(), np.tile(world.returns, len(self))
        self._factors: Any = None
        rewards = world.rewards[actions].ravel()
        if start.size <= _DENSE:
            move, observe = self._stages()
            steps = move @ observe.toarray() + np.outer(self._returns, self._start)
            self._factors = lu_factor(np.eye(start.size) - steps, check_finite=False)
            values = lu_solve(self._factors, rewards, check_finite=False)
        else:
            values = _iterated(world, *self._stages(), self._returns, self._start, rewards, guess)
        self.values: Floats = values.reshape(start.shape)
        self.value = float(self._start @ values) * world.leak

    def __len__(self) -> int:
        return len(self.actions)

    @cached_property
    def visits(self) -> Floats:
        """(N, S), the discounted number of visits: each node's belief, weighted by its use."""
        if self._factors is not None:
            visits = lu_solve(self._factors, self._start, trans=1, check_finite=False)
        else:
            move, observe = self._stages()
            visits = _iterated(self.world, observe.T, move.T, self._start, self._returns, self._start, None)
        visits = visits.reshape(self.values.shape)
        return np.where(visits > 1e-12 * visits.max(), visits, 0)

    @cached_property
    def ahead(self) -> Floats:
        """(N, S), the visits after each node's action."""
        return self.world.advanced(self.visits, self.actions)

    @cached_property
    def traffic(self) -> Floats:
        """(N, Y), how much each edge is used."""
        traffic, blocks = np.zeros(self.successors.shape), self.world.block(self.actions)
        for seen, where, chances in self.world.sights:
            traffic[:, seen] = (self.ahead[:, where] * chances[blocks]).sum(axis=1)
        return traffic

    def within(self, world: World) -> Graph:
        """The same graph at another discount."""
        return Graph(world, self.actions, self.successors, self.entries)

    def keeping(self, kept: Indices, successors: Indices, entries: Indices) -> Graph:
        """These nodes alone, in this order, with edges that are given in the old numbers."""
        numbers = np.zeros(len(self), np.intp)
        numbers[kept] = np.arange(len(kept))
        return Graph(
            self.world, self.actions[kept], numbers[successors[kept]], numbers[entries], self.values[kept]
        )

    def _stages(self) -> tuple[Sparse, Sparse]:
        """A step on positions n * S + s is the first of these, times the second."""
        world, n_states = self.world, self.world.n_states
        states, shape = np.arange(n_states), (len(self) * n_states,) * 2
        move = world.moves[(self.actions[:, None] * n_states + states).ravel()]
        offsets = np.repeat(np.arange(len(self)) * n_states, np.diff(move.indptr[::n_states]))
        seen = world.seen[(world.block(self.actions)[:, None] * n_states + states).ravel()]
        nodes, entered = np.divmod(entry_rows(seen), n_states)
        targets = self.successors[nodes, seen.indices] * n_states + entered
        return (
            sp.csr_array((move.data, (move.indices + offsets).astype(np.int32), move.indptr), shape),
            sp.csr_array((seen.data, targets.astype(np.int32), seen.indptr), shape),
        )


def _iterated(
    world: World,
    outer: Sparse,
    inner: Sparse,
    column: Floats,
    row: Floats,
    target: Floats,
    guess: Floats | None,
) -> Floats:
    """The x with x = target + (outer inner + column row) x."""
    returns = column.any() and row.any()

    def apply(x: Floats) -> Floats:
        world.tick(0)
        left = x - outer @ (inner @ x)
        return left - column * (row @ x) if returns else left

    operator = LinearOperator(outer.shape, apply, dtype=np.float64)
    # A start that is zero in most places breaks BiCGSTAB down, so it begins from a dense one.
    first = np.full(len(target), target.mean()) if guess is None else guess.ravel()
    with np.errstate(all="ignore"):
        for solve in (partial(bicgstab, maxiter=300), partial(gcrotmk, maxiter=30)):
            solution, status = solve(operator, target, first, rtol=_RTOL)
            if status == 0:
                break
    return np.nan_to_num(solution)
