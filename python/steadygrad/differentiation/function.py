"""A user's function of theta, whatever library it is written in."""

import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .. import arguments, limits
from ..arguments import Floats
from ..errors import ModelError
from . import autodiff, numerical
from .outputs import Output, joined_keys, library_of, long_vector, offsets, output_of, sparse_row, to_numpy


class Derivatives(NamedTuple):
    """For each output, CSR (parameters, size of the output); for each parameter, their absolute error."""

    jacobians: list[Any]
    errors: Floats


class Function:
    """`f`, which returns one array for each of `names`. It is given theta in the shape of the first one.

    A function that cannot be pickled, such as a lambda, is left out of a pickle, and `f` is then None.
    """

    def __init__(self, f: Callable[[Any], Any], theta: Any, names: tuple[str, ...]) -> None:
        if not callable(f):
            raise ModelError(f"f must be a function of theta, not {type(f).__name__}.")
        self.f: Any = f
        self.names = names
        self.first_theta = arguments.finite_floats("theta", to_numpy("theta", theta))
        if self.first_theta.size == 0:
            raise ModelError("theta is empty. Give at least one parameter.")
        self._takes, self._library = self._find_libraries(library_of(theta))

    def __call__(self, theta: Floats) -> list[Any]:
        """The outputs, as NumPy or SciPy arrays."""
        return [output.array() for output in self._outputs(theta)]

    def derivatives(self, theta: Floats) -> Derivatives:
        """By the library's autodiff where that works, and else numerically."""
        outputs = self._outputs(theta)
        with _quietly():
            rows, errors = self._automatic(theta, outputs), np.zeros(theta.size)
            if rows is None:
                rows, errors = self._numerical(theta, outputs)
        whole, jacobians = sp.vstack(rows, format="csr"), []
        for first, end in pairwise(offsets(outputs)):
            inside = (whole.indices >= first) & (whole.indices < end)
            parts = (
                whole.data[inside],
                whole.indices[inside] - first,
                np.r_[0, inside.cumsum()][whole.indptr],
            )
            jacobians.append(sp.csr_array(parts, shape=(theta.size, end - first)))
        return Derivatives(jacobians, errors)

    def __getstate__(self) -> dict[str, Any]:
        try:
            pickle.dumps(self.f)
        except pickle.PicklingError, AttributeError, TypeError:
            return vars(self) | {"f": None}
        return vars(self)

    def __deepcopy__(self, memo: Any) -> Function:
        return self

    def _find_libraries(self, preferred: str) -> tuple[str, str]:
        """Whose arrays `f` takes, and whose it returns."""
        failures, makeshift = [], None
        for takes in dict.fromkeys([preferred, "numpy", "torch", "jax"]):
            if takes not in sys.modules:
                continue
            try:
                with _quietly(), autodiff.double_precision(takes):
                    result = self.f(autodiff.argument(takes, self.first_theta))
            except IndexError:
                raise  # JAX would hide it, by clamping the index
            except Exception as error:
                failures.append(error)
                continue
            returns = min({library_of(array) for array in self._arrays(result)} - {"numpy"}, default="numpy")
            if returns == takes or (takes, returns) == ("numpy", "jax"):
                return takes, returns
            makeshift = makeshift or (takes, max(returns, takes, key=lambda library: library != "numpy"))
        if makeshift is None:
            raise failures[0]
        return makeshift

    def _arrays(self, result: Any) -> Any:
        if len(self.names) == 1:
            return [result]
        if not isinstance(result, tuple | list) or len(result) != len(self.names):
            raise ModelError(f"f must return ({', '.join(self.names)}), not {type(result).__name__}.")
        return result

    def _tracked(self, argument: Any) -> list[Output]:
        return list(map(output_of, self.names, self._arrays(self.f(argument)), strict=True))

    def _outputs(self, theta: Floats) -> list[Output]:
        if self.f is None:
            raise ModelError("The function of theta could not be pickled. Define it at the top of a module.")
        # Infinite logits are welcome, and callers name the place of anything else that is not finite.
        with autodiff.double_precision(self._library), np.errstate(all="ignore"):
            outputs = self._tracked(autodiff.argument(self._takes, theta.reshape(self.first_theta.shape)))
            return [
                output._replace(values=to_numpy(name, output.values))
                for name, output in zip(self.names, outputs, strict=True)
            ]

    def _probe(self, theta: Floats) -> Any:
        try:
            return long_vector(self._outputs(theta))
        except Exception:  # outside the domain, whichever way the function says so
            return None

    def _numerical(self, theta: Floats, outputs: list[Output]) -> tuple[list[Any], Floats]:
        base, rows, errors, stored = long_vector(outputs), [], np.zeros(theta.size), 0
        for index, value in enumerate(theta):
            chosen = np.arange(theta.size) == index
            slope = numerical.slope(lambda x: self._probe(np.where(chosen, x, theta)), value, base)  # noqa: B023
            if slope is None:
                raise ModelError(
                    f"f has no derivative to be trusted in theta[{index}] at {value}. It must be smooth "
                    "there, with a finite slope; compute in float64; and give the same result at each call."
                )
            rows.append(sparse_row(slope.values, slope.keys, base.shape[1]))
            errors[index] = slope.errors.max(initial=0)
            limits.check_size("non-zero derivatives", stored := stored + rows[-1].nnz, limits.NONZEROS)
        return rows, errors

    def _automatic(self, theta: Floats, outputs: list[Output]) -> list[Any] | None:
        if self._library == "numpy":
            return None
        slopes = autodiff.jax_slopes if self._library == "jax" else autodiff.torch_slopes
        keys, length = joined_keys(outputs), int(offsets(outputs)[-1])
        finite = np.isfinite(np.concatenate([output.values for output in outputs]))
        try:
            with autodiff.double_precision(self._library):
                shaped = theta.reshape(self.first_theta.shape)
                rows = [
                    sparse_row(np.where(finite, slope, 0.0), keys, length)
                    for slope in slopes(lambda point: [out.values for out in self._tracked(point)], shaped)
                ]
        except Exception:  # f leaves its library on the way, as np.exp(theta) does
            return None
        if not all(np.isfinite(row.data).all() for row in rows):
            return None
        return rows if self._library == "jax" or self._confirmed(theta, outputs, rows) else None

    def _confirmed(self, theta: Floats, outputs: list[Output], rows: list[Any]) -> bool:
        """Check one direction: `torch.tensor([theta[0], ...])` cuts the graph without a word."""
        direction = np.random.default_rng(0).uniform(0.5, 1, theta.size) * np.where(theta, theta, 1)
        slope = numerical.slope(lambda x: self._probe(theta + x * direction), 0, base := long_vector(outputs))
        if slope is None:
            return True
        terms = [row.data * step for row, step in zip(rows, direction, strict=True)]
        keys = np.concatenate([slope.keys, *(row.indices for row in rows)])
        values = np.concatenate([-slope.values, *terms])
        gaps, sizes = (sparse_row(part, keys, base.shape[1]).data for part in (values, np.abs(values)))
        return bool((np.abs(gaps) <= 1e-5 * sizes + 10 * slope.errors.max(initial=0)).all())


@contextmanager
def _quietly() -> Iterator[None]:
    """Trial calls may use the wrong library or leave the domain, which is nothing for the user to hear of."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield
