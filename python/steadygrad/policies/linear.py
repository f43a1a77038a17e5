"""Logits, or a Gaussian's means, that are linear in features of the observation."""

from typing import Any, Self

from numpy.typing import ArrayLike

from ..arguments import Floats
from ..spaces import Spaces, spaces_of
from .archive import Arrays, optional
from .network import Network


class Linear(Network):
    """An action's logit or mean is its row of `theta`, (action, feature), times the features.

    Vector observations are the features, and each row ends with a bias. For vector actions, `theta` ends with
    the log of each one's standard deviation. Zeros by default.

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
        super().__init__(spaces_of(model), (), None, features, mask)
        self.shape = self.layer_shapes[0] if self.spaces.n_actions else None
        if theta is not None:
            self._theta = self._checked(theta)

    @classmethod
    def restored(cls, spaces: Spaces, theta: Floats, arrays: Arrays) -> Self:
        return cls(spaces, theta, optional(arrays["features"]), mask=optional(arrays["mask"]))
