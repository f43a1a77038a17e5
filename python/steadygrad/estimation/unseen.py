"""A run that met only one reward shows no spread, which is no proof that there is none."""

import numpy as np

from ..arguments import Floats
from ..models.base import Model
from ..models.finite import FiniteModel
from ..models.structure import structure_of
from ..models.wiring import wiring_of
from ..policies.base import Policy
from .result import Estimate, cut_short


def doubt_certainty(result: Estimate, model: Model, policy: Policy | None) -> Estimate:
    """`result`, with infinite errors if its run met one reward where the model goes on paying several."""
    if not isinstance(model, FiniteModel):
        return result
    if result.average_reward_stderr > 1e-16 * np.ptp(model.transition_rewards):
        return result
    rewards = _recurring_rewards(model, policy)
    rounding = 1e-14 * np.abs(rewards).max()
    met = np.abs(rewards - result.average_reward) <= rounding
    if met.all() or not met.any() or result.average_reward_stderr > 1e-16 * np.ptp(rewards):
        return result
    note = (
        "Every step paid the same, though the model also has other rewards. They are too rare for this run, "
        "so the errors are unknown. Take more steps, or use sg.exact (--exact)."
    )
    return cut_short(result, note=note)


def _recurring_rewards(model: FiniteModel, policy: Policy | None) -> Floats:
    """Of the transitions that the policy can make from a recurrent state."""
    wiring = wiring_of(model)
    taken = np.zeros((model.n_states, model.n_actions), bool)
    taken[structure_of(model, policy).states] = True
    if policy is not None and len(policy.tables) == 1:
        taken &= (wiring.seen @ policy.tables[0]).reshape(-1, *taken.shape).any(axis=0)
    elif policy is not None:
        taken &= policy.tables[1].any(axis=0)
    return model.transition_rewards[taken.T.ravel()[wiring.entry_rows]]
