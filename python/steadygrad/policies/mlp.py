"""A tanh network."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import arguments, limits
from ..arguments import Floats
from ..errors import ModelError
from ..spaces import Spaces, spaces_of
from .archive import Arrays, optional
from .network import Network

#: Small last weights start the policy near uniform, and still let the gradient reach the hidden layers.
_LAST_GAIN = 0.1


class MLP(Network):
    """A tanh network, with a softmax head for finite actions and a Gaussian one for vectors.

    Args:
        hidden: the width of each hidden layer.
        theta: each layer row-major (outputs, inputs + 1) with its bias last, then a Gaussian's log scales.
            By default the weights are random, from `seed`, and the rest is zero.
        features: for finite observations, an (observations, features) table; by default they are one-hot.
        mask: for finite spaces, an (observations, actions) table that is True where the action is allowed.
    """

    def __init__(
        self,
        model: object,
        hidden: Iterable[int] | int = (64, 64),
        theta: ArrayLike | None = None,
        seed: int = 0,
        *,
        features: Any = None,
        mask: ArrayLike | None = None,
    ) -> None:
        given: Any = hidden if arguments.is_list(hidden) else [hidden]
        widths = tuple(
            arguments.whole_number("a width in hidden", w)
            for w in arguments.items("hidden", given, limits.LAYERS + 1)
        )
        limits.check_size("or more hidden layers", len(widths), limits.LAYERS, "Use fewer.")
        if not widths:
            raise ModelError("hidden is empty. Give at least one width, or use sg.policies.Linear.")
        super().__init__(spaces_of(model), widths, theta, features, mask)
        if theta is None:
            self._theta = self._random_theta(arguments.generator("seed", seed))

    def stored(self) -> Arrays:
        return super().stored() | {"hidden": np.array(self.hidden)}

    @classmethod
    def restored(cls, spaces: Spaces, theta: Floats, arrays: Arrays) -> Self:
        features, mask = optional(arrays["features"]), optional(arrays["mask"])
        return cls(spaces, arrays["hidden"].tolist(), theta, features=features, mask=mask)

    def _random_theta(self, rng: np.random.Generator) -> Floats:
        """Each unit's sum has a variance of about 1, if its inputs have."""
        layers = [rng.standard_normal(shape) / np.sqrt(shape[1] - 1) for shape in self.layer_shapes]
        if self.spaces.n_observations and self.features is None:
            layers[0] *= np.sqrt(self.spaces.n_observations)
        layers[-1] *= _LAST_GAIN
        for layer in layers:
            layer[:, -1] = 0
        return np.concatenate([*(layer.ravel() for layer in layers), self.log_scales])
