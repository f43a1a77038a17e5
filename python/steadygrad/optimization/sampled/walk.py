"""Chains that carry on while theta changes under them, so that they warm up only once."""

import math
import time
from contextlib import suppress
from typing import Any

import numpy as np

from ..._core import engine
from ...arguments import Floats
from ...errors import ModelError
from ...models.simulated import SimulatedModel
from ...sampling.joining import system_for
from ...sampling.memory import memory_of
from ...sampling.parallel import workers_for
from ...sampling.runs import Sample
from ...sampling.totals import Channels, Totals
from ...sampling.workers import Job
from ..candidates import Candidate, pair
from ..fresh import says_unstable
from ..run import OUT_OF_TIME, Run, Stop
from .coach import coach_for
from .drift import Drift, explodes
from .leash import Leash
from .reading import Reading

#: A seed, the groups to go on from, and the average reward.
type Mark = tuple[int, list[Any], float | None]

_BATCHES = 8
#: A step budget is shared among few enough lanes for each to take this many.
_LANE_STEPS = 1 << 14
#: Few lanes make short batches that still see far ahead. More are quicker, once batches are long.
_FIRST_LANES = 16
#: A further group is worth a thread once each has this many steps, and its lanes this many horizons.
_GROUP_STEPS, _GROUP_HORIZONS = 1 << 15, 8
_FEW_GROUPS, _MOST_GROUPS = 4, 256
_WARM_UP = 16
#: Of the numbers in all the batches' sums, and in a sketch.
_MOST_SUMS, _MOST_SKETCHED = 1 << 23, 1 << 20
_FEWEST_ROWS, _MOST_ROWS = 64, 512
_NEGLIGIBLE = 0.01
#: The system's memory is measured once in this many readings, when they are long enough to repay it.
_MEMORY_GAP, _MEMORY_STEPS = 4, 1 << 14
#: A critic that has not come by this step may never come.
_CRITIC_STEPS = 1 << 20
#: A critic may move a reading's reward by this share of its distance from the best.
_CRITIC_SHIFT = 0.1


class Diverged(ModelError):
    """The chains ran away, and will start again."""


