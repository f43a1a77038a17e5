"""A controller's likely choices, as a table and as a graph."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from .. import arguments
from ..arguments import Floats, label
from ..spaces import Spaces

_SHOWN = 0.05
_MOST_COLUMNS = 12


def table(spaces: Spaces, memory: Floats, actions: Floats, threshold: float) -> str:
    """A line for each node that is likely to be reached, and each observation."""
    lines = [("node", "action", "observation", "next node")]
    for node, rows in _reached(memory, threshold).items():
        head = (str(node), ", ".join(_actions(spaces, actions[node], threshold)))
        for observation, row in enumerate(rows):
            following = ", ".join(_choices(row, threshold, str))
            lines.append((*head, label(spaces.observation_names, observation), following))
            head = ("", "")
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)


def to_dot(spaces: Spaces, memory: Floats, actions: Floats, threshold: float) -> str:
    """Nodes labelled by their actions, and edges by their observations."""
    lines = ["start [shape=point]", "start -> 0"]
    for node, rows in _reached(memory, threshold).items():
        lines.append(f"{node} {_dot_label([f'node {node}', *_actions(spaces, actions[node], threshold)])}")
        edges = defaultdict(list)
        for observation, row in enumerate(rows):
            for target in _likely(row, threshold):
                edges[target].append(_with_chance(label(spaces.observation_names, observation), row[target]))
        lines += [f"{node} -> {target} {_dot_label(edges[target])}" for target in sorted(edges)]
    return "digraph controller {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def by_node(spaces: Spaces, memory: Floats, actions: Floats) -> tuple[list[int], dict[str, list[str]]]:
    """The nodes that are likely to be reached, and columns for them: the action, and the next nodes."""
    reached = _reached(memory, _SHOWN)
    columns = {"action": likely_actions(spaces, actions[list(reached)])}
    if (n_observations := len(reached[0])) <= _MOST_COLUMNS:
        for seen in range(n_observations):
            heading = f"after {label(spaces.observation_names, seen)}"
            heading += f" ({seen})" * (heading in columns)
            columns[heading] = [", ".join(_choices(rows[seen], _SHOWN, str)) for rows in reached.values()]
    return list(reached), columns


def likely_actions(spaces: Spaces, table: Floats) -> list[str]:
    """Each row of a table of actions' probabilities, as text."""
    return [", ".join(_actions(spaces, row, _SHOWN)) for row in table]


def _reached(memory: Floats, threshold: float) -> dict[int, Floats]:
    """The (observation, next node) table of each node that likely edges reach from node 0."""
    threshold = arguments.fraction("threshold", threshold)
    by_node = memory.reshape(memory.shape[1], -1, memory.shape[1])
    nodes = [0]
    for node in nodes:
        nodes += {target for row in by_node[node] for target in _likely(row, threshold)}.difference(nodes)
    return {node: by_node[node] for node in sorted(nodes)}


def _likely(row: Floats, threshold: float) -> list[int]:
    """The likeliest choice always counts, so that no row is empty."""
    return sorted(np.flatnonzero(row >= min(threshold, row.max())).tolist(), key=lambda index: -row[index])


def _choices(row: Floats, threshold: float, name: Callable[[int], str]) -> list[str]:
    return [_with_chance(name(index), row[index]) for index in _likely(row, threshold)]


def _actions(spaces: Spaces, row: Floats, threshold: float) -> list[str]:
    return _choices(row, threshold, lambda action: label(spaces.action_names, action))


def _with_chance(name: str, probability: float) -> str:
    return name if probability >= 0.995 else f"{name} ({probability:.0%})"


def _dot_label(lines: list[str]) -> str:
    # Graphviz reads backslash sequences and HTML entities even in quoted labels.
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})
    return '[label="' + "\n".join(lines).translate(escapes) + '"]'
