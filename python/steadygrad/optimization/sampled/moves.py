"""Steps within the bounds, and within what a user's function accepts."""

import numpy as np
from numpy.typing import NDArray

from ...arguments import Floats
from ..candidates import Bounds, Candidate, theta_of
from ..objective import TOO_FAR
from .walk import Walk

_HALVINGS = 12


def free_to_move(theta: Floats, gradient: Floats, bounds: Bounds) -> NDArray[np.bool_]:
    """The parameters that the gradient does not press against a bound."""
    return np.where(gradient > 0, theta < bounds[1], theta > bounds[0])


def moved(walk: Walk, candidate: Candidate, step: Floats, bounds: Bounds) -> Candidate:
    """`candidate` after as much of `step` as can be sampled."""
    for halvings in range(_HALVINGS):
        try:
            with np.errstate(all="ignore"):
                trial = candidate.with_theta(np.clip(theta_of(candidate) + step / 2**halvings, *bounds))
                walk.join(trial)
        except TOO_FAR:
            continue
        return trial
    return candidate
