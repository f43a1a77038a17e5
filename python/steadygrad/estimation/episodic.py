"""The true gradient of the return per episode, where each episode starts afresh.

Nothing after an ending depends on the actions before it. So a step's weight is its own episode's return, less
a forecast of that, with no beta and no bias; and whole episodes make independent batches.
"""

import time
from dataclasses import replace

import numpy as np

from .._core import engine
from ..arguments import Floats
from ..sampling.episodes import Episodes
from ..sampling.runs import NoTimeError, Runner
from ..sampling.scoring import FEWEST_DRAWS
from ..sampling.simulated import SimulatedSystem
from .baselines import surprises
from .result import Estimate, cut_short, of_true_gradient
from .unseen import mark_unknown

_BATCHES = 32
#: Of the numbers in a survey, and about how many each step needs beside its observations and actions.
_MOST_KEPT, _PER_STEP = 1 << 24, 12
#: A run with a deadline has up to this many rounds, each at least this many times the longest episode so far.
_TIMED_ROUNDS, _SHORTEST_ROUND = 16, 16
_TOO_FEW = (
    f"The run is too short for these episodes, so the error cannot be bounded. At least {_BATCHES} must "
    "end, and each chain needs twice the steps of the longest. Take more steps, or a smaller num_envs."
)
_ALIKE = (
    "Nearly every episode had the same return. Any others are too rare for this run, so the errors are "
    "unknown. Take more steps, or a policy that explores more."
)


class WholeEpisodes:
    """Makes estimates for one system. The longest episode of one run shapes the rounds of the next."""

    def __init__(self, system: SimulatedSystem) -> None:
        self._system, self._longest = system, 0

    def __call__(self, runner: Runner, steps: int) -> Estimate | None:
        """The estimate, or None if the episodes turn out too long to hold in memory."""
        system, lanes = self._system, self._system.fixed_lanes
        length, before = max(1, steps // lanes), runner.steps_taken
        rounds = self._rounds(length, timed=runner.deadline is not None)
        sums, fits = _Sums(system), True
        for index in range(rounds):
            began, share = time.perf_counter(), length // rounds + (index < length % rounds)
            episodes = Episodes(runner.survey(system, share, lanes), system.model.idles)
            self._longest = max(self._longest, episodes.longest)
            # Otherwise longer episodes, which could not end, may be common enough to matter.
            fits = fits and 2 * episodes.longest <= share
            if not fits and index + 1 < rounds:
                return None
            if episodes.returns.size:
                sums.add(episodes)
            now = time.perf_counter()
            if runner.deadline is not None and runner.deadline - now < (now - began) / 2:
                break
        if not sums.count:
            raise NoTimeError.of(system)
        result = replace(sums.estimate(runner.steps_taken - before), chains=lanes)
        if not fits or sums.count < _BATCHES:
            result = cut_short(result, note=_TOO_FEW)
        elif sums.unusual < FEWEST_DRAWS:
            result = cut_short(result, note=_ALIKE)
        return mark_unknown(result, system.scoring, sums.visits)

    def _rounds(self, length: int, timed: bool) -> int:
        """Enough for each to fit in memory, and for a clock to stop the run between two."""
        spaces = self._system.policy.spaces
        width = 2 * (spaces.observation_size or 1) + (spaces.action_size or 1) + _PER_STEP
        rounds = -(-length // max(1, _MOST_KEPT // (width * self._system.fixed_lanes)))
        if not (timed and self._longest):
            return rounds
        return max(rounds, min(_TIMED_ROUNDS, length // (_SHORTEST_ROUND * self._longest)))


class _Sums:
    """Over the episodes of each batch."""

    def __init__(self, system: SimulatedSystem) -> None:
        self._policy = system.policy
        #: The return, and then the gradient.
        self._totals = np.zeros((_BATCHES, 1 + system.policy.n_parameters))
        self._shares = np.zeros(_BATCHES)
        self._offset = 0.0
        self.visits: Floats | None = None
        #: The episodes, and those without the commonest return.
        self.count = self.unusual = 0

    def add(self, episodes: Episodes) -> None:
        returns, shares = episodes.returns, episodes.shares
        if not self.count:
            self._offset = float(returns[0])
        self.count += len(returns)
        rounding = 1e-9 * np.abs(returns).max()
        self.unusual += int(np.count_nonzero(np.abs(returns - np.median(returns)) > rounding))
        members = [np.arange(first, len(returns), _BATCHES) for first in range(min(_BATCHES, len(returns)))]
        batches = [episodes.steps(each) for each in members]
        weights = surprises(episodes, batches, self._policy.spaces.n_observations)
        for batch, (each, steps, weight) in enumerate(zip(members, batches, weights, strict=True)):
            gradient, visits = episodes.pull_back(self._policy, steps, weight * shares[steps.episodes])
            self._totals[batch] += np.append(shares[each] @ (returns[each] - self._offset), gradient)
            self._shares[batch] += shares[each].sum()
            self.visits = visits if self.visits is None or visits is None else self.visits + visits

    def estimate(self, steps: int) -> Estimate:
        means, errors, freedom = engine.combine(self._totals, self._shares)
        average, length = self._offset + float(means[0]), steps / self.count
        # There is no bias to allow for, but the returns are often too skewed for Student's t alone.
        return of_true_gradient(
            means[1:], errors[1:], average, float(errors[0]), freedom, "episodes", length, length
        )
