"""Teaches Numba the `Random` class. Importing this needs Numba."""

# mypy: allow-untyped-defs, allow-untyped-decorators, allow-subclassing-any, allow-untyped-calls
import inspect

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, overload_method, register_jitable, register_model

from . import draws, random
from .random import FIRST_FACTOR, INCREMENT, SECOND_FACTOR

_INLINED = {"forceinline": True}


class _RandomType(types.Type):
    """A pointer to the state, which lies on the stack and so ends up in a register."""


_RANDOM = _RandomType("Random")


@register_model(_RandomType)
class _RandomModel(models.PrimitiveModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, manager.lookup(types.CPointer(types.uint64)).get_value_type())


@intrinsic
def keyed(_, key):
    """`Random(key)`, valid until the calling function returns."""
    return _RANDOM(types.uint64), lambda _, builder, __, args: cgutils.alloca_once_value(builder, args[0])


@intrinsic
def _next_state(_, rng):
    def generate(_, builder, __, args):
        state = builder.load(args[0])
        builder.store(builder.add(state, state.type(INCREMENT)), args[0])
        return state

    return types.uint64(rng), generate


@overload_method(_RandomType, "uniform_draw", jit_options=_INLINED)
def _uniform_draw(self):
    def draw(self):
        x = _next_state(self)
        x = (x ^ (x >> np.uint64(30))) * np.uint64(FIRST_FACTOR)
        x = (x ^ (x >> np.uint64(27))) * np.uint64(SECOND_FACTOR)
        return np.int64(x >> np.uint64(11)) * 2.0**-53

    return draw


@overload(random.sample, jit_options=_INLINED)
def _sample(draw, dtype, rng, size, a, b, c):
    def one(draw, dtype, rng, size, a, b, c):
        return draw(rng, a, b, c)

    def sized(draw, dtype, rng, size, a, b, c):
        return draws.filled(draw, np.empty(size, dtype), rng, a, b, c)

    def broadcast(draw, dtype, rng, size, a, b, c):
        shape = np.broadcast_shapes(np.shape(a), np.shape(b), np.shape(c))
        return draws.filled(draw, np.empty(shape, dtype), rng, a, b, c)

    if size != types.none:
        return sized
    return one if all(isinstance(part, types.Number | types.Boolean) for part in (a, b, c)) else broadcast


@overload(random.option_count)
def _option_count(a):
    return (lambda a: a) if isinstance(a, types.Integer) else (lambda a: len(a))


@overload(random.option)
def _option(a, index):
    return (lambda a, index: index) if isinstance(a, types.Integer) else (lambda a, index: a[index])


@overload(random.as_array)
def _as_array(a):
    return (lambda a: np.arange(a)) if isinstance(a, types.Integer) else (lambda a: np.asarray(a))


def _share_method(name, method):
    def same(*_, **__):
        return method

    same.__signature__ = inspect.signature(method)  # type: ignore[attr-defined]
    overload_method(_RandomType, name, jit_options=_INLINED)(same)


for _name, _method in inspect.getmembers(random.Random, inspect.isfunction):
    if _name not in ("__init__", "uniform_draw"):
        _share_method(_name, _method)
for _name, _function in [*inspect.getmembers(draws, inspect.isfunction), ("", random.index_below)]:
    register_jitable(_function)
