"""A POMDP from states and events, found by following them from an initial state."""

import math
from array import array
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import arguments, limits
from ..arguments import Floats
from ..errors import ModelError
from .continuous import choose_tick_rate, number
from .entries import indicator
from .matrices import Sparse
from .pomdp import POMDP


class ExploredPOMDP(POMDP):
    """A POMDP that keeps the values behind its indices: `states`, `actions` and `observations`."""

    states: tuple[Any, ...]
    actions: tuple[Any, ...]
    observations: tuple[Any, ...]


def explore(
    initial: Hashable,
    outcomes: Callable[[Any, Any], Iterable[tuple[float, Any, float]]],
    actions: Iterable[Any] | int,
    observe: Callable[[Any], Hashable] | None = None,
    continuous: bool = False,
    max_states: int = 2_000_000,
    *,
    reward_rate: Callable[[Any, Any], float] | None = None,
    tick_rate: float | None = None,
    observations: Iterable[Hashable] = (),
) -> ExploredPOMDP:
    """The POMDP of every state that can be reached from `initial`.

    States and observations are numbered in ascending order, so that the numbers 0 to n keep their values.
    Text, and values that cannot be compared, are numbered in the order they are met.

    Args:
        initial: the first state. States are any hashable values.
        outcomes: `outcomes(state, action)` yields (probability, next state, reward).
        actions: a list of any values, or their count.
        observe: `observe(state)` is what the policy sees, any hashable value; by default the state.
        continuous: outcomes have rates in place of probabilities. The average reward is then per unit time,
            and a step is one tick of a clock, at each of which the policy chooses anew.
        max_states: refuse a model with more states.
        reward_rate: `reward_rate(state, action)` is a further reward per unit time, or per step.
        tick_rate: the clock's rate; by default 1.1 times the largest exit rate.
        observations: values of `observe` to number first, in this order.
    """
    choices = _choices(actions)
    for name, function in (("outcomes", outcomes), ("observe", observe), ("reward_rate", reward_rate)):
        if not callable(function) and (function is not None or name == "outcomes"):
            raise ModelError(f"{name} must be a function, not {type(function).__name__}.")
    continuous = arguments.flag("continuous", continuous)
    if tick_rate is not None and not continuous:
        raise ModelError("tick_rate is for continuous time. Pass continuous=True, or leave it out.")
    try:
        observations = dict.fromkeys(_labels("observations", observations, limits.OBSERVATIONS))
    except TypeError:
        raise ModelError("observations must be hashable, such as numbers, text or tuples.") from None
    max_states = arguments.whole_number("max_states", max_states, 1, limits.STATES)
    met, counts, targets, weights, rewards = _walk(initial, outcomes, choices, max_states)
    n_states, n_actions = len(met), len(choices)
    order = _ascending(met)
    states, places = [met[index] for index in order], np.argsort(order)
    targets = places[targets]

    # The walk goes state by state as they are met, and the model's rows action by action.
    pairs = (places[:, None] + n_states * np.arange(n_actions)).ravel()
    rows, flows = np.repeat(pairs, counts), weights * rewards
    left = pairs % n_states
    if continuous:
        weights = weights * (targets != rows % n_states)
        exit_rates = np.bincount(rows, weights, len(pairs)).astype(float)[pairs]
        tick_rate = choose_tick_rate(exit_rates, tick_rate)
        rows, targets = np.r_[rows, pairs], np.r_[targets, left]
        weights, flows = (
            np.r_[weights, tick_rate - exit_rates] / tick_rate,
            np.r_[flows, np.zeros(len(pairs))],
        )
    else:
        _check_sums(np.bincount(rows, weights, len(pairs))[pairs], met, choices)
    transitions, paid = (
        sp.csr_array((part, (rows, targets)), (len(pairs), n_states)) for part in (weights, flows)
    )
    # Outcomes that share a next state pay their mean.
    paid.data /= transitions.data
    if not continuous:  # undoes rounding, so that equal rewards stay equal
        paid.data = paid.data.clip(rewards.min(), rewards.max())
    if reward_rate is not None:
        steady = [_steady_reward(reward_rate, state, action) for action in choices for state in states]
        paid.data += np.repeat(steady, np.diff(paid.indptr))

    seen, observation_rows = _observations(states, observe or (lambda state: state), observations)
    model = ExploredPOMDP(
        _by_action(transitions),
        _by_action(paid),
        observation_rows,
        np.arange(n_states) == places[0],
        state_names=states,
        action_names=choices,
        observation_names=seen,
    )
    model.states, model.actions, model.observations = tuple(states), choices, tuple(seen)
    model.tick_rate = tick_rate
    return model


