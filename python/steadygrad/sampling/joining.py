"""From a verb's model and policy to the system that it samples."""

from ..errors import ModelError
from ..models.base import Model, policy_for
from ..models.finite import FiniteModel
from ..models.simulated import SimulatedModel
from ..models.structure import check_ergodic
from ..policies.base import Policy
from .simulated import SimulatedSystem
from .system import FiniteSystem, System


def system_for(model: Model, policy: Policy | None, *, must_mix: bool = True) -> System:
    """Check a verb's first two arguments and join them. With `must_mix`, refuse paths that would mislead."""
    policy = policy_for(model, policy)
    if isinstance(model, FiniteModel):
        if must_mix:
            check_ergodic(model, policy, sampling=True)
        return FiniteSystem(model, policy)
    if isinstance(model, SimulatedModel):
        assert policy is not None
        return SimulatedSystem(model, policy)
    raise ModelError(f"{type(model).__name__} cannot be sampled. Pass one of steadygrad's own models.")