class Walk:
    """Takes readings within a run's budget."""

    def __init__(self, run: Run, start: Candidate, with_critic: bool) -> None:
        self._run, self._workers = run, workers_for(run.threads, run.executor)
        self._candidate, self._system = start, system_for(*pair(run.model, start))
        self._coach = coach_for(run.model) if with_critic else None
        self.lanes = self._system.fixed_lanes or _power_of_2(min(run.steps_left / _LANE_STEPS, _FIRST_LANES))
        self._groups: list[Any] = []
        self._average: float | None = None
        self._rate, self._readings = math.inf, 0
        self.leash, self._drift, self._is_dense = Leash(), Drift(), False
        with suppress(Diverged):
            self.read(start, _WARM_UP * self.lanes, (1.0,))

    def join(self, candidate: Candidate) -> None:
        """Raises `ModelError` if `candidate` cannot be sampled."""
        if candidate is not self._candidate:
            self._system, self._candidate = system_for(*pair(self._run.model, candidate)), candidate

    def restart(self) -> None:
        """Give up the chains, so that the next reading starts new ones."""
        self._groups, self._average = [], None

    def mark(self) -> Mark:
        """Readings from one mark start at the same place, with the same random numbers."""
        return self._run.fresh_seed(), self._groups, self._average

    def affordable(self) -> float:
        """The steps that the budget still has room for."""
        return min(self._run.steps_left, self._rate * max(self._run.seconds_left, 1e-9))

    def read(
        self, candidate: Candidate, steps: float, horizons: tuple[float, ...], mark: Mark | None = None
    ) -> Reading:
        """About `steps` steps, weighed at beta = 1 - 1 / horizon for each of the rising `horizons`."""
        run, began = self._run, time.perf_counter()
        run.check(_BATCHES * self.lanes)
        self.join(candidate)
        horizons = self.leash.fitted(horizons)
        system = self._coach.coached(self._system) if self._coach else self._system
        job = Job(system, "steady_sampler", int(horizons[-1]))
        steps = min(steps, run.steps_left, self._rate * max(run.seconds_left, 1e-9) / 2)
        wide = job.sampler.best_lanes
        if not (mark or system.fixed_lanes) and self.lanes < wide <= steps / (_GROUP_HORIZONS * horizons[-1]):
            self.lanes, self._groups = wide, []
        count = self._group_count(steps, horizons[-1], job.sampler.size)
        length = max(_BATCHES, int(min(steps / (count * self.lanes), self.leash.length)))
        steps, self._readings = length * count * self.lanes, self._readings + 1
        channels = Channels(system.scoring, tuple(1 - 1 / horizon for horizon in horizons), system.durations)
        # With a critic, what matters is the memory of its errors, which the spectrum overstates.
        unaided = system is self._system and (not self._coach or run.steps_taken >= _CRITIC_STEPS)
        listens = unaided and self._readings % _MEMORY_GAP == 0 and steps >= _MEMORY_STEPS
        weighing = channels.weighing(negligible=_NEGLIGIBLE, spectrum=listens)
        groups = self._groups_for(job, weighing, count, length, mark or self.mark())
        batches = self._advance(job, groups, length)
        baseline = batches[0].baseline
        sums, sizes = engine.unpack(batches, weighing, job.sampler.size, baseline)
        totals = channels.totals(sums, sizes, baseline)
        memory = memory_of(*Sample(totals, 0, groups).spectrum()) if listens else 0.0
        *testimony, diaries = zip(*(group.testimony() for group in groups), strict=True)
        reading = self._reading(totals, job.sampler.size, memory, *testimony)
        self._is_dense = reading.is_dense
        if length > _BATCHES and reading.is_dense and isinstance(run.model, SimulatedModel):
            self._refuse_runaway(reading, _halves(totals, count), length, system is not self._system)
        if self._coach and diaries[0].size:
            self._coach.learn([diary for diary in diaries if diary.size], self.lanes, run.steps_taken)
        self._groups = [] if self.leash.is_on else groups
        self.leash.slacken()
        self._rate = steps / (time.perf_counter() - began)
        return reading

    def _groups_for(self, job: Job, weighing: Any, count: int, length: int, mark: Mark) -> list[Any]:
        (seed, earlier, average), lanes = mark, self.lanes
        rows = 0 if job.system.scoring.has_cells else min(-(-_sketch_rows(job.sampler.size) // count), length)
        # The critic needs long paths more than many, so the first groups keep all of its steps.
        wanted = 0
        if self._coach and not self.leash.is_on:
            wanted = self._coach.wanted(self._run.steps_taken, self._is_dense) // lanes
        times = min(wanted, length)
        return [
            engine.witnessed_group(
                job.sampler,
                weighing,
                seed,
                k,
                lanes,
                length,
                rows,
                times if (k + 1) * times <= wanted else 0,
                average,
                earlier[k % len(earlier)] if earlier else None,
            )
            for k in range(count)
        ]

    def _advance(self, job: Job, groups: list[Any], length: int) -> list[Any]:
        try:
            return self._workers.advance(job, groups, length, max(2, _BATCHES // len(groups)), self._spend)
        except ModelError as error:
            if not says_unstable(error):
                raise
            self._rein_in(length)
            self._run.spend(sum(group.steps for group in groups))
            raise Diverged(str(error)) from None

    def _refuse_runaway(self, reading: Reading, halves: Floats, length: int, coached: bool) -> None:
        """A critic's residuals are too erratic to show an explosion by themselves."""
        exploded, drifts = explodes(reading.best, halves), self._drift.is_seen_in(reading)
        if drifts or (exploded and not coached):
            self.restart()
            if exploded or self.leash.is_on:
                self._rein_in(length)
            raise Diverged("The rewards fall without bound: the system is unstable under this policy.")

    def _rein_in(self, length: int) -> None:
        """The critic has seen states that will not come again, so it starts afresh too."""
        self.restart()
        self.leash.tighten(length)
        self._coach = self._coach and coach_for(self._run.model)

    def _reading(self, totals: Totals, size: int, memory: float, *testimony: Any) -> Reading:
        bests, cycles, at_bests, paid, sketches, sketched = testimony
        best, steps, cycles = max(bests), int(totals.steps), sum(cycles)
        at_best = sum(count for count, own in zip(at_bests, bests, strict=True) if own == best)
        reward = stderr = math.nan
        if cycles:
            reward, stderr = totals.average_reward()
            self._average = reward
            # Residuals average to the reward only once the chains have settled.
            earned = sum(paid) / totals.durations.sum()
            if abs(earned - reward) > _CRITIC_SHIFT * abs(best - earned) > 0:
                reward, stderr = earned, math.hypot(stderr, earned - reward)
        gradients = (totals.gradients() if cycles else totals.weighed) / steps
        return Reading(
            steps,
            reward,
            stderr,
            best,
            cycles,
            at_best,
            self._candidate,
            gradients.reshape(-1, _BATCHES, *gradients.shape[1:]).sum(axis=0),
            at_best == cycles and getattr(self._candidate, "reward_jacobian", None) is None,
            self.leash.is_on,
            memory,
            totals.visits,
            np.concatenate(sketches).reshape(-1, size) / math.sqrt(max(sum(sketched), 1)),
        )

    def _group_count(self, steps: float, horizon: float, size: int) -> int:
        """A power of 2. Past a few, each group must be worth sending to another machine."""
        if self._system.fixed_lanes:
            return 1
        if self.leash.is_on:  # chains that must stay short have to be many
            return _power_of_2(min(steps / (self.leash.length * self.lanes), 4 * _FEW_GROUPS))
        worthwhile = steps / max(_GROUP_STEPS, _GROUP_HORIZONS * horizon * self.lanes)
        count = min(worthwhile, max(_FEW_GROUPS, worthwhile / 8), _MOST_GROUPS, _MOST_SUMS / (8 * size))
        return _power_of_2(count)

    def _spend(self, steps: int) -> None:
        self._run.spend(steps)
        if self._run.seconds_left <= 0:
            raise Stop(OUT_OF_TIME)


def _halves(totals: Totals, groups: int) -> Floats:
    """The average reward over the first half of the paths, and over the second."""
    _, durations, excess = totals.sizes.reshape(3, groups, 2, -1).sum(axis=(1, 3))
    return totals.baseline + excess / np.where(durations > 0, durations, np.nan)


def _power_of_2(most: float) -> int:
    return 1 << (max(1, int(most)).bit_length() - 1)


def _sketch_rows(size: int) -> int:
    return max(8, min(max(_FEWEST_ROWS, 6 * size), _MOST_ROWS, _MOST_SKETCHED // size))
