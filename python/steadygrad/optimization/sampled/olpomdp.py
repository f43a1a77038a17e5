"""OLPOMDP, after Baxter, Bartlett and Weaver (2001). The engine moves theta after every step."""

import math
import time
from typing import Any

import numpy as np

from ..._core import engine
from ...arguments import Floats
from ...errors import ModelError
from ...models.finite import FiniteModel
from ...models.simulated import SimulatedModel
from ...policies import Tabular
from ...policies.network import Network
from ...sampling.system import model_tables
from ..run import Run
from .reading import Outcome
from .summit import Summit

_LANES = 8
_RATE = 1.0
#: A round ends with a point of the history. It has this share of the steps so far, in this many batches.
_SHARE, _BATCHES, _SHORTEST_BATCH = 0.05, 8, 16
#: The engine is called for about this long at a time.
_CALL_SECONDS = 0.02


def olpomdp(run: Run) -> str:
    """The horizon grows with the fourth root of the steps."""
    policy, environment = _checked(run)
    # The engine's linear policy on one-hot observations is a table, but with a row for each action.
    order = np.arange(policy.n_parameters)
    order = order.reshape(policy.shape).T.ravel() if isinstance(policy, Tabular) else order
    hidden, features = (policy.hidden, policy.features) if isinstance(policy, Network) else ((), None)
    lanes = getattr(run.model, "fixed_lanes", 0) or _LANES
    low, high = (bound[order] for bound in run.bounds)
    features = np.zeros(0) if features is None else features
    engine_learner = engine.Olpomdp(
        environment, hidden, policy.theta[order], features, low, high, lanes, run.fresh_seed()
    )
    engine_learner.scales = run.state.get("scales", engine_learner.scales)
    learner, summit = _Learner(run, engine_learner, lanes), Summit(run)
    while True:
        outcome = learner.round()
        if outcome.cycles:
            theta = np.empty(len(order))
            theta[order] = engine_learner.theta
            state = {"scales": np.array(engine_learner.scales)}
            run.record(policy.with_theta(theta), outcome.reward, outcome.stderr, state)
        summit.see(outcome)


class _Learner:
    """The engine's learner, within the run's budget."""

    def __init__(self, run: Run, native: Any, lanes: int) -> None:
        self._run, self._native, self._lanes = run, native, lanes
        self._at_once = 1

    def round(self) -> Outcome:
        run, width = self._run, _BATCHES * self._lanes
        run.check(width)
        length = int(min(max(_SHARE * run.steps_in_all / width, _SHORTEST_BATCH), run.steps_left // width))
        beta = 1 - 1 / max(8.0, run.steps_in_all**0.25 / 2)
        level = self._native.scales[1]
        excess, durations = np.transpose([self._batch(length, beta, level) for _ in range(_BATCHES)])
        mean, stderr, _ = engine.average_excess(excess, durations) if durations.any() else [[math.nan]] * 3
        return Outcome(length * width, level + float(mean[0]), float(stderr[0]), *self._native.take_ceiling())

    def _batch(self, length: int, beta: float, level: float) -> Floats:
        earned = np.zeros(2)
        while length:
            self._run.check()
            steps, began = min(length, self._at_once), time.perf_counter()
            earned += self._native.learn(steps, beta, _RATE, level)
            self._at_once = max(1, int(steps * _CALL_SECONDS / (time.perf_counter() - began)))
            self._run.spend(steps * self._lanes)
            length -= steps
        return earned


def _checked(run: Run) -> tuple[Tabular | Network, Any]:
    """The policy, and the model as an environment."""
    policy, remedy = run.candidate, 'Use the method "sampled" or "conjpomdp".'
    if not isinstance(policy, Tabular | Network):
        raise ModelError(
            f'"olpomdp" is for Tabular, Linear and MLP policies, not a {type(policy).__name__}. {remedy}'
        )
    if policy.mask is not None:
        raise ModelError(f'"olpomdp" cannot follow a policy\'s mask. {remedy}')
    if run.executor is not None:
        raise ModelError(
            f'"olpomdp" takes its steps one after another, so it has no use for an executor. {remedy}'
        )
    if isinstance(run.model, SimulatedModel):
        return policy, run.model.environment()
    assert isinstance(run.model, FiniteModel)
    return policy, engine.finite_environment(model_tables(run.model))
