"""What `Linear` and `MLP` share: layers, and a softmax or a Gaussian head.

Simulated steps go through the engine's single-precision networks. These work in double precision, for
tables of logits, for logs and for single actions.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import arguments, limits
from ..arguments import Floats, label
from ..errors import ModelError
from ..spaces import Spaces
from ..sparse import as_dense
from .archive import Arrays, stand_in
from .base import Policy, draw, softmax
from .masks import Mask, checked_mask, masked, step_masks

_STEPS_AT_ONCE = 512


class Network(Policy):
    """`theta` has each layer row-major (outputs, inputs + 1) with its bias last, then any log scales."""

    def __init__(
        self, spaces: Spaces, hidden: tuple[int, ...], theta: ArrayLike | None, features: Any, mask: Any
    ) -> None:
        if features is not None and spaces.n_observations is None:
            raise ModelError("features is a table for finite observations. Vectors are their own features.")
        if mask is not None and not spaces.finite:
            raise ModelError(
                "mask is a table for finite spaces. On others, the simulator gives it at each step."
            )
        self.hidden = hidden
        self.features = None if features is None else _feature_table(features, spaces.n_observations)
        n_inputs = spaces.n_observations or spaces.observation_size or 0
        n_inputs = n_inputs if self.features is None else self.features.shape[1]
        #: A linear policy on finite observations needs none.
        self.has_bias = bool(hidden) or spaces.n_observations is None
        widths = (n_inputs, *hidden, spaces.n_actions or spaces.action_size or 0)
        self.layer_shapes = [(outputs, inputs + self.has_bias) for inputs, outputs in pairwise(widths)]
        super().__init__(spaces, sum(map(math.prod, self.layer_shapes)) + (spaces.action_size or 0), theta)
        self.mask = checked_mask(mask, spaces)

    @cached_property
    def layers(self) -> list[Floats]:
        """A view of `theta` for each layer."""
        ends = np.cumsum([0, *map(math.prod, self.layer_shapes)])
        return [
            self.theta[a:b].reshape(shape)
            for (a, b), shape in zip(pairwise(ends), self.layer_shapes, strict=True)
        ]

    @property
    def log_scales(self) -> Floats:
        """Of a Gaussian's actions. Empty for finite ones."""
        return self.theta[self.n_parameters - (self.spaces.action_size or 0) :]

    def logits(self) -> tuple[Floats]:
        if not self.spaces.finite:
            raise ModelError(f"A policy for {self.spaces} is not a table.")
        return (masked(self._forward(np.arange(self.spaces.n_observations or 0))[-1], self.mask),)

    def pull_back_logits(self, gradients: Floats) -> Floats:
        values = self._forward(np.arange(self.spaces.n_observations or 0))
        tables = gradients.reshape(len(gradients), *values[-1].shape)
        tables = tables if self.mask is None else np.where(self.mask, tables, 0.0)
        result = np.empty((len(gradients), self.n_parameters))
        at_once = max(1, 2**20 // max(value.size for value in values[1:]))
        for rows in (slice(first, first + at_once) for first in range(0, len(tables), at_once)):
            parts = []
            for inputs, slopes in self._backward(values, tables[rows]):
                by_unit = slopes.swapaxes(1, 2)
                columns = [by_unit if inputs.ndim == 1 else by_unit @ inputs]
                columns += [by_unit.sum(axis=2, keepdims=True)] * self.has_bias
                parts.append(np.concatenate(columns, axis=2).reshape(len(slopes), -1))
            result[rows] = np.concatenate(parts[::-1], axis=1)
        return result

    def scores(
        self, observations: NDArray[Any], actions: NDArray[Any], allowed: Mask = None
    ) -> tuple[Floats, Floats]:
        """For checked steps: the gradient of each action's log probability, and its probability (density)."""
        values, steps = self._forward(observations), len(observations)
        slopes, in_scales, probabilities = self._head(values[-1], actions, allowed)
        parts = [in_scales]
        for inputs, slope in self._backward(values, slopes):
            if inputs.ndim == 1:
                inputs = inputs[:, None] == np.arange(self.spaces.n_observations or 0)
            extended = np.column_stack([inputs, np.ones((steps, int(self.has_bias)))])
            parts.append((slope[:, :, None] * extended[:, None]).reshape(steps, -1))
        return np.concatenate(parts[::-1], axis=1), probabilities

    def weighed_score(self, observations: NDArray[Any], actions: NDArray[Any], weights: Floats) -> Floats:
        """`weights @ scores`, without the memory that the scores would take."""
        # Hidden layers are in the engine's precision, and go by pieces that stay in the cache.
        kind, piece = (np.float32, _STEPS_AT_ONCE) if self.hidden else (np.float64, 16 * _STEPS_AT_ONCE)
        scale, total = np.abs(weights).max(initial=0) or 1.0, np.zeros(self.n_parameters)
        for first in range(0, len(weights), piece):
            steps = slice(first, first + piece)
            total += self._weighed(
                self._forward(observations[steps], kind), actions[steps], weights[steps] / scale
            )
        return scale * total

    def _weighed(self, values: list[NDArray[Any]], actions: NDArray[Any], weights: Floats) -> Floats:
        slopes, in_scales, _ = self._head(values[-1].astype(np.float64), actions, None)
        parts = [weights @ in_scales]
        for inputs, slope in self._backward(values, (slopes * weights[:, None]).astype(values[-1].dtype)):
            if inputs.ndim == 1:
                layer = np.array(
                    [np.bincount(inputs, unit, self.spaces.n_observations or 0) for unit in slope.T]
                )
            else:
                layer = slope.T @ inputs
            parts.append(np.column_stack([layer, *[slope.sum(axis=0)] * self.has_bias]).ravel())
        return np.concatenate(parts[::-1])

    def act(
        self, observation: Any, rng: np.random.Generator | int | None = None, *, mask: ArrayLike | None = None
    ) -> Any:
        if self.spaces.finite:
            return super().act(observation, rng, mask=mask)
        if self.spaces.n_observations:
            seen: NDArray[Any] = np.array(
                [arguments.whole_number("observation", observation, 0, self.spaces.n_observations - 1)]
            )
        else:
            seen = arguments.finite_floats("observation", observation).reshape(1, -1)
            if seen.size != self.spaces.observation_size:
                raise ModelError(f"observation has {seen.size} entries. This policy is for {self.spaces}.")
        outputs, rng = (
            masked(self._forward(seen)[-1], step_masks(mask, 1, self.spaces))[0],
            arguments.generator("rng", rng),
        )
        if self.spaces.n_actions:
            return draw(np.exp(outputs - outputs.max()), rng)
        return outputs + np.exp(self.log_scales) * rng.standard_normal(len(outputs))

    def parameter_name(self, index: int) -> str:
        for depth, shape in enumerate(self.layer_shapes):
            if index < math.prod(shape):
                unit, source = divmod(index, shape[1])
                is_last = depth == len(self.hidden)
                target = label(self.spaces.action_names, unit) if is_last else f"unit {depth + 1}.{unit}"
                return f"{self._input_name(depth, source)}: {target}"
            index -= math.prod(shape)
        return f"log scale: {label(self.spaces.action_names, index)}"

    def stored(self) -> Arrays:
        return {"features": stand_in(self.features), "mask": stand_in(self.mask)}

    def _input_name(self, depth: int, index: int) -> str:
        if self.has_bias and index == self.layer_shapes[depth][1] - 1:
            return "bias"
        if depth > 0:
            return f"unit {depth}.{index}"
        return label(self.spaces.observation_names, index) if self.features is None else f"feature {index}"

    def _checked(self, theta: ArrayLike) -> Floats:
        flat = super()._checked(theta)
        if self.spaces.action_size and np.abs(flat[-self.spaces.action_size :]).max() > limits.LOG_SCALE:
            raise ModelError(f"theta ends with log scales, which must be at most {limits.LOG_SCALE} in size.")
        return flat

    def _forward(self, observations: NDArray[Any], kind: Any = np.float64) -> list[NDArray[Any]]:
        """Each layer's inputs, a row for each observation, and the outputs. One-hot inputs stay indices."""
        values = [observations if self.features is None else self.features[observations]]
        with np.errstate(all="ignore"):
            for depth, layer in enumerate(self.layers):
                columns, inputs = layer.T.astype(kind, copy=False), values[-1]
                weights = columns[: len(columns) - self.has_bias]
                if inputs.ndim == 1:
                    sums = weights[inputs]
                else:
                    values[-1] = inputs.astype(kind, copy=False)
                    sums = values[-1] @ weights
                if self.has_bias:
                    sums += columns[-1]
                values.append(np.tanh(sums) if depth < len(self.hidden) else sums)
        arguments.finite_floats("logits" if self.spaces.n_actions else "means", values[-1])
        return values

    def _head(self, outputs: Floats, actions: NDArray[Any], allowed: Mask) -> tuple[Floats, Floats, Floats]:
        """Each action's score in the outputs and in the log scales, and its probability."""
        if self.spaces.n_actions:
            slopes, steps = -softmax(masked(outputs, allowed)), np.arange(len(outputs))
            probabilities = -slopes[steps, actions]
            slopes[steps, actions] += 1
            return slopes, np.zeros((len(steps), 0)), probabilities
        noise = (actions - outputs) * np.exp(-self.log_scales)
        densities = np.exp(-(noise**2 / 2 + self.log_scales + math.log(math.tau) / 2).sum(axis=1))
        return noise * np.exp(-self.log_scales), noise**2 - 1, densities

    def _backward(self, values: list[Floats], slopes: Floats) -> Iterator[tuple[NDArray[Any], Floats]]:
        """From the last layer to the first: its inputs, and the slopes in its sums."""
        for depth in range(len(self.hidden), 0, -1):
            yield values[depth], slopes
            weights = self.layers[depth][:, :-1].astype(slopes.dtype, copy=False)
            slopes = (slopes @ weights) * (1 - values[depth] ** 2)
        yield values[0], slopes


def _feature_table(features: Any, n_observations: int | None) -> Floats:
    table = as_dense("features", features)
    if table.ndim != 2 or table.shape[0] != n_observations or table.size == 0:
        raise ModelError(
            f"features has shape {table.shape}. Give a row of features for each of the {n_observations} "
            "observations."
        )
    return table
