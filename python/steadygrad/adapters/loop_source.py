"""The source of one lane's compiled step, written for the form of one simulator's states."""

from typing import Any

from .._core import engine
from .layouts import LARGEST_WHOLE, Layout, Numbers, Parts
from .rules import Rules

ARGUMENTS = "stride, keys, actions, before, states, observations, masks, rewards, durations"
#: Where the new state is put together. Unlike an observation, it may be infinite.
_ROW = "row[{}]"
_DTYPES = {bool: "np.bool_", int: "np.int64", float: "np.float64"}


class LoopSource:
    """`step_lane` steps one lane, and returns whether `Rules` would accept all that came out.

    Values are checked with no early return, so that a loop over a simple step becomes vector code.
    """

    def __init__(self, rules: Rules) -> None:
        #: What the source refers to, besides NumPy, Numba and the user's functions.
        self.scope: dict[str, Any] = {}
        self._body = ["good = True"]
        self._write(rules)
        self.text = "\n    ".join([f"def step_lane(lane, {ARGUMENTS}):", *self._body, "return good"])

    def _write(self, rules: Rules) -> None:
        add, size = self._body.append, rules.state.size
        self._body += [f"row = on_stack(np.float64, {size})"]
        add("rng = keyed(keys[lane])")
        add(f"for k in range({size}): row[k] = before[k * stride + lane]")
        if rules.action_size is None:
            add("action = np.int64(actions[lane])")
        else:
            self._body += [f"action = carray(on_stack(np.float64, {rules.action_size}), {rules.action_size})"]
            add(f"for k in range({rules.action_size}): action[k] = actions[k * stride + lane]")
        add(f"result = step({self._read(rules.state, 0)}, action, rng)")
        self._insist(f"len(result) == {rules.results}")
        add("rewards[lane] = result[1]")
        self._require(f"abs(result[1] * 1.0) <= {engine.LARGEST_REWARD}")
        if rules.results == 3:
            add("durations[lane] = result[2]")
            self._require(f"0 <= result[2] <= {engine.LARGEST_REWARD}")
        self._store(rules.state, "result[0]", _ROW, 0)
        add(f"state = {self._read(rules.state, 0)}")
        if rules.allowed is not None:
            add("mask = allowed(state)")
            self._insist(f"len(mask) == {rules.n_actions}")
            add("some = False")
            add(f"for k in range({rules.n_actions}): masks[k * stride + lane] = mask[k]; some |= mask[k]")
            self._require("some")
        call = "observe(state, rng)" if rules.noisy else "observe(state)"
        add(f"seen = {'state' if rules.observe is None else call}")
        self._store(rules.observation, "seen", "observations[({}) * stride + lane]", 0)
        if rules.n_observations:
            self._require(f"0 <= seen < {rules.n_observations}")
        add(f"for k in range({size}): states[k * stride + lane] = row[k]")

    def _require(self, condition: str, indent: str = "") -> None:
        self._body.append(f"{indent}good &= {condition}")

    def _insist(self, condition: str, indent: str = "") -> None:
        """For what the lines after it rely on."""
        self._body.append(f"{indent}if not {condition}: return False")

    def _read(self, layout: Layout, first: int) -> str:
        """An expression for the value that lies in `row` from `first` on."""
        if isinstance(layout, Parts):
            items = "".join(f"{self._read(part, start)}, " for part, start in _placed(layout, first))
            self.scope[name := f"named_{len(self.scope)}"] = layout.kind
            return f"({items})" if layout.kind is tuple else f"{name}({items})"
        dtype = _DTYPES[layout.kind]
        if not layout.shape:
            return f"{dtype}(row[{first}])"
        name = f"array_{len(self._body)}"
        self._body += [f"{name} = on_stack({dtype}, {layout.size})"]
        self._body += [f"for k in range({layout.size}): {name}[k] = row[{first} + k]"]
        return f"carray({name}, {layout.shape})"

    def _store(self, layout: Layout, value: str, target: str, first: int) -> None:
        if isinstance(layout, Parts):
            self._insist(f"len({value}) == {len(layout.parts)}")
            for index, (part, start) in enumerate(_placed(layout, first)):
                self._store(part, f"{value}[{index}]", target, start)
            return
        place = str(first)
        for axis, length in enumerate(layout.shape):
            indent = "    " * axis
            self._insist(f"len({value}) == {length}", indent)
            self._body += [f"{indent}for k{axis} in range({length}):"]
            value += f"[k{axis}]"
            place += f" + k{axis} * {Numbers(float, layout.shape[axis + 1 :]).size}"
        indent = "    " * len(layout.shape)
        if layout.kind is not float:
            low, high = (0, 1) if layout.kind is bool else (-LARGEST_WHOLE, LARGEST_WHOLE)
            self._require(f"{low} <= {value} <= {high} and np.int64({value}) == {value}", indent)
        elif target != _ROW:
            self._require(f"abs({value} * 1.0) < np.inf", indent)
        self._body += [f"{indent}{target.format(place)} = {value}"]


def _placed(layout: Parts, first: int) -> list[tuple[Layout, int]]:
    return [(part, (first := first + part.size) - part.size) for part in layout.parts]
