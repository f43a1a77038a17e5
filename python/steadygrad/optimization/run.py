"""The frame that every method works in: budget, clock, history and checkpoints."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..models.base import Model
from ..policies.archive import Arrays, PathLike
from . import checkpoint
from .candidates import Bounds, Candidate
from .checkpoint import Snapshot

CONVERGED, OUT_OF_STEPS, OUT_OF_TIME = "converged", "out of steps", "out of time"
FLAT, HALTED = "every policy earns the same", "stopped by the callback"

_CHECKPOINT_SECONDS = 2.0
_MOST_POINTS = 2000


class Stop(Exception):
    """Ends a method from any depth. Its text is the reason."""


@dataclass
class Run:
    """A method is a function from a `Run` to its reason for stopping, which it may also raise as `Stop`.

    It goes on from `candidate` and `state`, calls `spend` for its work and `check` before more, and calls
    `record` as it moves. Its answer is the last candidate that it recorded.

    Attributes:
        bounds: the lowest and the highest theta.
        steps, deadline: the method's share of this call's budget; infinite where there is no limit.
        open_ended: whether the caller gave no budget.
        callback: sees each recorded candidate and its reward, until it returns True and so halts the run.
        steps_taken: in this call.
        peak: the candidate that seemed best along the way, where the method keeps one.
        rng: seeded by the caller's seed and by how far a resumed run had come.
        solved: the latest candidate that was recorded with its exact reward, and that reward.
    """

    model: Model
    snapshot: Snapshot
    bounds: Bounds
    seed: int
    began: float
    steps: float = math.inf
    deadline: float = math.inf
    open_ended: bool = False
    threads: int | None = None
    executor: Any = None
    path: PathLike | None = None
    on_progress: Callable[[int], None] = lambda steps: None
    callback: Callable[[Any, float], object] | None = None
    steps_taken: int = 0
    solved: tuple[Candidate, float] | None = None
    peak: Candidate | None = None
    rng: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self._earlier_steps, self._earlier_seconds = (self.snapshot.points or [(0, 0, 0, 0)])[-1][:2]
        self.rng = np.random.default_rng([self.seed, int(self._earlier_steps)])
        self._saved, self._halted = self.began, False

    @property
    def candidate(self) -> Candidate:
        """The latest policy or chain."""
        return self.snapshot.candidate

    @property
    def state(self) -> Arrays:
        """What the method recorded with `candidate`; empty at a fresh start."""
        return self.snapshot.state

    @property
    def steps_left(self) -> float:
        return self.steps - self.steps_taken

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.perf_counter()

    @property
    def steps_in_all(self) -> int:
        """With those of the calls that this one resumes."""
        return int(self._earlier_steps) + self.steps_taken

    def fresh_seed(self) -> int:
        """The next of a reproducible series of seeds."""
        return int(self.rng.integers(2**63))

    def check(self, steps: int = 1, seconds: float = 0.0) -> None:
        """Raise `Stop` unless the budget has room for this much more."""
        if self._halted:
            raise Stop(HALTED)
        if self.steps_left < steps:
            raise Stop(OUT_OF_STEPS)
        if self.seconds_left <= seconds:
            raise Stop(OUT_OF_TIME)

    def spend(self, steps: int) -> None:
        """Count work that was done."""
        self.steps_taken += steps
        self.on_progress(steps)
        self._save_if_due()

    def record(
        self, candidate: Candidate, reward: float, stderr: float | None = None, state: Arrays | None = None
    ) -> None:
        """Make `candidate` the answer so far, and add a point to the history.

        Args:
            stderr: None only if `reward` is the exact value of `candidate`; NaN if it is not known.
            state: replaces the earlier state. Its arrays must not be changed afterwards.
        """
        points = self.snapshot.points
        if len(points) >= _MOST_POINTS:
            points = points[::2]
        seconds = self._earlier_seconds + time.perf_counter() - self.began
        point = (self.steps_in_all, seconds, reward, 0.0 if stderr is None else stderr)
        state = self.state if state is None else state
        self.snapshot = replace(self.snapshot, candidate=candidate, state=state, points=[*points, point])
        if stderr is None:
            self.solved = candidate, reward
        if self.callback is not None and not self._halted:
            self._halted = bool(self.callback(candidate, reward))
        self._save_if_due()

    def keep(self, state: Arrays) -> None:
        """Replace the state alone."""
        self.snapshot = replace(self.snapshot, state=state)

    def save(self) -> None:
        """Write the checkpoint now, if there is one."""
        if self.path is not None:
            checkpoint.write(self.path, self.model, self.snapshot)
        self._saved = time.perf_counter()

    def _save_if_due(self) -> None:
        if time.perf_counter() - self._saved >= _CHECKPOINT_SECONDS:
            self.save()
