"""The learning curve of a run."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats
from ..extras import require

#: Steps, seconds, average reward, standard error.
type Point = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class History:
    """Arrays with an entry for each recorded point, from the first call of a resumed run on.

    Attributes:
        average_reward: as the method saw it then. Sampled ones chose the policy, and so may flatter it.
        stderr: 0 where the reward is exact.
    """

    steps: NDArray[np.int64]
    seconds: Floats
    average_reward: Floats
    stderr: Floats

    @classmethod
    def of(cls, points: list[Point]) -> Self:
        """From rows to columns."""
        steps, *others = np.reshape(points, (-1, 4)).T.astype(float)
        return cls(steps.astype(np.int64), *others)

    def __len__(self) -> int:
        return len(self.steps)

    def plot(self, unit: str, result: float, label: str) -> Any:
        """A matplotlib Figure of the curve, with a line at the `result`."""
        figure, axes = require("matplotlib.pyplot", "plot").subplots(figsize=(7, 4), layout="constrained")
        sampled = self.stderr.any()
        style = "default" if sampled else "steps-post"
        axes.plot(self.steps, self.average_reward, ".-", drawstyle=style, label="during the run")
        if sampled:
            width = 2 * np.where(np.isfinite(self.stderr), self.stderr, np.nan)
            band = (self.average_reward - width, self.average_reward + width)
            axes.fill_between(self.steps, *band, alpha=0.25, label="± 2 standard errors")
            # Batches grow, so most of the climb comes in the first hundredth of a long run.
            if len(taken := self.steps[self.steps > 0]) and taken[-1] > 100 * taken[0]:
                axes.set_xscale("symlog", linthresh=taken[0], linscale=0.3)
                axes.set_xlim(left=self.steps[0])
        axes.axhline(result, color="black", linestyle="--", linewidth=0.8, label=f"result: {label}")
        axes.set(xlabel=unit, ylabel="average reward", title="Learning curve")
        axes.legend(loc="lower right")
        return figure
