"""The verb `simulate`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import arguments, limits
from ..arguments import Floats, Names, checked_seed, label
from ..extras import require
from ..models.base import Model
from ..policies.base import Policy
from ..report import Readable, Summary
from ..report.summary import printable
from .joining import system_for

_STEPS_PRINTED, _STEPS_DRAWN, _PARTS_DRAWN = 10, 200, 10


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
    _names: dict[str, Names] = field(default_factory=dict)

    def summary(self) -> Summary:
        first = {
            heading: [_shown(value, self._names.get(heading)) for value in values[:_STEPS_PRINTED]]
            for heading, values in self._columns().items()
        }
        facts = {"steps": f"{len(self.rewards):,}", "total reward": f"{self.rewards.sum():z.6g}"}
        return Summary("The start of a path", facts, {**first, "reward": self.rewards[:_STEPS_PRINTED]})

    def plot(self) -> Any:
        """A matplotlib Figure of the first steps, with a line for each part of a vector."""
        columns = {**self._columns(), "reward": self.rewards}
        figure, panels = require("matplotlib.pyplot", "plot").subplots(
            len(columns), sharex=True, figsize=(7, 1 + 1.3 * len(columns)), layout="constrained"
        )
        for axes, (heading, values) in zip(panels, columns.items(), strict=True):
            parts = values[:_STEPS_DRAWN, None] if values.ndim == 1 else values[:_STEPS_DRAWN, :_PARTS_DRAWN]
            lines = axes.plot(parts, drawstyle="steps-post", linewidth=1)
            axes.set_ylabel(heading)
            names = self._names.get(heading) or ()
            labels = list(map(printable, names[:_PARTS_DRAWN]))
            if labels and values.ndim > 1:
                legend = axes.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
                for text in legend.get_texts():
                    text.set_parse_math(False)
            elif 0 < len(names) <= _PARTS_DRAWN:
                axes.set_yticks(range(len(names)), labels, parse_math=False)
        panels[0].set_title("The start of a path")
        panels[-1].set_xlabel("step")
        return figure

    def _columns(self) -> dict[str, NDArray[Any]]:
        """Those that say something: a chain has only states, and a state that is seen is shown once."""
        if "action" not in self._names:
            return {"state": self.states}
        named_alike = self._names["state"] in (None, self._names["observation"])
        hidden = (
            {} if named_alike and np.array_equal(self.states, self.observations) else {"state": self.states}
        )
        return {**hidden, "observation": self.observations, "action": self.actions}


def _shown(value: Any, names: Names) -> str:
    if np.ndim(value):
        return np.array2string(value, threshold=8, formatter={"all": "{:z.4g}".format})
    return label(names, value)


def simulate(model: Model, policy: Policy | None = None, *, steps: float, seed: int | None = None) -> Path:
    """One path: the one that `estimate` follows with one chain, this seed, this length and a given beta."""
    system = system_for(model, policy, must_mix=False)
    length = arguments.whole_number("steps", steps)
    limits.check_size(
        "steps in a path", length, limits.PATH_STEPS, "sg.estimate keeps no path, and has no such limit."
    )
    seed = checked_seed(seed)
    names = {"state": getattr(model, "state_names", None)}
    if model.spaces is not None:
        names |= {"observation": model.spaces.observation_names, "action": model.spaces.action_names}
    return Path(seed=seed, _names=names, **system.follow(length, seed))
