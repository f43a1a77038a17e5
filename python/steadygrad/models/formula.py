"""A chain given as a function of theta."""

from dataclasses import dataclass

import numpy as np

from ..arguments import Floats
from ..differentiation import Function
from ..errors import ModelError
from .chain_parts import ChainParts, count_states, discrete_parts, entry_rewards
from .continuous import entries_with_loops, pay_events, uniformised
from .entries import Entries, first_place, flatten, scale_columns
from .matrices import Sparse


@dataclass(frozen=True)
class Formula:
    """`function` returns transitions, which are rates if `continuous`, and rewards."""

    function: Function
    continuous: bool

    def __call__(self, theta: Floats, tick_rate: float | None) -> ChainParts:
        if tick_rate is not None and not self.continuous:
            raise ModelError("tick_rate is for continuous time. Pass continuous=True, or leave it out.")
        transitions, rewards = self.function(theta)
        n_states = count_states("transitions", transitions)
        flat = flatten(["transitions"], [transitions], n_states)
        (slopes, reward_slopes), errors = self.function.derivatives(theta)
        if self.continuous:
            entries = entries_with_loops(n_states, flat.indices, slopes.indices)
            rates, slopes = _checked_rates(flat, entries), entries.select(slopes)
            parts = uniformised(entries, rates, slopes, tick_rate)
        else:
            parts = discrete_parts(transitions, rewards, slopes)
            entries = parts.entries
            # The effect of a tiny parameter on a probability near 1 is lost in rounding.
            lost = 1e-13 / np.where(theta, np.abs(theta).clip(1e-300), np.inf)
            parts.noise = errors * np.bincount(entries.rows).max() + lost
        paid = entry_rewards(rewards, entries)
        if rewards.ndim == 1:
            parts.rewards, parts.reward_jacobian = paid, entries.by_state_entered(reward_slopes)
        elif self.continuous:
            # The diagonal of a generator is no event.
            events = (rates > 0) | (entries.rows != entries.columns)
            flow_slopes = scale_columns(slopes, paid) + scale_columns(entries.select(reward_slopes), rates)
            pay_events(parts, rates * paid * events, scale_columns(flow_slopes, events * 1.0))
        else:
            parts.reward_jacobian = entries.select(reward_slopes)
        return parts


def _checked_rates(flat: Sparse, entries: Entries) -> Floats:
    """A negative diagonal is allowed only as that of a generator."""
    n_states = entries.n_states
    if (negative := (flat.data < 0) & (flat.indices % (n_states + 1) != 0)).any():
        raise ModelError(
            f"{first_place(flat, negative, ['transitions'], n_states)}. A rate cannot be negative."
        )
    rates = entries.select(flat).toarray()[0]
    diagonal, sums = rates[entries.rows == entries.columns], np.bincount(entries.rows, rates)
    for state in np.flatnonzero((diagonal < 0) & (np.abs(sums) > -1e-3 * diagonal))[:1]:
        transposed = (np.abs(np.bincount(entries.columns, rates)) <= 1e-3 * np.abs(diagonal)).all()
        raise ModelError(
            f"The rates in row {state} of the generator sum to {sums[state]:.6g}, not 0. "
            + (
                "The columns sum to 0, so pass the transpose."
                if transposed
                else "Correct them, or leave the diagonal 0."
            )
        )
    return rates
