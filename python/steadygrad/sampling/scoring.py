"""The pull-back stage: from sums to parameters, and which parameters the steps said little of."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..arguments import Floats
from ..models.chain import MarkovChain
from ..models.matrices import entry_rows
from ..policies.base import Policy

#: A spread cannot be judged from fewer draws of a choice than this.
FEWEST_DRAWS = 10
#: A parameter is unknown once such choices have this share of its influence.
_THIN_SHARE = 0.2
_SELDOM = 0.02


class Scoring:
    """For sums that are by parameter already, as from a network or from a caller's own scores."""

    #: Whether the sums are by cell, so that visits can be counted.
    has_cells = False
    #: How many neighbouring cells belong to one observation.
    cells_alike = 1

    def __init__(self, parameter_name: Callable[[int], str]) -> None:
        self.parameter_name = parameter_name

    def pull_back(self, weights: Floats, visits: Floats | None) -> Floats:
        """From (..., cells) to (..., parameters)."""
        return weights

    def hardly_seen(self, visits: Floats) -> NDArray[np.bool_] | None:
        """Which parameters rest on too few draws, if any may."""
        return None

    def rare_scores(self) -> Floats | float:
        """For each parameter, the size of its score at the choices that the policy seldom makes."""
        return 0.0


class TableScoring(Scoring):
    """For a policy on finite spaces."""

    has_cells = True

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy.parameter_name)
        self.policy = policy
        self.cells_alike = policy.tables[-1].shape[1]

    def pull_back(self, weights: Floats, visits: Floats | None) -> Floats:
        return self.policy.pull_back(weights)

    def hardly_seen(self, visits: Floats) -> NDArray[np.bool_] | None:
        information, thin, first = np.empty(len(visits)), np.empty(len(visits), bool), 0
        for table in self.policy.tables:
            cells = slice(first, first := first + table.size)
            met = visits[cells].reshape(table.shape).sum(axis=1, keepdims=True)
            rarer = np.minimum(table, 1 - table)  # a choice that is certain has a gradient of exactly 0
            thin[cells] = ((met * rarer < FEWEST_DRAWS) & (rarer > 0)).ravel()
            information[cells] = (np.maximum(met, 1e-9) * np.maximum(rarer, 1e-100 * (rarer > 0))).ravel()
        if not thin.any():
            return None
        from_thin, from_rest = (self._squares(information * part) for part in (thin, ~thin))
        return from_thin > _THIN_SHARE * (from_thin + from_rest)

    def rare_scores(self) -> Floats | float:
        rarer = np.concatenate([np.minimum(table, 1 - table).ravel() for table in self.policy.tables])
        seldom = (rarer > 0) & (rarer < _SELDOM)
        return np.sqrt(self._squares(seldom.astype(np.float64))) if seldom.any() else 0.0

    def _squares(self, weights: Floats) -> Floats:
        """Each parameter's weighted sum of squared derivatives of the logits, from random signs."""
        probes = np.sqrt(weights) * np.random.default_rng(0).choice(np.array([-1.0, 1.0]), (4, len(weights)))
        return np.square(self.policy.pull_back_logits(probes)).mean(axis=0)


class ChainScoring(Scoring):
    """For a Markov chain, whose cells are its transitions."""

    has_cells = True

    def __init__(self, chain: MarkovChain) -> None:
        super().__init__(chain.parameter_name)
        self.chain = chain

    def pull_back(self, weights: Floats, visits: Floats | None) -> Floats:
        assert visits is not None
        return self.chain.pull_back(weights, np.broadcast_to(visits, weights.shape))

    def hardly_seen(self, visits: Floats) -> NDArray[np.bool_] | None:
        rows = entry_rows(self.chain.transition_rows)
        met = np.maximum(np.bincount(rows, visits, self.chain.n_states), 1e-9)[rows]
        influence = abs(self.chain.jacobian)
        # Many rare moves under one parameter can add up to enough draws, unless they are the rare side.
        draws = influence.sign() @ (met * self.chain.transition_rows.data * (visits < FEWEST_DRAWS))
        from_thin, from_all = influence @ (met * (visits < FEWEST_DRAWS)), influence @ met
        return (from_thin > _THIN_SHARE * from_all) & (draws < 3 * FEWEST_DRAWS)
