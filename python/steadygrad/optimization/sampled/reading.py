"""What a stretch of steps tells an optimiser."""

from dataclasses import dataclass

from ...arguments import Floats
from ..candidates import Candidate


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


@dataclass(frozen=True)
class Reading(Outcome):
    """What the steps say about one candidate.

    Attributes:
        gradients: (batches, horizons, K), whose sum over the batches is the gradient up to a factor.
        is_flat: whether there was no difference in rewards to learn from.
        memory: the steps that the system remembers, where that was measured; else 0.
        visits: to each cell, if steps have cells.
        sketch: otherwise, rows whose outer products add up to the Fisher information of a step.
    """

    candidate: Candidate
    gradients: Floats
    is_flat: bool
    memory: float
    visits: Floats | None
    sketch: Floats
