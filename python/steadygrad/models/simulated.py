"""Models that can only be stepped."""

import zlib
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..arguments import Floats
from ..policies.base import Policy
from ..policies.linear import Linear
from ..policies.tabular import Tabular
from ..spaces import Spaces
from .base import Model


class SimulatedModel(Model, ABC):
    """A model that the engine knows as an `Environment`."""

    spaces: Spaces
    #: Whether steps can take a time other than 1.
    durations = False
    #: For an environment that holds its own state: its lanes. They form one group, on the calling thread.
    fixed_lanes = 0
    #: Whether a step that takes time ends an episode, and the next owes nothing to it.
    episodic = False
    #: Whether the step after an ending is a dummy.
    idles = False
    #: Whether steps run in the interpreter, where more threads would only wait for each other.
    interpreted = False
    #: What to tell a caller whose steps took no time at all.
    no_time_remedy = "Take more steps, or give the steps a duration above 0."

    @abstractmethod
    def environment(self) -> Any:
        """The engine's `Environment`. Each run asks for it, so keep whatever is slow to build."""

    @abstractmethod
    def fingerprint(self) -> Floats:
        """Numbers that tell this model from others with its spaces, in any process."""

    def wait_for_reward(self) -> float:
        """See `System.wait_for_reward`. Only a model whose durations do not show its endings need say."""
        return 0.0

    def last_average(self) -> tuple[float, float] | None:
        """The last run's average reward and its standard error, where the model has kept a better count."""
        return None

    def default_policy(self) -> Policy:
        """The uniform table on finite spaces, and `Linear` at zero on others, unless another was set."""
        if self._default_policy is not None:
            return self._default_policy
        return Tabular(self) if self.spaces.finite else Linear(self)


def checksum(text: str) -> Floats:
    """A fingerprint of some text."""
    return np.array([zlib.crc32(text.encode())], float)
