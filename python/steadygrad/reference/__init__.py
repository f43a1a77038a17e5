"""The algorithms of Baxter and Bartlett (1999) in plain NumPy, line by line.

They are here to be read beside the paper and to check the engine, with which they share no code. They are
slow, and they do not check their input.
"""

from .algorithms import MCG, POMDPG, mcg, pomdpg
from .scores import gaussian_score, softmax_score, table_score

__all__ = ["MCG", "POMDPG", "gaussian_score", "mcg", "pomdpg", "softmax_score", "table_score"]
