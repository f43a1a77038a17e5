"""Algorithm 1 as a stream."""

from typing import Any

from numpy.typing import ArrayLike

from .. import arguments
from .._core import engine
from ..sampling.scoring import Scoring
from . import columns
from .base import Stream


class MCG(Stream):
    """Algorithm 1, from the score of each transition. With no `beta` it estimates the true gradient."""

    def __init__(
        self,
        n_parameters: int,
        beta: float | None = None,
        baseline: bool = True,
        control_rewards: bool = False,
    ) -> None:
        self.n_parameters = self._subject = arguments.whole_number("n_parameters", n_parameters)
        super().__init__(Scoring("theta[{}]".format), self.n_parameters, beta, baseline, control_rewards)
        self._native = engine.Mcg(self._weighing(), self.n_parameters)

    def update(self, score: ArrayLike, reward: ArrayLike, duration: ArrayLike | None = None) -> None:
        """Take one step, or arrays of steps. A refused call changes nothing.

        Args:
            score: the gradient of the log probability of the transition: (K,), or (steps, K).
            reward: what followed it.
            duration: how long it took; the average is then per unit of time.
        """
        rewards = columns.rewards(reward)
        scores = columns.vectors("score", score, len(rewards), self.n_parameters)
        self._native.update(scores, rewards, columns.optional("duration", duration, len(rewards)))

    def _identity(self) -> tuple[Any, ...]:
        return *super()._identity(), self.n_parameters
