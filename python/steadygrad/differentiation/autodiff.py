"""JAX's and PyTorch's own derivatives. Neither library is imported unless the user has done so."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from ..arguments import Floats

#: Derivatives held at once, as a count of numbers.
_BATCH = 2**22


@contextmanager
def double_precision(library: str) -> Iterator[None]:
    """Compute in float64 inside, and leave the user's settings as they were."""
    with ExitStack() as stack:
        if jax := sys.modules.get("jax"):
            stack.enter_context(
                jax.enable_x64() if hasattr(jax, "enable_x64") else jax.experimental.enable_x64()
            )
        if library == "torch":
            torch = sys.modules["torch"]
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float64)
            stack.enter_context(_promotion(torch))
        yield


def argument(library: str, theta: Floats) -> Any:
    """A copy of theta as that library's array."""
    if library == "torch":
        return sys.modules["torch"].tensor(theta)
    return sys.modules["jax"].numpy.array(theta) if library == "jax" else theta.copy()[()]


def jax_slopes(values: Callable[[Any], list[Any]], theta: Floats) -> Iterator[Floats]:
    """For each parameter, the derivative of `values` end to end. Forward mode, in batches."""
    jax = sys.modules["jax"]
    point = argument("jax", theta)

    def joined(parameters: Any) -> Any:
        return jax.numpy.concatenate(values(parameters)).astype(float)

    result, linear = jax.linearize(joined, point)
    batch = max(1, _BATCH // max(result.size, theta.size))
    for first in range(0, theta.size, batch):
        directions = np.eye(min(batch, theta.size - first), theta.size, first)
        yield from np.asarray(jax.vmap(linear)(directions.reshape(-1, *theta.shape)))


def torch_slopes(values: Callable[[Any], list[Any]], theta: Floats) -> Iterator[Floats]:
    """The same by two backward passes, which also follow assignments into a tensor."""
    torch = sys.modules["torch"]
    with torch.enable_grad():
        point = argument("torch", theta).requires_grad_()
        result = torch.cat([torch.as_tensor(part).cpu().double() for part in values(point)])
        weights = torch.zeros_like(result, requires_grad=True)
        (pulled,) = torch.autograd.grad(result, point, weights, create_graph=True)
        components = pulled.reshape(-1).unbind()
    for component in components:
        yield torch.autograd.grad(component, weights, retain_graph=True)[0].numpy()


def _promotion(torch: Any) -> Any:
    """A context in which operations that refuse mixed precision, such as `@`, widen float32 constants."""

    def widened(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(widened, value))
        return value.double() if torch.is_tensor(value) and value.dtype == torch.float32 else value

    class Promotion(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            name = getattr(operation, "__name__", "")
            in_place = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
            try:
                return operation(*args, **kwargs or {})
            except RuntimeError:
                # The target of an assignment must stay the same tensor.
                return operation(*args[:in_place], *widened(args[in_place:]), **kwargs or {})

    return Promotion()
