"""Between a graph and a `Controller`."""

import numpy as np

from ...arguments import Floats, Indices
from ...policies import Controller
from ..rows import FLOOR
from .graph import Graph
from .world import World

#: The chance that an edge which the graph never uses leads to a random node. A slip in the softmax could
#: otherwise trap a run among such edges for as long as it took to happen.
_ESCAPE = 0.01


def graph_of(controller: Controller, world: World) -> Graph:
    """The controller's likeliest choices."""
    memory, actions = (table.argmax(axis=1) for table in controller.tables)
    successors = memory.reshape(controller.nodes, -1)
    firsts = world.first_observations
    return Graph(world, actions, successors, successors[0, firsts] if len(firsts) else np.zeros(1, np.intp))


def controller_of(graph: Graph, like: Controller) -> Controller:
    """All but certain to follow `graph`. It has the size of `like`, unless that may grow."""
    room = like.grows or len(graph) < like.nodes
    actions, successors, used = _from_node_zero(graph, room)
    nodes = len(actions) if like.grows else like.nodes
    copied = np.arange(nodes) % len(actions)  # spare nodes are copies that no edge leads to
    slips = np.where(used[copied] | (graph.world.own_leak > 0), FLOOR, _ESCAPE / nodes)
    logits = _logits(successors[copied], nodes, slips), _logits(actions[copied], like.n_actions, FLOOR)
    controller = Controller(like.spaces, nodes, np.concatenate(logits))
    controller.grows = like.grows
    return controller


def _logits(choices: Indices, count: int, slips: Floats | float) -> Floats:
    return np.where(choices[..., None] == np.arange(count), 0, np.expand_dims(np.log(slips), -1)).ravel()


def _from_node_zero(graph: Graph, room: bool) -> tuple[Indices, Indices, np.ndarray]:
    """Actions, successors and the edges in use, with nodes in order of use after a first that opens runs."""
    world, firsts = graph.world, graph.world.first_observations
    actions, successors, used = graph.actions, graph.successors.copy(), graph.traffic > 0
    order = np.argsort(-graph.visits.sum(axis=1), kind="stable")
    opener = graph.entries[0]
    if len(firsts):
        # Where the start is observed like any other state, node 0's edges must serve for both.
        successors[:, firsts] = np.where(used[:, firsts], successors[:, firsts], graph.entries)
        worth = (world.openings @ graph.values.T)[np.arange(len(firsts)), successors[:, firsts]].sum(axis=1)
        opener = opener if worth[opener] == worth.max() else worth.argmax()
        if room and (successors[opener, firsts] != graph.entries).any():
            copied = np.append(np.arange(len(graph)), opener)
            actions, successors, used = actions[copied], successors[copied], used[copied]
            opener = len(graph)
            successors[opener, firsts] = graph.entries
        used[opener, firsts] = True
    order = np.append(opener, order[order != opener])
    return actions[order], order.argsort()[successors[order]], used[order]
