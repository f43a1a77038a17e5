"""What a worker does: a short shift on some groups.

Nothing here imports the engine at the top, so that a fresh worker can load the caller's level of it.
"""

import io
import os
import pickle
import socket
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from ... import __version__
from ...errors import ModelError

_MOST_MODELS, _MOST_JOBS = 4, 2
_models: dict[Hashable, Any] = {}
_jobs: dict[Hashable, Any] = {}
_lock = threading.Lock()


@dataclass
class Leg:
    """A group's part in a round."""

    index: int
    group: Any
    #: The steps of each lane in each batch still to come.
    shares: list[int]
    batches: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class Shift:
    """Engine objects stay pickled until the worker has the right engine."""

    version: str
    level: str
    model_key: str
    #: A `Job`, with a gap where its model goes.
    job: bytes
    legs: bytes
    seconds: float


@dataclass(frozen=True)
class NeedsModel:
    """The answer of a worker that has not got the model."""

    worker: str | None = None


def work(sampler: Any, legs: list[Leg], seconds: float) -> list[Leg]:
    """Advance the legs in turn for about `seconds`, and return those that moved. Pauses change no bit."""
    end = time.perf_counter() + seconds
    for moved, leg in enumerate(legs, 1):
        while leg.shares:
            batch = leg.group.advance_within(sampler, leg.shares[0], end - time.perf_counter())
            if batch is None:
                return legs[:moved]
            leg.batches.append(batch)
            del leg.shares[0]
    return legs


def serve(shift: Shift, model: bytes | None) -> bytes | NeedsModel:
    """`work`, in another process."""
    with _lock:
        _load_engine(shift.version, shift.level)
        if model is None and shift.model_key not in _models:
            return NeedsModel()
        kept = _recall(_models, _MOST_MODELS, shift.model_key, lambda: _unpickled(model or b""))
        job = _recall(_jobs, _MOST_JOBS, (shift.model_key, shift.job), lambda: _unpickled(shift.job, kept))
    return pickle.dumps(work(job.sampler, pickle.loads(shift.legs), shift.seconds))


def serve_dask(shift: Shift, model: bytes | None) -> bytes | NeedsModel:
    """`serve`, on a worker that can say where to send the model."""
    answer = serve(shift, model)
    return (
        answer if isinstance(answer, bytes) else NeedsModel(import_module("distributed").get_worker().address)
    )


def _recall(cache: dict[Hashable, Any], most: int, key: Hashable, build: Callable[[], Any]) -> Any:
    cache[key] = cache.pop(key) if key in cache else build()
    if len(cache) > most:
        del cache[next(iter(cache))]
    return cache[key]


def _unpickled(data: bytes, model: Any = None) -> Any:
    class Reader(pickle.Unpickler):
        def persistent_load(self, _: Any) -> Any:
            return model

    try:
        return Reader(io.BytesIO(data)).load()
    except (AttributeError, ImportError) as error:
        raise ModelError(
            f"A worker on {socket.gethostname()} cannot load the model or the policy: {error}. "
            "Put their functions in a module that the workers can import."
        ) from error


def _load_engine(version: str, level: str) -> None:
    worker = f"A worker on {socket.gethostname()}"
    if version != __version__:
        raise ModelError(
            f"{worker} has steadygrad {__version__}, not {version}. Install the same everywhere."
        )
    remedy = "Start the workers and the caller with STEADYGRAD_LEVEL set to a level that all of them run."
    preset = "STEADYGRAD_LEVEL" in os.environ
    os.environ.setdefault("STEADYGRAD_LEVEL", level)
    try:
        loaded = import_module("steadygrad._core").LEVEL
    except ImportError as error:
        raise ModelError(
            f"{worker} cannot run the caller's level of the engine, {level}. {remedy}"
        ) from error
    finally:
        if not preset:
            del os.environ["STEADYGRAD_LEVEL"]
    if loaded != level:
        raise ModelError(f"{worker} runs the engine at level {loaded}, and the caller at {level}. {remedy}")
