"""Values of a simulator's states, fitted by LSTD(lambda), for the engine's `Critic`."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations_with_replacement
from math import comb
from typing import Any, Self

import numpy as np

from .._core import engine
from ..arguments import Floats

_HIGHEST_DEGREE = 3
_MOST_MONOMIALS = 66
_MOST_FEATURES = 256
_STEPS_PER_FEATURE = 100
#: Of steps times features, in a fit.
_MOST_ENTRIES = 1 << 22


@dataclass(frozen=True)
class Survey:
    """Paths of some lanes, by time, component and lane. States and observations have one more time."""

    states: Floats
    observations: Floats
    actions: Floats
    rewards: Floats
    durations: Floats
    nodes: Any


@dataclass(frozen=True)
class Critic:
    """V is linear in monomials of the standardised state, plus a table of finite observations."""

    centres: Floats
    inverse_scales: Floats
    products: tuple[tuple[int, int], ...] = ()
    coefficients: Floats = field(default_factory=partial(np.zeros, 0))
    table: Floats = field(default_factory=partial(np.zeros, 0))

    @classmethod
    def standardising(cls, states: Floats) -> Self:
        """V = 0, on the scale of these states."""
        rows = states.swapaxes(0, 1).reshape(states.shape[1], -1)
        usable = np.abs(rows) < 1e100
        counts = np.maximum(usable.sum(axis=1), 1)
        centres = np.where(usable, rows, 0).sum(axis=1) / counts
        scales = np.sqrt(np.square(np.where(usable, rows - centres[:, None], 0)).sum(axis=1) / counts)
        return cls(centres, 1 / np.where(scales > 1e-13 * np.abs(centres), scales, 1))

    @property
    def has_values(self) -> bool:
        return self.coefficients.size > 0

    def native(self) -> Any:
        return engine.Critic(self.centres, self.inverse_scales, self.products, self.coefficients, self.table)


def fit_critic(survey: Survey, n_observations: int | None, decay: float = 0.8) -> Critic:
    """The critic for the policy that was surveyed. It has no values unless they help on steps held out."""
    size, lanes = survey.states.shape[1:]
    blank = Critic.standardising(survey.states)
    affordable = min(survey.rewards.size // _STEPS_PER_FEATURE, _MOST_FEATURES)
    if size > affordable:
        return blank
    critic = replace(blank, products=products_for(size, affordable))
    monomials = size + len(critic.products)
    cells = n_observations if n_observations and monomials + n_observations <= affordable else 0
    length = min(len(survey.rewards), _MOST_ENTRIES // ((monomials + cells) * lanes))
    features = critic.native().features(survey.states[-length - 1 :].swapaxes(0, 1).reshape(size, -1))
    if cells:
        features = np.vstack(
            [features, survey.observations[-length - 1 :].ravel() == np.arange(cells)[:, None]]
        )
    rewards = survey.rewards[-length:].ravel()
    durations = survey.durations[-length:].ravel() if survey.durations.size else np.ones(len(rewards))
    if length < 2 or not durations.sum() > 0 or np.ptp(rewards) == np.ptp(durations) == 0:
        return blank
    weights = _solve(features, rewards - durations * rewards.sum() / durations.sum(), lanes, decay)
    if weights is None:
        return blank
    return replace(critic, coefficients=weights[:monomials], table=weights[monomials:])


def products_for(size: int, affordable: int) -> tuple[tuple[int, int], ...]:
    """All monomials up to the highest degree that fits, or else the squares."""
    most = min(affordable, _MOST_MONOMIALS)
    degree = max((d for d in range(2, _HIGHEST_DEGREE + 1) if comb(size + d, d) - 1 <= most), default=1)
    if degree == 1:
        return tuple((k, k) for k in range(size) if 2 * size <= affordable)
    terms = [term for d in range(1, degree + 1) for term in combinations_with_replacement(range(size), d)]
    return tuple((terms.index(term[:-1]), term[-1]) for term in terms[size:])


def _solve(features: Floats, surplus: Floats, lanes: int, decay: float) -> Floats | None:
    """Weights whose residuals the features' traces cannot predict. Neighbouring times are `lanes` apart."""
    falls = features[:, :-lanes] - features[:, lanes:]
    traces = features[:, :-lanes] - features.mean(axis=1, keepdims=True)
    while decay > 0.02 and lanes < len(surplus):  # each pass doubles the lags that are summed
        traces[:, lanes:] += decay * traces[:, :-lanes]
        lanes, decay = 2 * lanes, decay**2
    # An orthonormal basis, since monomials of a state with few values repeat one another.
    variances, directions = np.linalg.eigh(traces @ traces.T)
    kept = variances > 1e-9 * variances[-1]
    basis = directions[:, kept] / np.sqrt(variances[kept])
    halves = slice(len(surplus) // 2), slice(len(surplus) // 2, None)
    systems = [basis.T @ (traces[:, half] @ falls[:, half].T) @ basis for half in halves]
    targets = [basis.T @ (traces[:, half] @ surplus[half]) for half in halves]
    fits = [np.linalg.lstsq(system, target)[0] for system, target in zip(systems, targets, strict=True)]
    left = sum(np.square(targets[k] - systems[k] @ fits[1 - k]).sum() for k in (0, 1))
    if not left < np.square(targets).sum():
        return None
    return basis @ np.linalg.lstsq(systems[0] + systems[1], targets[0] + targets[1])[0]
