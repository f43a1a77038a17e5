"""A softmax over a table."""

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Floats, floats, label
from ..errors import ModelError
from ..spaces import spaces_of
from .base import Policy


class Tabular(Policy):
    """One logit for each observation and action, row-major. Zeros, the default, are the uniform policy."""

    def __init__(self, model: object, theta: ArrayLike | None = None) -> None:
        spaces = spaces_of(model)
        if spaces.n_observations is None or spaces.n_actions is None:
            raise ModelError(f"A table needs finite spaces, not {spaces}. Use Linear or MLP.")
        self.shape = (spaces.n_observations, spaces.n_actions)
        super().__init__(spaces, spaces.n_observations * spaces.n_actions, theta)

    def logits(self) -> tuple[Floats]:
        return (self.theta.reshape(self.shape),)

    def pull_back_logits(self, gradients: Floats) -> Floats:
        return gradients

    def parameter_name(self, index: int) -> str:
        observation, action = divmod(index, self.shape[1])
        return (
            f"{label(self.spaces.observation_names, observation)}: {label(self.spaces.action_names, action)}"
        )

    def _checked(self, theta: ArrayLike) -> Floats:
        shape = np.shape(floats("theta", theta))
        if len(shape) > 1 and shape != self.shape:
            raise ModelError(
                f"theta has shape {shape}. Give it flat, or as (observations, actions) = {self.shape}."
            )
        return super()._checked(theta)
