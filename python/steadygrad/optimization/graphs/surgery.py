"""Changes to a graph: better nodes, more nodes, fewer nodes. Each is chosen on the graph's own beliefs."""

from collections.abc import Iterator

import numpy as np

from ...arguments import Floats, Indices
from .graph import Graph

_ROUNDING = 1e-9
#: Small graphs try this many nodes for removal, since the estimate of the loss overlooks loops.
_SMALL, _TRIES = 12, 3


def improved(graph: Graph, sweeps: int) -> Graph:
    """Give nodes the best plan for their beliefs: all of them at once if that pays, or else fewer."""
    for _ in range(sweeps):
        used = np.flatnonzero(graph.visits.any(axis=1))
        plans = graph.world.backed_up(graph.visits[used], graph.values)
        gains = ((plans.values - graph.values[used]) * graph.visits[used]).sum(axis=1) * graph.world.leak
        order = np.argsort(-gains, kind="stable")[: (gains > _ROUNDING * np.abs(graph.value)).sum()]
        entries = (graph.world.openings @ graph.values.T).argmax(axis=1)
        for chosen in _ever_fewer(order):
            actions, successors = graph.actions.copy(), graph.successors.copy()
            actions[used[chosen]], successors[used[chosen]] = plans.actions[chosen], plans.successors[chosen]
            if (trial := Graph(graph.world, actions, successors, entries, graph.values)).value > graph.value:
                graph = trial
                break
        else:
            break
    return graph


def grown(graph: Graph, extra: int, rng: np.random.Generator) -> Graph:
    """Give new nodes to the edges whose beliefs are served worst by the nodes that they lead to."""
    world, traffic = graph.world, graph.traffic.ravel()
    busy = np.argsort(-traffic * rng.exponential(size=len(traffic)))[
        : min(8 * extra + 32, (traffic > 0).sum())
    ]
    nodes, seen = np.divmod(busy, world.n_observations)
    beliefs = graph.ahead[nodes] * world.chances[world.block(graph.actions[nodes]), :, seen]
    beliefs = np.vstack([beliefs, world.openings])
    plans = world.backed_up(beliefs, graph.values)
    targets = np.concatenate([graph.successors.ravel()[busy], graph.entries])
    gains = ((plans.values - graph.values[targets]) * beliefs).sum(axis=1)
    # Edges that want the same plan share one node.
    _, firsts, plan_of = np.unique(
        np.column_stack([plans.actions, plans.successors]), axis=0, return_index=True, return_inverse=True
    )
    plan_of = plan_of.ravel()  # NumPy 2.0.0 gives it a second axis
    totals = np.bincount(plan_of, gains)
    new = np.argsort(-totals)[: min(extra, (totals * world.leak > _ROUNDING * abs(graph.value)).sum())]
    if not len(new):
        return graph
    for number, plan in enumerate(new, len(graph)):
        targets[plan_of == plan] = number
    successors = np.vstack([graph.successors, plans.successors[firsts[new]]])
    successors[nodes, seen] = targets[: len(busy)]
    actions = np.concatenate([graph.actions, plans.actions[firsts[new]]])
    return Graph(
        world, actions, successors, targets[len(busy) :], np.vstack([graph.values, plans.values[firsts[new]]])
    )


def pruned(graph: Graph, size: int) -> Graph:
    """Remove the unused nodes, and then those whose edges lose least by going elsewhere, towards `size`."""
    if (unused := graph.visits.sum(axis=1) == 0).any():
        graph = _without(graph, unused)
    if len(graph) <= size:
        return graph
    losses, stand_ins = _losses(graph)
    order = np.argsort(losses, kind="stable")
    if len(graph) - size == 1 and len(graph) <= _SMALL:
        trials = (_without(graph, np.arange(len(graph)) == node) for node in order[:_TRIES])
        return max(trials, key=lambda trial: trial.value)
    removed, needed = np.zeros((2, len(graph)), bool)
    for node in order[: 2 * (len(graph) - size)]:  # of two twins, one must stay
        if not needed[node] and not removed[stand_ins[node]] and removed.sum() < len(graph) - size:
            removed[node] = needed[stand_ins[node]] = True
    return _without(graph, removed)


def _ever_fewer(order: Indices) -> Iterator[Indices]:
    count = len(order)
    while count > 1:
        yield order[:count]
        count //= 3
    yield from order[:2, None]


def _edges(graph: Graph, successors: Indices, entries: Indices) -> Iterator[tuple[Indices, Floats, Floats]]:
    """For each observation, and for the start: a view of the edges' targets, their beliefs, the values."""
    blocks = graph.world.block(graph.actions)
    for seen, where, chances in graph.world.sights:
        # The trace decides where an edge that is never used should lead.
        yield successors[:, seen], (graph.ahead[:, where] + 1e-30) * chances[blocks], graph.values[:, where]
    yield entries, graph.world.openings, graph.values


def _losses(graph: Graph) -> tuple[Floats, Indices]:
    """For each node: what its edges lose by going to their next best nodes, and which of those gets most."""
    losses, flows = np.zeros(len(graph)), np.zeros((len(graph),) * 2)
    for targets, beliefs, values in _edges(graph, graph.successors, graph.entries):
        scores, edges = beliefs @ values.T, np.arange(len(targets))
        now = scores[edges, targets]
        scores[edges, targets] = -np.inf
        others = scores.argmax(axis=1)
        np.add.at(losses, targets, now - scores[edges, others])
        np.add.at(flows, (targets, others), beliefs.sum(axis=1))
    np.fill_diagonal(flows, -1)
    return losses, flows.argmax(axis=1)


def _without(graph: Graph, removed: np.ndarray) -> Graph:
    kept, successors, entries = np.flatnonzero(~removed), graph.successors.copy(), graph.entries.copy()
    for targets, beliefs, values in _edges(graph, successors, entries):
        loose = removed[targets]
        targets[loose] = kept[(beliefs[loose] @ values[kept].T).argmax(axis=1)]
    return graph.keeping(kept, successors, entries)
