"""What `estimate` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import stdtrit

from .. import arguments
from ..arguments import Floats
from ..errors import ModelError
from ..report import Readable, Summary, with_error

#: A bias of about two thirds of the noise passes every check, so it is added in quadrature.
_ALLOWANCE = 1.2
_TOO_SHORT = (
    "The run is too short for this system: it still remembered its past at the longest time scales "
    "measured, so the error cannot be bounded. Take at least ten times the steps."
)


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Readable):
    """A gradient and an average reward, with their errors.

    Attributes:
        stderr: infinite where the run cannot tell; `notes` then says why. For the true gradient it covers
            bias as well as noise.
        beta: the one asked for, or 1 where the estimate is of the true gradient.
        steps: every step simulated, over all chains.
        method: "trace" at a given beta; otherwise "counts", "episodes" or "ladder".
        horizon: about how many later rewards count towards a step; 1 where a critic stands in for them.
        mixing_time: as observed, in steps; None where it was not measured.
        converged: whether `rtol` was reached; None if the run had no tolerance.
    """

    gradient: Floats
    stderr: Floats
    average_reward: float
    average_reward_stderr: float
    degrees_of_freedom: float
    beta: float
    method: str
    horizon: float
    steps: int = 0
    chains: int = 1
    seed: int | None = None
    mixing_time: float | None = None
    converged: bool | None = None
    notes: tuple[str, ...] = ()
    parameter_name: Callable[[int], str] = field(default=str, metadata={"json": False})

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and the upper ends of a confidence interval for each component of the gradient."""
        half_width = self._quantile(level) * self.stderr
        return self.gradient - half_width, self.gradient + half_width

    def average_reward_interval(self, level: float = 0.95) -> tuple[float, float]:
        """A confidence interval for the average reward."""
        half_width = self._quantile(level) * self.average_reward_stderr
        return self.average_reward - half_width, self.average_reward + half_width

    def summary(self) -> Summary:
        low, high = self.interval()
        facts = {"average reward": with_error(self.average_reward, self.average_reward_stderr)}
        facts["steps"] = f"{self.steps:,}" + (f" in {self.chains} chains" if self.chains > 1 else "")
        if self.mixing_time is not None:
            facts["steps to mix"] = f"about {self.mixing_time:,.0f}"
        if self.seed is not None:
            facts["seed"] = str(self.seed)
        title = "Estimate of the " + (
            "true gradient" if self.beta == 1 else f"gradient at beta = {self.beta}"
        )
        columns = {"gradient": self.gradient, "stderr": self.stderr, "95% low": low, "95% high": high}
        return Summary(title, facts, columns, self.parameter_name, self.notes)

    def _quantile(self, level: float) -> float:
        if arguments.fraction("level", level) in (0, 1):
            raise ModelError(f"level must lie strictly between 0 and 1, such as 0.95, not {level!r}.")
        quantile = float(stdtrit(np.fmax(self.degrees_of_freedom, 1), (1 + level) / 2))
        return max(quantile, 1e-300)  # an infinite error stays infinite at any level


def of_true_gradient(
    gradient: Floats,
    stderr: Floats,
    average_reward: float,
    average_reward_stderr: float,
    degrees_of_freedom: float,
    method: str,
    horizon: float,
    mixing_time: float,
) -> Estimate:
    """An estimate whose errors allow for a bias too small for the run to detect."""
    errors = _ALLOWANCE * stderr, average_reward, _ALLOWANCE * average_reward_stderr
    return Estimate(gradient, *errors, degrees_of_freedom, 1.0, method, horizon, mixing_time=mixing_time)


def cut_short(result: Estimate, reward_too: bool = True, note: str = _TOO_SHORT) -> Estimate:
    """`result` for a run that is too short for the system's mixing."""
    return replace(
        result,
        stderr=np.full(len(result.gradient), np.inf),
        average_reward_stderr=np.inf if reward_too else result.average_reward_stderr,
        notes=(*result.notes, note),
    )


def cut_by_gaps(result: Estimate, stretch: float) -> Estimate:
    """`result` for a stream whose gaps, `stretch` steps apart, hide too much of what its actions earn."""
    note = (
        f"The log breaks off every {stretch:,.0f} steps on average, at a gap or at the end of a merged "
        "stream. That parts too many actions from their later rewards, so the error cannot be bounded. "
        "Log longer stretches. If these are whole episodes, give `duration`: 1 at an ending and 0 elsewhere."
    )
    return cut_short(result, reward_too=False, note=note)
