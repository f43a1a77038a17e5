"""Reading a saved policy."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..errors import ModelError
from ..spaces import Spaces, spaces_of
from . import archive
from .archive import Arrays, PathLike
from .base import Policy
from .controller import Controller
from .from_function import FromFunction
from .linear import Linear
from .mlp import MLP
from .tabular import Tabular

_CLASSES: tuple[type[Policy], ...] = (Controller, FromFunction, Linear, MLP, Tabular)
_KINDS = {kind.__name__: kind for kind in _CLASSES}


def load_policy(path: PathLike, model: object = None, *, f: Callable[[Any], Any] | None = None) -> Policy:
    """Read a file that `policy.save` wrote.

    Args:
        model: if given, refuse a policy whose observations or actions differ from it in number or name.
        f: the function of a `FromFunction` policy, which it needs to move to another theta. That of the
            model's default policy is used if it is the one that was saved.
    """
    return load_with_extras(path, model, f=f)[0]


def load_with_extras(
    path: PathLike, model: object = None, *, f: Callable[[Any], Any] | None = None
) -> tuple[Policy, Arrays]:
    """The same, and the arrays that were passed as `policy.save(path, extras=...)`."""
    arrays = archive.read(path)
    with archive.blaming(path):
        kind = arrays["kind"].item()
        if kind not in _KINDS:
            raise ValueError(f"its kind, {kind!r}, is unknown to this release")
        policy = _KINDS[kind].restored(Spaces(**json.loads(arrays["spaces"].item())), arrays["theta"], arrays)
    if model is not None:
        _check_fit(path, policy.spaces, spaces_of(model))
    if f is not None:
        if not isinstance(policy, FromFunction):
            raise ModelError(f"{path} holds a {kind} policy, which takes no function. Leave out f.")
        policy = policy.with_function(f)
    elif isinstance(policy, FromFunction) and hasattr(model, "default_policy"):
        default = model.default_policy()
        if isinstance(default, FromFunction) and default.f is not None and default.shape == policy.shape:
            with suppress(ModelError):
                policy = policy.with_function(default.f)
    extras = {name: array for name, array in arrays.items() if name.startswith(archive.EXTRA)}
    return policy, {name.removeprefix(archive.EXTRA): array for name, array in extras.items()}


def _check_fit(path: PathLike, saved: Spaces, wanted: Spaces) -> None:
    if not saved.fits(wanted):
        raise ModelError(
            f"{path} holds a policy for another model: it has {saved}, and this model has {wanted}. "
            "Load it for its own model; discounted() and restarting() can add an observation."
        )
    for kind in ("observation", "action"):
        names = (getattr(spaces, f"{kind}_names") or () for spaces in (saved, wanted))
        for index, (old, new) in enumerate(zip(*names, strict=False)):
            if old != new:
                raise ModelError(
                    f"{path} holds a policy for another model: its {kind} {index} is {old!r}, and this "
                    f"model's is {new!r}. If only the name has changed, load it without the model."
                )
