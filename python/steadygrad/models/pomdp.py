"""Finite partially observable Markov decision processes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from .. import arguments
from ..arguments import Floats
from ..errors import ModelError
from ..policies.base import Policy
from ..policies.tabular import Tabular
from ..spaces import Spaces
from ..sparse import as_dense
from .finite import FiniteModel
from .matrices import (
    Sparse,
    as_sparse,
    by_state,
    check_finite,
    dimensions,
    entry_rows,
    stacked,
    values_at,
)


class POMDP(FiniteModel):
    """A finite POMDP. Matrices are dense or sparse, with a row for the state left.

    Args:
        transitions: (A, S, S), or a list of A matrices.
        rewards: (S,) paid on entering a state, (S, A) paid for an action in a state, or (A, S, S).
        observations: None if the state is seen; (S, Y); or (A, S, Y), by action taken and state entered.
        start: a distribution over states, uniform by default.
        discount: the default for `discounted()`.
        notes: remarks for every result to repeat.
    """

    spaces: Spaces

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        observations: Any = None,
        start: ArrayLike | None = None,
        *,
        discount: float | None = None,
        state_names: Iterable[object] | None = None,
        action_names: Iterable[object] | None = None,
        observation_names: Iterable[object] | None = None,
        notes: list[str] | tuple[str, ...] = (),
    ) -> None:
        rows, n_actions = stacked("transitions", transitions)
        n_states = rows.shape[1]
        if rows.shape[0] != n_actions * n_states:
            shape = (n_actions, rows.shape[0] // n_actions, n_states)
            raise ModelError(f"transitions has shape {shape}. It must be (actions, states, states).")
        #: Whether observations were given by action, as in a POMDP file.
        self.observes_action = observations is not None and dimensions("observations", observations) == 3
        seen = _observation_rows(observations, self.observes_action, n_states, n_actions)
        self.discount = None if discount is None else arguments.fraction("discount", discount)
        if not isinstance(notes, list | tuple) or not all(isinstance(note, str) for note in notes):
            raise ModelError(f"notes must be a list of strings, not {notes!r}.")
        self.notes = tuple(notes)
        self.state_names = arguments.names("state_names", state_names, n_states)
        self.action_names = arguments.names("action_names", action_names, n_actions)
        if observations is None and observation_names is None:
            observation_names = self.state_names
        self.observation_names = arguments.names("observation_names", observation_names, seen.shape[1])
        self._assemble(rows, _transition_rewards(rewards, rows), seen, start)
        self.state_rewards = by_state(rewards)

    def _assemble(self, *parts: Any, **named: Any) -> None:
        super()._assemble(*parts, **named)
        self.spaces = Spaces(
            self.n_observations,
            self.n_actions,
            observation_names=self.observation_names,
            action_names=self.action_names,
        )

    def default_policy(self) -> Policy:
        """The uniform table, or a built-in problem's own policy."""
        return self._default_policy or Tabular(self)

    def _prepare_for_restarts(self) -> Sparse:
        if not self.observes_action or self.restart is not None:
            return self.observation_rows
        # No action comes before a restart, so it needs an observation of its own.
        old_names = self.observation_names or map(str, range(self.n_observations))
        self.observation_names, self._default_policy = (*old_names, "start"), None
        return sp.block_diag([self.observation_rows, sp.csr_array(np.ones((self.n_states, 1)))], format="csr")

    def __repr__(self) -> str:
        return f"<POMDP: {self.n_states} states, {self.spaces}>"


def _observation_rows(observations: Any, by_action: bool, n_states: int, n_actions: int) -> Sparse:
    if observations is None:
        return sp.eye_array(n_states, format="csr")
    if by_action:
        rows, blocks = stacked("observations", observations, n_actions)
    else:
        rows, blocks = as_sparse("observations", observations), 1
    if rows.shape[0] != blocks * n_states:
        raise ModelError(
            f"observations has {rows.shape[0] // blocks} rows. Give one for each of the {n_states} states."
        )
    return rows


def _transition_rewards(rewards: Any, rows: Sparse) -> Floats:
    n_states, n_actions = rows.shape[1], rows.shape[0] // rows.shape[1]
    if dimensions("rewards", rewards) == 3:
        table, blocks = stacked("rewards", rewards)
        shape: tuple[int, ...] = (blocks, table.shape[0] // blocks, table.shape[1])
        if table.shape == rows.shape and blocks == n_actions:
            check_finite("rewards", table, n_states)
            return values_at(table, rows)
    elif (shape := np.shape(rewards)) in [(n_states,), (n_states, n_actions)]:
        table = as_dense("rewards", rewards)
        return table[rows.indices] if table.ndim == 1 else table.T.ravel()[entry_rows(rows)]
    raise ModelError(
        f"rewards has shape {shape}. With {n_states} states and {n_actions} actions it must be "
        f"({n_states},), ({n_states}, {n_actions}) or ({n_actions}, {n_states}, {n_states})."
    )
