"""One round of the search for a graph: plan, draw the plans as a graph, and cut that down."""

import math
from collections.abc import Callable

import numpy as np

from ...policies.archive import Arrays
from .graph import Graph
from .planner import Planner
from .surgery import grown, improved, pruned
from .world import World

#: Where the size is free, twice the nodes must earn this share more of what is at stake.
_PRICE = 1e-3
#: Otherwise size only breaks ties.
_TOKEN_PRICE = 1e-7
_REGROWTHS = 4
_PARTS = ("actions", "successors", "entries")
#: The most paths in a pass and plans in a graph; and the most numbers that either may take.
_MOST_PATHS, _MOST_PLANS, _MOST_NUMBERS = 128, 1024, 4_000_000


class Search:
    """Keeps the best graph met in one world.

    Attributes:
        most_nodes: the largest graph that counts.
        best: for its size. It is up to date even if the world's `tick` cuts a round short.
        stake: the size of the differences in value that matter.
        on_state: told what `resume` would need, whenever that changes.
    """

    def __init__(self, world: World, rng: np.random.Generator, most_nodes: int, frugal: bool) -> None:
        self.world, self.most_nodes, self._rng = world, most_nodes, rng
        self.planner = Planner(world, rng)
        self.best: Graph | None = None
        self.stake, self._top = 0.0, -math.inf
        self._price = _PRICE if frugal else _TOKEN_PRICE
        #: Whether some graph that was too large did clearly better than `best`.
        self.cramped = False
        self.on_state: Callable[[Arrays], None] = lambda state: None

    def resume(self, state: Arrays) -> bool:
        """Go on from `state`. Returns whether its plans had already been drawn as a graph."""
        self.planner.restore(state)
        for role, take in (("best.", self._offer), ("cut.", self._cut_down)):
            if role + _PARTS[0] in state:
                take(Graph(self.world, *(state[role + part] for part in _PARTS)))
        return "cut." + _PARTS[0] in state

    def cost(self, nodes: int) -> float:
        """What a graph of this size must earn over a single node."""
        return self._price * self.stake * math.log2(nodes)

    def begin_with(self, graph: Graph) -> None:
        """Take a graph from elsewhere."""
        self.planner.learn(graph)
        self._offer(graph)

    def plan(self, effort: int) -> None:
        """One pass of the planner. Each level of effort doubles its paths and its plans."""
        world = self.world
        by_node = world.moves.nnz / world.n_actions + world.seen.nnz / len(world.chances)
        size = max(world.n_states, world.n_actions, world.n_observations, len(self.best or ()))
        level = min(1 << effort, size)  # few states and nodes leave few distinct beliefs to find
        paths = min(8 * level, _MOST_PATHS, max(4, _MOST_NUMBERS // (40 * world.n_states)))
        self.planner.explore(paths, min(64 * level, _MOST_PLANS, max(8, int(_MOST_NUMBERS / by_node))))
        self._report(None)

    def draw(self) -> None:
        """Turn the plans into graphs."""
        whole = self.planner.graph()
        self._offer(whole)
        whole = improved(whole, 4)
        self.planner.learn(whole)
        self._cut_down(whole)

    def regrow(self) -> None:
        """Try to better the best graph by growing it and cutting it back."""
        for _ in range(_REGROWTHS):
            assert self.best is not None
            graph = self.best
            for _ in range(self._rng.integers(1, 4)):
                graph = improved(grown(graph, 1 + len(graph) // 5, self._rng), 2)
            if graph is self.best:
                break
            self._cut_down(graph)
        assert self.best is not None
        self.planner.learn(self.best)
        self.cramped = self._top - self.best.value > _PRICE * self.stake

    def _cut_down(self, graph: Graph) -> None:
        """Offer ever smaller graphs, until they have lost more than a smaller size could make up for."""
        while True:
            self._offer(graph)
            self._report(graph)
            if len(graph) == 1 or (len(graph) <= self.most_nodes and self._hopeless(graph)):
                return
            size = min(
                len(graph) - 1, round(len(graph) * (0.85 if len(graph) <= 2 * self.most_nodes else 0.7))
            )
            graph = improved(pruned(graph, max(size, self.most_nodes * (len(graph) > self.most_nodes))), 2)

    def _report(self, cut: Graph | None) -> None:
        graphs = {"best.": self.best, "cut.": cut}
        parts = {
            role + part: getattr(graph, part) for role, graph in graphs.items() if graph for part in _PARTS
        }
        self.on_state(self.planner.state() | parts)

    def _hopeless(self, graph: Graph) -> bool:
        return self.best is not None and graph.value - self.cost(max(1, len(graph) // 4)) < self._merit(
            self.best
        )

    def _merit(self, graph: Graph) -> float:
        return graph.value - self.cost(len(graph))

    def _offer(self, graph: Graph) -> None:
        if graph.value > self._top:
            self._top, self.stake = graph.value, self._stake(graph)
        if len(graph) <= self.most_nodes and (
            self.best is None or self._merit(graph) > self._merit(self.best)
        ):
            graph.traffic  # noqa: B018 (solved now, while the clock allows)
            self.best = graph

    def _stake(self, graph: Graph) -> float:
        """The lead over any one action; but at most the rewards' spread, lest avoided penalties swell it."""
        shares, rewards = graph.visits / graph.visits.sum(), self.world.rewards[graph.actions]
        spread = np.vdot(shares, np.abs(rewards - np.vdot(shares, rewards)))
        return max(min(graph.value - self.planner.baseline, float(spread)), 1e-7)
