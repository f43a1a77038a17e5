"""Stochastic policies: immutable, with a flat float64 `theta`."""

from .base import Policy
from .tabular import Tabular

__all__ = ["Policy", "Tabular"]
