"""Algorithm 2 as a stream."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core import engine
from ..arguments import Floats
from ..errors import ModelError
from ..estimation.result import Estimate
from ..estimation.unseen import mark_unknown
from ..policies.base import Policy
from ..policies.network import Network
from ..sampling.scoring import Scoring, TableScoring
from . import columns
from .base import Stream
from .scored_log import take_steps


class POMDPG(Stream):
    """Algorithm 2, for steps that `policy` chose. With no `beta` it estimates the true gradient."""

    #: To each cell of a table whose steps have masks. Its sums are by parameter, so they do not count these.
    _visits: Floats | None = None

    def __init__(
        self, policy: Policy, beta: float | None = None, baseline: bool = True, control_rewards: bool = False
    ) -> None:
        if not isinstance(policy, Policy):
            raise ModelError(f"POMDPG needs one of sg.policies, not {type(policy).__name__}.")
        self.policy = self._subject = policy
        if not policy.spaces.finite:
            super().__init__(
                Scoring(policy.parameter_name), policy.n_parameters, beta, baseline, control_rewards
            )
            self._native = engine.Mcg(self._weighing(), policy.n_parameters)
            return
        if len(policy.tables) > 1:
            raise ModelError(
                "A log does not show a controller's memory. Give sg.MCG the score of each step instead."
            )
        super().__init__(TableScoring(policy), policy.tables[0].size, beta, baseline, control_rewards)
        self._native = engine.Pomdpg(self._weighing(), policy.tables[0])

    def update(
        self,
        observation: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        duration: ArrayLike | None = None,
        probability: ArrayLike | None = None,
        mask: ArrayLike | None = None,
    ) -> None:
        """Take one step, or arrays of steps. A refused call changes nothing.

        Args:
            reward: what followed the action.
            duration: how long the step took; the average is then per unit of time.
            probability: of the action, as logged, or its density. It is checked against the policy's.
            mask: True for each action that was allowed. On finite spaces, the first call must have one.
        """
        if type(self._native) is engine.Mcg:
            log = observation, action, reward, duration, probability, mask
            cells = take_steps(self._native, self.policy, *log)
            if self._visits is not None:
                np.add.at(self._visits, cells, 1)
            return
        if mask is not None:
            twin = self._for_masks()
            twin.update(observation, action, reward, duration, probability, mask)
            vars(self).update(vars(twin))
            return
        if self._native.step(observation, action, reward, duration, probability):
            return
        rewards = columns.rewards(reward)
        self._native.update(
            columns.indices("observation", observation, len(rewards)),
            columns.indices("action", action, len(rewards)),
            rewards,
            columns.optional("duration", duration, len(rewards)),
            columns.optional("probability", probability, len(rewards)),
        )

    def result(self) -> Estimate:
        if self._visits is None:
            return super().result()
        return mark_unknown(super().result(), TableScoring(self.policy), self._visits.ravel())

    def merge(self, other: Self) -> Self:
        has_masks = getattr(other, "_visits", None) is not None
        if has_masks and self.steps == 0 and type(self._native) is engine.Pomdpg:
            vars(self).update(vars(self._for_masks().merge(other)))
            return self
        super().merge(other)
        if self._visits is not None and other._visits is not None:
            self._visits = self._visits + other._visits
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        kind, made_from, saved = super().__reduce__()
        return kind, made_from, saved if self._visits is None else (*saved, self._visits.copy())

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        if len(saved) > 1:
            vars(self).update(vars(self._for_masks()), _visits=saved[1])
        super().__setstate__(saved)

    def _for_masks(self) -> Self:
        """An empty stream like this one that takes scores, since a masked step's is not its cell's."""
        if self.steps:
            raise ModelError(
                "This stream began without masks. Give one from the first call, if only all True."
            )
        twin = copy.copy(self)
        twin._scoring, twin._visits = (
            Scoring(self.policy.parameter_name),
            np.zeros(self.policy.tables[0].shape),
        )
        twin._native = engine.Mcg(twin._weighing(), self.policy.n_parameters)
        return twin

    def _identity(self) -> tuple[Any, ...]:
        return (
            *super()._identity(),
            type(self._native),
            type(self.policy),
            self.policy.theta.tobytes(),
            str(self.policy.spaces),
            self.policy.tables[0].tobytes() if self.policy.spaces.finite else None,
            [array.tobytes() for array in self.policy.stored().values()]
            if isinstance(self.policy, Network)
            else None,
        )
