"""Recurrent classes, and the paper's Assumptions 1 and 3 as checks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order, connected_components

from ..arguments import Floats, Indices, label
from ..errors import ModelError
from ..policies.base import Policy
from .controller_loop import close_loop
from .finite import FiniteModel
from .matrices import Sparse, entry_rows
from .wiring import wiring_of

type Mask = NDArray[np.bool_]

_NAMES_SHOWN = 5
_DISCOUNTED = "discounted() (--discounted) to ask for the discounted value from the start"
_RESTARTING = "restarting() (--restarting) to start again after each absorption"


@dataclass
class Structure:
    """Where a run can go.

    Attributes:
        states, labels: the states of the reachable recurrent classes, sorted by class, and their classes.
        reachable: by state.
        solvable: by state or by position of the loop, a closed set with the reachable classes and no others.
            None if that is everything.
        unscored: a chain's stored entries of probability 0 that leave a reachable state.
        splits: whether one of them leads from a recurrent class towards another.
    """

    states: Indices
    labels: Indices
    reachable: Mask
    solvable: Mask | None
    unscored: Indices
    splits: bool = False

    @property
    def n_classes(self) -> int:
        return int(self.labels[-1]) + 1

    @cached_property
    def absorbed(self) -> bool:
        """Whether every run ends in one and the same state, though it need not start there."""
        return len(self.states) == 1 and int(self.reachable.sum()) > 1

    def members(self, index: int) -> Indices:
        """The states of one class."""
        return self.states[slice(*self.labels.searchsorted([index, index + 1]))]


def recurrent_classes(model: FiniteModel, policy: Policy | None) -> list[Indices]:
    """The states of each recurrent class that the start can reach. A controller's classes may overlap."""
    structure = structure_of(model, policy)
    return np.split(structure.states.copy(), np.flatnonzero(np.diff(structure.labels)) + 1)


def check_ergodic(model: FiniteModel, policy: Policy | None, *, sampling: bool) -> Structure:
    """Refuse a model that has no one long-run average or, if `sampling`, whose paths would mislead."""
    structure = structure_of(model, policy)
    if structure.n_classes > 1:
        raise ModelError(_several_classes(model, structure))
    if sampling and structure.absorbed:
        raise ModelError(
            f"Every run ends in the absorbing state {_listed(model, structure.states)}, so the average "
            f"is that state's alone, and a run says nothing of the way there. {_remedies(model, structure)}"
        )
    if structure.splits:
        raise ModelError(
            "The average reward has no gradient here: a move of probability 0 has a non-zero derivative "
            f"and leads towards another recurrent class. Move theta off the boundary, or use {_DISCOUNTED}."
        )
    if sampling and len(structure.unscored):
        entry = structure.unscored[0]
        left, entered = wiring_of(model).entry_rows[entry], model.transition_rows.indices[entry]
        raise ModelError(
            f"The transition from state {label(model.state_names, left)} to state "
            f"{label(model.state_names, entered)} has probability 0 but a non-zero derivative, against "
            "Assumption 3. No path shows it, so an estimate would be biased. sg.exact (--exact) can answer."
        )
    return structure


def structure_of(model: FiniteModel, policy: Policy | None) -> Structure:
    """Cached for policies that rule nothing out, and for the latest one that does."""
    if policy is None or _rules_nothing_out(policy.tables):
        if Structure not in model.cache:
            model.cache[Structure] = _state_structure(model)
        return model.cache[Structure]
    support = [(table.shape, (table > 0).tobytes()) for table in policy.tables]
    known, structure = model.cache.get(structure_of, (None, None))
    if known != support:
        loop = close_loop(model, policy)
        restart = None if loop.wiring.restart is None else np.repeat(loop.wiring.restart, loop.nodes)
        start = np.outer(loop.wiring.start, np.eye(1, loop.nodes)).ravel()
        structure = _analyse(_graph(loop.stages(), restart, start), loop.states(), model.n_states)[0]
        model.cache[structure_of] = support, structure
    return structure


def _rules_nothing_out(tables: tuple[Floats, ...]) -> bool:
    """Whether any action can follow any history. One node that is always in reach is enough for that."""
    if len(tables) == 1:
        return bool(tables[0].all())
    return bool((tables[0].all(axis=0) & tables[1].all(axis=1)).any())


