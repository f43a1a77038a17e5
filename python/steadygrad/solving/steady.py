"""A model and a policy in steady state: the solved chain, with its rewards."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..arguments import Floats
from ..errors import ConvergenceError, ModelError
from ..models.base import policy_for
from ..models.controller_loop import DENSE_POSITIONS, close_loop
from ..models.finite import FiniteModel
from ..models.structure import check_ergodic
from ..policies.base import Policy
from .solver import ChainSolver, Restart

#: A chain is written out if that takes no more numbers than this,
_WRITTEN_ENTRIES = 20_000_000
#: and either few in all, or a few times as many as the model.
_FEW_ENTRIES, _FEW_TIMES = 300_000, 16


def finite_pair(model: object, policy: object) -> tuple[FiniteModel, Policy | None]:
    """Check a verb's first two arguments, of which the model must be finite."""
    checked = policy_for(model, policy)
    if not isinstance(model, FiniteModel):
        raise ModelError(
            f"An exact answer needs a finite model, not {type(model).__name__}. Use sg.estimate."
        )
    return model, checked


class SteadyState:
    """The chain of `model` under `policy`, solved once for any number of questions.

    Attributes:
        mass: the stationary distribution over the loop's positions.
        row_mass: the same over (rows, nodes), where row a * S + s is action a in state s.
        entry_rewards, step_rewards: by stored transition and by (row, node), less the constant `shift`.
    """

    def __init__(self, model: object, policy: object = None) -> None:
        model, self.policy = finite_pair(model, policy)
        self.model = model
        solvable = check_ergodic(model, self.policy, sampling=False).solvable
        self.loop = loop = close_loop(model, self.policy)
        if solvable is not None and len(solvable) != loop.size:
            solvable = solvable[loop.states()]
        self._kept = None if solvable is None else np.flatnonzero(solvable)
        self.solver = self._solver()
        self._read_stationary()

    @property
    def stationary(self) -> Floats:
        """The stationary distribution over the model's states."""
        return self.row_mass.reshape(self.model.n_actions, self.model.n_states, -1).sum(axis=(0, 2))

    @property
    def average_reward(self) -> float:
        """The long-run average reward."""
        return float(self.shift + np.vdot(self.step_rewards, self.row_mass))

    @property
    def parameter_name(self) -> Callable[[int], str]:
        """The policy's labels, or a Markov chain's own."""
        owner: Any = self.policy or self.model
        return owner.parameter_name

    def values(self, beta: float) -> tuple[Floats, Floats]:
        """By position, the discounted rewards to come, in two parts and up to a constant.

        Positions that the start cannot reach have the value 0 if the model has other recurrent classes.
        """
        return self.values_of(self.loop.before_acting(self.step_rewards), beta)

    def values_of(self, rewards: Floats, beta: float) -> tuple[Floats, Floats]:
        """The same for any rewards by position."""
        high, low = self.solver.split_values(self._narrow(rewards), beta)
        return self._widen(high), self._widen(low)

    def paying(self, rewards: Floats) -> Self:
        """The same chain with other rewards: by stored transition for a Markov chain, else by (row, node)."""
        other = copy.copy(self)
        other.shift = 0.0
        if self.policy is None:
            other._pay_entries(rewards)
        else:
            other.step_rewards = rewards.reshape(self.row_mass.shape)
        return other

    def displacement(self, flow: Floats) -> Floats:
        """By position, the solution of x (I - P) = flow that sums to 0: equation 11."""
        return self._widen(self.solver.displacement(self._narrow(flow)))

    @property
    def exits(self) -> Floats:
        """With `inflow` and `drift`, the chain as a Krylov method reads it."""
        return self._narrow(np.ones(self.loop.size))

    def inflow(self, mass: Floats) -> Floats:
        loop = self.loop
        return self._narrow(loop.observe(loop.move(loop.act(self._widen(mass)))))

    def drift(self, values: Floats) -> Floats:
        loop = self.loop
        ahead = loop.before_acting(loop.before_moving(loop.before_observing(self._widen(values))))
        return self._narrow(ahead) - values

    def _read_stationary(self) -> None:
        self.mass = self._widen(self.solver.stationary)
        self.row_mass = self.loop.act(self.mass)
        # Taking away the commonest reward is exact, so neither a large offset nor a rare reward loses digits.
        rows, rewards = self.model.transition_rows, self.model.transition_rewards
        busiest = self.row_mass.argmax() // self.loop.nodes
        entries = slice(*rows.indptr[busiest : busiest + 2])
        self.shift = float(rewards[entries][rows.data[entries].argmax()])
        self._pay_entries(rewards - self.shift)

    def _pay_entries(self, rewards: Floats) -> None:
        rows, self.entry_rewards = self.model.transition_rows, rewards
        by_row = np.add.reduceat(rows.data * rewards, rows.indptr[:-1])
        self.step_rewards = by_row[:, None].repeat(self.loop.nodes, axis=1)

    def _solver(self) -> ChainSolver:
        loop, model_entries = self.loop, self.model.transition_rows.nnz
        cheap = max(_FEW_ENTRIES, model_entries, min(_FEW_TIMES * model_entries, _WRITTEN_ENTRIES))
        if loop.size <= DENSE_POSITIONS or loop.entries <= cheap:
            return ChainSolver(*self._written())
        restarts = 0.0 if self.model.restart is None else self.model.restart.min()
        return ChainSolver.matrix_free(self, restarts, self._written)

    def _written(self) -> tuple[Any, Restart]:
        if self.loop.entries > limits.NONZEROS:
            raise ConvergenceError(
                "The chain is too large to factorise. Use discounted() (--discounted), or fewer nodes."
            )
        matrix, restart, kept = self.loop.matrix(), self.loop.restart(), self._kept
        if kept is None:
            return matrix, restart
        matrix = matrix[kept][:, kept] if sp.issparse(matrix) else matrix[np.ix_(kept, kept)]
        return matrix, None if restart is None else (restart[0][kept], restart[1][kept])

    def _narrow(self, by_position: Floats) -> Floats:
        return by_position if self._kept is None else by_position[self._kept]

    def _widen(self, by_kept: Floats) -> Floats:
        if self._kept is None:
            return by_kept
        by_position = np.zeros(self.loop.size)
        by_position[self._kept] = by_kept
        return by_position
