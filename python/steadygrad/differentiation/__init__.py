"""Values and derivatives of a user's function of theta, written in NumPy, SciPy, JAX or PyTorch."""

from .function import Function

__all__ = ["Function"]
