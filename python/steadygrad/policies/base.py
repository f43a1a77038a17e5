"""What every policy offers."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import arguments, limits
from ..arguments import Floats
from ..errors import ModelError
from ..spaces import Spaces
from . import archive
from .archive import Arrays
from .masks import masked, step_masks


def softmax(logits: Floats) -> Floats:
    """Probabilities along the last axis. A logit of -inf rules its choice out."""
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


class Policy(ABC):
    """A distribution over actions that depends on the observation and on `theta`.

    On finite spaces a policy is one or more tables of logits, each row a softmax. An entry of a table is
    a *cell*. The verbs add up a weight for each cell, and `pull_back` turns the weights into a gradient.
    """

    #: Where theta is a table: its shape, and what the axes stand for.
    shape: tuple[int, ...] | None = None
    axes = "an array of shape"

    def __init__(self, spaces: Spaces, n_parameters: int, theta: ArrayLike | None) -> None:
        limits.check_size("parameters", n_parameters, limits.PARAMETERS, "Use a smaller policy.")
        self.spaces = spaces
        self.n_parameters = n_parameters
        self._theta = self._checked(np.zeros(n_parameters) if theta is None else theta)

    @property
    def theta(self) -> Floats:
        """The parameters: flat and read-only."""
        self._theta.setflags(write=False)  # unpickling drops the flag
        return self._theta

    def with_theta(self, theta: ArrayLike) -> Self:
        """The same kind of policy with other parameters."""
        other = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(other, name)
        other._theta = self._checked(theta)
        return other

    def parameter_name(self, index: int) -> str:
        """A label for `theta[index]`, in the model's own names."""
        return f"theta[{index}]"

    @abstractmethod
    def logits(self) -> tuple[Floats, ...]:
        """On finite spaces, the tables of logits: one of (observation, action) if there is no memory."""

    @abstractmethod
    def pull_back_logits(self, gradients: Floats) -> Floats:
        """Turn gradients in the flattened logits, (N, cells), into gradients in theta, (N, K)."""

    @cached_property
    def tables(self) -> tuple[Floats, ...]:
        """The probabilities that `logits` stand for."""
        return tuple(softmax(table) for table in self.logits())

    def pull_back(self, weights: Floats) -> Floats:
        """The sum over cells of weight times score: from (..., cells) to (..., K)."""
        rows = weights.reshape(-1, weights.shape[-1])
        gradients, first = np.empty(rows.shape), 0
        for table in self.tables:
            cells = slice(first, first := first + table.size)
            part = rows[:, cells].reshape(-1, *table.shape)
            gradients[:, cells] = (part - table * part.sum(axis=2, keepdims=True)).reshape(len(rows), -1)
        return self.pull_back_logits(gradients).reshape(*weights.shape[:-1], self.n_parameters)

    def act(
        self, observation: Any, rng: np.random.Generator | int | None = None, *, mask: ArrayLike | None = None
    ) -> Any:
        """Draw an action. `mask` is True for those that are allowed at this step."""
        (table,) = self.tables
        row = arguments.whole_number("observation", observation, 0, len(table) - 1)
        if mask is not None:
            logits = masked(self.logits()[0][row : row + 1], step_masks(mask, 1, self.spaces))[0]
            if logits.max() == -np.inf:
                raise ModelError(f"mask allows no action that this policy takes on observation {row}.")
            return draw(softmax(logits), arguments.generator("rng", rng))
        return draw(table[row], arguments.generator("rng", rng))

    def runner(self, seed: int | None = None) -> Callable[..., Any]:
        """A callable from observation to action, which holds the random state and any memory."""
        rng = arguments.generator("seed", seed)
        return lambda observation, mask=None: self.act(observation, rng, mask=mask)

    def save(self, path: archive.PathLike, *, extras: Mapping[str, ArrayLike] | None = None) -> None:
        """Write exactly that file, atomically, for `sg.load_policy`. `extras` are further arrays to keep."""
        if not type(self).__module__.startswith("steadygrad."):
            raise ModelError(f"{type(self).__name__} is not one of sg.policies, so it could not be loaded.")
        if extras is not None and not (
            isinstance(extras, Mapping) and all(isinstance(k, str) for k in extras)
        ):
            raise ModelError("extras must be a mapping from names to arrays.")
        arrays = {archive.EXTRA + name: np.asarray(value) for name, value in (extras or {}).items()}
        for name in (name for name, array in arrays.items() if array.dtype.kind not in archive.KINDS):
            raise ModelError(f"{name} must be an array of real numbers or of text.")
        header = {"kind": type(self).__name__, "spaces": json.dumps(vars(self.spaces)), "theta": self.theta}
        archive.write(
            path, {name: np.asarray(value) for name, value in header.items()} | self.stored() | arrays
        )

    def stored(self) -> Arrays:
        """What a file must hold, beside the spaces and theta, for `restored` to rebuild this policy."""
        return {}

    @classmethod
    def restored(cls, spaces: Spaces, theta: Floats, arrays: Arrays) -> Self:
        """The inverse of `stored`. The arrays come from a file, so they need checking."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__} policy for {self.spaces}: {self.n_parameters} parameters>"

    def _checked(self, theta: ArrayLike) -> Floats:
        given = arguments.finite_floats("theta", theta)
        if given.ndim > 1 and self.shape not in (None, given.shape):
            raise ModelError(f"theta has shape {given.shape}. Give it flat, or as {self.axes} {self.shape}.")
        flat = given.ravel()
        if flat.size != self.n_parameters:
            raise ModelError(f"theta has {flat.size} entries, but this policy has {self.n_parameters}.")
        return flat


def draw(probabilities: Floats, rng: np.random.Generator) -> int:
    """An index with these probabilities; never one of probability 0."""
    cumulative = probabilities.cumsum()
    return int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))
