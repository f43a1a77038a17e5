"""Algorithms 1 and 2 for a caller who owns the loop: a live system, or a log."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import arguments, limits
from .._core import engine
from ..arguments import Floats
from ..errors import ModelError
from ..policies.base import Policy
from ..policies.network import Network
from . import columns, ladder
from .estimate import checked_beta
from .fixed import at_fixed_beta
from .memory import memory_of
from .result import Estimate
from .scored_log import take_steps
from .scoring import Scoring, TableScoring
from .totals import Channels

#: With no beta given, a stream cannot know its length, so its ladder reaches from 1 to a million steps.
_HORIZONS: Floats = ladder.RATIO ** np.arange(11, dtype=np.float64)
_FORMAT = 1


class Stream:
    """What `MCG` and `POMDPG` share. Memory does not grow with the steps."""

    _native: Any
    #: The last result. Only more steps can change it, and a large table makes it slow to work out.
    _latest: Estimate | None = None
    #: The constructor's first argument.
    _subject: Any

    def __init__(
        self, scoring: Scoring, size: int, beta: float | None, baseline: bool, control_rewards: bool
    ) -> None:
        self.beta = checked_beta(beta, baseline)
        self.baseline = bool(baseline)
        self.control_rewards = arguments.flag("control_rewards", control_rewards) and self.beta is not None
        self._scoring = scoring
        most = 2 * limits.STREAM_PARAMETERS // (len(self._channels().betas) + 1)
        remedy = "With a beta, the limit is six times higher." if self.beta is None else "Use fewer."
        limits.check_size("cells or parameters in a stream", size, most, remedy)

    @property
    def steps(self) -> int:
        """How many steps have been taken, merged ones included."""
        return self._native.steps

    @property
    def gradient(self) -> Floats:
        return self.result().gradient

    @property
    def stderr(self) -> Floats:
        """Infinite until the steps can tell; `result().notes` says why."""
        return self.result().stderr

    @property
    def average_reward(self) -> float:
        return self.result().average_reward

    @property
    def average_reward_stderr(self) -> float:
        return self.result().average_reward_stderr

    @property
    def trace(self) -> Floats:
        """The paper's z. With no beta, the one whose horizon the estimate now rests on."""
        rung = 0 if self.beta is not None else int(np.searchsorted(_HORIZONS, self.result().horizon))
        return self._scoring.pull_back(self._native.read()[2][:, 2 * rung], None)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and the upper ends of a confidence interval for each component of the gradient."""
        return self.result().interval(level)

    def result(self) -> Estimate:
        """Everything known so far, as `estimate` would return it."""
        if self._latest is None or self._latest.steps != self.steps:
            self._latest = self._worked_out()
        return replace(self._latest, gradient=self._latest.gradient.copy(), stderr=self._latest.stderr.copy())

    def _worked_out(self) -> Estimate:
        baseline, (sums, sizes), trace, spectrum = self._native.read()
        if not sizes[1].sum() > 0:
            zeros = self._scoring.pull_back(np.zeros(len(trace)), None)
            notes = ("No time has passed in this stream yet.",)
            return Estimate(
                zeros, zeros + np.inf, 0.0, np.inf, 0, self.beta or 1.0, "trace", 1, self.steps, notes=notes
            )
        totals = self._channels().totals(sums, sizes, baseline)
        if self.beta is None:
            result = ladder.climb(totals, _HORIZONS, memory_of(*spectrum), totals.episode_length)
        else:
            to_the_letter = not self.baseline and not self._native.timed
            result = at_fixed_beta(replace(totals, timed=None) if to_the_letter else totals, self.beta)
        return self._scoring.mark_unknown(replace(result, steps=self.steps), totals.visits)

    def reset_trace(self) -> None:
        """Mark a gap in the log: later rewards owe nothing to earlier steps."""
        self._native.reset_trace()

    def merge(self, other: Self) -> Self:
        """Pool the steps of an independent stream into this one, and return it. Its own trace goes on."""
        if other is self:
            raise ModelError("A stream cannot be merged with itself: its steps would count twice.")
        if type(other) is not type(self) or other._identity() != self._identity():
            raise ModelError(
                "Only streams of one kind, with the same parameters and settings, can be merged."
            )
        self._native.merge(other._native)
        return self

    def __repr__(self) -> str:
        return repr(self.result())

    def _repr_html_(self) -> str:
        return self.result()._repr_html_()

    def __reduce__(self) -> tuple[Any, ...]:
        """The engine's part goes as bytes, so that it opens at any instruction-set level."""
        made_from = self._subject, self.beta, self.baseline, self.control_rewards
        return type(self), made_from, (_FORMAT, self._native.__getstate__())

    def __setstate__(self, saved: tuple[int, bytes]) -> None:
        if saved[0] != _FORMAT:
            raise ModelError("This stream was saved by a newer steadygrad. Upgrade to open it.")
        kind: Any = type(self._native)
        self._native = kind.__new__(kind)
        self._native.__setstate__(saved[1])

    def _identity(self) -> tuple[Any, ...]:
        return self.beta, self.baseline, self.control_rewards

    def _channels(self) -> Channels:
        betas = ladder.betas_for(_HORIZONS) if self.beta is None else (self.beta,)
        return Channels(self._scoring, betas, durations=True)

    def _weighing(self) -> Any:
        return self._channels().weighing(
            baseline=self.baseline, control_rewards=self.control_rewards, spectrum=self.beta is None
        )


class MCG(Stream):
    """Algorithm 1, from the score of each transition. With no `beta` it estimates the true gradient."""

    def __init__(
        self,
        n_parameters: int,
        beta: float | None = None,
        baseline: bool = True,
        control_rewards: bool = False,
    ) -> None:
        self.n_parameters = self._subject = arguments.whole_number("n_parameters", n_parameters)
        super().__init__(Scoring("theta[{}]".format), self.n_parameters, beta, baseline, control_rewards)
        self._native = engine.Mcg(self._weighing(), self.n_parameters)

    def update(self, score: ArrayLike, reward: ArrayLike, duration: ArrayLike | None = None) -> None:
        """Take one step, or arrays of steps. A refused call changes nothing.

        Args:
            score: the gradient of the log probability of the transition: (K,), or (steps, K).
            reward: what followed it.
            duration: how long it took; the average is then per unit of time.
        """
        rewards = columns.rewards(reward)
        scores = columns.vectors("score", score, len(rewards), self.n_parameters)
        self._native.update(scores, rewards, columns.optional("duration", duration, len(rewards)))

    def _identity(self) -> tuple[Any, ...]:
        return *super()._identity(), self.n_parameters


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
        return TableScoring(self.policy).mark_unknown(super().result(), self._visits.ravel())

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
        if saved[0] == _FORMAT and len(saved) > 2:
            vars(self).update(vars(self._for_masks()), _visits=saved[2])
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
