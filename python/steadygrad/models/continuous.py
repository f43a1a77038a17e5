"""Continuous time, by uniformisation: the system is watched at the ticks of a Poisson clock."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import arguments
from ..arguments import Floats
from ..errors import ModelError
from .chain_parts import ChainParts, count_states, entry_rewards
from .entries import Entries, Keys, first_place, flatten, scale_columns
from .matrices import Sparse


def choose_tick_rate(exit_rates: Floats, tick_rate: float | None) -> float:
    """Above every exit rate, so that each self-loop occurs and paths can show its derivative."""
    fastest = float(exit_rates.max())
    if not 1.1 * fastest < np.inf:
        raise ModelError("The rates out of a state sum to infinity. Use a shorter unit of time.")
    if tick_rate is None:
        return 1.1 * fastest or 1.0
    if arguments.positive("tick_rate", tick_rate) <= fastest:
        raise ModelError(
            f"A state is left at rate {fastest:.6g}, but tick_rate is {tick_rate:.6g}. "
            "Build the model with a tick_rate above every exit rate."
        )
    return float(tick_rate)


def entries_with_loops(n_states: int, *patterns: Keys) -> Entries:
    """The patterns and the diagonal."""
    return Entries(n_states, np.arange(n_states) * (n_states + 1), *patterns)


def uniformised(entries: Entries, rates: Floats, slopes: Sparse, tick_rate: float | None) -> ChainParts:
    """P = I + Q / tick_rate and its Jacobian, with no rewards. The diagonal of the rates is not read."""
    moves = entries.rows != entries.columns
    loops = np.flatnonzero(~moves)
    exit_rates = np.bincount(entries.rows, rates * moves, entries.n_states).astype(float)
    tick_rate = choose_tick_rate(exit_rates, tick_rate)
    probabilities = rates / tick_rate
    probabilities[loops] = 1 - exit_rates / tick_rate
    leaving = scale_columns(slopes, moves / tick_rate)
    jacobian = leaving - _onto_loops(leaving, entries)
    return ChainParts(entries, probabilities, jacobian, np.zeros(entries.size), None, tick_rate)


def pay_events(parts: ChainParts, flow: Floats, slopes: Sparse) -> None:
    """Add rewards for events, given as the `flow` of reward per unit time along each entry.

    An entry pays flow / p, so that a tick earns the flow on average, however many kinds of event share it.
    """
    probabilities = parts.probabilities
    possible = probabilities > 0
    inverse = np.divide(1, probabilities, np.zeros(len(flow)), where=possible)
    # An entry of probability 0 is never paid, so its state's self-loop carries the derivative of its flow.
    slopes = slopes + _onto_loops(scale_columns(slopes, np.where(possible, 0.0, 1.0)), parts.entries)
    slopes = scale_columns(slopes - scale_columns(parts.jacobian, flow * inverse), inverse)
    parts.rewards = parts.rewards + flow * inverse
    parts.reward_jacobian = slopes if parts.reward_jacobian is None else parts.reward_jacobian + slopes


def _onto_loops(values: Sparse, entries: Entries) -> Sparse:
    """The sum over each state's entries, placed on its self-loop."""
    loops = np.flatnonzero(entries.rows == entries.columns).astype(np.int32)
    summed = sp.csr_array(
        (values.data, loops[entries.rows[values.indices]], values.indptr), values.shape, copy=True
    )
    summed.sum_duplicates()
    return summed


@dataclass(frozen=True)
class Moves:
    """A chain whose rates are linear in its parameters."""

    names: tuple[str, ...]
    n_states: int
    multipliers: Sparse  # a flat stack
    rewards: Floats
    event_rewards: Floats

    @classmethod
    def checked(cls, rates: Any, moves: Any, rewards: Any, event_rewards: Any) -> Moves:
        """From the arguments of `MarkovChain.from_rates`."""
        event_rewards = {} if event_rewards is None else event_rewards
        for name, mapping in (("rates", rates), ("moves", moves), ("event_rewards", event_rewards)):
            if not isinstance(mapping, Mapping):
                raise ModelError(f"{name} must be a dict, by the rates' names, not {type(mapping).__name__}.")
            for key in (key for key in mapping if key not in rates):
                raise ModelError(f"{name} has {key!r}, but rates does not. Its names are {list(rates)[:20]}.")
        if not rates:
            raise ModelError("rates is empty. Give at least one.")
        for key in (key for key in rates if key not in moves):
            raise ModelError(f"rates has {key!r}, but moves does not. Give the matrix of its moves.")
        labels, matrices = [f"moves[{key!r}]" for key in rates], [moves[key] for key in rates]
        n_states = count_states(labels[0], matrices[0])
        flat = flatten(labels, matrices, n_states)
        if (negative := flat.data < 0).any():
            raise ModelError(
                f"{first_place(flat, negative, labels, n_states)}. A multiplier cannot be negative: "
                "leave out the diagonal of a generator."
            )
        paid = np.array([number(f"event_rewards[{key!r}]", event_rewards.get(key, 0)) for key in rates])
        if np.abs(paid).max() > 1e100:
            raise ModelError("event_rewards must be at most 1e100 in size. Use a larger unit of reward.")
        per_time = arguments.finite_floats("rewards", rewards)
        if per_time.shape != (n_states,):
            raise ModelError(
                f"rewards has shape {per_time.shape}. Give the reward per unit time in each of the "
                f"{n_states} states, and rewards for moves as event_rewards."
            )
        return cls(tuple(map(str, rates)), n_states, flat, per_time, paid)

    def __call__(self, rates: Floats, tick_rate: float | None) -> ChainParts:
        for index in np.flatnonzero(rates < 0)[:1]:
            raise ModelError(f"The rate {self.names[index]!r} is {rates[index]}. A rate cannot be negative.")
        entries = entries_with_loops(self.n_states, self.multipliers.indices)
        multipliers = entries.select(self.multipliers)
        parts = uniformised(entries, rates @ multipliers, multipliers, tick_rate)
        parts.rewards = entry_rewards(self.rewards, entries)
        if self.event_rewards.any():
            slopes = sp.diags_array(self.event_rewards, format="csr") @ multipliers
            pay_events(parts, rates @ slopes, slopes)
        return parts


def number(name: str, value: Any) -> float:
    """One finite number."""
    array = arguments.floats(name, value)
    if array.ndim != 0 or not np.isfinite(array):
        raise ModelError(f"{name} must be one finite number, not {value!r}.")
    return float(array)
