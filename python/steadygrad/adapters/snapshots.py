"""Copies of the user's functions, with the helpers and constants that they refer to as they stand now."""

import copy
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ..arguments import check_entries

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Snapshot:
    """Copies each of the user's functions once, through `wrap`, and each other value through `convert`."""

    def __init__(
        self, root: Any, wrap: Callable[[Any], Any] = lambda f: f, convert: Callable[[Any], Any] | None = None
    ) -> None:
        self.wrap, self.convert = wrap, convert or _detached
        self.package = str(getattr(getattr(root, "func", root), "__module__", "")).partition(".")[0]
        self.copies: dict[Any, Any] = {}

    def of(self, value: Any, names: frozenset[str] = frozenset()) -> Any:
        """`names` are the attributes that may be asked of a module."""
        if type(value).__name__ == "CPUDispatcher":  # compiled already, but with no check on its indices
            return self._function(value.py_func)
        if isinstance(value, FunctionType) and self._is_own(value.__module__, value.__code__.co_filename):
            return self._function(value)
        if isinstance(value, ModuleType) and self._is_own(value.__name__, getattr(value, "__file__", None)):
            return self._module(value, names)
        if isinstance(value, partial):
            return self._partial(value)
        return self.convert(value)

    def _is_own(self, module: str | None, file: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if package == self.package:
            return True
        return package != "steadygrad" and file is not None and not file.startswith((*_LIBRARIES, "<frozen"))

    def _function(self, function: FunctionType) -> Any:
        if function in self.copies:
            return self.copies[function]
        # Functions that shared a variable still do.
        source, cells = function.__globals__, function.__closure__ or ()
        basics = {
            name: source[name] for name in ("__name__", "__package__", "__builtins__") if name in source
        }
        scope = self.copies.setdefault(id(source), basics)
        closure = tuple(self.copies.setdefault(id(cell), CellType()) for cell in cells)
        other = FunctionType(function.__code__, scope, function.__name__, None, closure)
        other.__defaults__ = tuple(map(self.of, function.__defaults__ or ())) or None
        other.__kwdefaults__, other.__dict__ = function.__kwdefaults__, dict(function.__dict__)
        self.copies[function] = self.wrap(other)
        names = frozenset(_names_in(function.__code__))
        for name in names & source.keys():
            scope[name] = self.of(source[name], names)
        for cell, new in zip(cells, closure, strict=True):
            with suppress(ValueError):  # not assigned yet
                new.cell_contents = self.of(cell.cell_contents, names)
        return self.copies[function]

    def _module(self, module: ModuleType, names: frozenset[str]) -> ModuleType:
        if module not in self.copies:
            self.copies[module] = ModuleType(f"{module.__name__} (copy)")
            vars(self.copies[module]).update(__file__="", __getattr__=partial(getattr, module))
        other = self.copies[module]
        for name in (names & vars(module).keys()) - vars(other).keys():
            setattr(other, name, None)  # modules may import each other
            setattr(other, name, self.of(vars(module)[name], names))
        return other

    def _partial(self, value: partial[Any]) -> Any:
        """Keywords become defaults, which Numba understands, where they name the last parameters."""
        function = value.func
        if isinstance(function, FunctionType) and not value.args and not function.__kwdefaults__:
            names = function.__code__.co_varnames[: function.__code__.co_argcount]
            given = dict(zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False)) | value.keywords
            last = names[len(names) - len(given) :]
            if set(last) == set(given):
                defaults = tuple(given[name] for name in last)
                code, scope = function.__code__, function.__globals__
                return self._function(FunctionType(code, scope, None, defaults, function.__closure__))
        return value


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _detached(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        check_entries("a simulator's array", value)
    return copy.copy(value) if type(value) in (np.ndarray, list, dict) else value
