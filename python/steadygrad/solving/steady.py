"""A model and a policy in steady state: the solved chain, with its rewards."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import limits
from ..arguments import Floats
from ..errors import ConvergenceError, ModelError
from ..models.base import policy_for
from ..models.controller_loop import DENSE_POSITIONS, close_loop
from ..models.finite import FiniteModel
from ..models.structure import check_ergodic
from .solver import ChainSolver, Restart

#: A chain is written out if that takes no more numbers than this,
_WRITTEN_ENTRIES = 20_000_000
#: and either few in all, or a few times as many as the model.
_FEW_ENTRIES, _FEW_TIMES = 300_000, 16


class SteadyState:
    """The chain of `model` under `policy`, solved once for any number of questions.

    Attributes:
        mass: the stationary distribution over the loop's positions.
        row_mass: the same over (rows, nodes), where row a * S + s is action a in state s.
        entry_rewards, row_rewards: by stored transition and by row, less the constant `shift`.
    """

    def __init__(self, model: object, policy: object = None) -> None:
        self.policy = policy_for(model, policy)
        if not isinstance(model, FiniteModel):
            raise ModelError(
                f"An exact answer needs a finite model, not {type(model).__name__}. Use sg.estimate."
            )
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
        return float(self.shift + (self.row_rewards @ self.row_mass).sum())

    def values(self, beta: float) -> tuple[Floats, Floats]:
        """By position, the discounted rewards to come, in two parts and up to a constant.

        Positions that the start cannot reach have the value 0 if the model has other recurrent classes.
        """
        by_node = np.broadcast_to(self.row_rewards[:, None], self.row_mass.shape)
        method = self.solver.method
        high, low = self.solver.split_values(self._narrow(self.loop.before_acting(by_node)), beta)
        if self.solver.method != method:
            self._read_stationary()
            return self.values(beta)
        return self._widen(high), self._widen(low)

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
        self.entry_rewards = rewards - self.shift
        self.row_rewards: Floats = np.add.reduceat(rows.data * self.entry_rewards, rows.indptr[:-1])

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
