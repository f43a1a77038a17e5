"""What is optimised: a policy for a model, or a chain that holds its own parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import arguments
from ..arguments import Floats
from ..errors import ModelError
from ..models.base import Model, policy_for
from ..models.chain import MarkovChain
from ..policies.base import Policy

type Candidate = Policy | MarkovChain
type Bounds = tuple[Floats, Floats]


def first_candidate(model: Model, policy: Policy | None) -> Candidate:
    """Check the verb's first two arguments."""
    if (policy := policy_for(model, policy)) is not None:
        return policy
    if not isinstance(model, MarkovChain) or model.theta is None:
        raise ModelError(
            "This chain is for one theta only, so it cannot be optimised. Build it with "
            "MarkovChain.from_function or from_rates."
        )
    return model


def pair(model: Model, candidate: Candidate) -> tuple[Model, Policy | None]:
    """The first two arguments of a verb that is to judge `candidate`."""
    return (model, candidate) if isinstance(candidate, Policy) else (candidate, None)


def theta_of(candidate: Candidate) -> Floats:
    """The parameters, which every candidate has."""
    assert candidate.theta is not None
    return candidate.theta


def checked_bounds(bounds: Any, start: Candidate, origin: str) -> Bounds:
    """The lowest and the highest value of each parameter, which must hold `start`. `origin` is its verb."""
    theta = theta_of(start)
    ends = np.tile([-np.inf, np.inf], (len(theta), 1))
    if isinstance(bounds, Mapping):
        places = {start.parameter_name(index): index for index in range(len(theta))}
        for name, span in bounds.items():
            if str(name) not in places:
                raise ModelError(f"bounds names {name!r}, but the parameters are {list(places)[:20]}.")
            ends[places[str(name)]] = _spans(span, 1)
    elif bounds is not None:
        ends[:] = _spans(bounds, len(theta))
    low, high = ends.T.copy()
    if isinstance(start, MarkovChain):
        low, high = np.maximum(low, start.bounds[0]), np.minimum(high, start.bounds[1])
    for index in np.flatnonzero(~((low <= theta) & (theta <= high)))[:1]:
        raise ModelError(
            f"{start.parameter_name(int(index))} {origin} at {theta[index]:g}, outside its bounds "
            f"({low[index]:g}, {high[index]:g}). Give (low, high) pairs that hold the start."
        )
    return low, high


def _spans(bounds: Any, count: int) -> Floats:
    if hasattr(bounds, "lb"):  # scipy.optimize.Bounds
        bounds = np.column_stack([bounds.lb, bounds.ub])
    if isinstance(bounds, np.ndarray | range) and getattr(bounds, "dtype", None) != np.dtype(object):
        bounds = arguments.floats("bounds", bounds)
    spans = np.array(bounds, dtype=object)
    if spans.shape not in ((2,), (1, 2), (count, 2)):
        raise ModelError(
            f"bounds must be one (low, high) pair, a pair for each of the {count} parameters, or a mapping "
            "from names to pairs. None stands for no limit."
        )
    return arguments.floats(
        "bounds", np.where(np.vectorize(lambda end: end is None)(spans), [-np.inf, np.inf], spans)
    )
