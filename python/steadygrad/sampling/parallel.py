"""From a verb's `threads` and `executor` to its workers."""

from typing import Any

from .. import arguments, limits
from .workers import Threads, Workers, usable_cores


def workers_for(threads: int | None, executor: Any) -> Workers:
    """Threads of this process, or the executor's workers."""
    count = (
        usable_cores() if threads is None else arguments.whole_number("threads", threads, 1, limits.THREADS)
    )
    if executor is None:
        return Threads(count)
    from .cluster.rounds import Cluster

    return Cluster(executor)
