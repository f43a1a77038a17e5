"""What a run hardly saw shows no spread, which is no proof that there is none."""

from dataclasses import replace

import numpy as np

from ..arguments import Floats
from ..models.base import Model
from ..models.finite import FiniteModel
from ..models.structure import structure_of
from ..models.wiring import wiring_of
from ..policies.base import Policy
from ..sampling.scoring import Scoring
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


def mark_unknown(result: Estimate, scoring: Scoring, visits: Floats | None) -> Estimate:
    """`result` under the parameters' names, with an infinite error for each that was hardly seen."""
    unknown = None if visits is None else scoring.hardly_seen(visits)
    if unknown is None or not unknown.any():
        return replace(result, parameter_name=scoring.parameter_name)
    places = np.flatnonzero(unknown)
    names = ", ".join(f"'{scoring.parameter_name(int(place))}'" for place in places[:3])
    more = f" and {len(places) - 3:,} more" if len(places) > 3 else ""
    note = (
        f"The gradient is unknown for {names}{more}: the observations, actions or moves that they govern "
        "were hardly seen, or never. More steps help if those can occur at all."
    )
    stderr = np.where(unknown, np.inf, result.stderr)
    return replace(result, stderr=stderr, notes=(*result.notes, note), parameter_name=scoring.parameter_name)
