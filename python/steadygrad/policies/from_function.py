"""A softmax whose logits are any function of theta."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from .. import arguments
from ..arguments import Floats
from ..differentiation import Function
from ..errors import ModelError
from ..spaces import Spaces, spaces_of
from .archive import Arrays
from .base import Policy
from .masks import check_some_action


class FromFunction(Policy):
    """`f(theta)` returns the (observations, actions) logits in NumPy, JAX or PyTorch. They may be -inf.

    `f` receives theta in the shape given here. A saved policy keeps its logits and their derivatives, but not
    `f`: it acts and evaluates as before, and needs `load_policy(path, f=f)` only to move to another theta.
    """

    _function: Function | None = None

    def __init__(
        self,
        model: object,
        f: Callable[[Any], Any],
        theta: Any,
        *,
        parameter_names: Iterable[object] | None = None,
    ) -> None:
        spaces = _finite(spaces_of(model))
        self._function = Function(f, theta, ("logits",))
        self._begin(spaces, self._function.first_theta, parameter_names)
        self._logits = self._checked_logits(self._function(self.theta)[0])

    @property
    def f(self) -> Callable[[Any], Any] | None:
        """The function; None if it was lost in saving or pickling."""
        return None if self._function is None else self._function.f

    def with_theta(self, theta: ArrayLike) -> Self:
        if self._function is None or self.f is None:
            if np.array_equal(self._checked(theta), self.theta):
                return self
            raise ModelError(
                "This policy was stored without its function, so its theta cannot change. Load it with "
                "sg.load_policy(path, f=f); to pickle it whole, define f at the top of a module."
            )
        other = super().with_theta(theta)
        other._logits = self._checked_logits(self._function(other.theta)[0])
        return other

    def with_function(self, f: Callable[[Any], Any]) -> Self:
        """This policy with its function back. Refuses one that gives other logits or derivatives."""
        other = type(self)(
            self.spaces, f, self.theta.reshape(self.shape), parameter_names=self.parameter_names
        )
        gap, size = abs(other._jacobian - self._jacobian).max(), abs(self._jacobian).max()
        if not np.allclose(other._logits, self._logits, rtol=1e-6, atol=1e-9) or gap > 1e-5 * size + 1e-12:
            raise ModelError("f is not the function that this policy was saved with: its logits differ.")
        return other

    def logits(self) -> tuple[Floats]:
        return (self._logits,)

    def pull_back_logits(self, gradients: Floats) -> Floats:
        return (self._jacobian @ gradients.T).T

    def parameter_name(self, index: int) -> str:
        return super().parameter_name(index) if self.parameter_names is None else self.parameter_names[index]

    def stored(self) -> Arrays:
        entries = self._jacobian.tocoo()
        return {
            "shape": np.array(self.shape, np.int64),
            "parameter_names": np.array(self.parameter_names or (), str),
            "logits": self._logits,
            "jacobian_indices": np.array(entries.coords, np.int64),
            "jacobian_values": entries.data,
        }

    @classmethod
    def restored(cls, spaces: Spaces, theta: Floats, arrays: Arrays) -> Self:
        policy = cls.__new__(cls)
        policy._begin(
            _finite(spaces), theta.reshape(arrays["shape"]), arrays["parameter_names"].tolist() or None
        )
        policy._logits = policy._checked_logits(arrays["logits"])
        values = arguments.finite_floats("jacobian_values", arrays["jacobian_values"])
        shape = (theta.size, policy._logits.size)
        vars(policy)["_jacobian"] = sp.csr_array((values, tuple(arrays["jacobian_indices"])), shape)
        return policy

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_jacobian": self._jacobian}  # f may not survive

    @cached_property
    def _jacobian(self) -> Any:
        assert self._function is not None
        return self._function.derivatives(self.theta).jacobians[0]

    def _begin(self, spaces: Spaces, theta: Floats, parameter_names: Iterable[object] | None) -> None:
        self.shape: tuple[int, ...] = theta.shape
        super().__init__(spaces, theta.size, theta)
        self.parameter_names = arguments.names("parameter_names", parameter_names, theta.size)

    def _checked_logits(self, logits: Any) -> Floats:
        shape = (self.spaces.n_observations, self.spaces.n_actions)
        if logits.shape != shape:
            raise ModelError(
                f"f gives logits of shape {logits.shape}, not (observations, actions) = {shape}."
            )
        table = arguments.floats("logits", logits.toarray() if sp.issparse(logits) else logits)
        for place in np.argwhere(~(table < np.inf))[:1]:
            raise ModelError(f"logits{place.tolist()} is {table[tuple(place)]}. A logit is finite, or -inf.")
        check_some_action("f", table > -np.inf, self.spaces)
        table.setflags(write=False)
        return table


def _finite(spaces: Spaces) -> Spaces:
    if spaces.n_observations is None or spaces.n_actions is None:
        raise ModelError(f"FromFunction needs finite spaces, not {spaces}. Use Linear or MLP.")
    return spaces
