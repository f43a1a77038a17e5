"""Rounds on an executor, as short shifts: little is lost with a worker, and Ctrl-C leaves none busy."""

import pickle
import warnings
from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from ...errors import ModelError
from ..workers import Job, usable_cores
from .crews import Crew, crew_for
from .shifts import Leg, NeedsModel

SHIFT_SECONDS = 0.5
#: A round with groups for many workers has longer shifts, so that the caller gets no more answers than this.
_ANSWERS_PER_SECOND = 100


class Cluster:
    """The workers of a `concurrent.futures.Executor` or a `dask.distributed.Client`."""

    def __init__(self, executor: Any) -> None:
        self.crew: Crew | None = crew_for(executor)

    def advance(
        self, job: Job, groups: list[Any], steps: int, slices: int, on_progress: Callable[[int], None]
    ) -> list[Any]:
        if job.system.fixed_lanes:
            raise ModelError(
                "This environment holds its own state, so an executor cannot run it. Pass none; to use "
                "several processes, pass sg.from_gymnasium an AsyncVectorEnv."
            )
        shares = [steps // slices + (index < steps % slices) for index in range(slices)]
        round_ = _Round(job, groups, shares, on_progress)
        if self.crew is not None:
            try:
                round_.finish(self.crew)
            except BrokenExecutor as error:
                self.crew = None
                message = f"The executor broke, so the run goes on in this process: {error}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        if self.crew is None:
            with ThreadPoolExecutor(usable_cores()) as threads:
                round_.finish(Crew(threads))
        return [batch for batches in round_.batches for batch in batches]


class _Round:
    def __init__(
        self, job: Job, groups: list[Any], shares: list[int], on_progress: Callable[[int], None]
    ) -> None:
        self.job, self.groups, self.shares, self.on_progress = job, groups, shares, on_progress
        self.batches: list[list[Any]] = [[] for _ in groups]
        self.reported = [group.steps for group in groups]

    def finish(self, crew: Crew) -> None:
        """Hand out shifts until every group has all its batches."""
        waiting = deque(index for index in range(len(self.groups)) if self._unfinished(index))
        running: dict[Any, list[int]] = {}
        done: SimpleQueue[Any] = SimpleQueue()

        def submit(indices: list[int], request: NeedsModel | None = None) -> None:
            legs = [Leg(i, self.groups[i], self.shares[len(self.batches[i]) :]) for i in indices]
            seconds = max(SHIFT_SECONDS, len(running) / _ANSWERS_PER_SECOND)
            future = crew.submit(self.job, legs, seconds, request)
            running[future] = indices
            future.add_done_callback(done.put)

        try:
            while waiting or running:
                size = crew.size()
                while waiting and len(running) < size:
                    # Shifts shrink as the round ends, so that the workers finish together.
                    submit([waiting.popleft() for _ in range(-(-len(waiting) // size))])
                with suppress(Empty):
                    future = done.get(timeout=0.2)
                    answer, indices = future.result(), running.pop(future)
                    if isinstance(answer, NeedsModel):
                        submit(indices, answer)
                    else:
                        self._take(pickle.loads(answer) if isinstance(answer, bytes) else answer)
                        waiting.extend(filter(self._unfinished, indices))
        finally:
            for future in running:
                future.cancel()

    def _unfinished(self, index: int) -> bool:
        return len(self.batches[index]) < len(self.shares)

    def _take(self, legs: list[Leg]) -> None:
        steps = sum(leg.group.steps - self.reported[leg.index] for leg in legs)
        for leg in legs:
            self.groups[leg.index], self.reported[leg.index] = leg.group, leg.group.steps
            self.batches[leg.index] += leg.batches
        self.on_progress(steps)
