"""The three kinds of executor, and how each is handed a shift."""

import io
import pickle
import sys
import time
import uuid
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any
from weakref import WeakKeyDictionary

from ... import __version__, limits
from ..._core import LEVEL
from ...errors import ModelError
from ...extras import require
from ...models.base import Model
from ..workers import Job
from .shifts import Leg, NeedsModel, Shift, serve, serve_dask, work

#: Models are immutable, so workers can know each by a key for as long as it lives.
_keys: WeakKeyDictionary[Model, str] = WeakKeyDictionary()


class Crew:
    """Threads, which share the caller's objects."""

    def __init__(self, executor: Any) -> None:
        self.executor = executor

    def size(self) -> int:
        """How many shifts can run at once. `Executor` has no public way to say."""
        return getattr(self.executor, "_max_workers", None) or limits.THREADS

    def submit(self, job: Job, legs: list[Leg], seconds: float, request: NeedsModel | None) -> Any:
        """A future of the legs that moved, perhaps pickled, or of a request for the model."""
        return self.executor.submit(work, job.sampler, legs, seconds)


class ProcessCrew(Crew):
    """Any executor that pickles. The model goes only to a worker that asks for it."""

    pickler: Any = pickle.Pickler
    _job: Job | None = None
    _model: Any = None

    def submit(self, job: Job, legs: list[Leg], seconds: float, request: NeedsModel | None) -> Any:
        model = job.system.model
        if self._job is not job:
            if self._job is not None and self._job.system.model is not model:
                self._model = None
            self._job, self._pickled_job = job, self._pickled(job, without=model)
        if request is not None and self._model is None:
            self._model = self._parcel(self._pickled(model))
        key = _keys.setdefault(model, uuid.uuid4().hex)
        return self._send(
            Shift(__version__, LEVEL, key, self._pickled_job, pickle.dumps(legs), seconds), request
        )

    def _parcel(self, model: bytes) -> Any:
        return model

    def _send(self, shift: Shift, request: NeedsModel | None) -> Any:
        return self.executor.submit(serve, shift, None if request is None else self._model)

    def _pickled(self, value: object, without: Model | None = None) -> bytes:
        class Writer(self.pickler):  # type: ignore[misc, name-defined]
            def persistent_id(self, part: object) -> str | None:
                return "model" if part is without is not None else None

        try:
            Writer(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise ModelError(
                f"The model or the policy cannot be sent to another process: {error}. Define their functions "
                "at the top of a module, or use threads."
            ) from error
        return file.getvalue()


class DaskCrew(ProcessCrew):
    """A `Client`. The model goes to the scheduler as a task, so that Dask can copy it and recover it."""

    _size, _counted = 1, -float("inf")

    def __init__(self, client: Any) -> None:
        super().__init__(client)
        self.pickler = require("cloudpickle", "dask").Pickler

    def size(self) -> int:
        if time.monotonic() - self._counted > 1:  # workers come and go
            self._size, self._counted = max(1, sum(self.executor.nthreads().values())), time.monotonic()
        return self._size

    def _parcel(self, model: bytes) -> Any:
        with require("dask.config", "dask").set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self.executor.submit(bytes, model, key=f"steadygrad-model-{uuid.uuid4().hex}")

    def _send(self, shift: Shift, request: NeedsModel | None) -> Any:
        key = f"steadygrad-shift-{uuid.uuid4().hex}"
        if request is None:
            return self.executor.submit(serve_dask, shift, None, key=key)
        return self.executor.submit(
            serve_dask, shift, self._model, key=key, workers=[request.worker], allow_other_workers=True
        )


def crew_for(executor: Any) -> Crew:
    """The crew that suits `executor`."""
    if isinstance(executor, Executor):
        return (Crew if isinstance(executor, ThreadPoolExecutor) else ProcessCrew)(executor)
    if "distributed" in sys.modules and isinstance(executor, sys.modules["distributed"].Client):
        if executor.asynchronous:
            raise ModelError("executor is an asynchronous Client. Pass one made with asynchronous=False.")
        return DaskCrew(executor)
    raise ModelError(
        f"executor must be a concurrent.futures.Executor or a dask.distributed.Client, not {executor!r}."
    )
