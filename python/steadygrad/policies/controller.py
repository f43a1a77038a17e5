"""A policy with memory: a stochastic finite-state controller."""

from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import arguments, limits
from ..arguments import Floats, label
from ..errors import ModelError
from ..spaces import Spaces, spaces_of
from . import controller_views
from .archive import Arrays
from .base import Policy, draw

DEFAULT_NODES = 4


class Controller(Policy):
    """It starts in node 0, draws the next node from its node and the observation, and the action from that.

    `theta` holds the logits of the memory, row-major (node, observation, next node), and then those of the
    actions, (node, action). By default they are standard normal draws from `seed`: at a uniform start the
    gradient in the memory is exactly zero.

    Attributes:
        nodes: the size of the memory.
        grows: whether `optimize` may choose another size; true if neither `nodes` nor `theta` was given.
    """

    def __init__(
        self, model: object, nodes: int | None = None, theta: ArrayLike | None = None, seed: int | None = 0
    ) -> None:
        spaces = spaces_of(model)
        if spaces.n_observations is None or spaces.n_actions is None:
            raise ModelError(f"A controller needs finite spaces, not {spaces}. Use Linear or MLP.")
        self.n_observations, self.n_actions = spaces.n_observations, spaces.n_actions
        self.grows = nodes is None and theta is None
        if nodes is None:
            nodes = DEFAULT_NODES if theta is None else self._nodes_for(arguments.floats("theta", theta).size)
        self.nodes = arguments.whole_number("nodes", nodes, 1, limits.PARAMETERS)
        size = self.nodes * (self.n_observations * self.nodes + self.n_actions)
        limits.check_size("parameters", size, limits.PARAMETERS, "Use fewer nodes.")
        if theta is None:
            theta = arguments.generator("seed", seed).standard_normal(size)
        super().__init__(spaces, size, theta)

    def logits(self) -> tuple[Floats, Floats]:
        """The memory, (N * Y, N) with row n * Y + y; and the actions, (N, A)."""
        memory, actions = np.split(self.theta, [-self.nodes * self.n_actions])
        return memory.reshape(-1, self.nodes), actions.reshape(self.nodes, -1)

    def pull_back_logits(self, gradients: Floats) -> Floats:
        return gradients

    def parameter_name(self, index: int) -> str:
        if (beyond := index - self.nodes**2 * self.n_observations) >= 0:
            node, action = divmod(beyond, self.n_actions)
            return f"node {node}: {label(self.spaces.action_names, action)}"
        row, following = divmod(index, self.nodes)
        node, observation = divmod(row, self.n_observations)
        return f"node {node}, {label(self.spaces.observation_names, observation)}: node {following}"

    def act(
        self, observation: Any, rng: np.random.Generator | int | None = None, *, mask: ArrayLike | None = None
    ) -> NoReturn:
        """Refused: the action depends on a memory, which `runner` holds."""
        raise ModelError(
            "A controller's action depends on its memory. Make run = policy.runner(seed) once, and call "
            "run(observation) at each step."
        )

    def runner(self, seed: int | None = None) -> ControllerRunner:
        """A callable from observation to action. Call its `reset()` when the system restarts."""
        return ControllerRunner(self, seed)

    def table(self, threshold: float = 0.05) -> str:
        """The controller as text: choices with a probability of `threshold` or more, and nodes they reach."""
        return controller_views.table(self.spaces, self.tables[0], self.tables[1], threshold)

    def to_dot(self, threshold: float = 0.05) -> str:
        """The same as `table`, as a graph in Graphviz's DOT language."""
        return controller_views.to_dot(self.spaces, self.tables[0], self.tables[1], threshold)

    def stored(self) -> Arrays:
        return {"nodes": np.array(self.nodes), "grows": np.array(self.grows)}

    @classmethod
    def restored(cls, spaces: Spaces, theta: Floats, arrays: Arrays) -> Self:
        controller = cls(spaces, arrays["nodes"].item(), theta)
        controller.grows = bool(arrays["grows"])
        return controller

    def __repr__(self) -> str:
        return f"<Controller of {self.nodes} nodes for {self.spaces}: {self.n_parameters} parameters>"

    def _nodes_for(self, size: int) -> int:
        """The root of Y N^2 + A N = size."""
        root = np.sqrt(self.n_actions**2 + 4 * self.n_observations * size) - self.n_actions
        return max(1, round(root / (2 * self.n_observations)))


class ControllerRunner:
    """A controller in use. `node` is its memory."""

    def __init__(self, controller: Controller, seed: int | None) -> None:
        self._controller, self._rng = controller, arguments.generator("seed", seed)
        self.node = 0

    def __call__(self, observation: Any) -> int:
        (memory, actions), n_observations = self._controller.tables, self._controller.n_observations
        seen = arguments.whole_number("observation", observation, 0, n_observations - 1)
        self.node = draw(memory[self.node * n_observations + seen], self._rng)
        return draw(actions[self.node], self._rng)

    def reset(self) -> None:
        """Return to node 0."""
        self.node = 0
