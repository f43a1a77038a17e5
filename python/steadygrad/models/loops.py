"""The Markov chain that a finite model and a policy make together."""

from abc import ABC, abstractmethod
from functools import reduce
from operator import matmul
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from ..arguments import Floats
from .matrices import Sparse
from .wiring import Wiring


class Loop(ABC):
    """A chain on *positions*. A step has stages: act, move (or restart) and, with a memory, observe.

    Attributes:
        nodes: the size of the policy's memory, which rides along as the last axis between the stages.
        size: the number of positions.
        entries: about how many numbers `matrix` takes.
    """

    wiring: Wiring
    nodes: int = 1
    size: int
    entries: float

    @abstractmethod
    def states(self) -> NDArray[np.intp]:
        """The model's state at each position."""

    @abstractmethod
    def stages(self) -> list[Sparse]:
        """Matrices whose product is the chain, restarts left out. The second is the move."""

    @abstractmethod
    def act(self, mass: Floats) -> Floats:
        """From mass on positions to mass on (rows, nodes)."""

    @abstractmethod
    def before_acting(self, values: Floats) -> Floats:
        """From values of (rows, nodes) to values of positions."""

    def observe(self, mass: Floats) -> Floats:
        """From mass on (views, nodes) to mass on positions."""
        return mass.ravel()

    def before_observing(self, values: Floats) -> Floats:
        """From values of positions to values of (views, nodes)."""
        return values[:, None]

    def move(self, mass: Floats) -> Floats:
        """From mass on (rows, nodes) to mass on (views, nodes). A restart resets the node."""
        moved = self.wiring.move_back @ mass
        if self.wiring.restart is not None:
            moved[:, 0] += (self.wiring.restart @ mass).sum() * self.wiring.start
        return moved

    def before_moving(self, values: Floats) -> Floats:
        """From values of (views, nodes) to values of (rows, nodes)."""
        ahead = self.wiring.move @ values
        if self.wiring.restart is not None:
            ahead += (self.wiring.restart * (self.wiring.start @ values[:, 0]))[:, None]
        return ahead

    def matrix(self) -> Any:
        """The chain written out, dense or sparse, restarts left out."""
        act, move, *observe = self.stages()
        return act @ move @ reduce(matmul, observe) if observe else act @ move

    def restart(self) -> tuple[Floats, Floats] | None:
        """By position: the chance of a restart, and the distribution that follows one."""
        if self.wiring.restart is None:
            return None
        start = np.zeros((self.wiring.n_views, self.nodes))
        start[:, 0] = self.wiring.start
        return self.wiring.restart[self.states()], self.observe(start)


class MemorylessLoop(Loop):
    """Positions are views. `table` is (Y, A), or None for a Markov chain."""

    def __init__(self, wiring: Wiring, table: Floats | None) -> None:
        self.wiring, self.size = wiring, wiring.n_views
        self.entries = wiring.move.nnz * wiring.n_views / wiring.n_states
        choices = np.ones((self.size, 1)) if table is None else wiring.seen @ table
        self._choices = choices.reshape(-1, wiring.n_states, wiring.n_actions)

    def states(self) -> NDArray[np.intp]:
        return np.arange(self.size) % self.wiring.n_states

    def stages(self) -> list[Sparse]:
        states, actions = self.wiring.n_states, self.wiring.n_actions
        index = sp.get_index_dtype(maxval=self._choices.size)
        rows = self.states().astype(index)[:, None] + states * np.arange(actions, dtype=index)
        starts = actions * np.arange(self.size + 1, dtype=index)
        act = sp.csr_array((self._choices.ravel(), rows.ravel(), starts), (self.size, actions * states))
        return [act, self.wiring.move]

    def act(self, mass: Floats) -> Floats:
        return np.einsum("bs,bsa->as", mass.reshape(-1, self.wiring.n_states), self._choices).reshape(-1, 1)

    def before_acting(self, values: Floats) -> Floats:
        return np.einsum("as,bsa->bs", values.reshape(-1, self.wiring.n_states), self._choices).ravel()

    def matrix(self) -> Any:
        if self.wiring.move.shape == (self.size, self.size) and self.wiring.n_actions == 1:
            return self.wiring.move
        if self._choices.size * self.size > 200_000:
            return super().matrix()
        by_state = self._choices.swapaxes(0, 1) @ self.wiring.dense_move.swapaxes(0, 1)
        return by_state.swapaxes(0, 1).reshape(self.size, self.size)
