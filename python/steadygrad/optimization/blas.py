"""Keeps BLAS to one thread during a search.

Its products here are small and many. Threads that wait for each other at each one compete with the engine's,
and make a run five to ten times slower on a busy machine.
"""

import threading
from contextlib import ExitStack

import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)
from threadpoolctl import ThreadpoolController


class _OneThread:
    """The limit belongs to the process, so of several searches at once the last to end lifts it."""

    def __init__(self) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")
        self._lock, self._limit, self._searches = threading.Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._searches:
                self._limit.enter_context(self._blas.limit(limits=1))
            self._searches += 1

    def __exit__(self, *raised: object) -> None:
        with self._lock:
            self._searches -= 1
            if not self._searches:
                self._limit.close()


one_blas_thread = _OneThread()
