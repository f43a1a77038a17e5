"""Scores of the usual policies: the gradient of log mu_u(theta, y), flat in the order of theta.

A network is a list of layers (W, b), where W is (outputs, inputs), with tanh between them. One layer is a
linear policy. In theta, each layer is a row-major (outputs, inputs + 1) matrix whose last column is b.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .algorithms import Score, Vector

type Layers = Sequence[tuple[ArrayLike, ArrayLike]]


def table_score(theta_table: ArrayLike) -> Score:
    """For a softmax over each row of an (observations, actions) table."""
    table = np.array(theta_table, dtype=np.float64)

    def score(observation: int, action: int) -> Vector:
        gradient = np.zeros(table.shape)
        gradient[observation] = _log_softmax_gradient(table[observation], action)
        return gradient.ravel()

    return score


def softmax_score(layers: Layers) -> Score:
    """For a softmax over a network's outputs."""

    def score(observation: ArrayLike, action: int) -> Vector:
        *inputs, logits = _forward(layers, observation)
        return _backward(layers, inputs, _log_softmax_gradient(logits, action))

    return score


def gaussian_score(layers: Layers, log_scales: ArrayLike) -> Score:
    """For independent normal actions around a network's outputs. The log scales come last in theta."""
    scales = np.exp(np.asarray(log_scales, dtype=np.float64))

    def score(observation: ArrayLike, action: ArrayLike) -> Vector:
        *inputs, mean = _forward(layers, observation)
        noise = (np.asarray(action) - mean) / scales
        return np.concatenate([_backward(layers, inputs, noise / scales), noise**2 - 1])

    return score


def _log_softmax_gradient(logits: Vector, action: int) -> Vector:
    odds = np.exp(logits - logits.max())
    gradient = -odds / odds.sum()
    gradient[action] += 1
    return gradient


def _forward(layers: Layers, observation: ArrayLike) -> list[Vector]:
    """The input of each layer, and then the output of the last."""
    values = [np.atleast_1d(np.asarray(observation, dtype=np.float64))]
    for depth, (weights, bias) in enumerate(layers, start=1):
        output = np.asarray(weights) @ values[-1] + np.asarray(bias)
        values.append(output if depth == len(layers) else np.tanh(output))
    return values


def _backward(layers: Layers, inputs: list[Vector], slope: Vector) -> Vector:
    """The chain rule, from a gradient in the network's outputs to one in its parameters."""
    gradients = []
    for (weights, _), layer_input in zip(reversed(layers), reversed(inputs), strict=True):
        gradients.append(np.outer(slope, np.append(layer_input, 1)).ravel())
        slope = (np.asarray(weights).T @ slope) * (1 - layer_input**2)  # tanh' = 1 - tanh^2
    return np.concatenate(gradients[::-1])
