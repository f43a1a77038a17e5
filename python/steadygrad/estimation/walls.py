"""Whether a run of a finite model stayed in one part of it, which no count can show."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order

from ..arguments import Floats

WALLED_IN = (
    "The run is too short for this system: it never made a rare move that leads to much of the model, so "
    "the error cannot be bounded. Take more steps, or use sg.exact."
)
_MUCH = 0.25
_WELL_TRIED = 1000


def is_walled_in(sampler: Any, counts: Floats, has_actions: bool) -> bool:
    """Whether much of the model lies behind moves that were often possible and never made.

    The far end of a queue does not count, since visits fade on the way there, and nor do states behind
    actions that the policy avoids. This reads which moves exist, not how likely they are.
    """
    size, taken = sampler.nodes, np.flatnonzero(counts)
    visits = np.bincount(sampler.edges(taken)[0][0], counts[taken], size)
    if np.count_nonzero(visits == 0) < _MUCH * size:
        return False
    (sources, targets, cells), _ = sampler.edges(np.arange(len(counts)))
    gates = (visits[sources] > 0) & (visits[targets] == 0)
    if not gates.any() or visits[sources[gates]].min() < _WELL_TRIED:
        return False
    choices = np.unique(sources * sampler.cells + cells * has_actions, return_inverse=True)[1]
    if np.bincount(choices, counts)[choices[gates]].max() < _WELL_TRIED:
        return False
    graph = sp.csr_array((np.ones(len(sources)), (sources, targets)), shape=(size, size))
    reached = breadth_first_order(graph, visits.argmax(), return_predecessors=False)
    return bool(np.count_nonzero(visits[reached] == 0) >= _MUCH * len(reached))
