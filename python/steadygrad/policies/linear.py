"""A softmax whose logits are linear in features of the observation."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from .. import arguments, limits
from ..arguments import Floats, label
from ..errors import ModelError
from ..spaces import Spaces, spaces_of
from .archive import Arrays, optional, stand_in
from .base import Policy
from .masks import checked_mask, masked


class Linear(Policy):
    """An action's logit is its row of `theta`, (action, feature), times the features. Zeros by default.

    Args:
        features: an (observations, features) table; by default each observation is a feature of its own.
        mask: an (observations, actions) table of booleans, True where the action is allowed.
    """

    axes = "(actions, features) ="

    def __init__(
        self,
        model: object,
        theta: ArrayLike | None = None,
        features: Any = None,
        *,
        mask: ArrayLike | None = None,
    ) -> None:
        spaces = spaces_of(model)
        if spaces.n_observations is None or spaces.n_actions is None:
            raise ModelError(f"Linear needs finite spaces, not {spaces}.")
        self.features = None if features is None else _feature_table(features, spaces.n_observations)
        n_features = spaces.n_observations if self.features is None else self.features.shape[1]
        self.shape: tuple[int, int] = (spaces.n_actions, n_features)
        super().__init__(spaces, spaces.n_actions * n_features, theta)
        self.mask = checked_mask(mask, spaces)

    def logits(self) -> tuple[Floats]:
        weights = self.theta.reshape(self.shape).T
        with np.errstate(all="ignore"):
            logits = np.ascontiguousarray(weights) if self.features is None else self.features @ weights
        return (masked(arguments.finite_floats("logits", logits), self.mask),)

    def pull_back_logits(self, gradients: Floats) -> Floats:
        tables = gradients.reshape(len(gradients), -1, self.shape[0])
        by_action = (tables if self.mask is None else np.where(self.mask, tables, 0.0)).transpose(0, 2, 1)
        return (by_action if self.features is None else by_action @ self.features).reshape(len(gradients), -1)

    def parameter_name(self, index: int) -> str:
        action, feature = divmod(index, self.shape[1])
        name = (
            label(self.spaces.observation_names, feature) if self.features is None else f"feature {feature}"
        )
        return f"{name}: {label(self.spaces.action_names, action)}"

    def stored(self) -> Arrays:
        return {"features": stand_in(self.features), "mask": stand_in(self.mask)}

    @classmethod
    def restored(cls, spaces: Spaces, theta: Floats, arrays: Arrays) -> Self:
        return cls(spaces, theta, optional(arrays["features"]), mask=optional(arrays["mask"]))


def _feature_table(features: Any, n_observations: int) -> Floats:
    if sp.issparse(features):
        limits.check_size("entries in features", np.prod(features.shape, dtype=float), limits.NONZEROS)
        features = features.toarray()
    table = arguments.finite_floats("features", features)
    if table.ndim != 2 or table.shape[0] != n_observations or table.size == 0:
        raise ModelError(
            f"features has shape {table.shape}. Give a row of features for each of the {n_observations} "
            "observations."
        )
    return table
