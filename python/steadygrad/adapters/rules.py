"""A simulator's functions, run in Python with every result checked."""

import inspect
import math
import pickle
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from .. import limits
from .._core import engine
from ..arguments import Floats
from ..errors import ModelError
from ..extras import require
from .layouts import Layout, Misfit, Numbers, as_floats, is_number, layout_of
from .random import Random
from .snapshots import Snapshot

_TRIAL_STEPS, _FINGERPRINT_STEPS = 32, 1024
#: Small, so that a trial stays among the states that a policy would reach.
_TRIAL_ACTION_SCALE = 0.1


class Rules:
    """Learns the form of states, observations and results from a few trial steps."""

    state: Layout
    observation: Layout

    def __init__(
        self,
        functions: tuple[Any, Any, Any, Any],
        n_observations: int | None,
        n_actions: int | None,
        action_size: int | None,
    ) -> None:
        self.step, self.start, self.observe, self.allowed = map(Snapshot(functions[0]).of, functions)
        self.n_observations, self.n_actions, self.action_size = n_observations, n_actions, action_size
        _arity("step", self.step, "step(state, action, rng)", 3)
        if callable(self.start):
            _arity("start", self.start, "start(rng)", 1)
        if self.allowed is not None:
            _arity("allowed", self.allowed, "allowed(state)", 1)
        forms = "observe(state) or observe(state, rng)"
        self.noisy = self.observe is not None and _arity("observe", self.observe, forms, 1, 2) == 2
        self.results = 0
        self._try_out()  # may turn ints into floats on the way, so it is the next two that must agree
        if self._try_out() != self._try_out():
            raise ModelError(
                "The same state, action and random numbers gave two different results. Draw every random "
                "number from the `rng` that is handed in, and keep whatever changes in the state."
            )

    def start_lanes(self, keys: Any) -> tuple[Any, ...]:
        """For the engine: the first states, observations and masks."""
        rngs = map(Random, keys.tolist())
        return tuple(zip(*(self._enter(self._first_state(rng), rng) for rng in rngs), strict=True))

    def step_lanes(self, actions: Any, states: Floats, keys: Any) -> tuple[Any, ...]:
        """For the engine: those again, with the rewards and the durations."""
        chosen = actions.tolist() if self.n_actions else actions
        results = map(self._advance, keys.tolist(), states.tolist(), chosen, strict=True)
        return tuple(zip(*results, strict=True))

    def fingerprint(self) -> Floats:
        """What the functions do, however written: sums over trials too short for rounding to grow."""
        sums = np.zeros(5)
        for seed in range(0, _FINGERPRINT_STEPS, _TRIAL_STEPS):
            with suppress(Exception):  # random actions may go where the policy never does
                for number, step in enumerate(self._trial(seed), seed):
                    for place, part in enumerate(step):
                        values = np.nan_to_num(np.ravel(np.array(part, float)), posinf=0, neginf=0)
                        sums[place] += values @ (2 + np.sin(number + np.arange(len(values))))
        return sums

    def _advance(self, key: int, row: list[float], action: Any, learn: bool = False) -> tuple[Any, ...]:
        rng = Random(key)
        try:
            result = self.step(self.state.build(iter(row)), action, rng)
            if learn and isinstance(result, tuple) and len(result) in (2, 3):
                self.results = self.results or len(result)
            reward, duration = self._checked_result(result)
            return (*self._enter(result[0], rng, learn), reward, duration)
        except Exception as error:
            place = f"in state {self.state.build(iter(row))!r} under action {action!r}"
            if isinstance(error, _Fault):
                raise ModelError(f"The simulator failed {place}: {error}") from None
            error.add_note(f"The simulator was {place}.")
            raise

    def _checked_result(self, result: Any) -> tuple[float, float]:
        if not isinstance(result, tuple) or len(result) != self.results:
            raise _Fault(
                f"step returned {result!r}. Return either (state, reward) or (state, reward, duration), "
                "the same every time."
            )
        reward, duration = result[1], result[2] if self.results == 3 else 1.0
        if not (is_number(reward) and abs(float(reward)) <= engine.LARGEST_REWARD):
            raise _Fault(f"the reward is {reward!r}. It must be one finite number, at most 1e100 in size.")
        if not (is_number(duration) and 0 <= float(duration) <= engine.LARGEST_REWARD):
            raise _Fault(f"the duration is {duration!r}. It must be one finite number, 0 or more.")
        return reward, duration

    def _first_state(self, rng: Random) -> Any:
        return self.start(rng) if callable(self.start) else self.start

    def _enter(self, state: Any, rng: Random, learn: bool = False) -> tuple[Any, Any, Any]:
        """The rows of a state, of its observation and of its mask."""
        try:
            if learn:
                self.state = layout_of(state, vars(self).get("state"))
                limits.check_size("numbers in a state", self.state.size, limits.SIMULATOR_STATE)
                if self.state.size == 0:
                    raise Misfit("holds no number. Use 0 for a system that needs no state")
            row = self.state.flatten(state)
        except Misfit as misfit:
            raise _Fault(f"the state {state!r} {misfit}.") from None
        state = seen = self.state.build(iter(row))
        mask = None if self.allowed is None else self._mask(state)
        if self.observe is not None:
            seen = self.observe(state, rng) if self.noisy else self.observe(state)
        return row, self._observed(seen, state, learn), mask

    def _observed(self, seen: Any, state: Any, learn: bool) -> list[float]:
        try:
            if learn and "observation" not in vars(self):
                self.observation = Numbers(int) if self.n_observations else as_floats(layout_of(seen))
                limits.check_size("numbers in an observation", self.observation.size, limits.SIMULATOR_STATE)
            if self.n_observations:
                if is_number(seen) and 0 <= seen < self.n_observations and seen % 1 == 0:
                    return [seen]
                raise Misfit(
                    f"is not a whole number from 0 to {self.n_observations - 1}. Raise n_observations, or "
                    "give an `observe` that maps every state into that range"
                )
            row = self.observation.flatten(seen)
            if not all(map(math.isfinite, row)):
                raise Misfit("is not finite. Give an `observe` that returns finite numbers")
            return row
        except Misfit as misfit:
            raise _Fault(f"the observation {seen!r} of the state {state!r} {misfit}.") from None

    def _mask(self, state: Any) -> Any:
        assert self.allowed is not None
        mask = np.asarray(given := self.allowed(state))
        if mask.shape != (self.n_actions,) or mask.dtype != bool or not mask.any():
            raise _Fault(
                f"allowed({state!r}) returned {given!r}. Return True or False for each of the "
                f"{self.n_actions} actions, and True for one at least."
            )
        return mask

    def _try_out(self) -> str:
        return repr(list(self._trial(0, learn=True)))

    def _trial(self, seed: int, learn: bool = False) -> Iterator[tuple[Any, ...]]:
        rng = Random(seed)
        yield (step := self._enter(self._first_state(rng), rng, learn))
        for key in range(seed + 1, seed + _TRIAL_STEPS):
            row, _, mask, *_ = step
            if self.n_actions is None:
                action = rng.normal(0, _TRIAL_ACTION_SCALE, self.action_size)
            else:
                action = int(rng.choice(self.n_actions if mask is None else np.flatnonzero(mask)))
            yield (step := self._advance(key, row, action, learn))

    def __getstate__(self) -> bytes:
        return require("cloudpickle", "numba").dumps(vars(self))  # the copies have no name to be found by

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


class _Fault(ModelError):
    """A bad result, to which a step adds where it was."""


def _arity(name: str, function: Callable[..., Any], form: str, *counts: int) -> int:
    """The first of `counts` that `function` can be called with."""
    for count in counts if callable(function) else ():
        try:
            inspect.signature(function, annotation_format=Format.STRING).bind(*range(count))
        except TypeError:
            continue
        except ValueError:  # a built-in with no signature
            pass
        return count
    raise ModelError(f"{name} must be a function of the form {form}, not {function!r}.")
