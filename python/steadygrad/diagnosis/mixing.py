"""The second eigenvalue and the mixing time of a finite model with one reachable recurrent class."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, shortest_path

from ..arguments import Floats
from ..models.structure import structure_of
from ..solving.steady import SteadyState

_DENSE = 1200
_ARNOLDI_STEPS = 30
#: A dense eigensolver cannot resolve a smaller distance from 1.
_SMALLEST_GAP = 1e-9


@dataclass(frozen=True)
class Mixing:
    """`time` is 1 / (1 - |lambda_2|) of the lazy chain (I + P) / 2, which is finite if P is periodic too."""

    second_eigenvalue: float
    time: float


def mixing_of(steady: SteadyState) -> Mixing:
    """To rounding up to about a thousand states, and from the recurrent class's Ritz values past that."""
    reachable = structure_of(steady.model, steady.policy).reachable[steady.loop.states()]
    if steady.loop.size <= _DENSE:
        gaps = _all_gaps(steady, np.flatnonzero(reachable))
        if (np.abs(gaps) > _SMALLEST_GAP).all():
            return _from_gaps(gaps)
    loop, root = steady.loop, np.sqrt(steady.mass)
    # Solving for values stretches each mode by 1 / (1 - lambda), which brings out the slowest.
    stretches = _ritz_values(lambda rewards: np.add(*steady.values_of(rewards, 1.0)), root)
    gaps = 1 / stretches[np.argsort(-np.abs(stretches))[:2]]
    others = _ritz_values(lambda x: loop.before_acting(loop.before_moving(loop.before_observing(x))), root)
    slowest = _from_gaps(gaps)
    if _is_periodic(steady):
        return Mixing(1.0, slowest.time)
    # The chain's own Ritz values are rough near 1, so they count only away from it.
    far = np.abs(others[others.real < 0.5]).max(initial=0)
    return Mixing(min(1.0, max(slowest.second_eigenvalue, float(far))), slowest.time)


def _from_gaps(gaps: Any) -> Mixing:
    """From 1 - lambda for the eigenvalues other than the first."""
    if len(gaps) == 0:
        return Mixing(0.0, 1.0)
    lazy_gap = float(((gaps.real - np.abs(gaps) ** 2 / 4) / (1 + np.abs(1 - gaps / 2))).min())
    return Mixing(min(1.0, float(np.abs(1 - gaps).max())), 1 / lazy_gap if lazy_gap > 0 else math.inf)


def _all_gaps(steady: SteadyState, positions: Any) -> Any:
    matrix = sp.csr_array(steady.loop.matrix()).toarray()
    if (restart := steady.loop.restart()) is not None:
        matrix = matrix + np.outer(*restart)
    matrix, mass = matrix[np.ix_(positions, positions)], steady.mass[positions]
    # Neither change moves an eigenvalue, and each spares the solver a badly conditioned matrix.
    parts = connected_components(matrix > 0, connection="strong")[1]
    matrix *= parts[:, None] == parts
    root = np.sqrt(np.where(mass > 0, mass, 1))
    gaps = 1 - np.linalg.eigvals(root[:, None] * matrix / root)
    return gaps[np.argsort(np.abs(gaps))[1:]]


def _ritz_values(apply: Callable[[Floats], Floats], root: Floats) -> Any:
    """Arnoldi's method on functions of mean 0, in the inner product of the stationary distribution."""
    recurrent = root > 0
    basis, hessenberg = [root], np.zeros((_ARNOLDI_STEPS + 2, _ARNOLDI_STEPS + 1))
    vector = np.random.default_rng(0).normal(size=len(root)) * recurrent
    for step in range(_ARNOLDI_STEPS + 1):
        size = np.linalg.norm(vector)
        for _ in range(2):
            for row, earlier in enumerate(basis):
                overlap = earlier @ vector
                hessenberg[row, step] += overlap
                vector -= overlap * earlier
        hessenberg[step + 1, step] = left = np.linalg.norm(vector)
        if left <= 1e-10 * size or step == _ARNOLDI_STEPS:
            break
        basis.append(vector / left)
        vector = root * apply(np.divide(basis[-1], root, np.zeros(len(root)), where=recurrent))
    return np.linalg.eigvals(hessenberg[1 : step + 1, 1 : step + 1]).astype(complex)


def _is_periodic(steady: SteadyState) -> bool:
    if steady.model.restart is not None or steady.loop.entries > 10**8:
        return False
    kept = np.flatnonzero(steady.mass > 0)
    graph = (sp.csr_array(steady.loop.matrix())[kept][:, kept] > 0).tocoo()
    depths = shortest_path(graph, unweighted=True, indices=0)
    lags = depths[graph.row] + 1 - depths[graph.col]
    return bool(np.gcd.reduce(lags[np.isfinite(lags)].astype(np.int64)) > 1)
