"""Theorems 2 and 3: what a beta leaves out of the gradient, and that it vanishes as beta tends to 1."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from .. import arguments
from ..arguments import Floats
from ..errors import ModelError
from ..models.base import Model
from ..policies.base import Policy
from ..report import Readable, Summary
from ..solving import weights
from ..solving.steady import SteadyState
from .steps import Steps, discount


@dataclass(frozen=True, repr=False, eq=False)
class GradientTerms(Readable):
    """Equation 13: `gradient` is the sum of the three others.

    Attributes:
        neglected: (1 - beta) grad(pi)' J_beta, which the estimators leave out.
        estimated: beta pi' grad(P) J_beta.
        direct: the mean gradient of rewards that depend on theta; zeros in the paper.
    """

    gradient: Floats
    neglected: Floats
    estimated: Floats
    direct: Floats
    beta: float
    parameter_name: Callable[[int], str] = field(default=str, metadata={"json": False})

    def summary(self) -> Summary:
        shown = ["gradient", "neglected", "estimated", *(["direct"] if self.direct.any() else [])]
        columns = {name: getattr(self, name) for name in shown}
        return Summary(f"Theorem 2 at beta = {self.beta}", {}, columns, self.parameter_name)


@dataclass(frozen=True, repr=False, eq=False)
class GradientLimit(Readable):
    """Equation 15. `limits` has the estimators' limit for each of `betas`, and `errors` its distance from
    `gradient`, relative to the length of `gradient` unless that is 0."""

    gradient: Floats
    betas: Floats
    limits: Floats
    errors: Floats

    def summary(self) -> Summary:
        columns = {"relative error" if self.gradient.any() else "error": self.errors}
        return Summary("Theorem 3", {}, columns, lambda row: f"beta = {self.betas[row]}")


def gradient_terms(model: Model, policy: Policy | None = None, *, beta: float) -> GradientTerms:
    """Theorem 2: the gradient as the term that the estimators find, and the one that they neglect."""
    beta, steady = discount("beta", beta), SteadyState(model, policy)
    steps, gradient = Steps(steady), weights.gradient(steady)
    values = steps.rewards + beta * steps.ahead(steady.values(beta)[0])
    neglected = (1 - beta) * steps.mean_gradient(values)
    estimated = beta * weights.through_choices(steady, beta)
    direct = np.zeros(len(gradient)) + weights.through_rewards(steady)
    return GradientTerms(gradient, neglected, estimated, direct, beta, steady.parameter_name)


def gradient_limit(
    model: Model,
    policy: Policy | None = None,
    *,
    betas: ArrayLike = (0, 0.9, 0.99, 0.999, 0.9999, 0.99999, 0.999999),
    control_rewards: bool = False,
) -> GradientLimit:
    """Theorem 3: the estimators' limit at each beta, beside the true gradient that it tends to."""
    betas = arguments.finite_floats("betas", betas).ravel()
    if not [arguments.fraction("beta", beta) for beta in betas.tolist()]:
        raise ModelError("betas is empty. Give at least one number from 0 to 1.")
    steady = SteadyState(model, policy)
    gradient = weights.gradient(steady)
    control_rewards = arguments.flag("control_rewards", control_rewards)
    limits = np.array([weights.gradient(steady, beta, control_rewards) for beta in betas])
    errors = np.linalg.norm(limits - gradient, axis=1) / (np.linalg.norm(gradient) or 1)
    return GradientLimit(gradient, betas, limits, errors)
