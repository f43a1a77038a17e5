"""Keeps a critic of the model's states up to date, from steps that are taken anyway.

Its residuals replace the rewards. Whatever its errors, that leaves the true gradient as it is, and the better
it is the less a short horizon matters.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import bicgstab

from ...arguments import Floats
from ...models.base import Model
from ...models.finite import FiniteModel
from ...models.simulated import SimulatedModel
from ...sampling.critic import Critic, products_for
from ...sampling.simulated import SimulatedSystem
from ...sampling.system import FiniteSystem, System

_FEWEST_STEPS, _MOST_STEPS = 1 << 13, 1 << 19
#: Of the numbers in a survey.
_MOST_ENTRIES = 1 << 22
#: A survey has at most this share of the steps between fits so far, so early fits are cheap.
_SHARE = 1 / 4
#: The weight that earlier surveys keep at each fit.
_KEPT = 0.75
_VISITS_PER_STATE = 30
_STRIDE, _SAMPLES_PER_FEATURE, _MOST_FEATURES = 8, 50, 256


class Coach(ABC):
    """`rows` is the height of the diary, and `gap` the steps between fits for each that is fitted."""

    def __init__(self, rows: int, gap: int) -> None:
        self._rows, self._gap = rows, gap
        self._due = 0.0

    def wanted(self, so_far: int, urgent: bool) -> int:
        """How many of the next steps to keep for a fit. Unless it is urgent, that waits until it is cheap."""
        cheap = int(_SHARE * so_far / self._gap)
        if so_far < self._due or self._rows > _MOST_FEATURES or (cheap < _FEWEST_STEPS and not urgent):
            return 0
        return min(max(cheap, _FEWEST_STEPS), _MOST_STEPS, _MOST_ENTRIES // self._rows)

    def learn(self, diaries: list[Floats], lanes: int, so_far: int) -> None:
        path = np.concatenate([diary.reshape(-1, self._rows, lanes) for diary in diaries], axis=2)
        if len(path) > _STRIDE:
            self._fit(path)
        self._due = so_far + min(self._gap * path[:, 0].size, _SHARE * so_far)

    @abstractmethod
    def coached(self, system: System) -> System:
        """`system` with the critic, or itself while there is none."""

    @abstractmethod
    def _fit(self, path: Floats) -> None:
        """From the diary, by time, row and lane."""


def coach_for(model: Model) -> Coach:
    if isinstance(model, FiniteModel):
        return _TableCoach(model.n_states)
    assert isinstance(model, SimulatedModel)
    return _PolynomialCoach(model)


class _PolynomialCoach(Coach):
    """LSTD over strides of several steps, whose equations are pooled over the recent surveys."""

    def __init__(self, model: SimulatedModel) -> None:
        rows = 3 + (model.environment().state_size or model.spaces.observation_size or 1)
        super().__init__(rows, 2 if model.fixed_lanes else 8)  # steps taken in Python are dear
        self._model = model
        self._critic: Critic | None = None
        self._sums: Floats = np.zeros(0)
        self._steps = 0.0

    def coached(self, system: System) -> System:
        assert system.policy is not None
        if self._critic is None or not self._critic.has_values:
            return system
        return SimulatedSystem(self._model, system.policy, self._critic)

    def _fit(self, path: Floats) -> None:
        strides, lanes = (len(path) - 1) // _STRIDE, path.shape[2]
        paid = path[1 : 1 + strides * _STRIDE, -2:].reshape(strides, _STRIDE, 2, lanes).sum(axis=1)
        rewards, durations = (
            paid[:, 0].ravel(),
            paid[:, 1].ravel() if self._model.durations else np.ones(strides * lanes),
        )
        if not durations.any():
            return
        ends = path[::_STRIDE]
        critic, cells = self._basis(ends[:, :-3], strides * lanes)
        monomials = critic.native().features(ends[:, :-3].swapaxes(0, 1).reshape(ends.shape[1] - 3, -1))
        seen = ends[:, -3].ravel() == np.arange(cells)[:, None] if cells else np.ones((1, monomials.shape[1]))
        features = np.vstack([monomials, seen])
        now, later = features[:, :-lanes], features[:, lanes:]
        surplus = rewards - rewards[0] * (not self._model.durations)
        surplus -= durations * surplus.sum() / durations.sum()
        sums = np.column_stack([now @ now.T, now @ later.T, now @ surplus])
        if self._sums.shape != sums.shape:
            self._sums, self._steps = np.zeros(sums.shape), 0.0
        self._sums, self._steps = _KEPT * self._sums + sums, _KEPT * self._steps + strides * lanes * _STRIDE
        # A discount keeps the equations regular. It is the slighter, the more steps they rest on.
        discount = 1 - _STRIDE / (_STRIDE + 4 * self._steps**0.5)
        gram, lagged, target = np.split(self._sums, [len(sums), -1], axis=1)
        sizes = np.sqrt(np.maximum(gram.diagonal(), 1))[:, None]
        weights = (
            np.linalg.lstsq((gram - discount * lagged) / sizes / sizes.T, target / sizes, 1e-9)[0] / sizes
        )[:, 0]
        self._critic = replace(
            critic, coefficients=weights[: len(monomials)], table=weights[len(monomials) :][:cells]
        )

    def _basis(self, states: Floats, samples: int) -> tuple[Critic, int]:
        """The features, and how many observations get a value. New ones void the pooled equations."""
        fresh, old = Critic.standardising(states), self._critic
        affordable = min(samples // _SAMPLES_PER_FEATURE, _MOST_FEATURES)
        products = products_for(states.shape[1], affordable)
        cells = self._model.spaces.n_observations or 0
        cells *= states.shape[1] + len(products) + cells <= affordable
        if old is not None and len(old.products) >= len(products) and len(old.table) >= cells:
            stretch = np.abs(np.log2(old.inverse_scales / fresh.inverse_scales))
            if max(stretch.max(), (np.abs(fresh.centres - old.centres) * fresh.inverse_scales).max()) < 2:
                return old, len(old.table)
        self._sums = np.zeros(0)
        return replace(fresh, products=products), cells


class _TableCoach(Coach):
    """Solves for the values of the chain that the recent surveys' counts describe."""

    def __init__(self, states: int) -> None:
        super().__init__(2, 8)
        self._counts, self._earned = sp.csr_array((states, states)), np.zeros(states)
        self._level: float | None = None
        self._values: Floats | None = None

    def coached(self, system: System) -> System:
        assert isinstance(system, FiniteSystem)
        return system if self._values is None else FiniteSystem(system.model, system.policy, self._values)

    def _fit(self, path: Floats) -> None:
        states, rewards = path[:, 0].astype(np.int32), path[1:, 1].ravel()
        sources, targets = states[:-1].ravel(), states[1:].ravel()
        self._level = rewards[0] if self._level is None else self._level
        counts = sp.csr_array((np.ones(len(sources)), (sources, targets)), self._counts.shape)
        self._counts = _KEPT * self._counts + counts
        self._earned = _KEPT * self._earned + np.bincount(sources, rewards - self._level, len(self._earned))
        visits = self._counts.sum(axis=1)
        surplus = self._earned - visits * self._earned.sum() / visits.sum()
        if visits.sum() < _VISITS_PER_STATE * np.count_nonzero(visits) or not surplus.any():
            return
        # A slight leak makes the equations regular, and gives a state that was never left the value 0.
        diagonal, scale = visits + 0.01, np.abs(surplus).max()
        values, _ = bicgstab(
            sp.diags_array(diagonal) - self._counts,
            surplus / scale,
            rtol=1e-5,
            maxiter=300,
            M=sp.diags_array(1 / diagonal),
        )
        if np.linalg.norm(diagonal * values - self._counts @ values - surplus / scale) < 0.1:
            self._values = scale * values
