"""Gradients of the long-run average reward of stochastic systems, with error bars that hold."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Names load on first use, so that the command line starts without NumPy or SciPy.
_SUBPACKAGES = ("policies", "problems", "reference")
_HOMES = {
    "ConvergenceError": "errors",
    "Estimate": "estimation.result",
    "Fit": "optimization.fit",
    "MCG": "streams.mcg",
    "MarkovChain": "models.chain",
    "ModelError": "errors",
    "POMDP": "models.pomdp",
    "POMDPG": "streams.pomdpg",
    "Simulator": "adapters.simulator",
    "Spaces": "spaces",
    "bias_bound": "theorems.bound",
    "diagnose": "diagnosis.diagnose",
    "discounted_identity": "theorems.values",
    "discounted_values": "theorems.values",
    "estimate": "estimation.estimate",
    "exact": "solving.exact",
    "explore": "models.explore",
    "from_gymnasium": "adapters.gym",
    "gradient_limit": "theorems.terms",
    "gradient_terms": "theorems.terms",
    "load": "cassandra",
    "load_policy": "policies.loading",
    "optimize": "optimization.optimize",
    "simulate": "sampling.simulate",
    "stationary_gradient": "theorems.sensitivity",
}
__all__ = [*_HOMES, *_SUBPACKAGES]

if TYPE_CHECKING:
    from . import policies as policies
    from . import problems as problems
    from . import reference as reference
    from .adapters.gym import from_gymnasium as from_gymnasium
    from .adapters.simulator import Simulator as Simulator
    from .cassandra import load as load
    from .diagnosis.diagnose import diagnose as diagnose
    from .errors import ConvergenceError as ConvergenceError
    from .errors import ModelError as ModelError
    from .estimation.estimate import estimate as estimate
    from .estimation.result import Estimate as Estimate
    from .models.chain import MarkovChain as MarkovChain
    from .models.explore import explore as explore
    from .models.pomdp import POMDP as POMDP
    from .optimization.fit import Fit as Fit
    from .optimization.optimize import optimize as optimize
    from .policies.loading import load_policy as load_policy
    from .sampling.simulate import simulate as simulate
    from .solving.exact import exact as exact
    from .spaces import Spaces as Spaces
    from .streams.mcg import MCG as MCG
    from .streams.pomdpg import POMDPG as POMDPG
    from .theorems.bound import bias_bound as bias_bound
    from .theorems.sensitivity import stationary_gradient as stationary_gradient
    from .theorems.terms import gradient_limit as gradient_limit
    from .theorems.terms import gradient_terms as gradient_terms
    from .theorems.values import discounted_identity as discounted_identity
    from .theorems.values import discounted_values as discounted_values
else:

    def __getattr__(name):
        if name in _SUBPACKAGES:
            return import_module(f".{name}", __name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
        return globals()[name]

    def __dir__():
        return sorted(__all__)
