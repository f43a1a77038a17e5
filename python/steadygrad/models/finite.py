"""The form that POMDPs and Markov chains share, as the engine and the solver read it."""

import copy
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from .. import arguments
from .._core import engine
from ..arguments import Floats, Names
from ..errors import ModelError
from .base import Model
from .matrices import Sparse, entry_rows


class FiniteModel(Model):
    """S states and A actions; a chain has one action. The arrays are read-only views of the engine's.

    Attributes:
        transition_rows: CSR; row a * S + s is the distribution of the state entered, restarts aside.
        transition_rewards: one for each stored entry of `transition_rows`.
        observation_rows: CSR. With S rows, row s is the distribution of the observation in s. With more,
            row a * S + s follows action a, and S further rows follow a restart if the model has any.
        start: the distribution of the first state.
        restart: by state left, the chance that a step ends in a draw from `start`; None if none does.
        state_rewards: the paper's r(i), if rewards were given as paid on entering a state; else None.
        tick_rate: steps per unit time, for a model in continuous time; else None.
    """

    state_names: Names = None
    action_names: Names = None
    observation_names: Names = None
    discount: float | None = None
    tick_rate: float | None = None
    state_rewards: Floats | None = None

    def discounted(self, alpha: float | None = None) -> Self:
        """A continuing model whose average reward is the alpha-discounted value from the start."""
        if alpha is None and self.discount in (None, 1):
            have = "no discount" if self.discount is None else "a discount of 1"
            raise ModelError(f"This model has {have}. Give an alpha below 1, as in discounted(0.95).")
        alpha = arguments.fraction("alpha", self.discount if alpha is None else alpha)
        if alpha == 1:
            raise ModelError(
                "An undiscounted sum has no limit. Give an alpha below 1, as in discounted(0.95)."
            )
        already = np.zeros(self.n_states) if self.restart is None else self.restart
        return self._with_restart((1 - alpha) + alpha * already, 1 / (1 - alpha))

    def restarting(self) -> Self:
        """The same model, except that a step in an absorbing state leads back to the start."""
        already = 0.0 if self.restart is None else self.restart
        return self._with_restart(np.where(self.absorbing_states(), 1.0, already), 1.0)

    def absorbing_states(self) -> NDArray[np.bool_]:
        """For each state, whether no action leaves it, restarts aside."""
        left = entry_rows(self.transition_rows) % self.n_states
        leaves = (left != self.transition_rows.indices) & (self.transition_rows.data > 0)
        return np.bincount(left[leaves], minlength=self.n_states) == 0

    def partially_observed(self) -> bool:
        """Whether two states can give the same observation."""
        rows, seen = self.observation_rows.nonzero()
        state_behind = np.zeros(self.n_observations, np.intp)
        state_behind[seen] = rows % self.n_states
        return bool((state_behind[seen] != rows % self.n_states).any())

    def _with_restart(self, restart: Floats, scale: float) -> Self:
        other = copy.copy(self)
        other.state_rewards = None  # a restart enters a state without its reward
        seen = other._prepare_for_restarts()
        other._assemble(self.transition_rows, self.transition_rewards * scale, seen, self.start, restart)
        return other

    def _prepare_for_restarts(self) -> Sparse:
        """On a fresh copy that is about to gain restarts: the observation rows that it will need."""
        return self.observation_rows

    def _assemble(
        self,
        transition_rows: Sparse,
        transition_rewards: Floats,
        observation_rows: Sparse,
        start: ArrayLike | None,
        restart: Floats | None = None,
    ) -> None:
        """Have the engine check and rescale the parts, and keep them."""
        self.n_states: int = transition_rows.shape[1]
        self.n_actions: int = transition_rows.shape[0] // self.n_states
        self.n_observations: int = observation_rows.shape[1]
        self.native = engine.FiniteModel(
            transition_rows,
            transition_rewards,
            observation_rows,
            _start_row(start, self.n_states),
            np.zeros(0) if restart is None else restart,
            *(_printable(names) for names in (self.state_names, self.action_names, self.observation_names)),
        )
        self.transition_rows: Sparse = self.native.transitions
        self.transition_rewards: Floats = self.native.rewards
        self.observation_rows: Sparse = self.native.observations
        self.start = arguments.finite_floats("start", self.native.start.toarray()[0])
        self.restart = None if restart is None else arguments.finite_floats("restart", restart)
        #: Results that depend on the model alone, kept by whoever computes them.
        self.cache: dict[Any, Any] = {}

    def __copy__(self) -> FiniteModel:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("native", "cache")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._assemble(
            self.transition_rows, self.transition_rewards, self.observation_rows, self.start, self.restart
        )


def _printable(names: Names) -> list[bytes]:
    return [name.encode(errors="backslashreplace") for name in names or ()]


def _start_row(start: ArrayLike | None, n_states: int) -> Sparse:
    row = np.full(n_states, 1 / n_states) if start is None else arguments.floats("start", start)
    if row.shape != (n_states,):
        raise ModelError(
            f"start has shape {row.shape}. Give a probability for each of the {n_states} states."
        )
    return sp.csr_array(row[None])
