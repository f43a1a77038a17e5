"""A run on disk: a saved policy, with the history and the method's state beside it."""

import os
from dataclasses import dataclass, field

import numpy as np

from ..arguments import Floats
from ..errors import ModelError
from ..models.base import Model
from ..models.finite import FiniteModel
from ..models.simulated import SimulatedModel
from ..policies import Controller, Policy, archive
from ..policies.archive import EXTRA, Arrays, PathLike
from ..policies.loading import load_policy
from .candidates import Candidate, pair, theta_of
from .history import Point

_STATE = "state."


@dataclass(frozen=True)
class Snapshot:
    """Where a run stands. `state` belongs to `method`."""

    candidate: Candidate
    method: str
    state: Arrays = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)


def write(path: PathLike, model: Model, snapshot: Snapshot) -> None:
    """Atomically. `sg.load_policy` reads the policy from the file."""
    candidate = snapshot.candidate
    extras = {
        "model": _signature(pair(model, candidate)[0]),
        "model_kind": np.array(type(model).__name__),
        "method": np.array(snapshot.method),
        "history": np.reshape(snapshot.points, (-1, 4)),
    } | {_STATE + name: array for name, array in snapshot.state.items()}
    if isinstance(candidate, Policy):
        candidate.save(path, extras=extras)
    else:
        header = {"kind": np.array(type(candidate).__name__), "theta": theta_of(candidate)}
        archive.write(path, header | {EXTRA + name: array for name, array in extras.items()})


def resumed(path: PathLike, model: Model, fresh: Snapshot) -> Snapshot:
    """The run that `path` holds, or `fresh` if there is none yet. Another method keeps all but the state."""
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"checkpoint must be the path of a file, not {path!r}.")
    if not os.path.isfile(file := os.path.expanduser(path)) or not os.path.getsize(file):
        return fresh
    arrays = archive.read(path)
    if EXTRA + "history" not in arrays:
        raise ModelError(
            f"{path} is a saved policy, not a checkpoint. Start from it with load_policy() (--policy), "
            "and give the checkpoint another name."
        )
    with archive.blaming(path):
        kind, model_kind, method = (
            arrays[key].item() for key in ("kind", EXTRA + "model_kind", EXTRA + "method")
        )
        signature, theta = arrays[EXTRA + "model"].astype(float), arrays["theta"].astype(float)
        points = list(map(tuple, arrays[EXTRA + "history"].astype(float).reshape(-1, 4).tolist()))
    if model_kind != type(model).__name__:
        raise _foreign(path, "model")
    if kind != type(fresh.candidate).__name__:
        raise _foreign(path, f"policy, a {kind}")
    candidate = _candidate(path, model, fresh.candidate, theta)
    if not _alike(signature, _signature(pair(model, candidate)[0])):
        raise _foreign(path, "model")
    prefix = EXTRA + _STATE
    state = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
    return Snapshot(candidate, fresh.method, state if method == fresh.method else {}, points)


def _candidate(path: PathLike, model: Model, start: Candidate, theta: Floats) -> Candidate:
    """`start` at the saved theta, if it is then what was saved."""
    if not isinstance(start, Policy):
        if theta.size != start.n_parameters:
            raise _foreign(path, "model")
        return start.with_theta(theta)
    saved = load_policy(path, model)
    if isinstance(start, Controller) and isinstance(saved, Controller) and start.grows and saved.grows:
        return saved
    if saved.n_parameters == start.n_parameters:
        candidate = start.with_theta(theta)
        if all(map(_alike, saved.stored().values(), candidate.stored().values(), strict=False)):
            return candidate
    raise _foreign(path, f"policy, {saved!r}")


def _alike(saved: np.ndarray, wanted: np.ndarray) -> bool:
    """Equal but for rounding, which differs between machines."""
    if saved.shape != wanted.shape or wanted.dtype.kind != "f":
        return np.array_equal(saved, wanted)
    return np.allclose(saved, wanted, rtol=1e-10, atol=0)


def _signature(model: Model) -> Floats:
    """Weighted sums of a finite model's arrays. A simulator has its own."""
    if isinstance(model, SimulatedModel):
        return model.fingerprint()
    assert isinstance(model, FiniteModel)
    if _signature not in model.cache:
        rows, seen, restart = model.transition_rows, model.observation_rows, archive.stand_in(model.restart)
        parts = (
            rows.data,
            rows.indices,
            seen.data,
            seen.indices,
            model.transition_rewards,
            model.start,
            restart,
        )
        model.cache[_signature] = np.array([part @ (2 + np.sin(np.arange(len(part)))) for part in parts])
    return model.cache[_signature]


def _foreign(path: PathLike, what: str) -> ModelError:
    return ModelError(
        f"{path} is the checkpoint of a run on another {what}. It is left as it was: give another path, "
        "or delete it to start afresh."
    )
