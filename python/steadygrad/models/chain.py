"""Markov chains whose transitions depend on parameters."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from .. import arguments
from ..arguments import Floats, Names
from ..differentiation import Function
from ..errors import ModelError
from .chain_parts import ChainParts, balanced_jacobian, count_states, discrete_parts, entry_reward_jacobian
from .continuous import Moves, number
from .entries import flat_stack, indicator
from .finite import FiniteModel
from .formula import Formula
from .matrices import Sparse


class MarkovChain(FiniteModel):
    """P(theta) at one theta. Matrices are dense or sparse, with a row for the state left.

    Args:
        transitions: (S, S).
        rewards: (S,) paid on entering a state, or (S, S).
        jacobian: the derivatives of `transitions`: (K, S, S), or a list of K matrices.
        start: a distribution over states, uniform by default.
        reward_jacobian: the derivatives of rewards that depend on theta: (K, S) or (K, S, S).

    Attributes:
        transition_rows: stores a zero wherever a probability is 0 but its derivative is not.
        jacobian: CSR, (K, entries): the derivatives of the stored entries of `transition_rows`.
        reward_jacobian: the same for `transition_rewards`; None if they are free of theta.
        tick_rate: steps per unit time; None in discrete time.
        theta: the flat parameters of a chain from `from_function` or `from_rates`; else None.
    """

    parameter_names: Names = None
    theta: Floats | None = None
    _recipe: Formula | Moves | None = None
    _fixed_tick_rate: float | None = None
    _reward_scale = 1.0

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        jacobian: Any,
        start: ArrayLike | None = None,
        *,
        reward_jacobian: Any = None,
        state_names: Iterable[object] | None = None,
        parameter_names: Iterable[object] | None = None,
    ) -> None:
        flat = flat_stack("jacobian", jacobian, count_states("transitions", transitions))
        parts = discrete_parts(transitions, rewards, flat)
        if reward_jacobian is not None:
            parts.reward_jacobian = entry_reward_jacobian(reward_jacobian, parts.entries, flat.shape[0])
        self._build(parts, start, state_names, parameter_names)

    @classmethod
    def from_function(
        cls,
        f: Callable[[Any], Any],
        theta: Any,
        continuous: bool = False,
        *,
        start: ArrayLike | None = None,
        tick_rate: float | None = None,
        state_names: Iterable[object] | None = None,
        parameter_names: Iterable[object] | None = None,
    ) -> Self:
        """The chain of `f(theta)`, which returns `(transitions, rewards)` in NumPy, SciPy, JAX or PyTorch.

        If `continuous`, the transitions are rates or a generator; rewards of shape (S,) are per unit time,
        and those of shape (S, S) per move. A step is then a tick of a clock that runs at `tick_rate`, by
        default 1.1 times the largest exit rate.
        """
        function = Function(f, theta, ("transitions", "rewards"))
        chain = cls.__new__(cls)
        chain._recipe, chain._fixed_tick_rate = (
            Formula(function, arguments.flag("continuous", continuous)),
            tick_rate,
        )
        return chain._follow_recipe(function.first_theta, start, state_names, parameter_names)

    @classmethod
    def from_rates(
        cls,
        rates: Mapping[Any, float],
        moves: Mapping[Any, Any],
        rewards: ArrayLike,
        event_rewards: Mapping[Any, float] | None = None,
        *,
        start: ArrayLike | None = None,
        tick_rate: float | None = None,
        state_names: Iterable[object] | None = None,
    ) -> Self:
        """A chain in continuous time, whose parameters are `rates`, in their order.

        The rate from i to j is the sum of `rates[name] * moves[name][i, j]`. `rewards`, (S,), are per unit
        time, and each move of a name also pays `event_rewards[name]`. A step is a tick of a clock that runs
        at `tick_rate`, by default 1.1 times the largest exit rate.
        """
        chain = cls.__new__(cls)
        chain._recipe, chain._fixed_tick_rate = Moves.checked(rates, moves, rewards, event_rewards), tick_rate
        theta = [number(f"rates[{name!r}]", value) for name, value in rates.items()]
        return chain._follow_recipe(theta, start, state_names, list(rates))

    @property
    def bounds(self) -> tuple[float, float]:
        """The limits that every parameter is known to have: a rate cannot be negative."""
        return (0.0 if isinstance(self._recipe, Moves) else -np.inf, np.inf)

    def with_theta(self, theta: ArrayLike) -> Self:
        """The chain of the same function or moves at other parameters."""
        if self._recipe is None:
            raise ModelError(
                "This chain is for one theta only. Build it with MarkovChain.from_function or from_rates."
            )
        if (size := arguments.floats("theta", theta).size) != self.n_parameters:
            raise ModelError(f"theta has {size} entries, but this chain has {self.n_parameters}.")
        other = copy.copy(self)._follow_recipe(theta, self.start, self.state_names, self.parameter_names)
        if self.restart is None:
            return other
        other._reward_scale = 1.0
        return other._with_restart(self.restart, self._reward_scale)

    def parameter_name(self, index: int) -> str:
        """A label for parameter `index`."""
        return f"theta[{index}]" if self.parameter_names is None else self.parameter_names[index]

    def pull_back(self, weights: Floats, visits: Floats) -> Floats:
        """From the summed weights and the visit counts of each entry, (..., entries), to (..., K)."""
        probabilities = self.transition_rows.data
        possible = probabilities > 0
        rows = np.reshape(weights, (-1, len(probabilities)))
        gradients = self.jacobian @ np.divide(rows, probabilities, np.zeros(rows.shape), where=possible).T
        if self.reward_jacobian is not None:
            gradients += self.reward_jacobian @ (np.reshape(visits, rows.shape) * possible).T
        return gradients.T.reshape(*np.shape(weights)[:-1], self.n_parameters)

    def __repr__(self) -> str:
        ticks = "" if self.tick_rate is None else f", {self.tick_rate:.6g} ticks per unit time"
        return f"<MarkovChain: {self.n_states} states, {self.n_parameters} parameters{ticks}>"

    def _follow_recipe(self, theta: ArrayLike, *start_and_names: Any) -> Self:
        assert self._recipe is not None
        self.theta = arguments.finite_floats("theta", theta).ravel()
        self._build(self._recipe(self.theta, self._fixed_tick_rate), *start_and_names)
        return self

    def _build(self, parts: ChainParts, start: Any, state_names: Any, parameter_names: Any) -> None:
        n_states = parts.entries.n_states
        self.n_parameters: int = parts.jacobian.shape[0]
        self.tick_rate, self.state_rewards = parts.tick_rate, parts.state_rewards
        self.state_names = arguments.names("state_names", state_names, n_states)
        self.parameter_names = arguments.names("parameter_names", parameter_names, self.n_parameters)
        unseen = indicator(np.zeros(n_states, np.int32), 1)
        self._assemble(parts.entries.matrix(parts.probabilities), parts.rewards, unseen, start)
        self.jacobian: Sparse = _frozen(balanced_jacobian(parts, self._place))
        self.reward_jacobian: Sparse | None = None
        if parts.reward_jacobian is not None and parts.reward_jacobian.data.any():
            self.reward_jacobian = _frozen(parts.reward_jacobian)

    def _place(self, parameter: int, state: int) -> str:
        name = "" if self.state_names is None else f" ('{self.state_names[state]}')"
        return (
            f"In jacobian[{parameter}], for {self.parameter_name(parameter)}, the derivatives of the "
            f"probabilities from state {state}{name} (row {state})"
        )

    def _with_restart(self, restart: Floats, scale: float) -> Self:
        other = super()._with_restart(restart, scale)
        # A restart's chance is per tick, so it keeps its meaning only while the clock keeps its rate.
        other._reward_scale, other._fixed_tick_rate = self._reward_scale * scale, self.tick_rate
        if self.reward_jacobian is not None:
            other.reward_jacobian = _frozen(self.reward_jacobian * scale)
        return other


def _frozen(matrix: Sparse) -> Sparse:
    matrix = sp.csr_array(matrix, copy=not matrix.data.all())
    matrix.eliminate_zeros()
    matrix.sum_duplicates()
    matrix.data.setflags(write=False)
    return matrix
