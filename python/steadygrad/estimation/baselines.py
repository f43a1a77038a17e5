"""Forecasts of an episode's return at each of its steps, from what was known before the action."""

from dataclasses import replace

import numpy as np

from ..arguments import Floats, Indices
from ..sampling.critic import Critic, products_for
from ..sampling.episodes import Episodes, Steps

#: A constant, the age and the reward so far: plain REINFORCE's baseline is among their combinations.
_PLAIN = 3
#: The steps of one episode share its luck, so it is episodes that pay for features.
_EPISODES_PER_FEATURE = 4
_MOST_FEATURES = 64
#: Steps of each batch.
_MOST_FITTED = 1024
_RIDGE = 1e-9


def surprises(episodes: Episodes, batches: list[Steps], n_observations: int | None) -> list[Floats]:
    """For each step, its episode's return less a forecast.

    Each batch's forecast is a least-squares fit to the other batches, so it adds no bias. It reads the
    observation only if that helps on the batches held out.
    """
    features = _Features(episodes, _thinned(batches[0]), n_observations)
    returns = episodes.returns - episodes.returns.mean()
    products, targets = [], []
    for steps in map(_thinned, batches):
        rows = features.of(steps)
        products.append(rows @ rows.T)
        targets.append(rows @ returns[steps.episodes])
    fits = (
        _held_out(np.array(products)[:, :size, :size], np.array(targets)[:, :size]) for size in (_PLAIN, None)
    )
    weights = min(fits, key=lambda fit: fit[0])[1]
    return [
        returns[steps.episodes] - own @ features.of(steps)[: len(own)]
        for steps, own in zip(batches, weights, strict=True)
    ]


def _thinned(steps: Steps) -> Steps:
    """At random, so as not to beat with the episodes' length."""
    count = len(steps.ages)
    if count <= _MOST_FITTED:
        return steps
    return steps.only(np.random.default_rng(0).integers(count, size=_MOST_FITTED))


def _held_out(products: Floats, targets: Floats) -> tuple[float, Floats]:
    """The squared error, up to a constant, of fits that each leave a batch out; and their weights."""
    pooled = products.sum(axis=0)
    ridge = _RIDGE * np.diag(pooled.diagonal() + 1)
    weights = np.linalg.solve(pooled + ridge - products, (targets.sum(axis=0) - targets)[..., None])
    return float((weights * (products @ weights - 2 * targets[..., None])).sum()), weights[..., 0]


class _Features:
    """A constant, monomials of (age, reward so far, vector observation), and flags for finite ones."""

    def __init__(self, episodes: Episodes, typical: Steps, n_observations: int | None) -> None:
        self._episodes = episodes
        affordable = min(len(episodes.returns) // _EPISODES_PER_FEATURE, _MOST_FEATURES)
        self._reads_vector = not n_observations and _PLAIN + episodes.observations.shape[1] <= affordable
        self._common: Indices = np.zeros(0, np.int64)
        if n_observations:
            counts = np.bincount(episodes.observations.ravel().astype(np.int64))
            self._common = np.argsort(-counts, kind="stable")[:affordable]
        known = self._known(typical)
        scales = Critic.standardising(known[None])
        self._critic = replace(scales, products=products_for(len(known), affordable)).native()

    def of(self, steps: Steps) -> Floats:
        """A row for each feature."""
        flags = self._episodes.observations[steps.places, 0] == self._common[:, None]
        return np.vstack([np.ones(len(steps.ages)), self._critic.features(self._known(steps)), flags])

    def _known(self, steps: Steps) -> Floats:
        vector = [self._episodes.seen_at(steps).T] if self._reads_vector else []
        return np.vstack([steps.ages, steps.earned, *vector])
