"""Point-based value iteration along sampled paths of beliefs. It sees further ahead than a gradient does."""

import numpy as np

from ...arguments import Floats, Indices
from ...policies.archive import Arrays
from .graph import Graph
from .world import World

#: Each path takes a random action with one of these chances.
_WANDERING = (0.0, 0.0, 0.02, 0.1, 0.3, 1.0)
#: The share of paths that act as if they saw the state, which leads them to distant rewards.
_CLAIRVOYANT = 0.25
_DEEPEST = 80


class Planner:
    """A lower bound on the value of every belief: the greatest of some linear ones, each from a plan.

    Attributes:
        values: (K, S), of the plans.
        witnesses: (K, S), a belief for which each is the best.
    """

    def __init__(self, world: World, rng: np.random.Generator) -> None:
        self.world, self._rng = world, rng
        actions = np.arange(world.n_actions)
        repeats = np.repeat(actions[:, None], world.n_observations, axis=1)
        blind = Graph(world, actions, repeats, np.zeros(len(world.openings), np.intp))
        self.values, self._actions, self._use = blind.values, actions, np.zeros(len(actions))
        self.witnesses = np.tile(world.openings.sum(axis=0), (len(actions), 1))
        #: The value of the best single action, repeated.
        self.baseline = float((self.values @ self.witnesses[0]).max()) * world.leak
        self._depth = int(np.clip(2.5 / world.leak, 2, _DEEPEST))
        self._seeing = self._seeing_actions()

    def state(self) -> Arrays:
        """What `restore` needs to go on from here."""
        return {
            "values": self.values,
            "witnesses": self.witnesses,
            "actions": self._actions,
            "use": self._use,
        }

    def restore(self, state: Arrays) -> None:
        """The inverse of `state`."""
        self.values, self.witnesses = state["values"], state["witnesses"]
        self._actions, self._use = state["actions"], state["use"]

    def learn(self, graph: Graph) -> None:
        """Take a graph's nodes as plans."""
        use = graph.visits.sum(axis=1)
        used = use > 0
        self._add(graph.values[used], graph.actions[used], graph.visits[used] / use[used, None])

    def explore(self, paths: int, most: int) -> None:
        """Follow some paths, back their beliefs up from the far end, and keep the `most` useful plans."""
        self.world.tick(1)
        levels, earlier = self._follow(paths), (self.witnesses, self._use / 2 + 1e-12)
        for beliefs, _ in reversed(levels):
            plans = self.world.backed_up(beliefs, self.values)
            now = (beliefs @ self.values.T).max(axis=1)
            better = (plans.values * beliefs).sum(axis=1) > now + 1e-9 * np.abs(now)
            self._add(plans.values[better], plans.actions[better], beliefs[better])
        self._trim([*levels, earlier], most)

    def graph(self) -> Graph:
        """A node for each plan, which passes to the plans that suit its witness's next beliefs."""
        plans = self.world.backed_up(self.witnesses, self.values)
        entries = (self.world.openings @ self.values.T).argmax(axis=1)
        return Graph(self.world, plans.actions, plans.successors, entries, self.values)

    def _add(self, values: Floats, actions: Indices, witnesses: Floats) -> None:
        self.values, self.witnesses = np.vstack([self.values, values]), np.vstack([self.witnesses, witnesses])
        self._actions, self._use = (
            np.append(self._actions, actions),
            np.append(self._use, np.zeros(len(values))),
        )

    def _trim(self, levels: list[tuple[Floats, Floats]], most: int) -> None:
        """A plan's witness becomes the mean of the beliefs for which it is best."""
        sums = np.zeros((len(self.values), self.values.shape[1]))  # tells the type checker its rank
        for beliefs, weights in levels:
            np.add.at(sums, (beliefs @ self.values.T).argmax(axis=1), beliefs * weights[:, None])
        use = sums.sum(axis=1)
        kept = np.argsort(-use, kind="stable")[: min(most, (use > 0).sum())]
        self.values, self._actions, self._use = self.values[kept], self._actions[kept], use[kept]
        self.witnesses = sums[kept] / use[kept, None]

    def _follow(self, paths: int) -> list[tuple[Floats, Floats]]:
        """At each depth: the distinct beliefs, and how much each counts."""
        world, rng = self.world, self._rng
        wandering, clairvoyant = rng.choice(_WANDERING, paths), rng.random(paths) < _CLAIRVOYANT
        beliefs, states = np.zeros((paths, world.n_states)), np.zeros(paths, np.intp)
        weights, ended, probe = np.ones(paths), np.ones(paths, bool), rng.random(world.n_states)
        levels = []
        for _ in range(self._depth):
            world.tick(0)
            openings, states[ended] = np.divmod(
                rng.choice(world.openings.size, ended.sum(), p=world.openings.ravel()), world.n_states
            )
            beliefs[ended] = world.openings[openings]
            beliefs /= beliefs.sum(axis=1, keepdims=True)
            _, firsts, same = np.unique((beliefs @ probe).round(10), return_index=True, return_inverse=True)
            levels.append((beliefs[firsts], np.bincount(same, weights).astype(float)))
            greedy = self._actions[(beliefs @ self.values.T).argmax(axis=1)]
            actions = np.where(clairvoyant, self._seeing[states], greedy)
            actions = np.where(
                rng.random(paths) < wandering, rng.integers(world.n_actions, size=paths), actions
            )
            weights = np.maximum(weights * np.where(actions == greedy, 1 - world.leak, 0.3), 1e-3)
            states = self._draw(np.column_stack([world.moves_from(states, actions), world.returns[states]]))
            ended, states = states == world.n_states, states % world.n_states
            seen = self._draw(world.chances[world.block(actions), states])
            beliefs = world.advanced(beliefs, actions) * world.chances[world.block(actions), :, seen]
            ended |= ~beliefs.any(axis=1)
        return levels

    def _draw(self, odds: Floats) -> Indices:
        sums = odds.cumsum(axis=1)
        return (sums > self._rng.random((len(sums), 1)) * sums[:, -1:]).argmax(axis=1)

    def _seeing_actions(self) -> Indices:
        """The best action in each state, if states were seen."""
        world, values = self.world, np.zeros(self.world.n_states)
        start = world.openings.sum(axis=0)
        for _ in range(3 * self._depth):
            world.tick(0)
            worth = world.rewards + (world.moves @ values).reshape(world.rewards.shape)
            values = worth.max(axis=0) + world.returns * (start @ values)
        return worth.argmax(axis=0)
