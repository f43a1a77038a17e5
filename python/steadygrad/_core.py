"""The compiled engine, at the best instruction-set level that this processor runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from . import _cpu

_ALL_LEVELS = ("baseline", "v3", "v4")

LEVELS = tuple(
    level
    for level in _ALL_LEVELS[: _ALL_LEVELS.index(_cpu.level) + 1]
    if find_spec(f"steadygrad._core_{level}")
)
LEVEL = os.environ.get("STEADYGRAD_LEVEL") or (LEVELS[-1] if LEVELS else "baseline")
if LEVEL not in LEVELS:
    raise ImportError(
        f"The engine's level {LEVEL!r} is not built, or this processor cannot run it. "
        f"Set STEADYGRAD_LEVEL to one of {list(LEVELS)}, or reinstall steadygrad on this machine."
    )

engine: Any = import_module(f"steadygrad._core_{LEVEL}")
