"""A model from the user's own step function."""

import threading
import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from .. import arguments, limits
from .._core import engine
from ..arguments import Floats
from ..errors import ModelError
from ..extras import require
from ..models.simulated import SimulatedModel
from ..spaces import Spaces
from .rules import Rules


class Simulator(SimulatedModel):
    """One system, stepped by a Python function that Numba compiles when it can.

    A state is a number, an array or a tuple of those, and keeps its form from step to step. The functions
    must depend on their arguments alone; the constants that they refer to are read now.

    Args:
        step: `step(state, action, rng)` returns `(state, reward)`, or `(state, reward, duration)` for a
            reward per unit time. `rng` draws as a `numpy.random.Generator` does.
        start: the first state, or a function `start(rng)`.
        n_actions: for actions 0, 1, ...; or else `action_size`, for arrays of that many floats.
        n_observations: for observations 0, 1, ...; without it they are vectors.
        observe: `observe(state)` or `observe(state, rng)` is what the policy sees; by default, the state.
        allowed: `allowed(state)` gives True or False for each action.
        compile: True to insist on compiling, False to run in Python, as under a debugger.
    """

    def __init__(
        self,
        step: Callable[..., Any],
        start: Any,
        *,
        n_actions: int | None = None,
        action_size: int | None = None,
        n_observations: int | None = None,
        observe: Callable[..., Any] | None = None,
        allowed: Callable[[Any], Any] | None = None,
        action_names: Iterable[object] | None = None,
        observation_names: Iterable[object] | None = None,
        compile: bool | None = None,
    ) -> None:
        given = Spaces(1 if n_observations is None else n_observations, n_actions, action_size=action_size)
        if action_size is not None:
            arguments.whole_number("action_size", action_size, 1, limits.SIMULATOR_STATE)
            if allowed is not None:
                raise ModelError("allowed needs n_actions. Clip an action that is a vector in the step.")
        finite = None if n_observations is None else given.n_observations
        rules = Rules((step, start, observe, allowed), finite, given.n_actions, given.action_size)
        self.spaces = Spaces(
            finite,
            given.n_actions,
            observation_size=None if finite else rules.observation.size,
            action_size=given.action_size,
            observation_names=observation_names,  # type: ignore[arg-type]
            action_names=action_names,  # type: ignore[arg-type]
        )
        self.durations = rules.results == 3
        self._loop = _Loop(rules, None if compile is None else arguments.flag("compile", compile))

    @property
    def compiled(self) -> bool:
        """Whether the steps run as machine code. Asking compiles them."""
        return self._loop.address() != 0

    @property
    def interpreted(self) -> bool:  # type: ignore[override]
        return not self.compiled

    def environment(self) -> Any:
        rules = self._loop.rules
        return engine.callback_environment(
            self.spaces,
            rules.start_lanes,
            self._loop.step_lanes,
            state_size=rules.state.size,
            masks=rules.allowed is not None,
            durations=self.durations,
            compiled=self._loop.address(),
        )

    def fingerprint(self) -> Floats:
        return self._loop.fingerprint

    def __repr__(self) -> str:
        return f"<Simulator: {self.spaces}>"


class _Loop:
    """Compiles on first use, once in each process. The engine keeps the code alive through `step_lanes`."""

    def __init__(self, rules: Rules, wanted: bool | None) -> None:
        self.rules, self._wanted = rules, wanted
        self._function: Any = None
        self._lock = threading.Lock()

    @cached_property
    def fingerprint(self) -> Floats:
        return self.rules.fingerprint()

    def step_lanes(self, *arrays: Any) -> tuple[Any, ...]:
        return self.rules.step_lanes(*arrays)

    def address(self) -> int:
        with self._lock:
            if self._function is None and self._wanted in (None, True):
                self._compile()
        return 0 if self._function is None else self._function.address

    def _compile(self) -> None:
        try:
            require("numba", "numba")
        except ImportError as error:
            if self._wanted:
                raise
            return self._give_up(str(error))
        from .compiled import Uncompilable, compile_step

        try:
            self._function = compile_step(self.rules)
        except Uncompilable as error:
            if self._wanted:
                raise ModelError(f"Numba cannot compile this simulator: {error}") from error.__cause__
            self._give_up(f"Numba cannot compile it: {error}. Pass compile=True for the full report.")

    def _give_up(self, reason: str) -> None:
        self._wanted = False
        warnings.warn(f"This simulator runs in Python, which is far slower. {reason}", RuntimeWarning, 2)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rules, self._wanted)
