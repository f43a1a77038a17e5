"""Theorem 4: a bound on the bias, from the chain's spectrum."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from numpy.typing import NDArray

from ..arguments import Floats
from ..errors import ModelError
from ..models.base import Model
from ..policies.base import Policy
from ..report import Readable, Summary
from ..solving import weights
from ..solving.steady import SteadyState
from . import sensitivity
from .steps import Steps, discount

#: The bound takes dense decompositions, whose time is cubic in the states.
LARGEST_CHAIN = 2000
#: Rounding gives a matrix with no basis of eigenvectors one whose condition number is above this.
_DEFECTIVE = 1e7


@dataclass(frozen=True, repr=False, eq=False)
class BiasBound(Readable):
    """Equation 18, with the factor of 2 that the paper leaves out.

    Attributes:
        error: the left side, 1 - gradient . (beta * limit at beta) / |gradient|^2.
        bound: the right side; infinite where the theorem does not apply, and then `notes` says why.
        second_eigenvalue, condition_number: |lambda_2| and kappa_2; None where the theorem does not apply.
    """

    error: float
    beta: float
    bound: float = math.inf
    second_eigenvalue: float | None = None
    condition_number: float | None = None
    notes: tuple[str, ...] = ()

    def summary(self) -> Summary:
        names = ("second_eigenvalue", "condition_number")
        facts = {n.replace("_", " "): f"{v:z.6g}" for n in names if (v := getattr(self, n)) is not None}
        sides = {"value": [self.error, self.bound]}
        return Summary(
            f"Theorem 4 at beta = {self.beta}", facts, sides, ("error", "bound").__getitem__, self.notes
        )


class _InapplicableError(Exception):
    """Its message is the reason."""


def bias_bound(model: Model, policy: Policy | None = None, *, beta: float) -> BiasBound:
    """Theorem 4: how far the estimators' limit falls short along the gradient, and the bound on that.

    The chain is the one on states where it is Markov and rewards are by state; otherwise the one on steps.
    """
    beta, steady = discount("beta", beta), SteadyState(model, policy)
    gradient = weights.gradient(steady)
    if (length := float(scipy.linalg.norm(gradient))) == 0:
        raise ModelError("The gradient is 0, and Theorem 4 is about its direction. Try another theta.")
    error = float(1 - (gradient / length) @ (beta * weights.gradient(steady, beta) / length))
    try:
        matrix, stationary, slopes, rewards = _recurrent_part(*_paper_chain(steady))
        root = np.sqrt(stationary)
        second, condition = _spectrum(root[:, None] * matrix / root)
    except _InapplicableError as reason:
        return BiasBound(error, beta, notes=(f"Theorem 4 gives no bound here: {reason}.",))
    sizes = np.linalg.norm(slopes / (2 * root), 2) / length * np.linalg.norm(root * rewards)
    return BiasBound(
        error, beta, float(2 * condition * sizes * (1 - beta) / (1 - beta * second)), second, condition
    )


def _paper_chain(steady: SteadyState) -> tuple[Floats, Floats, Floats, Floats]:
    """P, pi, grad(pi) and r, for a chain whose rewards depend on its state alone."""
    model, steps = steady.model, Steps(steady)
    if np.any(weights.through_rewards(steady)):
        raise _InapplicableError("the rewards depend on theta")
    rewards = model.state_rewards if steady.loop.size == model.n_states else None
    if (size := len(steps.rewards if rewards is None else rewards)) > LARGEST_CHAIN:
        raise _InapplicableError(f"it needs all {size:,} eigenvectors, and the limit is {LARGEST_CHAIN:,}")
    if rewards is not None:
        return (
            sp.csr_array(steady.loop.matrix()).toarray(),
            steady.mass,
            sensitivity.of_states(steady),
            rewards,
        )
    slopes = np.column_stack([steps.mean_gradient(unit) for unit in np.eye(size)])
    return steps.matrix(), steps.stationary, slopes, steps.rewards + steady.shift


def _recurrent_part(
    matrix: Floats, stationary: Floats, slopes: Floats, rewards: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    kept = stationary > 0
    if np.abs(slopes[:, ~kept]).max(initial=0) > 1e-12 * np.abs(slopes).max():
        raise _InapplicableError("a stationary probability is 0 but its derivative is not")
    return matrix[np.ix_(kept, kept)], stationary[kept], slopes[:, kept], rewards[kept]


def _spectrum(similar: Floats) -> tuple[float, float]:
    """|lambda_2| and kappa_2, from Pi^(1/2) P Pi^(-1/2), whose eigenvectors are the columns of Pi^(1/2) S."""
    values: NDArray[np.inexact]
    if np.allclose(similar, similar.T, rtol=1e-10, atol=0):  # reversible: the eigenvectors are orthogonal
        values, condition = np.linalg.eigvalsh(similar), 1.0
    else:
        values, vectors = np.linalg.eig(similar)
        # A chain on steps has the eigenvalue 0 many times, and `eig` may give it nearly parallel vectors.
        zeros, kernel = np.abs(values) < 1e-7, scipy.linalg.null_space(similar, 1e-12)
        if kernel.shape[1] == zeros.sum():
            vectors[:, zeros] = kernel
        singular = scipy.linalg.svdvals(vectors)
        if singular[0] > _DEFECTIVE * singular[-1]:
            raise _InapplicableError("the transition matrix is not diagonalisable, to working accuracy")
        condition = singular[0] / singular[-1]
    return min(1.0, float(np.sort(np.append(np.abs(values), 0))[-2])), float(condition)
