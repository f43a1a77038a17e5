"""What `optimize` returns."""

from dataclasses import dataclass, field
from typing import Any

from ..arguments import Floats, label
from ..models.base import Model
from ..policies import Controller, Policy, Tabular, controller_views
from ..report import Readable, Summary, with_error
from .history import History


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Readable):
    """The best policy or chain that a run found.

    Attributes:
        policy: None for a chain.
        model: for a chain, the chain at `theta`; otherwise the model that was given.
        average_reward: exact if `exact`; otherwise from a fresh run that played no part in the search.
        reason: why the run stopped, such as "converged", "out of steps" or "out of time".
        steps: with those of the calls that this one resumed. `seconds` is the time of this call alone.
        nodes: the size of a controller; None for any other policy.
    """

    policy: Policy | None = field(metadata={"json": False})
    model: Model = field(metadata={"json": False})
    theta: Floats
    average_reward: float
    average_reward_stderr: float
    exact: bool
    reason: str
    method: str
    steps: int
    seconds: float
    seed: int
    history: History
    nodes: int | None = None
    notes: tuple[str, ...] = ()

    def plot(self) -> Any:
        """A matplotlib Figure of the learning curve."""
        unit = "solves and sweeps" if self.method == "exact" else "simulated steps"
        return self.history.plot(unit, self.average_reward, self._reward())

    def summary(self) -> Summary:
        facts = {
            "average reward": self._reward(),
            "stopped": f"{self.reason}, after {self.steps:,} steps and {self.seconds:.3g} s",
            "method": self.method,
            "seed": str(self.seed),
        }
        policy = self.policy
        if isinstance(policy, Controller):
            title = f"Optimised controller of {policy.nodes} node{'s' * (policy.nodes > 1)}"
            nodes, columns = controller_views.by_node(policy.spaces, *policy.tables)
            return Summary(title, facts, columns, lambda row: f"node {nodes[row]}", self.notes)
        if isinstance(policy, Tabular):
            spaces, choices = policy.spaces, controller_views.likely_actions(policy.spaces, policy.tables[0])
            return Summary(
                "Optimised table",
                facts,
                {"action": choices},
                lambda row: label(spaces.observation_names, row),
                self.notes,
            )
        owner: Any = policy or self.model
        return Summary("Optimised parameters", facts, {"theta": self.theta}, owner.parameter_name, self.notes)

    def _reward(self) -> str:
        if self.exact:
            return f"{self.average_reward:z.8g} (exact)"
        return f"{with_error(self.average_reward, self.average_reward_stderr)} (from a fresh run)"
