"""A model joined with a policy, as the estimators see it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._core import engine
from ..arguments import Floats
from ..models.base import Model
from ..models.chain import MarkovChain
from ..models.finite import FiniteModel
from ..policies.base import Policy
from .scoring import ChainScoring, Scoring, TableScoring


class System(ABC):
    """Picklable, so that a worker can build the same samplers."""

    model: Model
    policy: Policy | None
    scoring: Scoring
    #: Whether steps can take a time other than 1.
    durations = False
    #: Lanes in a group, where the sampler cannot run just any number.
    fixed_lanes = 0
    #: The discount below which a reward no longer counts towards a step.
    negligible = 1e-14
    #: Whether steps are cells of one table and the engine holds the whole state, so that it can tally them.
    has_whole_state = False
    no_time_remedy = "Take more steps."

    @abstractmethod
    def sampler(self, steps: int) -> Any:
        """The engine's sampler that suits a run of this length."""

    @abstractmethod
    def follow(self, steps: int, seed: int) -> dict[str, Any]:
        """The arrays of a `Path`."""

    @abstractmethod
    def steady_sampler(self, horizon: int) -> Any:
        """One whose steps carry their rewards, and whose chains can go on under another theta."""

    def edge_sampler(self, most_edges: int) -> Any | None:
        """One that reports each step as an edge between Markov states, if there are few enough edges."""
        return None

    def wait_for_reward(self) -> float:
        """The steps between endings in the last run, if they paid much of its reward; otherwise 0."""
        return 0.0

    def surveyed(self, steps: int, seed: int, stream: int) -> tuple[System, int]:
        """The system with a critic, where it takes one, and how many of `steps` went into fitting it."""
        return self, 0


class FiniteSystem(System):
    """A POMDP under a policy, or a Markov chain."""

    model: FiniteModel

    def __init__(self, model: FiniteModel, policy: Policy | None, values: Floats | None = None) -> None:
        """`values` of the states are a critic for `steady_sampler`."""
        self.model, self.policy, self.values = model, policy, values
        self.tables = () if policy is None else policy.tables
        if policy is None:
            assert isinstance(model, MarkovChain)
            self.scoring = ChainScoring(model)
        else:
            self.scoring = TableScoring(policy)

    def sampler(self, steps: int) -> Any:
        fused = engine.fuse(self.model.native, self.tables, engine.edges_worth_fusing(steps), False)
        return fused or self.stepwise_sampler()

    def steady_sampler(self, horizon: int) -> Any:
        return self.stepwise_sampler(self.values)

    def edge_sampler(self, most_edges: int) -> Any | None:
        return engine.fuse(self.model.native, self.tables, most_edges, True)

    def follow(self, steps: int, seed: int) -> dict[str, Any]:
        states, cells, memory_cells, rewards = self.sampler(steps).follow(steps, seed)
        states, cells = states.astype(np.int64), cells.astype(np.int64)
        path = {"states": states[:-1], "next_states": states[1:], "rewards": rewards}
        if self.policy is None:
            return path | {"observations": states[:-1], "actions": np.zeros(steps, np.int64)}
        rows, actions = np.divmod(cells - sum(table.size for table in self.tables[:-1]), self.model.n_actions)
        if len(self.tables) == 1:
            return path | {"observations": rows, "actions": actions}
        observations = memory_cells.astype(np.int64) // len(self.tables[1]) % self.model.n_observations
        return path | {"observations": observations, "actions": actions, "nodes": rows}

    def stepwise_sampler(self, values: Floats | None = None) -> Any:
        return engine.StepwiseSampler(model_tables(self.model), self.tables, () if values is None else values)


def model_tables(model: FiniteModel) -> Any:
    """The engine's tables for drawing the model's moves and observations."""
    if engine.ModelTables not in model.cache:
        model.cache[engine.ModelTables] = engine.ModelTables(model.native, model.spaces is None)
    return model.cache[engine.ModelTables]
