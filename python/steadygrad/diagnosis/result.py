"""What `diagnose` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats
from ..extras import require
from ..report import Readable, Summary


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Readable):
    """How a system mixes, and the bias and the noise of the paper's estimator against beta.

    Attributes:
        classes: the states of each recurrent class that the start can reach; None for a simulator.
        second_eigenvalue: its modulus. 1 if there are several classes, or the chain is periodic.
        mixing_time: 1 / (1 - |lambda_2|) of the lazy chain (I + P) / 2, in steps.
        bias, noise: for each of `betas`, the distance of the limit from the true gradient, and the norm of
            the standard errors in a run of `steps`. Empty where `estimate` refuses the model.
        default_error: the norm of the default estimator's standard errors in such a run.
        exact: whether the eigenvalue and the biases come from linear algebra. If not, they are from samples.
    """

    classes: list[NDArray[np.intp]] | None
    second_eigenvalue: float
    mixing_time: float
    recommendation: str
    exact: bool = True
    steps: int = 0
    betas: Floats = field(default_factory=lambda: np.zeros(0))
    bias: Floats = field(default_factory=lambda: np.zeros(0))
    noise: Floats = field(default_factory=lambda: np.zeros(0))
    gradient_norm: float | None = None
    default_error: float | None = None
    notes: tuple[str, ...] = ()

    def summary(self) -> Summary:
        facts = {}
        if self.classes is not None:
            sizes = ", ".join(f"{len(states):,}" for states in self.classes[:8])
            facts["recurrent classes"] = f"{len(self.classes):,}"
            facts["states in each"] = sizes + (", ..." if len(self.classes) > 8 else "")
        facts["second eigenvalue"] = f"{self.second_eigenvalue:.6g}"
        facts["mixing time"] = (
            f"{self.mixing_time:,.1f} steps" if np.isfinite(self.mixing_time) else "unbounded"
        )
        columns = {}
        if len(self.betas):
            facts["norm of the gradient"] = f"{self.gradient_norm:.4g}"
            columns = {"bias": self.bias, f"noise in {self.steps:,} steps": self.noise}
        title = "Diagnosis" if self.exact else "Diagnosis, from samples"
        return Summary(
            title,
            facts,
            columns,
            lambda row: f"beta = {self.betas[row]:.6g}",
            (*self.notes, self.recommendation),
        )

    def plot(self) -> Any:
        """A matplotlib figure of bias and noise against the horizon 1 / (1 - beta)."""
        figure, axes = require("matplotlib.pyplot", "plot").subplots(figsize=(7, 4.4), layout="constrained")
        if not len(self.betas) or not self.noise.any():
            axes.text(0.5, 0.5, self.recommendation, ha="center", va="center", wrap=True, parse_math=False)
            axes.set_axis_off()
            return figure
        horizons, errors = 1 / (1 - self.betas), np.hypot(self.bias, self.noise)
        axes.loglog(horizons, errors, color="black", linewidth=2.5, label="error at a fixed beta")
        axes.loglog(
            horizons, np.where(self.bias > 0, self.bias, np.nan), "o-", markersize=4, label="its bias"
        )
        axes.loglog(horizons, self.noise, "s-", markersize=4, label="its noise")
        levels = [
            (self.default_error, "C2", "-", "error with no beta"),
            (self.gradient_norm, "gray", ":", "norm of the gradient"),
        ]
        lowest = float(min(errors.min() / 30, self.noise.min() / 2))
        for level, colour, style, label in levels:
            if level is not None and 1e-6 * lowest < level < np.inf:
                axes.axhline(level, color=colour, linestyle=style, label=label)
                lowest = min(lowest, level / 2)
        if np.isfinite(self.mixing_time):
            axes.axvline(self.mixing_time, color="gray", linestyle="--", label="mixing time")
        if np.isfinite(lowest):
            axes.set_ylim(bottom=lowest)
        axes.set(
            xlabel="horizon, 1 / (1 - beta)",
            ylabel="norm of the error",
            title=f"Bias and noise in {self.steps:,} steps",
        )
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
        return figure
