"""A run: groups of chains, advanced in rounds, whose batches are added up in a fixed order."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core import engine
from ..arguments import Floats
from ..errors import ModelError
from .critic import Survey
from .simulated import SimulatedSystem
from .system import System
from .totals import Channels, Totals
from .workers import Job, Workers

#: Past this many sums, batches come back one at a time, to be pulled back before the next is made.
_LARGE_BATCH = 1 << 18
_MOST_BATCHES = 32


class NoTimeError(ModelError):
    """The steps of a run took no time, as when no episode ended. A longer run may do better."""

    @classmethod
    def of(cls, system: System) -> Self:
        return cls(f"No time passed in these steps, so they have no average. {system.no_time_remedy}")


@dataclass(frozen=True)
class Sample:
    """What a run leaves."""

    totals: Totals
    chains: int
    groups: list[Any]

    def spectrum(self) -> tuple[Floats, Floats]:
        """The energies by time scale and signal, and their counts."""
        energies, counts = zip(*(group.spectrum for group in self.groups), strict=True)
        return np.sum(energies, axis=0), np.sum(counts, axis=0)


@dataclass
class Runner:
    """Makes the runs of one call. Each gets random streams of its own."""

    workers: Workers
    seed: int
    on_progress: Callable[[int], None] = lambda steps: None
    #: None lets each run choose.
    chains: int | None = None
    #: On `time.perf_counter`. A run that has one goes on until then, whatever its length.
    deadline: float | None = None
    steps_taken: int = 0
    runs_made: int = 0

    def run(
        self, job: Job, channels: Channels, weighing: Any, steps: int, pilot: bool = False, **request: Any
    ) -> Sample:
        """Take `steps` steps. A `pilot` ignores the deadline. `request` goes to the engine's layout."""
        deadline = None if pilot else self.deadline
        if (self.chains or 1) > steps:
            raise ModelError(
                f"{self.chains} chains cannot share {steps} steps. Give more steps or fewer chains."
            )
        groups, length, slices = engine.lay_out(
            job.sampler,
            weighing,
            steps,
            open_ended=deadline is not None,
            chains=self.chains or 0,
            seed=self.seed,
            first_stream=self.runs_made << 32,
            fixed_lanes=job.system.fixed_lanes,
            **request,
        )
        self.runs_made += 1
        rounds = _Rounds(self, job, channels, weighing, groups, slices)
        if deadline is None:
            rounds.advance(length)
        else:
            rounds.advance_until(deadline, max(slices, length // 8))
        self.steps_taken += sum(group.steps for group in groups)
        assert rounds.totals is not None
        if not pilot and not rounds.totals.durations.sum() > 0:
            raise NoTimeError.of(job.system)
        return Sample(rounds.totals, sum(group.lanes for group in groups), groups)

    def survey(self, system: SimulatedSystem, length: int, lanes: int) -> Survey:
        """`length` steps of each lane, on the calling thread."""
        self.runs_made += 1
        self.steps_taken += length * lanes
        return system.survey(length, lanes, self.seed, (self.runs_made - 1) << 32, self.on_progress)


@dataclass
class _Rounds:
    runner: Runner
    job: Job
    channels: Channels
    weighing: Any
    groups: list[Any]
    slices: int
    totals: Totals | None = None

    def advance_until(self, deadline: float, length: int) -> None:
        """Each round takes at most about half of the time left, so the last ones are short."""
        began = time.perf_counter()
        while True:
            start = time.perf_counter()
            self.advance(length)
            now = time.perf_counter()
            if deadline - now <= 0.01 * (deadline - began):
                return
            aim = max((deadline - now) / 2, min(deadline - now, 0.05 * (deadline - began)))
            length = max(self.slices, int(length * min(aim / (now - start), 16)))

    def advance(self, length: int) -> None:
        """Weigh `length` more steps of each lane."""
        if self.job.sampler.size * (1 + len(self.channels.betas)) <= _LARGE_BATCH:
            self._add(self._batches(length, self.slices), range(len(self.groups) * self.slices))
            return
        for index in range(self.slices):
            share = length // self.slices + (index < length % self.slices)
            for group, batch in enumerate(self._batches(share, 1)):
                self._add([batch], range(slot := group * self.slices + index, slot + 1))

    def _batches(self, length: int, slices: int) -> list[Any]:
        return self.runner.workers.advance(self.job, self.groups, length, slices, self.runner.on_progress)

    def _add(self, batches: list[Any], slots: range) -> None:
        baseline = batches[0].baseline if self.totals is None else self.totals.baseline
        sums, sizes = engine.unpack(batches, self.weighing, self.job.sampler.size, baseline)
        totals = self.channels.totals(sums, sizes, baseline)
        count = min(len(self.groups) * self.slices, _MOST_BATCHES)
        if self.totals is None and len(batches) == count:
            self.totals = totals
            return
        if self.totals is None:
            self.totals = totals.blank(count)
        self.totals.add(totals, (slot % count for slot in slots))
