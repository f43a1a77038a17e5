"""Algorithms 1 and 2 of "Direct Gradient-Based Reinforcement Learning: I", with the paper's line numbers.

`z` and `delta` are the paper's z_t and Delta_t. Both start as the scalar 0, which the first score widens.

With `control_rewards`, line 5 is that of section 6.1. The paper pairs r(u_(t+1), i_(t+1)) with z_(t+1) and
the score of u_(t+1). Here a control's reward arrives together with that control, so every index is one lower.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Vector = NDArray[np.float64]
#: score(y, u) is grad mu_u(theta, y) / mu_u(theta, y).
type Score = Callable[[Any, Any], ArrayLike]


class MCG:
    """Algorithm 1, the Markov chain gradient, a step at a time. The estimate is `delta`."""

    def __init__(self, beta: float, control_rewards: bool = False) -> None:
        self.beta, self.control_rewards = beta, control_rewards  # line 1
        self.z: Vector = np.zeros(())  # line 2
        self.delta: Vector = np.zeros(())
        self.t = 0

    def update(self, score: ArrayLike, reward: float) -> None:
        """Line 3: `score` is grad p_ij / p_ij for the transition from i to j, and `reward` is r(j)."""
        z, delta, t, ratio = self.z, self.delta, self.t, np.asarray(score, dtype=np.float64)
        self.z = self.beta * z + ratio  # line 4
        if self.control_rewards:
            self.delta = delta + (reward * (z + ratio) - delta) / (t + 1)  # line 5 of section 6.1
        else:
            self.delta = delta + (reward * self.z - delta) / (t + 1)  # line 5
        self.t = t + 1


class POMDPG(MCG):
    """Algorithm 2, a step at a time: Algorithm 1 with the policy's score in line 4."""

    def __init__(self, score: Score, beta: float, control_rewards: bool = False) -> None:
        super().__init__(beta, control_rewards)  # lines 1 and 2
        self.score = score

    def update(self, observation: Any, action: Any, reward: float) -> None:  # type: ignore[override]
        """Line 3: the observation y_t, the control u_t and the reward that follows."""
        super().update(self.score(observation, action), reward)  # lines 4 and 5


def mcg(
    scores: Iterable[ArrayLike], rewards: Iterable[float], beta: float, control_rewards: bool = False
) -> Vector:
    """Algorithm 1 on a whole path, given each transition's score and the reward that follows it."""
    estimator = MCG(beta, control_rewards)
    for score, reward in zip(scores, rewards, strict=True):  # line 3
        estimator.update(score, reward)
    return estimator.delta


def pomdpg(
    score: Score,
    observations: Iterable[Any],
    actions: Iterable[Any],
    rewards: Iterable[float],
    beta: float,
    control_rewards: bool = False,
) -> Vector:
    """Algorithm 2 on a whole path. `score(observation, action)` is the gradient of the log probability."""
    estimator = POMDPG(score, beta, control_rewards)
    for observation, action, reward in zip(observations, actions, rewards, strict=True):  # line 3
        estimator.update(observation, action, reward)
    return estimator.delta
