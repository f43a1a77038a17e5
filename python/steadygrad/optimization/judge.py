"""The last word on a run: what its answer really earns, and whether that beats the start."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass

from ..errors import ConvergenceError, ModelError
from ..models.base import Model
from ..models.finite import FiniteModel
from ..solving.steady import SteadyState
from .candidates import Candidate, pair
from .fresh import fresh_reward, says_unstable
from .run import Run

#: Exact answers are affordable up to this many transitions, where a solve takes about a second,
_MOST_ENTRIES = 3_000_000
#: and, above the few that are always quick, up to this many for each second of the budget.
_FEW_ENTRIES, _ENTRIES_A_SECOND = 200_000, 100_000
#: The part of the budget that is kept for fresh runs.
_SHARE = 0.1
#: The most fresh runs, and their least and usual lengths.
_RUNS, _FEWEST_STEPS, _USUAL_STEPS = 4, 100, 10**5
#: A lead of this many standard errors did not come from the choosing.
_CLEAR = 4


@dataclass(frozen=True)
class Verdict:
    """A candidate's average reward. `stderr` is None where that is exact."""

    candidate: Candidate
    reward: float
    stderr: float | None = None


def affordable(model: Model, seconds: float | None) -> bool:
    """Whether a run can rest on exact solves. It goes by size alone, so that runs repeat."""
    if not isinstance(model, FiniteModel):
        return False
    most = _MOST_ENTRIES if seconds is None else min(_MOST_ENTRIES, _ENTRIES_A_SECOND * seconds)
    return model.transition_rows.nnz <= max(most, _FEW_ENTRIES)


class Judge:
    """Made before the method runs. It takes what it will need out of the run's budget."""

    def __init__(self, run: Run, start: Candidate, exactly: bool) -> None:
        self._run, self._start = run, start
        self._to_beat: Verdict | None = None
        began = time.perf_counter()
        if exactly:
            with suppress(ConvergenceError):
                known = map(self._solved, dict.fromkeys([run.candidate, start]))
                self._to_beat = max(known, key=lambda verdict: verdict.reward)
        self.solve_seconds = time.perf_counter() - began
        self._steps, self._deadline = run.steps, run.deadline
        self._kept_steps = self._kept_seconds = math.inf

    @property
    def solves(self) -> bool:
        """Whether the start could be solved exactly."""
        return self._to_beat is not None

    def reserve(self) -> None:
        """Once the budget is settled: shorten it by the time and the steps of the verdict."""
        run = self._run
        self._steps, self._deadline = run.steps, run.deadline
        if self._to_beat is not None:
            run.deadline -= 2.5 * self.solve_seconds + 0.02 * min(run.seconds_left, 10)
            if self._to_beat.candidate is not run.candidate or not run.snapshot.points:
                run.record(self._to_beat.candidate, self._to_beat.reward)
            return
        if run.deadline < math.inf:
            self._kept_seconds = _SHARE * run.seconds_left
            run.deadline -= self._kept_seconds
        if run.steps < math.inf:
            self._kept_steps = min(max(int(_SHARE * run.steps), _RUNS * _FEWEST_STEPS), run.steps)
            run.steps -= self._kept_steps

    def verdict(self) -> Verdict:
        """The better of the answer and the start, with a reward that played no part in the choice."""
        answer = self._run.candidate
        if self._to_beat is not None:
            with suppress(ConvergenceError):
                # The last step may have been a stumble.
                ends = dict.fromkeys([answer, self._run.peak or answer])
                return max([*map(self._solved, ends), self._to_beat], key=lambda verdict: verdict.reward)
        now = time.perf_counter()
        self._rate = self._run.steps_taken / (now - self._run.began)
        # A search that stopped early does not leave the rest of its budget to these runs.
        self._steps = min(self._steps, self._run.steps_taken + self._kept_steps)
        self._deadline = min(self._deadline, now + self._kept_seconds)
        if answer is self._start:
            return self._sampled(answer)
        # The same random numbers for both, so that luck does not throw a modest gain away.
        trial = self._length(1 / _RUNS), self._run.fresh_seed()
        old, new = self._tried(self._start, *trial), self._tried(answer, *trial)
        slipped = new.reward < old.reward or new.reward == -math.inf
        if slipped and (peak := self._run.peak) is not None:
            new = self._tried(peak, *trial)
        if new.reward - old.reward > _CLEAR * math.hypot(new.stderr or 0, old.stderr or 0):
            return new
        return self._sampled(new.candidate if new.reward >= old.reward else self._start)

    def _solved(self, candidate: Candidate) -> Verdict:
        if self._run.solved is not None and self._run.solved[0] is candidate:
            return Verdict(*self._run.solved)
        return Verdict(candidate, SteadyState(*pair(self._run.model, candidate)).average_reward)

    def _tried(self, candidate: Candidate, steps: int, seed: int) -> Verdict:
        """A system that blows up earns less than any that does not."""
        try:
            return Verdict(candidate, *fresh_reward(self._run, candidate, steps, seed))
        except ModelError as error:
            if not says_unstable(error):
                raise
            return Verdict(candidate, -math.inf, 0.0)

    def _sampled(self, candidate: Candidate) -> Verdict:
        run = self._run
        try:
            return Verdict(candidate, *fresh_reward(run, candidate, self._length(1), run.fresh_seed()))
        except ModelError as error:
            if not says_unstable(error):
                raise
            raise ModelError(
                f"No stable policy was found in {run.steps_in_all:,} steps. Start from one that is nearer "
                f"to stable, or give a larger budget. In the last run: {error}"
            ) from None

    def _length(self, share: float) -> int:
        """Of a fresh run: this share of what is left, and shorter than the search."""
        run, now = self._run, time.perf_counter()
        steps = min(self._steps - run.steps_taken, max(run.steps_taken / 4, _USUAL_STEPS))
        if self._deadline < math.inf:  # a search's steps cost at least as much as these
            steps = min(steps, (self._deadline - now) * self._rate)
        fewest = max(1, int(min(_FEWEST_STEPS, self._steps - run.steps_taken)))
        return max(int(share * steps), fewest)
