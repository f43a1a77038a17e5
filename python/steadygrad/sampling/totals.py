"""What the engine weighs, and the totals that come back, batch by batch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import engine
from ..arguments import Floats
from .scoring import Scoring


@dataclass(frozen=True)
class Totals:
    """Sums over B batches of steps.

    Attributes:
        weighed: (B, betas, K), score times discounted reward.
        timed: the same for discounted durations, where they were weighed.
        sizes: (3, B): the steps, their duration, and their reward in excess of `baseline` per duration.
        visits: to each cell, over all batches.
    """

    weighed: Floats
    timed: Floats | None
    sizes: Floats
    baseline: float
    visits: Floats | None

    @property
    def steps(self) -> float:
        return float(self.sizes[0].sum())

    @property
    def durations(self) -> Floats:
        return self.sizes[1]

    @property
    def episode_length(self) -> float:
        """The mean steps to an ending, where durations count endings; otherwise 0."""
        endings = self.durations
        if (endings != np.rint(endings)).any() or endings.sum() >= self.steps:
            return 0.0
        return self.steps / max(1.0, float(endings.sum()))

    def average_reward(self) -> tuple[float, float]:
        """With its standard error."""
        excess, stderr, _ = engine.average_excess(self.sizes[2], self.durations)
        return self.baseline + float(excess[0]), float(stderr[0])

    def gradients(self) -> Floats:
        """Each batch's contribution, (B, betas, K). Their sum over the total duration is the gradient."""
        if self.timed is None:
            return self.weighed
        weighed, timed = (part.reshape(len(part), -1) for part in (self.weighed, self.timed))
        return engine.take_off_average(weighed, timed, self.sizes[2], self.durations).reshape(
            self.weighed.shape
        )

    def blank(self, batches: int) -> Totals:
        """Zeros of the same kind, for that many batches."""
        shape = (batches, *self.weighed.shape[1:])
        timed = None if self.timed is None else np.zeros(shape)
        visits = None if self.visits is None else np.zeros(self.visits.shape)
        return Totals(np.zeros(shape), timed, np.zeros((3, batches)), self.baseline, visits)

    def add(self, other: Totals, slots: Iterable[int]) -> None:
        """Add each batch of `other` to the batch at its slot, in place."""
        for batch, slot in enumerate(slots):
            self.weighed[slot] += other.weighed[batch]
            self.sizes[:, slot] += other.sizes[:, batch]
            if self.timed is not None and other.timed is not None:
                self.timed[slot] += other.timed[batch]
        if self.visits is not None and other.visits is not None:
            self.visits[:] += other.visits


@dataclass(frozen=True)
class Channels:
    """The sums that the engine keeps side by side: a reward channel for each beta, and their companions."""

    scoring: Scoring
    betas: tuple[float, ...]
    durations: bool = False
    #: What the betas discount.
    signal: str = "REWARD"

    def weighing(self, **settings: Any) -> Any:
        """For the engine. `settings` are the other fields of its `Weighing`."""
        signals = [getattr(engine.Signal, self.signal), engine.Signal.DURATION][: 1 + self.durations]
        channels = [(signal, beta) for beta in self.betas for signal in signals]
        weighing = engine.Weighing(channels + [(engine.Signal.VISIT, 0.0)] * self.scoring.has_cells)
        weighing.cells_alike = self.scoring.cells_alike
        for name, value in settings.items():
            setattr(weighing, name, value)
        return weighing

    def totals(self, sums: Floats, sizes: Floats, baseline: float) -> Totals:
        """From the engine's sums, (B, channels, cells)."""
        visits = sums[:, -1:] if self.scoring.has_cells else None
        end, stride = len(self.betas) * (1 + self.durations), 1 + self.durations
        weighed = self.scoring.pull_back(sums[:, 0:end:stride], visits)
        timed = self.scoring.pull_back(sums[:, 1:end:2], visits) if self.durations else None
        return Totals(weighed, timed, sizes, baseline, None if visits is None else visits.sum(axis=(0, 1)))
