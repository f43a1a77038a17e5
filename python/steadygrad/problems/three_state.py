"""The smallest test of a policy gradient, after Baxter, Bartlett and Weaver."""

import numpy as np
from numpy.typing import ArrayLike

from .. import arguments
from ..models.pomdp import POMDP
from ..policies import Linear


def three_state(*, accuracy: float = 0.8, rewards: ArrayLike = (0, 0, 1)) -> POMDP:
    """States A, B and C, with `rewards` for entering each. The default policy is linear in two features.

    Action 1 aims for C. Action 0 aims for B, or for A from B. With probability `accuracy` an action reaches
    its own aim, and else that of the other.
    """
    hit = arguments.fraction("accuracy", accuracy)
    away, to_c = np.eye(3)[[1, 0, 1]], np.eye(3)[[2, 2, 2]]
    transitions = [hit * away + (1 - hit) * to_c, hit * to_c + (1 - hit) * away]
    model = POMDP(transitions, rewards, state_names=["A", "B", "C"], action_names=["avoid C", "seek C"])
    return model.with_default_policy(Linear(model, features=np.array([[12, 6], [6, 12], [5, 5]]) / 18))
