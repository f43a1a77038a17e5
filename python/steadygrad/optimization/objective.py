"""The exact average reward as a function to climb."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arguments import Floats
from ..errors import ConvergenceError
from ..solving import weights
from ..solving.steady import SteadyState
from .candidates import Candidate, pair, theta_of
from .run import Run

#: A gain counts if it is this share of all the gain so far.
TOLERANCE = 1e-9
#: What a trial point can raise, in a solve or in the user's function, when it has gone too far.
TOO_FAR = (ArithmeticError, ValueError, ConvergenceError)


@dataclass(frozen=True)
class Trial:
    """A solved candidate. `gain` is over the start, and keeps its digits whatever is added to the rewards."""

    candidate: Candidate
    steady: SteadyState
    gain: float

    @property
    def theta(self) -> Floats:
        return theta_of(self.candidate)

    @cached_property
    def gradient(self) -> Floats:
        return weights.gradient(self.steady)


def gains(new: Trial, old: Trial, tolerance: float = TOLERANCE) -> bool:
    """Whether `new` is better by enough to go on."""
    return new.gain - old.gain > tolerance * abs(new.gain)


class Objective:
    """Solves candidates within the run's budget, a step each, and records the best."""

    #: A new best must lead by this share of its gain.
    margin = 0.0

    def __init__(self, run: Run) -> None:
        self.run, self._seconds = run, 0.0
        run.check()
        steady = SteadyState(*pair(run.model, run.candidate))
        run.spend(1)
        self._shift, self._rest = steady.shift, _rest(steady)
        self.best = Trial(run.candidate, steady, 0.0)
        self.first_theta = self.best.theta

    def solve(self, candidate: Candidate) -> Trial:
        """Without recording it."""
        self.run.check(seconds=2 * self._seconds)
        self.run.spend(1)
        began = time.perf_counter()
        steady = SteadyState(*pair(self.run.model, candidate))
        self._seconds = time.perf_counter() - began
        return Trial(candidate, steady, (steady.shift - self._shift) + (_rest(steady) - self._rest))

    def accept(self, trial: Trial) -> None:
        """Make `trial` the run's answer."""
        self.best = trial
        self.run.record(trial.candidate, trial.steady.average_reward)

    def moved(self, candidate: Candidate, theta: Floats, *, record: bool = True) -> Trial | None:
        """`candidate` at `theta`, within the bounds; None if it or its gradient cannot be solved there."""
        try:
            with np.errstate(all="ignore"):
                trial = self.solve(candidate.with_theta(np.clip(theta, *self.run.bounds)))
                if not (np.isfinite(trial.gain) and np.isfinite(trial.gradient).all()):
                    return None
        except TOO_FAR:
            return None
        if record and trial.gain - self.best.gain > self.margin * abs(trial.gain):
            self.accept(trial)
        return trial


def _rest(steady: SteadyState) -> float:
    return float(np.vdot(steady.step_rewards, steady.row_mass))
