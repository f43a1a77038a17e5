"""What a stretch of steps tells an optimiser."""

from dataclasses import dataclass

from ...arguments import Floats
from ..candidates import Candidate

#: Cycles of this many steps are episodes.
_EPISODE = 4


@dataclass(frozen=True)
class Outcome:
    """What a stretch of steps earned.

    Attributes:
        reward, stderr: NaN if no time passed.
        best, cycles, at_best: the most that a step or an episode earned; how many there were, and earned it.
    """

    steps: int
    reward: float
    stderr: float
    best: float
    cycles: int
    at_best: int

    @property
    def is_episodic(self) -> bool:
        return self.steps >= _EPISODE * self.cycles

    @property
    def is_dense(self) -> bool:
        """Whether the steps pay costs or rewards all along, as a queue's do, and not only now and then."""
        return 2 * self.at_best < self.cycles and not self.is_episodic


@dataclass(frozen=True)
class Reading(Outcome):
    """What the steps say about one candidate.

    Attributes:
        gradients: (batches, horizons, K), whose sum over the batches is the gradient up to a factor.
        is_flat: whether there was no difference in rewards to learn from.
        is_short: whether the chains were held to short paths, whose reward says little of the long run.
        memory: the steps that the system remembers, where that was measured; else 0.
        visits: to each cell, if steps have cells.
        sketch: otherwise, rows whose outer products add up to the Fisher information of a step.
    """

    candidate: Candidate
    gradients: Floats
    is_flat: bool
    is_short: bool
    memory: float
    visits: Floats | None
    sketch: Floats
