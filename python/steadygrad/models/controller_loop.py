"""The chain of a finite model under a controller, without the product model."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from ..arguments import Floats
from ..policies.base import Policy
from .finite import FiniteModel
from .loops import Loop, MemorylessLoop
from .matrices import Sparse, entry_rows
from .wiring import Wiring, wiring_of

#: Up to this many positions, a dense matrix is the quickest form.
DENSE_POSITIONS = 500


class Sightings:
    """The (state, observation) pairs that can occur, in equal batches that each share an observation.

    Updating the memory is then one batched dense product, with at most half of its *slots* padding.

    Attributes:
        observations: of each batch.
        states: of each slot.
        chances: (views, slots), the chance that a view gives the slot's pair.
    """

    def __init__(self, wiring: Wiring) -> None:
        seen, n_states, views = wiring.seen, wiring.n_states, entry_rows(wiring.seen)
        keys = seen.indices.astype(np.int64) * n_states + views % n_states
        pairs, pair_of_entry = np.unique(keys, return_inverse=True)
        present, counts = np.unique(pairs // n_states, return_counts=True)
        self.width = min(range(1, 2 + len(pairs) // len(counts))[-64:], key=lambda w: _padded(counts, w))
        batches = -(-counts // self.width)
        padding = batches * self.width - counts
        slots = np.arange(len(pairs)) + np.repeat(padding.cumsum() - padding, counts)
        self.observations = np.repeat(present, batches)
        self.states = np.zeros(batches.sum() * self.width, np.intp)
        self.states[slots] = pairs % n_states
        shape = (wiring.n_views, len(self.states))
        self.chances: Sparse = sp.csr_array((seen.data, (views, slots[pair_of_entry])), shape)
        self.chances_back: Sparse = self.chances.T.tocsr()
        self.into_states = _summing(self.states, n_states)
        self.into_observations = _summing(self.observations, seen.shape[1])


class ControllerLoop(Loop):
    """Position s * N + n is state s with node n about to act. `memory` is (N * Y, N), `actions` (N, A)."""

    def __init__(self, wiring: Wiring, sightings: Sightings, memory: Floats, actions: Floats) -> None:
        self.wiring, self.sightings, self.nodes = wiring, sightings, len(actions)
        self.size = wiring.n_states * self.nodes
        self.entries = min(wiring.move.nnz, wiring.n_states**2) * self.nodes**2
        self._memory = memory.reshape(self.nodes, -1, self.nodes).swapaxes(0, 1)
        self._batch_memory = np.ascontiguousarray(self._memory[sightings.observations])
        self._actions = np.ascontiguousarray(actions.T)[:, None]

    def states(self) -> NDArray[np.intp]:
        return np.arange(self.size) // self.nodes

    def act(self, mass: Floats) -> Floats:
        return (mass.reshape(-1, self.nodes) * self._actions).reshape(-1, self.nodes)

    def before_acting(self, values: Floats) -> Floats:
        by_action = values.reshape(self.wiring.n_actions, -1, self.nodes)
        return np.einsum("asn,an->sn", by_action, self._actions[:, 0]).ravel()

    def observe(self, mass: Floats) -> Floats:
        updated = self._batched(self.sightings.chances_back @ mass) @ self._batch_memory
        return (self.sightings.into_states @ updated.reshape(-1, self.nodes)).ravel()

    def before_observing(self, values: Floats) -> Floats:
        ahead = self._slot_values(values) @ self._batch_memory.swapaxes(1, 2)
        return self.sightings.chances @ ahead.reshape(-1, self.nodes)

    def memory_sums(self, mass: Floats, values: Floats) -> tuple[Floats, Floats]:
        """By row of the memory: the `mass` on (views, nodes) that uses it; that times each value."""
        sighted, into = self._batched(self.sightings.chances_back @ mass), self.sightings.into_observations
        sums = into @ (sighted.swapaxes(1, 2) @ self._slot_values(values)).reshape(len(sighted), -1)
        by_row = sums.reshape(-1, self.nodes, self.nodes).swapaxes(0, 1).reshape(-1, self.nodes)
        return (into @ sighted.sum(axis=1)).T.ravel(), by_row

    def stages(self) -> list[Sparse]:
        nodes, slots, same = self.nodes, self.sightings, sp.eye_array(self.nodes)
        states = sp.eye_array(self.wiring.n_states)
        act = sp.hstack([sp.kron(states, sp.diags_array(row[0]), "csr") for row in self._actions], "csr")
        memory_rows = np.repeat(np.arange(len(slots.observations)), slots.width)[:, None] * nodes
        update = sp.csr_array(self._batch_memory.reshape(-1, nodes))[(memory_rows + np.arange(nodes)).ravel()]
        positions = update.indices + slots.states[entry_rows(update) // nodes] * nodes
        update = sp.csr_array((update.data, positions, update.indptr), (update.shape[0], self.size))
        return [act, sp.kron(self.wiring.move, same, "csr"), sp.kron(slots.chances, same, "csr"), update]

    def matrix(self) -> Any:
        wiring, states, nodes = self.wiring, self.wiring.n_states, self.nodes
        if self.size > DENSE_POSITIONS or wiring.move.shape[0] * wiring.n_views > 2_000_000:
            return super().matrix()
        updates = (wiring.seen @ self._memory.reshape(-1, nodes**2)).reshape(-1, states, nodes, nodes)
        steps = updates[: wiring.n_actions if wiring.by_action else 1] * self._actions[..., None]
        moves = wiring.dense_move.reshape(wiring.n_actions, states, -1, states).sum(axis=2)
        blocks = np.ascontiguousarray(moves.T) @ steps.reshape(-1, states, nodes**2).swapaxes(0, 1)
        return blocks.reshape(states, states, nodes, nodes).transpose(1, 2, 0, 3).reshape(self.size, -1)

    def _batched(self, by_slot: Floats) -> Floats:
        return by_slot.reshape(-1, self.sightings.width, self.nodes)

    def _slot_values(self, values: Floats) -> Floats:
        return self._batched(values.reshape(-1, self.nodes)[self.sightings.states])


def close_loop(model: FiniteModel, policy: Policy | None) -> Loop:
    """The chain that `model` follows under `policy`."""
    wiring = wiring_of(model)
    if policy is None or len(policy.tables) == 1:
        return MemorylessLoop(wiring, None if policy is None else policy.tables[0])
    if Sightings not in model.cache:
        model.cache[Sightings] = Sightings(wiring)
    return ControllerLoop(wiring, model.cache[Sightings], *policy.tables)


def _padded(counts: NDArray[np.intp], width: int) -> int:
    """The cost of batches of this width, where starting a batch costs as much as a few slots."""
    return int((-(-counts // width)).sum()) * (width + 4)


def _summing(groups: NDArray[np.intp], n_groups: int) -> Sparse:
    return sp.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (n_groups, len(groups)))
