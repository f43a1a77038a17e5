"""The verb `simulate`."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from .. import arguments, limits
from ..arguments import Floats, checked_seed
from ..models.base import Model
from ..policies.base import Policy
from ..report import Readable, Summary
from .joining import system_for


@dataclass(frozen=True, repr=False, eq=False)
class Path(Readable):
    """One path, with an entry in each array for each step.

    Attributes:
        states: where each step began; `next_states` is where it ended.
        observations: what the policy saw there. For a Markov chain, the state.
        actions: what it chose. For a Markov chain, 0.
        rewards: what followed.
        nodes: for a controller, the node that chose the action.
        durations: where the model gives steps one.
    """

    states: NDArray[Any]
    observations: NDArray[Any]
    actions: NDArray[Any]
    rewards: Floats
    next_states: NDArray[Any]
    seed: int
    nodes: NDArray[Any] | None = None
    durations: Floats | None = None

    def summary(self) -> Summary:
        columns = {"state": self.states, "observation": self.observations, "action": self.actions}
        first = {name: list(map(str, values[:10])) for name, values in columns.items()}
        facts = {"steps": f"{len(self.rewards):,}", "total reward": f"{self.rewards.sum():z.6g}"}
        return Summary("The start of a path", facts, {**first, "reward": self.rewards[:10]})


def simulate(model: Model, policy: Policy | None = None, *, steps: float, seed: int | None = None) -> Path:
    """One path: the one that `estimate` follows with one chain, this seed, this length and a given beta."""
    system = system_for(model, policy, must_mix=False)
    length = arguments.whole_number("steps", steps)
    limits.check_size(
        "steps in a path", length, limits.PATH_STEPS, "sg.estimate keeps no path, and has no such limit."
    )
    seed = checked_seed(seed)
    return Path(seed=seed, **system.follow(length, seed))
