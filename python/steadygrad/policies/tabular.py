"""A softmax over a table."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import Floats, label
from ..errors import ModelError
from ..spaces import Spaces, spaces_of
from .archive import Arrays, optional, stand_in
from .base import Policy
from .masks import checked_mask, masked


class Tabular(Policy):
    """One logit for each observation and action, row-major. Zeros, the default, are the uniform policy.

    `mask` is an (observations, actions) table of booleans, True where the action is allowed.
    """

    axes = "(observations, actions) ="

    def __init__(
        self, model: object, theta: ArrayLike | None = None, *, mask: ArrayLike | None = None
    ) -> None:
        spaces = spaces_of(model)
        if spaces.n_observations is None or spaces.n_actions is None:
            raise ModelError(f"A table needs finite spaces, not {spaces}. Use Linear or MLP.")
        self.shape: tuple[int, int] = (spaces.n_observations, spaces.n_actions)
        super().__init__(spaces, spaces.n_observations * spaces.n_actions, theta)
        self.mask = checked_mask(mask, spaces)

    def logits(self) -> tuple[Floats]:
        return (masked(self.theta.reshape(self.shape), self.mask),)

    def pull_back_logits(self, gradients: Floats) -> Floats:
        return gradients if self.mask is None else np.where(self.mask.ravel(), gradients, 0.0)

    def parameter_name(self, index: int) -> str:
        observation, action = divmod(index, self.shape[1])
        return (
            f"{label(self.spaces.observation_names, observation)}: {label(self.spaces.action_names, action)}"
        )

    def stored(self) -> Arrays:
        return {"mask": stand_in(self.mask)}

    @classmethod
    def restored(cls, spaces: Spaces, theta: Floats, arrays: Arrays) -> Self:
        return cls(spaces, theta, mask=optional(arrays["mask"]))
