"""From a file to a model."""

import os
from collections.abc import Iterator
from itertools import chain

from ..errors import ModelError
from ..models.matrices import Sparse
from ..models.pomdp import POMDP
from .distributions import distributions
from .entries import read_entries
from .header import Header
from .rewards import mean_rewards
from .source import Source, Statement

COST_NOTE = "The file gives costs. They are negated, so a higher reward means a lower cost."


def load(path: str | os.PathLike[str]) -> POMDP:
    """Read a model from a file in Cassandra's .pomdp or .mdp format.

    A file with no `observations:` line is an MDP, whose state is seen. Rewards become their mean for each
    state and action, and costs are negated. A `ModelError` gives the line and the cause of any fault.
    """
    if not isinstance(path, str | bytes | os.PathLike):
        raise ModelError(f"load takes the path of a .pomdp or .mdp file, not {type(path).__name__}.")
    source = Source(path)
    header, entries = _split(source)
    tables = read_entries(source, header, entries)
    start = header.start()
    transitions, *seen = distributions(source, [tables[letter] for letter in "TO" if letter in tables], start)
    observations = seen[0] if seen else None
    rewards = mean_rewards(tables["R"], transitions, observations)
    return POMDP(
        _by_action(transitions, header),
        0 - rewards if header.is_cost else rewards,
        None if observations is None else _by_action(observations, header),
        start,
        discount=header.discount,
        state_names=header.states.names,
        action_names=header.actions.names,
        observation_names=None if header.observations is None else header.observations.names,
        notes=[COST_NOTE] if header.is_cost else [],
    )


def _split(source: Source) -> tuple[Header, Iterator[Statement]]:
    statements = source.statements()
    lines: list[Statement] = []
    for statement in statements:
        keyword, _, offset = statement
        if keyword in ("T", "O", "R"):
            return Header(source, lines, offset), chain([statement], statements)
        lines.append(statement)
    if not lines:
        raise source.error(None, "the file is empty, apart from any comments. Check the path.")
    return Header(source, lines, len(source.text.rstrip())), statements


def _by_action(rows: Sparse, header: Header) -> list[Sparse]:
    n_states = header.states.size
    return [rows[first : first + n_states] for first in range(0, rows.shape[0], n_states)]
