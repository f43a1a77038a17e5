"""What the estimators add up by sampling, worked out from a steady state.

A choice is weighed by its reward plus `reach` times the value of what follows, where `reach` is beta, or 1
with control rewards. Terms that do not depend on the choice drop out of the gradient, and are taken away.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats
from ..errors import ConvergenceError
from ..models.chain import MarkovChain
from ..models.controller_loop import ControllerLoop
from .steady import SteadyState

#: Values up to this many times the rewards can be subtracted as they are, with ten digits left.
_MODEST = 1e5


@dataclass(frozen=True)
class Cells:
    """A policy's tables in steady state.

    Attributes:
        weights: flat over the cells, E[1{cell} * advantage]; `policy.pull_back` makes it the gradient.
        frequencies: flat over the cells, how often a step uses each.
        advantages: flat over the cells, what taking each gains over the mean of its row; 0 in unused rows.
        values: up to a constant. For a controller (S, N), with the node about to act; otherwise (S, blocks),
            with a column for each way in which a state can be observed.
        occupancy: the stationary distribution, in the shape of `values`.
    """

    weights: Floats
    frequencies: Floats
    advantages: Floats
    values: Floats
    occupancy: Floats


def gradient(steady: SteadyState, beta: float = 1.0, control_rewards: bool = False) -> Floats:
    """The true gradient at beta = 1, and otherwise the limit of the estimators."""
    return through_choices(steady, beta, control_rewards) + through_rewards(steady)


def through_rewards(steady: SteadyState) -> Floats | float:
    """The mean gradient of rewards that themselves depend on theta."""
    chain = steady.model
    if not isinstance(chain, MarkovChain) or chain.reward_jacobian is None:
        return 0.0
    return chain.reward_jacobian @ (steady.mass[steady.loop.wiring.entry_rows] * chain.transition_rows.data)


def through_choices(steady: SteadyState, beta: float = 1.0, control_rewards: bool = False) -> Floats:
    """The gradient with the rewards held fixed."""
    if steady.policy is not None:
        return steady.policy.pull_back(cells(steady, beta, control_rewards).weights)
    chain = steady.model
    assert isinstance(chain, MarkovChain)
    values, wiring, reach = steady.values(beta), steady.loop.wiring, 1 if control_rewards else beta
    gains = _gains(steady, *values)
    if wiring.restart is not None:
        gains *= (1 - wiring.restart)[wiring.entry_rows]
    left = steady.mass[wiring.entry_rows]
    return chain.jacobian @ (left * (steady.entry_rewards + reach * gains))


def cells(steady: SteadyState, beta: float = 1.0, control_rewards: bool = False) -> Cells:
    """The weights and frequencies of the policy's cells, and the values behind them."""
    assert steady.policy is not None
    (high, low), loop, reach = steady.values(beta), steady.loop, 1 if control_rewards else beta
    n_states, n_actions = steady.model.n_states, steady.model.n_actions
    if isinstance(loop, ControllerLoop):
        sums = _controller_sums(steady, loop, high, reach)
        values, occupancy = high.reshape(n_states, -1), steady.mass.reshape(n_states, -1)
    else:
        worth = (steady.step_rewards[:, 0] + reach * _ahead(steady, high, low)).reshape(n_actions, n_states).T
        by_view = (steady.mass.reshape(-1, n_states, 1) * worth).reshape(-1, n_actions)
        sums = [(loop.wiring.seen_back @ steady.mass, loop.wiring.seen_back @ by_view)]
        values, occupancy = high.reshape(-1, n_states).T, steady.mass.reshape(-1, n_states).T
    parts = []
    for table, (uses, totals) in zip(steady.policy.tables, sums, strict=True):
        totals = totals - (table * totals).sum(axis=1, keepdims=True)
        advantages = totals / np.where(uses > 0, uses, 1)[:, None]
        parts.append(np.reshape([table * totals, table * uses[:, None], advantages], (3, -1)))
    weights, frequencies, advantages = np.concatenate(parts, axis=1)
    return Cells(weights, frequencies, advantages, values, occupancy)


def _controller_sums(
    steady: SteadyState, loop: ControllerLoop, values: Floats, reach: float
) -> list[tuple[Floats, Floats]]:
    """For each table: how often each row is used, and that times the worth of each of its choices."""
    if steady.mass @ np.abs(values) > _MODEST**2 * np.abs(steady.step_rewards).max():
        raise ConvergenceError(
            "Under this controller a run falls into parts that it almost never passes between, and rounding "
            "would swamp the gradient. Use discounted() (--discounted), or smaller logits."
        )
    worth = steady.step_rewards + reach * loop.before_moving(loop.before_observing(values))
    mass = steady.mass.reshape(-1, loop.nodes)
    by_action = np.einsum("sn,asn->na", mass, worth.reshape(-1, *mass.shape))
    memory = loop.memory_sums(loop.move(steady.row_mass), loop.before_acting(worth))
    return [memory, (mass.sum(axis=0), by_action)]


def _ahead(steady: SteadyState, high: Floats, low: Floats) -> Floats:
    """By row, the value of what follows, up to a term for each state."""
    move = steady.loop.wiring.move
    if np.abs(high).max() <= _MODEST * np.abs(steady.step_rewards).max():
        return move @ high  # the chance of a restart is the same for every action
    return np.add.reduceat(move.data * _gains(steady, high, low), move.indptr[:-1])


def _gains(steady: SteadyState, high: Floats, low: Floats) -> Floats:
    """By stored transition, the value entered less that of the state left, in its commonest view."""
    wiring, n_states = steady.loop.wiring, steady.model.n_states
    entered = wiring.move.indices
    left: NDArray[np.integer] = wiring.entry_rows
    if wiring.n_actions > 1 or wiring.n_views > n_states:
        commonest = steady.mass.reshape(-1, n_states).argmax(axis=0) * n_states + np.arange(n_states)
        left = commonest[left % n_states]
    return (high[entered] - high[left]) + (low[entered] - low[left])
