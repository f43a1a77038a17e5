"""Who advances the groups of a run. The result never depends on it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from .._core import engine
from ..models.simulated import SimulatedModel
from .system import System


@dataclass
class Job:
    """A sampler, and how to build it again elsewhere: `system`'s method `builder`, called with `size`."""

    system: System
    builder: str
    size: int
    sampler: Any = field(init=False)

    def __post_init__(self) -> None:
        self.sampler = getattr(self.system, self.builder)(self.size)

    def __reduce__(self) -> tuple[type[Self], tuple[System, str, int]]:
        return type(self), (self.system, self.builder, self.size)


class Workers(Protocol):
    def advance(
        self, job: Job, groups: list[Any], steps: int, slices: int, on_progress: Callable[[int], None]
    ) -> list[Any]:
        """Weigh `steps` more steps of each lane. Updates `groups`, and returns `slices` batches for each."""


@dataclass(frozen=True)
class Threads:
    """Threads of this process."""

    count: int

    def advance(
        self, job: Job, groups: list[Any], steps: int, slices: int, on_progress: Callable[[int], None]
    ) -> list[Any]:
        model = job.system.model
        count = 1 if isinstance(model, SimulatedModel) and model.interpreted else self.count
        return engine.advance(job.sampler, groups, steps, slices, count, on_progress)


def usable_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
