"""Stochastic policies: immutable, with a flat float64 `theta`."""

from .base import Policy
from .controller import Controller
from .from_function import FromFunction
from .linear import Linear
from .mlp import MLP
from .tabular import Tabular

__all__ = ["MLP", "Controller", "FromFunction", "Linear", "Policy", "Tabular"]