def _choices(actions: Any) -> tuple[Any, ...]:
    if isinstance(actions, int | np.integer):
        return tuple(range(arguments.whole_number("actions", actions, 1, limits.ACTIONS)))
    if isinstance(actions, set | frozenset):
        return _choices(sorted(actions, key=repr))  # a set's own order changes from run to run
    if not (choices := _labels("actions", actions, limits.ACTIONS)):
        raise ModelError(f"actions must be a list of at least one action, or their count, not {actions!r}.")
    return choices


def _labels(name: str, values: Any, limit: int) -> tuple[Hashable, ...]:
    if not arguments.is_list(values):
        raise ModelError(f"{name} must be a list, not {values!r}.")
    arguments.check_entries(name, values)
    labels = arguments.items(name, values, limit + 1)
    limits.check_size(f"or more {name}", len(labels), limit)
    return labels


def _walk(
    initial: Any, outcomes: Callable[[Any, Any], Any], actions: tuple[Any, ...], max_states: int
) -> tuple[list[Any], Any, Any, Floats, Floats]:
    """The states; each (state, action)'s count of outcomes; and their targets, weights and rewards."""
    try:
        states, index = [initial], {initial: 0}
    except TypeError:
        raise ModelError(f"The initial state {initial!r} is not hashable. Use a tuple.") from None
    ends, targets, weights, rewards = array("q"), array("q"), array("d"), array("d")
    for state in states:
        for action in actions:
            if not hasattr(events := outcomes(state, action), "__iter__"):
                raise ModelError(f"outcomes({state!r}, {action!r}) returned {events!r}. Yield the outcomes.")
            for outcome in events:
                try:
                    weight, following, reward = outcome
                    if weight == 0:
                        continue
                    if not (0 < weight < math.inf and math.isfinite(reward)):
                        raise ValueError
                    weights.append(weight)
                    rewards.append(reward)
                    targets.append(target := index.setdefault(following, len(states)))
                except TypeError, ValueError, OverflowError:
                    raise ModelError(
                        f"outcomes({state!r}, {action!r}) gave {outcome!r}. An outcome must be (probability "
                        "or rate of 0 or more, hashable next state such as a tuple, finite reward)."
                    ) from None
                if target == len(states):
                    if target == max_states:
                        raise ModelError(
                            f"More than max_states = {max_states:,} states can be reached, such as "
                            f"{following!r}. Bound them, raise max_states, or use sg.Simulator."
                        )
                    states.append(following)
            ends.append(len(targets))
        limits.check_size("outcomes", len(targets), limits.NONZEROS)
    return states, np.diff(ends, prepend=0), np.asarray(targets), np.asarray(weights), np.asarray(rewards)


def _ascending(values: list[Any]) -> Sequence[int]:
    """The indices that sort `values`, if they have an order that means something."""
    as_met = range(len(values))
    try:
        return as_met if values and isinstance(values[0], str) else sorted(as_met, key=values.__getitem__)
    except TypeError, ValueError:
        return as_met


def _check_sums(sums: Any, states: list[Any], actions: tuple[Any, ...]) -> None:
    """Name the two usual slips. The engine refuses any other wrong sum."""
    for pair in np.flatnonzero((sums == 0) | (sums > 1.5))[:1]:
        remedy = (
            "If these are rates, pass continuous=True."
            if sums[pair]
            else "Where nothing happens, or the action does not apply, yield (1, state, 0)."
        )
        state, action = states[pair // len(actions)], actions[pair % len(actions)]
        raise ModelError(
            f"The probabilities of outcomes({state!r}, {action!r}) sum to {sums[pair]:.6g}, not 1. {remedy}"
        )


def _steady_reward(reward_rate: Callable[[Any, Any], float], state: Any, action: Any) -> float:
    value = reward_rate(state, action)
    if isinstance(value, int | float) and math.isfinite(value):
        return value
    return number(f"reward_rate({state!r}, {action!r})", value)


def _observations(
    states: list[Any], observe: Callable[[Any], Hashable], known: Collection[Hashable]
) -> tuple[list[Any], Sparse]:
    index = {seen: place for place, seen in enumerate(known)}
    columns = []
    for state in states:
        seen = observe(state)
        try:
            columns.append(index.setdefault(seen, len(index)))
        except TypeError:
            raise ModelError(
                f"observe({state!r}) gave {seen!r}, which is not hashable. Use a tuple."
            ) from None
    met, first = list(index), len(known)
    order = [*range(first), *(first + place for place in _ascending(met[first:]))]
    return [met[place] for place in order], indicator(np.argsort(order)[columns], len(met))


def _by_action(rows: Sparse) -> list[Sparse]:
    return [rows[first : first + rows.shape[1]] for first in range(0, *rows.shape)]
