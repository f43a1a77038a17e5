"""A POMDP as a planner sees it: a discounted problem on beliefs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ...arguments import Floats, Indices
from ...models.finite import FiniteModel
from ...models.matrices import Sparse
from ...models.wiring import wiring_of

#: Beliefs are backed up in batches of about this many numbers.
_BATCH = 1_000_000
_MOST_NUMBERS, _MOST_STATES = 20_000_000, 50_000
#: Up to this many states, the overhead of a sparse product is more than a dense one costs.
_DENSE_STATES = 32


@dataclass(frozen=True)
class Plans:
    """For each of some beliefs: an action, the node to follow each observation, and the values by state."""

    actions: Indices
    successors: Indices
    values: Floats


class World:
    """Beliefs and values are rows over the states. Beliefs need not sum to 1.

    The chance of a restart that all states share is the model's own discount. Where that is less than
    `leak`, runs are cut short to make it up. `shake` times in a horizon the state falls out of step with
    the graph, as it does in the long run under any softmax, so a graph must be able to recover.

    Attributes:
        rewards: (A, S), from `centre` and in units of `scale`.
        moves: (A * S, S), discounted. `returns`, by state, is the discounted chance of a restart.
        seen: (A * S, Y) or (S, Y), the distribution of the observation.
        openings: (E, S), the joint chance of each first observation and the first state.
        first_observations: (E,); empty if the model never restarts, and then E is 1.
        tick: told of the steps that are about to be taken, so that it can count them and end the search.
    """

    def __init__(
        self, model: FiniteModel, leak: float, tick: Callable[[int], None], shake: float = 0.0
    ) -> None:
        wiring, rows = wiring_of(model), model.transition_rows
        self.n_states, self.n_actions = states, actions = model.n_states, model.n_actions
        self.n_observations, self.tick = model.n_observations, tick
        restart = np.zeros(states) if model.restart is None else model.restart
        self.own_leak = float(restart.min())
        self.leak = max(leak, self.own_leak)
        cut = (1 - self.leak) / (1 - self.own_leak) if self.leak > self.own_leak else 1.0
        self.returns = cut * (restart - self.own_leak)
        self.moves: Sparse = sp.csr_array((cut * wiring.move.data, rows.indices, rows.indptr), rows.shape)
        self.shake = shake
        if shake:
            self.moves = _shaken(self.moves, actions, shake * self.leak)
        self._by_action = [self.moves[a * states : (a + 1) * states] for a in range(actions)]
        self._transposed = [moves.T.tocsr() for moves in self._by_action]
        self._forward = sp.vstack(self._transposed, "csr")
        self._rows = self.moves
        if states <= _DENSE_STATES:
            self._rows, self._forward = self.moves.toarray(), self._forward.toarray()
            self._by_action = np.split(self._rows, actions)
            self._transposed = np.split(self._forward, actions)
        self.rewards, self.scale, self.centre = _plain_rewards(model)
        self.seen: Sparse = wiring.seen[: states * (actions if wiring.by_action else 1)]
        self.chances = self.seen.toarray().reshape(-1, states, self.n_observations)
        #: For each observation that can follow an action: its index, its states, and its chances in them.
        self.sights = [
            (seen, where, self.chances[:, where, seen])
            for seen in range(self.n_observations)
            if len(where := np.flatnonzero(self.chances[..., seen].any(axis=0)))
        ]
        self.first_observations, self.openings = np.zeros(0, np.intp), model.start[None]
        if model.restart is not None:
            joint = wiring.seen[-states:].toarray().T * model.start
            self.first_observations = np.flatnonzero(joint.any(axis=1))
            self.openings = joint[self.first_observations]

    @staticmethod
    def fits(model: FiniteModel) -> bool:
        """Whether dense beliefs and observations are affordable."""
        dense = wiring_of(model).seen.shape[0] * model.n_observations + model.n_states * model.n_actions**2
        return dense <= _MOST_NUMBERS and model.n_states <= _MOST_STATES

    def block(self, actions: Indices) -> Indices:
        """The first index of `chances` after each action."""
        return actions % len(self.chances)

    def moves_from(self, states: Indices, actions: Indices) -> Floats:
        """Rows of `moves`, dense."""
        rows = self._rows[actions * self.n_states + states]
        return rows.toarray() if sp.issparse(rows) else rows

    def advanced(self, beliefs: Floats, actions: Indices) -> Floats:
        """Each belief after its action, before the observation."""
        ahead = np.empty(beliefs.shape)
        for action in np.unique(actions):
            ahead[actions == action] = (self._transposed[action] @ beliefs[actions == action].T).T
        return ahead

    def backed_up(self, beliefs: Floats, values: Floats) -> Plans:
        """The best plan for each belief that takes one action and then goes on with a row of `values`."""
        size = max(1, _BATCH // (self.n_actions * max(self.n_states, len(values), self.n_observations)))
        columns = np.ascontiguousarray(values.T)
        parts = [self._choices(beliefs[at : at + size], columns) for at in range(0, len(beliefs), size)]
        actions, successors = map(np.concatenate, zip(*parts, strict=True))
        after, blocks = np.zeros(beliefs.shape), self.block(actions)
        for seen, where, chances in self.sights:
            after[:, where] += chances[blocks] * columns[where][:, successors[:, seen]].T
        worth = self.rewards[actions] + self.returns * (self.openings @ columns).max(axis=1).sum()
        for action in np.unique(actions):
            worth[actions == action] += (self._by_action[action] @ after[actions == action].T).T
        return Plans(actions, successors, worth)

    def _choices(self, beliefs: Floats, columns: Floats) -> tuple[Indices, Indices]:
        self.tick(0)
        count = len(beliefs)
        ahead = (self._forward @ beliefs.T).reshape(self.n_actions, self.n_states, count)
        worth = self.rewards @ beliefs.T
        successors = np.empty((self.n_actions, count, self.n_observations), np.intp)
        successors[:] = (self.openings.sum(axis=0) @ columns).argmax()
        for seen, where, chances in self.sights:
            joint = (ahead[:, where] * chances[..., None]).swapaxes(1, 2)
            possible, there = joint.any(axis=2), columns[where]
            scores = joint[possible] @ there
            best = scores.argmax(axis=1)
            worth[possible] += scores[np.arange(len(best)), best]
            successors[..., seen] = (chances @ there).argmax(axis=1)[:, None]
            successors[..., seen][possible] = best
        actions = worth.argmax(axis=0)
        return actions, successors[actions, np.arange(count)]


def _shaken(moves: Sparse, actions: int, chance: float) -> Sparse:
    """With this chance, the state stays, or moves as under a random action."""
    mean = sp.hstack([sp.eye_array(moves.shape[1])] * actions, "csr") @ moves / actions
    slip = (mean + sp.diags_array(mean.sum(axis=1))) / 2
    return sp.csr_array((1 - chance) * moves + chance * sp.vstack([slip] * actions))


def _plain_rewards(model: FiniteModel) -> tuple[Floats, float, float]:
    """Single precision rounds away what a shift or a scale leaves behind, so that ties break alike."""
    rows, rewards = model.transition_rows, model.transition_rewards
    centre = float(np.quantile(rewards, 0.5, method="lower"))
    centred = rewards - centre
    scale = float(np.abs(centred).max()) or 1.0
    plain = (centred / scale).astype(np.float32)
    return np.add.reduceat(rows.data * plain, rows.indptr[:-1]).reshape(model.n_actions, -1), scale, centre
