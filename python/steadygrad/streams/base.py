"""What the streaming estimators share."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .. import arguments, limits
from ..arguments import Floats
from ..errors import ModelError
from ..estimation import ladder
from ..estimation.estimate import checked_beta
from ..estimation.fixed import at_fixed_beta, with_gaps
from ..estimation.result import Estimate
from ..estimation.unseen import mark_unknown
from ..sampling.memory import memory_of
from ..sampling.scoring import Scoring
from ..sampling.totals import Channels

#: With no beta given, a stream cannot know its length, so its ladder reaches from 1 to a million steps.
_HORIZONS: Floats = ladder.RATIO ** np.arange(11, dtype=np.float64)
#: Of a pickled stream. Raise it with any change to the engine's `members`, the channels or a policy's
#: attributes.
FORMAT = 1


class Stream:
    """What `MCG` and `POMDPG` share. Memory does not grow with the steps."""

    _native: Any
    #: The last result. Only steps and gaps can change it, and a large table makes it slow to work out.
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
        gaps, midway = self._native.gaps
        gaps = midway if totals.episode_length else gaps  # one between episodes cuts nothing
        stretch = self.steps / gaps if gaps else math.inf
        if self.beta is None:
            result = ladder.climb(totals, _HORIZONS, memory_of(*spectrum), totals.episode_length, stretch)
        else:
            to_the_letter = not self.baseline and not self._native.timed
            result = at_fixed_beta(replace(totals, timed=None) if to_the_letter else totals, self.beta)
            result = with_gaps(result, stretch)
        return mark_unknown(replace(result, steps=self.steps), self._scoring, totals.visits)

    def reset_trace(self) -> None:
        """Mark a gap in the log: later rewards owe nothing to earlier steps."""
        self._native.reset_trace()
        self._latest = None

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
        return reopen, (FORMAT, type(self), *made_from), (self._native.__getstate__(),)

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        kind: Any = type(self._native)
        self._native = kind.__new__(kind)
        self._native.__setstate__(saved[0])

    def _identity(self) -> tuple[Any, ...]:
        return self.beta, self.baseline, self.control_rewards

    def _channels(self) -> Channels:
        betas = ladder.betas_for(_HORIZONS) if self.beta is None else (self.beta,)
        return Channels(self._scoring, betas, durations=True)

    def _weighing(self) -> Any:
        return self._channels().weighing(
            baseline=self.baseline, control_rewards=self.control_rewards, spectrum=self.beta is None
        )


def reopen(version: int, *made_from: Any) -> Stream:
    """The empty stream that a pickle fills. Pickles name this function, so it must not move."""
    if version != FORMAT:
        remedy = "Upgrade steadygrad" if version > FORMAT else "Use the release that saved it"
        raise ModelError(
            f"This stream was saved in format {version}, and this release reads format {FORMAT}. {remedy}, "
            "or feed the log to a new stream."
        )
    kind, *settings = made_from
    return kind(*settings)
