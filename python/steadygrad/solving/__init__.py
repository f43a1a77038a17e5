"""Exact answers for finite models, by linear algebra."""

from .solver import ChainSolver

__all__ = ["ChainSolver"]
