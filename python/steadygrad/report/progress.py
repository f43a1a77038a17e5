"""A progress bar that appears only once a run has proved long."""

import sys
import time
from typing import Any, Self

from .. import arguments

_DELAY = 1.0


class Progress:
    """Counts steps, on standard error. `wanted=None` shows the bar on a terminal or in a notebook."""

    def __init__(self, wanted: bool | None, total: int | None) -> None:
        self._wanted, self._total = None if wanted is None else arguments.flag("progress", wanted), total
        self._due = time.perf_counter() + (0 if wanted else _DELAY)
        self._count = 0
        self._bar: Any = None

    def __call__(self, steps: int) -> None:
        self._count += steps
        if self._bar is not None:
            self._bar.update(steps)
        elif self._wanted is not False and time.perf_counter() >= self._due:
            from tqdm import tqdm

            hidden = False if self._wanted or "ipykernel" in sys.modules else None
            self._bar = tqdm(
                total=self._total,
                initial=self._count,
                unit=" steps",
                unit_scale=True,
                leave=False,
                disable=hidden,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
