"""How long to run: a number of steps, a time, a tolerance, or the first of several."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..sampling.runs import NoTimeError, Runner
from .result import Estimate

type Method = Callable[[Runner, int], Estimate]

DEFAULT_RTOL = 0.02
_FIRST_STEPS = 1 << 16
#: Cheap steps take a millisecond for this many, and meet rare events that a shorter run would stop without.
_FIRST_FINITE_STEPS = 1 << 20
#: A tolerance is given up on after these steps or seconds: the default one, and one that was asked for.
_DEFAULT_PATIENCE = (10**9, 10.0)
_PATIENCE = (10**11, 60.0)
#: And after these steps if the gradient still cannot be told from 0.
_PATIENCE_WITH_ZERO = 10**9
#: A run whose other components are done goes on this long for those that it has hardly seen.
_PATIENCE_WITH_UNKNOWN = 10**7
#: Runs in which no episode ends grow up to this length.
_PATIENCE_WITH_EPISODES = 1 << 18


@dataclass(frozen=True)
class Budget:
    steps: int | None
    seconds: float | None
    rtol: float | None
    #: Whether the model is. Its steps are then cheap, and an error of exactly 0 can be believed.
    finite: bool = False

    def spend(self, method: Method, runner: Runner) -> Estimate:
        """Call `method` for one run, or for ever longer ones until one is good enough."""
        if self.steps is not None and self.seconds is None and self.rtol is None:
            return method(runner, self.steps)
        began = time.perf_counter()
        most_steps, seconds, rtol = self._limits()
        length = min(most_steps, max(runner.chains or 1, self._first_steps()))
        while True:
            start = time.perf_counter()
            try:
                result = method(runner, length)
            except NoTimeError:
                now = time.perf_counter()
                room = min(most_steps - runner.steps_taken, length * (began + seconds - now) / (now - start))
                if room < 2 * length or length >= _PATIENCE_WITH_EPISODES:
                    raise
                length = int(min(4 * length, room))
                continue
            now = time.perf_counter()
            shortfall = math.inf if rtol is None else _shortfall(result, rtol)
            if rtol and self.finite and result.average_reward_stderr == 0 == max(_half_widths(result)):
                return _unconverged(result, rtol)  # no run could make a gradient of exactly 0 any clearer
            known = np.isfinite(result.stderr).all() or runner.steps_taken >= _PATIENCE_WITH_UNKNOWN
            if shortfall <= 1 and (known or length * 2 > most_steps - runner.steps_taken):
                return replace(result, converged=True)
            if self.steps is None and self.seconds is None and _looks_zero(result):
                most_steps = min(most_steps, _PATIENCE_WITH_ZERO)
            left = seconds - (now - began)
            affordable = min(most_steps - runner.steps_taken, length * left / (now - start))
            if affordable < 1.5 * length or runner.deadline is not None:
                return result if rtol is None else _unconverged(result, rtol)
            # Noise falls as the root of the steps. A run replaces the last, so it is at least twice as long.
            wanted = length * min(max(2, 1.3 * shortfall**2), 16)
            if 3 * wanted > affordable:
                wanted = affordable
                if self.seconds is not None and 4 * affordable < most_steps - runner.steps_taken:
                    runner.deadline = began + seconds
            length = int(wanted)

    def _first_steps(self) -> int:
        if self.seconds is not None:
            return 256  # a step can take any time
        return _FIRST_FINITE_STEPS if self.finite and self.rtol is None else _FIRST_STEPS

    def _limits(self) -> tuple[int, float, float | None]:
        if self.steps is not None or self.seconds is not None:
            return self.steps or 10**18, self.seconds or math.inf, self.rtol
        return (*_DEFAULT_PATIENCE, DEFAULT_RTOL) if self.rtol is None else (*_PATIENCE, self.rtol)


def _half_widths(result: Estimate) -> tuple[float, float]:
    """The norms of the 95% half-widths and of the gradient, over the components that are known."""
    known = np.isfinite(result.stderr)
    if not known.any():
        return math.inf, 0.0
    half_widths = result.interval()[1][known] - result.gradient[known]
    return float(np.linalg.norm(half_widths)), float(np.linalg.norm(result.gradient[known]))


def _shortfall(result: Estimate, rtol: float) -> float:
    """How many times too wide the intervals are."""
    width, norm = _half_widths(result)
    return min(width / (rtol * norm), 1e9) if rtol * norm > 0 else 1e9


def _looks_zero(result: Estimate) -> bool:
    width, norm = _half_widths(result)
    return norm <= width


def _unconverged(result: Estimate, rtol: float) -> Estimate:
    width, norm = _half_widths(result)
    if math.isinf(width):
        state = "the intervals are still infinite"
    elif norm <= width:
        state = "the gradient cannot be told from 0"
    else:
        state = f"the intervals are {width / norm:.2g} of the gradient's norm"
    note = (
        f"The tolerance rtol = {rtol:g} was not reached: {state}. Give `steps` or `seconds` to go on longer."
    )
    return replace(result, converged=False, notes=(*result.notes, note))
