"""Policy iteration on a table.

The gradient in a logit vanishes with its probability, and with the visits to its row. These moves do not.
"""

import copy

import numpy as np

from ..arguments import Floats
from ..policies import Controller, Linear, Policy, Tabular
from ..solving.weights import cells
from .candidates import Candidate
from .objective import Objective, Trial, gains

#: The chance that a table keeps for a choice that it has given up, so that runs stay in one class.
FLOOR = 1e-10
_PART_WAY = (1 / 4, 1 / 16, 1 / 128)
_MOST_SWEEPS = 1000
_ROUNDING, _HORIZON = 1e-12, 1e10


def is_table(candidate: Candidate) -> bool:
    """Whether each logit is a parameter of its own."""
    return isinstance(candidate, Tabular | Controller) or (
        isinstance(candidate, Linear) and candidate.features is None
    )


def improve_rows(objective: Objective, trial: Trial) -> Trial:
    """Give each row its best choice, repeatedly. Where that loses, as it can on hidden states, go part way.

    A sweep that gains nothing is taken too: a distant reward draws the rows to it one by one, unseen.
    """
    if not is_table(trial.candidate):
        return trial
    met = set()
    for _ in range(_MOST_SWEEPS):
        greedy = _greedy(trial)
        if (choices := hash(tuple(table.argmax(axis=1).tobytes() for table in greedy))) in met:
            return trial
        met.add(choices)
        whole = _towards(objective, trial, greedy, 1)
        if whole is None or whole.gain < trial.gain - 100 * FLOOR * np.ptp(trial.steady.step_rewards):
            tried = (_towards(objective, trial, greedy, share) for share in _PART_WAY)
            return next((moved for moved in tried if moved is not None and gains(moved, trial)), trial)
        trial = whole
    return trial


def _towards(objective: Objective, trial: Trial, targets: list[Floats], share: float) -> Trial | None:
    policy = trial.candidate
    assert isinstance(policy, Policy)
    tables = [
        (1 - share) * table + share * target for table, target in zip(policy.tables, targets, strict=True)
    ]
    flat = np.concatenate([(table.T if isinstance(policy, Linear) else table).ravel() for table in tables])
    return objective.moved(policy, np.log(np.maximum(flat, FLOOR)))


def _greedy(trial: Trial) -> list[Floats]:
    """The tables with each row's best choice made certain. Rows with nothing to gain stay as they are."""
    policy, steady = trial.candidate, copy.copy(trial.steady)
    assert isinstance(policy, Policy)
    steady.mass = np.maximum(steady.mass, 1e-200)  # rows whose visits underflow have advantages too
    ends = np.cumsum([table.size for table in policy.tables])
    solved, spread = cells(steady), np.ptp(steady.step_rewards)
    if np.abs(solved.values).max() > _HORIZON * spread:  # their differences would be lost in rounding
        solved = cells(steady, 1 - 1 / _HORIZON)
    greedy, by_table = [], np.split(solved.advantages, ends[:-1])
    for logits, table, flat in zip(policy.logits(), policy.tables, by_table, strict=True):
        advantages = np.where(logits > -np.inf, flat.reshape(table.shape), -np.inf)
        best = np.arange(table.shape[1]) == advantages.argmax(axis=1)[:, None]
        worthwhile = advantages.max(axis=1, keepdims=True) > _ROUNDING * spread
        greedy.append(np.where(worthwhile, best, table))
    return greedy
