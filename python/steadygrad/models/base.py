"""What every model offers, and how a verb pairs it with a policy."""

import copy
from typing import Self

from ..errors import ModelError
from ..policies.base import Policy
from ..spaces import Spaces


class Model:
    """A stochastic system. `spaces` is None where it takes no actions."""

    spaces: Spaces | None = None
    #: Remarks that every result repeats, such as that a file's costs were negated.
    notes: tuple[str, ...] = ()
    _default_policy: Policy | None = None

    def default_policy(self) -> Policy | None:
        """The policy that a verb uses when it is given none."""
        return self._default_policy

    def with_default_policy(self, policy: Policy) -> Self:
        """The same model with another default policy."""
        other = copy.copy(self)
        other._default_policy = policy_for(self, policy)
        return other


def policy_for(model: object, policy: object) -> Policy | None:
    """Check a verb's first two arguments, and return the policy to use: None for a chain."""
    if not isinstance(model, Model):
        raise ModelError(
            f"The first argument must be a model, not {type(model).__name__}. "
            "Build one with sg.load(path), sg.POMDP, sg.MarkovChain, sg.Simulator or sg.from_gymnasium."
        )
    if policy is None:
        return model.default_policy()
    if model.spaces is None:
        raise ModelError("A Markov chain holds its own parameters. Pass no policy.")
    if not isinstance(policy, Policy):
        raise ModelError(f"The second argument must be one of sg.policies, not {type(policy).__name__}.")
    if not policy.spaces.fits(model.spaces):
        raise ModelError(
            f"The policy is for {policy.spaces}, but the model has {model.spaces}. Build the policy from "
            "this model; discounted() and restarting() can add an observation."
        )
    return policy
