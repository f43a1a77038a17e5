"""The true gradient from a run's own transition counts.

A table of values, solved on the chain that the counts describe, is a critic good enough for beta = 0: each
step is weighed by reward - average + V(next) - V(now). The critic's error is shared by all batches, so the
error bars come from a jackknife, which solves again without each batch in turn.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.csgraph import breadth_first_order, connected_components

from ..arguments import Floats, Indices
from ..sampling.scoring import Scoring
from ..solving.solver import ChainSolver
from .result import Estimate, cut_short, of_true_gradient

#: In fewer mixing times than this, too few of the slowest moves are seen to tell their rates.
_LONG_ENOUGH = 50
_POWER_STEPS = 3
_ROUNDING = 1e-15


@dataclass(frozen=True)
class Edges:
    """The distinct steps that were seen, in the order of their sources.

    Attributes:
        counts: (batches, edges), how often.
        surplus, durations: the same for the reward paid beyond `rewards`, and for time, where those vary.
    """

    sources: Indices
    targets: Indices
    cells: Indices
    rewards: Floats
    counts: Floats
    surplus: Floats | None = None
    durations: Floats | None = None

    def only(self, kept: NDArray[np.bool_]) -> Edges:
        parts = (None if part is None else part.compress(kept, axis=-1) for part in vars(self).values())
        return Edges(*parts)  # type: ignore[arg-type]

    def in_half_steps(self, memory_cells: int) -> Edges:
        """A controller's edges, paid so that each of a step's two earns its reward on average.

        The one that updates the memory gets the commonest reward, so that a large offset costs no digits.
        """
        acts = self.cells >= memory_cells
        common = self.rewards[(self.counts.sum(axis=0) * acts).argmax()]
        return replace(self, rewards=np.where(acts, 2 * self.rewards - common, common))


def from_counts(edges: Edges, scoring: Scoring, n_cells: int) -> tuple[Estimate, Floats]:
    """The estimate, and the visits to each cell."""
    pooled = edges.counts.sum(axis=0)
    visits = _add_up(edges.cells, pooled, n_cells)
    core, outside = _recurrent_part(edges, pooled)
    chain = _CountedChain(core, scoring, n_cells)
    whole, without = chain.estimates()
    # The jackknife for batches of unequal size (Busing, Meijer and van der Leeden, 1999).
    shares = (chain.batch_steps / chain.batch_steps.sum())[:, None]
    shifts = (1 - shares) * (whole - without)
    mean = whole + shifts.sum(axis=0)
    with np.errstate(all="ignore"):
        variance = (np.square(shifts - shares * shifts.sum(axis=0)) / (shares * (1 - shares))).mean(axis=0)
    # Where all actions do the same there is no noise, and rounding is the only error.
    rounding = _ROUNDING * (np.ptp(chain.rewards) + np.ptp(chain.values))
    stderr = np.sqrt(variance) + rounding if len(shares) > 1 else np.full(len(mean), np.inf)
    # A rare choice in a rare state may not have come up, so allow for one more of the weightiest step.
    unseen = scoring.rare_scores() * chain.largest_advantage() / chain.batch_steps.sum()
    own_time = chain.mixing_time()
    mixing_time = max(own_time, outside)
    result = of_true_gradient(
        mean[1:],
        np.hypot(stderr[1:], unseen),
        chain.offset + float(mean[0]),
        float(stderr[0]),
        len(shares) - 1,
        "counts",
        1.0,
        mixing_time,
    )
    # Steps count for less if the chain would settle where the run has hardly been, as when a queue grows.
    useful_steps = 1 / (np.square(chain.stationary) / chain.departures).sum()
    settled = pooled.sum() >= _LONG_ENOUGH * mixing_time and 2 * useful_steps >= _LONG_ENOUGH * own_time
    return (result if settled else cut_short(result)), visits


def _add_up(places: Indices, values: Floats, size: int) -> Floats:
    return np.bincount(places, values, size).astype(np.float64, copy=False)


def _recurrent_part(edges: Edges, pooled: Floats) -> tuple[Edges, float]:
    """The busiest set of states that all lead to each other, renumbered; and the time spent past it."""
    size = int(max(edges.sources.max(), edges.targets.max())) + 1
    graph = sp.csr_array((pooled, (edges.sources, edges.targets)), shape=(size, size))
    labels = connected_components(graph, connection="strong")[1]
    within = labels[edges.sources] == labels[edges.targets]
    busiest = np.bincount(labels[edges.sources], pooled * within).argmax()
    inside = labels == busiest
    kept = inside[edges.sources] & within
    if not kept.any():  # no state came round again: all that is known is the rewards
        zeros = np.zeros(len(pooled), np.int64)
        return replace(edges, sources=zeros, targets=zeros), float(pooled.sum())
    if kept.all():
        lingering = 0.0
    else:
        # Steps on the way in are a warm-up. Steps that never came back may be a region of their own.
        leads_in = np.zeros(size, bool)
        leads_in[breadth_first_order(graph.T, inside.argmax(), return_predecessors=False)] = True
        lingering = pooled[~kept] @ np.where(leads_in[edges.targets[~kept]], 1 / 8, 1)
        edges = edges.only(kept)
    number = inside.cumsum() - 1
    return replace(edges, sources=number[edges.sources], targets=number[edges.targets]), float(lingering)


class _CountedChain:
    """The chain whose transition probabilities are the shares of the counts."""

    def __init__(self, edges: Edges, scoring: Scoring, n_cells: int) -> None:
        self.edges, self.scoring, self.n_cells = edges, scoring, n_cells
        self.size = int(edges.sources.max()) + 1
        self.degrees = np.bincount(edges.sources)
        self.firsts = self.degrees.cumsum() - self.degrees
        steps = edges.counts.sum(axis=1)
        self.batches, self.batch_steps = np.flatnonzero(steps).tolist(), steps[steps > 0]
        self.pooled = edges.counts.sum(axis=0)
        self.departures = self._by_source(self.pooled)
        self.shares = self.pooled / self._to_edges(self.departures)
        matrix = sp.csr_array((self.shares, (edges.sources, edges.targets)), shape=(self.size,) * 2)
        self.solver = ChainSolver(matrix, solves=2 * len(self.batches))
        self.stationary = self.solver.stationary
        # Taking the commonest reward off is exact, so a large offset costs no digits.
        self.offset = float(edges.rewards[self.pooled.argmax()]) if edges.durations is None else 0.0
        self.rewards = edges.rewards - self.offset
        self.values = self.solver.values(self._surplus(self.stationary, self.shares, *self._means(None))[1])

    def estimates(self) -> tuple[Floats, Floats]:
        """The average reward followed by the gradient: from all batches, and without each."""
        sources, targets = self.edges.sources, self.edges.targets
        rises = self.values[targets] - self.values[sources]
        occupancy = self.stationary[sources]
        flows = occupancy * self.shares
        rewards, durations = self._means(None)
        weights = [self._weigh(self.stationary, self.shares, rewards + rises, durations)]
        for batch in self.batches:
            # One step of Newton's method from the whole run's solution, which shares its factorisation.
            rest = self.pooled - self.edges.counts[batch]
            departures = self._to_edges(self._by_source(rest))
            shares = np.divide(rest, departures, self.shares.copy(), where=departures > 0)
            inflow = _add_up(targets, occupancy * shares - flows, self.size)
            stationary = self.stationary + self.solver.displacement(inflow - inflow.sum() * self.stationary)
            rewards, durations = self._means(batch)
            gains = rewards + rises
            change = self.solver.values(self._surplus(stationary, shares, gains, durations)[1])
            weights.append(
                self._weigh(stationary, shares, gains + change[targets] - self._to_edges(change), durations)
            )
        averages, sums, visits = map(np.array, zip(*weights, strict=True))
        results = np.column_stack([averages, self.scoring.pull_back(sums, visits)])
        return results[0], results[1:]

    def largest_advantage(self) -> float:
        """Of one step, per unit of the mean duration."""
        rewards, durations = self._means(None)
        gains = rewards + self.values[self.edges.targets] - self.values[self.edges.sources]
        average, _, pace = self._surplus(self.stationary, self.shares, gains, durations)
        return float(np.abs(gains - average * (1 if durations is None else durations)).max()) / pace

    def mixing_time(self) -> float:
        """Solving for values stretches each mode by 1 / (1 - its eigenvalue), so repeats find the slowest."""
        mode, stretch = np.random.default_rng(0).normal(size=self.size), 1.0
        for _ in range(_POWER_STEPS if self.size > 1 else 0):
            mode -= self.stationary @ mode
            mode = self.solver.values(mode / np.sqrt(self.stationary @ np.square(mode)))
            stretch = float(np.sqrt(self.stationary @ np.square(mode - self.stationary @ mode)))
        return max(1.0, 2 * stretch)  # the lazy chain's takes twice as long

    def _means(self, without: int | None) -> tuple[Floats, Floats | None]:
        """Each edge's mean reward and duration. An edge that only the batch left out took keeps its own."""

        def mean(totals: Floats) -> Floats:
            pooled = totals.sum(axis=0)
            if without is None:
                return pooled / self.pooled
            rest = self.pooled - self.edges.counts[without]
            return np.divide(pooled - totals[without], rest, pooled / self.pooled, where=rest > 0)

        surplus, durations = self.edges.surplus, self.edges.durations
        rewards = self.rewards if surplus is None else self.rewards + mean(surplus)
        return rewards, None if durations is None else mean(durations)

    def _surplus(
        self, stationary: Floats, shares: Floats, gains: Floats, durations: Floats | None
    ) -> tuple[float, Floats, float]:
        """The average gain per unit time; each state's expected gain above that; and a step's mean time."""
        expected = self._by_source(shares * gains)
        times = np.ones(self.size) if durations is None else self._by_source(shares * durations)
        pace = float(stationary @ times) or 1.0
        average = float(stationary @ expected) / pace
        return average, expected - average * times, pace

    def _weigh(
        self, stationary: Floats, shares: Floats, gains: Floats, durations: Floats | None
    ) -> tuple[float, Floats, Floats]:
        """The average reward, and each cell's weight and frequency."""
        cells = self.edges.cells
        average, surplus, pace = self._surplus(stationary, shares, gains, durations)
        advantages = gains - (average if durations is None else average * durations) - self._to_edges(surplus)
        flows = self._to_edges(stationary / pace) * shares
        return average, _add_up(cells, flows * advantages, self.n_cells), _add_up(cells, flows, self.n_cells)

    def _by_source(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.firsts)

    def _to_edges(self, by_source: Floats) -> Floats:
        return by_source.repeat(self.degrees)
