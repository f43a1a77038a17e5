"""Stochastic policies: immutable, with a flat float64 `theta`."""

from .base import Policy
from .controller import Controller
from .from_function import FromFunction
from .linear import Linear
from .tabular import Tabular

__all__ = ["Controller", "FromFunction", "Linear", "Policy", "Tabular"]
