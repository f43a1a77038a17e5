"""Stochastic policies: immutable, with a flat float64 `theta`."""

from .base import Policy
from .controller import Controller
from .tabular import Tabular

__all__ = ["Controller", "Policy", "Tabular"]
