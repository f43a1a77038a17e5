"""How far apart two policies are: the Fisher information, which makes a gradient a natural gradient."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...arguments import Floats
from ...models.chain import MarkovChain
from ...models.matrices import entry_rows
from ...policies import Controller, Policy, Tabular
from ...policies.archive import Arrays
from ...policies.network import Network
from ..candidates import theta_of
from .reading import Reading

#: Every choice counts as made this many more times, so that one that was hardly seen hardly moves.
_PRIOR_VISITS = 10.0
#: A network counts as having taken this many more steps in which each parameter mattered its most.
_PRIOR_STEPS = 2000.0
#: Added to the information, as a share of its diagonal: for a network, and for others.
_NETWORK_DAMPING, _DAMPING = 1e-2, 1e-3
#: What a parameter mattered fades by this much a reading, for the states may have changed their scale.
_FADING = 0.95
#: Less noise always pays at once, but a Gaussian's mean moves in units of it. So its scale is held back.
_SCALE_PRIOR = 6e4
_MOST_ROWS, _MOST_ENTRIES = 512, 1 << 22
#: The most that a step changes a logit of a table, or a parameter of a chain in units of its size.
_LOGIT_STEP, _CHAIN_STEP = 2.0, 0.5


@dataclass(frozen=True)
class Metric:
    """The matrix rows' rows + diag(diagonal). A step's squared length is twice its KL divergence a step.

    Attributes:
        held_out: other rows, to measure a step by. Those that chose it understate its length.
        limits: the most that each parameter may move.
        sizes: or else, units in which a step may be no longer than 1.
    """

    rows: Floats
    diagonal: Floats
    held_out: Floats | None = None
    limits: Floats | float = math.inf
    sizes: Floats | None = None

    def solve(self, gradients: Floats, free: NDArray[np.bool_]) -> Floats:
        """The natural gradients for the rows of `gradients`, with only the `free` parameters moving."""
        scales = free / np.sqrt(self.diagonal)
        rows, scaled = self.rows * scales, gradients * scales
        if len(rows) >= len(scales):
            return np.linalg.solve(rows.T @ rows + np.eye(len(scales)), scaled.T).T * scales
        # Woodbury's identity
        return (
            scaled - np.linalg.solve(rows @ rows.T + np.eye(len(rows)), rows @ scaled.T).T @ rows
        ) * scales

    def length(self, step: Floats) -> float:
        rows = self.rows if self.held_out is None else self.held_out
        return math.sqrt(np.square(rows @ step).sum() + self.diagonal @ np.square(step))

    def restrained(self, step: Floats, share: float = 1.0) -> Floats:
        """`step` within that share of what is safe where the information says little."""
        if self.sizes is not None:
            step = step / max(1.0, float(np.linalg.norm(step / self.sizes)) / share)
        return np.clip(step, -share * self.limits, share * self.limits)


class Geometry:
    """Turns readings into metrics. It remembers the most that each parameter has mattered."""

    def __init__(self, rng: np.random.Generator, mattered: Floats | None = None) -> None:
        self._rng, self.mattered = rng, mattered

    def stored(self) -> Arrays:
        return {} if self.mattered is None else {"mattered": self.mattered}

    def metric(self, reading: Reading) -> Metric:
        candidate = reading.candidate
        if reading.visits is None:
            return self._from_rows(reading, reading.sketch, _PRIOR_STEPS)
        if isinstance(candidate, MarkovChain):
            return self._of_chain(reading, candidate, reading.visits)
        if isinstance(candidate, Tabular | Controller):
            shares = (reading.visits + _PRIOR_VISITS) / reading.steps
            return Metric(np.zeros((0, len(shares))), shares, limits=_LOGIT_STEP)
        return self._from_rows(reading, self._table_rows(candidate, reading.visits, reading.steps), 0.1)

    def _from_rows(self, reading: Reading, rows: Floats, prior: float) -> Metric:
        theta, own = theta_of(reading.candidate), np.einsum("rk,rk->k", rows, rows)
        damping = _DAMPING
        if getattr(reading.candidate, "hidden", ()):  # a weight that matters little now may soon matter
            own, damping = np.full(len(own), own.mean()), _NETWORK_DAMPING
        self.mattered = own if self.mattered is None else np.maximum(_FADING * self.mattered, own)
        mattered = np.where(self.mattered > 0, self.mattered, 1.0)
        held_out = None
        if len(rows) < 4 * len(theta) and (reading.visits is None or len(rows) < len(reading.visits)):
            held_out, rows = 2 * rows[::4], np.delete(rows, np.s_[::4], axis=0) * math.sqrt(4 / 3)
            damping = max(damping, 0.02 * len(theta) / len(rows))
        sizes = max(2.0, 0.5 * math.sqrt(mattered @ np.square(theta))) / np.sqrt(mattered)
        diagonal = damping * own + mattered * prior / reading.steps
        if isinstance(reading.candidate, Network):
            diagonal[len(theta) - len(reading.candidate.log_scales) :] += _SCALE_PRIOR / reading.steps
        return Metric(rows, diagonal, held_out, sizes=sizes)

    def _table_rows(self, policy: Policy, visits: Floats, steps: int) -> Floats:
        (table,) = policy.tables
        prior = min(_PRIOR_VISITS, 0.1 * steps / table.size)
        counts = (visits.reshape(table.shape) + prior) * (table > 0)
        weights = self._signs(table.size, policy.n_parameters).reshape(-1, *table.shape) * np.sqrt(
            counts / steps
        )
        weights -= weights.sum(axis=2, keepdims=True) * (counts / counts.sum(axis=1, keepdims=True))
        return policy.pull_back_logits(weights.reshape(len(weights), -1))

    def _of_chain(self, reading: Reading, chain: MarkovChain, visits: Floats) -> Metric:
        """Parameters that act on rewards alone have no information, so a relative change counts too."""
        theta, sources = theta_of(chain), entry_rows(chain.transition_rows)
        expected = np.bincount(sources, visits)[sources] * chain.transition_rows.data / reading.steps
        weights = self._signs(len(visits), len(theta)) * np.sqrt(expected)
        rows = chain.pull_back(weights, np.zeros(weights.shape))
        first = np.where(theta == 0, 1.0, np.abs(theta)) if self.mattered is None else self.mattered
        self.mattered = np.maximum(first, np.abs(theta))
        return Metric(rows, 0.01 / np.square(self.mattered), sizes=_CHAIN_STEP * self.mattered)

    def _signs(self, cells: int, parameters: int) -> Floats:
        """Rows whose outer products add up to the identity, at least on average."""
        count = max(8, min(32 * parameters, _MOST_ROWS, _MOST_ENTRIES // max(cells, parameters)))
        if cells <= count:
            return np.eye(cells)
        return (2.0 * self._rng.integers(2, size=(count, cells), dtype=np.int8) - 1) / math.sqrt(count)
