"""The base of every result."""

import dataclasses
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from .bars import bar_chart
from .summary import Summary


class Readable(ABC):
    """A mixin for results, which are declared with `@dataclass(frozen=True, repr=False, eq=False)`."""

    @abstractmethod
    def summary(self) -> Summary:
        """What to show when the result is printed."""

    def to_json(self) -> str:
        """Strict JSON, keyed by the result's attribute names, with null for infinity and NaN."""
        return json.dumps(_plain(self), allow_nan=False)

    def plot(self) -> Any:
        """A matplotlib Figure of the table's first column, with error bars where the table has intervals."""
        return bar_chart(self.summary())

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()


def _plain(value: Any) -> Any:
    """`value` in JSON's types. Private fields, and those with metadata {"json": False}, are left out."""
    if dataclasses.is_dataclass(value):
        return {
            field.name: _plain(getattr(value, field.name))
            for field in dataclasses.fields(value)
            if not field.name.startswith("_") and field.metadata.get("json", True)
        }
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
