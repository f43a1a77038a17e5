"""Compiles a simulator's functions into one C function for the engine. Importing this needs Numba."""

# mypy: allow-untyped-defs, allow-untyped-decorators
import re
import warnings
from functools import partial
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from .compiled_random import keyed
from .loop_source import ARGUMENTS, LoopSource
from .rules import Rules
from .snapshots import Snapshot

#: An exception that left a C function would be printed and lost.
_ENTRY = f"""
def step_lanes(count, {ARGUMENTS}):
    good = True
    for lane in range(count):
        good &= step_lane(lane, {ARGUMENTS})
    return good

def entry(count, {ARGUMENTS}):
    try:
        return step_lanes(count, {ARGUMENTS})
    except Exception:
        return False
"""
_SIGNATURE = types.int64(
    types.int64, types.int64, types.CPointer(types.uint64), *[types.CPointer(types.float64)] * 7
)
_LONGEST_TUPLE = 100


class Uncompilable(Exception):
    """Says in a line or two what Numba could not take."""


def compile_step(rules: Rules) -> Any:
    """A Numba `cfunc` of the form that the engine calls."""
    source = LoopSource(rules)
    jit = partial(numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    snapshot = Snapshot(rules.step, jit(boundscheck=True, forceinline=True), _constant)
    scope = source.scope | {"np": np, "carray": numba.carray, "keyed": keyed, "on_stack": _on_stack}
    try:
        with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
            scope |= {name: snapshot.of(getattr(rules, name)) for name in ("step", "observe", "allowed")}
            exec(source.text + _ENTRY, scope)
            scope["step_lane"] = jit(scope["step_lane"], forceinline=True)
            scope["step_lanes"] = jit(scope["step_lanes"])
            return numba.cfunc(_SIGNATURE)(scope["entry"])
    except Exception as error:  # Numba has no one class for what it cannot compile
        raise Uncompilable(_reason(error)) from error


@intrinsic(prefer_literal=True)
def _on_stack(_, dtype, count):
    def generate(context, builder, *_):
        return cgutils.alloca_once(builder, context.get_data_type(dtype.dtype), size=count.literal_value)

    return types.CPointer(dtype.dtype)(dtype, count), generate


@overload(float)
def _float_of_flag(value):
    """Numba lacks it, and a reward is often `float(condition)`."""
    return (lambda value: 1.0 * value) if isinstance(value, types.Boolean) else None


def _constant(value: Any) -> Any:
    """Numba takes no list from outside a function, and indexes a tuple only if its items are alike."""
    if type(value) not in (list, tuple):
        return value
    items = [_constant(item) for item in value]
    if type(value) is list and {type(item) for item in items} == {int, float}:
        items = list(map(float, items))
    return tuple(items) if len(items) <= _LONGEST_TUPLE else np.array(items)


def _reason(error: Exception) -> str:
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    place = re.search(r'File "([^<"][^"]*|<ipython[^"]*)", line (\d+)', text)
    return " ".join(lines[:2]).partition("File ")[0].strip()[:300] + (
        f" ({place[1]}:{place[2]})" if place else ""
    )