def _state_structure(model: FiniteModel) -> Structure:
    rows, n_states, wiring = model.transition_rows, model.n_states, wiring_of(model)
    left = wiring.entry_rows % n_states
    moves = sp.coo_array((wiring.move.data, (left, rows.indices)), (n_states, n_states))
    graph = _graph([moves], model.restart, model.start)
    structure, closed = _analyse(graph, np.arange(n_states), n_states)
    zeros = np.flatnonzero(rows.data == 0)
    structure.unscored = zeros[structure.reachable[left[zeros]]]
    if len(zeros) and structure.solvable is not None:
        # The gradient needs the values of the states that a change in theta would open up.
        opened = rows.indices[zeros[np.isin(left[zeros], structure.states)]]
        start = model.start + np.bincount(opened, minlength=n_states)
        wider = _reached(_graph([moves], model.restart, start))[:n_states]
        structure.splits = bool((wider & closed & ~structure.reachable).any())
        structure.solvable = wider
    return structure


def _graph(stages: list[Sparse], restart: Floats | None, start: Floats) -> Sparse:
    """A layer of vertices before each stage, and a last vertex through which runs start and restart."""
    firsts = np.cumsum([0, *(stage.shape[0] for stage in stages)]).tolist()
    hub, count = firsts.pop(), len(stages)
    entered = np.flatnonzero(start) + firsts[2 % count]
    left = np.zeros(0, int) if restart is None else np.flatnonzero(restart) + firsts[1 % count]
    edges: list[Any] = [(np.full(len(entered), hub), entered), (left, np.full(len(left), hub))]
    for index, stage in enumerate(stages):
        possible = stage.data > 0
        sources, targets = stage.coords if stage.format == "coo" else (entry_rows(stage), stage.indices)
        edges.append((sources[possible] + firsts[index], targets[possible] + firsts[(index + 1) % count]))
    ends = tuple(np.concatenate(part, dtype=np.int32) for part in zip(*edges, strict=True))
    return sp.csr_array((np.ones(len(ends[0])), ends), (hub + 1, hub + 1))


def _reached(graph: Sparse) -> Mask:
    reached = np.zeros(graph.shape[0], bool)
    reached[breadth_first_order(graph, graph.shape[0] - 1, return_predecessors=False)] = True
    return reached


def _analyse(graph: Sparse, states: Indices, n_states: int) -> tuple[Structure, Mask]:
    """The structure, and which positions are recurrent. Positions are the first vertices, in `states`."""
    count, components = connected_components(graph, connection="strong")
    sources = np.repeat(components, np.diff(graph.indptr))
    is_closed = np.ones(count, bool)
    is_closed[sources[sources != components[graph.indices]]] = False
    components, reached = components[: len(states)], _reached(graph)[: len(states)]
    closed = is_closed[components]
    recurrent = closed & reached
    # Classes are numbered in the order of their first positions.
    _, firsts, classes = np.unique(components[recurrent], return_index=True, return_inverse=True)
    keys = np.sort(firsts.argsort().argsort()[classes] * n_states + states[recurrent])
    labels, members = np.divmod(keys[np.diff(keys, prepend=-1) > 0], n_states)
    reachable = np.bincount(states[reached], minlength=n_states) > 0
    solvable = reached if (closed & ~reached).any() else None
    return Structure(members, labels, reachable, solvable, np.zeros(0, np.intp)), closed


def _several_classes(model: FiniteModel, structure: Structure) -> str:
    count = structure.n_classes
    shown = [f"{{{_listed(model, structure.members(index))}}}" for index in range(min(count, _NAMES_SHOWN))]
    overlap = len(np.unique(structure.states)) < len(structure.states)
    return (
        f"The start can reach {count:,} recurrent classes, so the long-run average reward depends on chance, "
        f"against Assumption 1: {_shortened(shown, count)}. "
        + ("Those that share states differ in the controller's node. " if overlap else "")
        + _remedies(model, structure)
    )


def _remedies(model: FiniteModel, structure: Structure) -> str:
    absorbing = model.absorbing_states()[structure.states]
    # Restarting joins each absorbing state to the start, and so leaves one class if at most one is larger.
    helps = absorbing.any() and len(np.unique(structure.labels[~absorbing])) <= 1
    return f"Use {_DISCOUNTED}, or {_RESTARTING}." if helps else f"Use {_DISCOUNTED}."


def _listed(model: FiniteModel, states: Indices) -> str:
    return _shortened([label(model.state_names, state) for state in states[:_NAMES_SHOWN]], len(states))


def _shortened(shown: list[str], count: int) -> str:
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")
