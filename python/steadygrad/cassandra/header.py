"""Everything that comes before the first T, O or R entry."""

import numpy as np

from .. import limits
from ..arguments import Floats
from .axis import ALL, Axis, read_axis
from .source import Source, Statement, quoted, words_of

#: How far from 1 a sum may be and still pass as rounding. The excess lets 0.333 three times pass.
SUM_TOLERANCE = 1e-3 + 1e-12

_EXAMPLES = {
    "values": "'values: reward' or 'values: cost'",
    "states": "'states: 3'",
    "actions": "'actions: 2'",
}


class Header:
    """The sizes, names, discount and start. `observations` is None in an MDP."""

    def __init__(self, source: Source, statements: list[Statement], end: int) -> None:
        self._source = source
        self._lines: dict[str, tuple[int, list[str]]] = {}
        for keyword, body, offset in statements:
            self._add(keyword, body, offset)
        for keyword, example in _EXAMPLES.items():
            if keyword not in self._lines:
                cause = f"the header has no '{keyword}:' line. Put one before the entries, such as {example}."
                raise source.error(end, cause)
        self.states = self._axis("state", limits.STATES)
        self.actions = self._axis("action", limits.ACTIONS)
        observed = "observations" in self._lines
        self.observations = self._axis("observation", limits.OBSERVATIONS) if observed else None
        pairs = self.states.size * self.actions.size
        source.check_size(self._lines["actions"][0], "pairs of a state and an action", pairs, limits.NONZEROS)
        self.is_cost = self._is_cost(*self._lines["values"])
        self.discount = self._discount(*self._lines["discount"]) if "discount" in self._lines else None

    def start(self) -> Floats | None:
        """The distribution of the first state, or None if it is uniform."""
        return self._start(*self._lines["start"]) if "start" in self._lines else None

    def _add(self, keyword: str, body: str, offset: int) -> None:
        keyword, *qualifier = keyword.split()
        before, colon, _ = body.partition(":")
        words = words_of(before)
        if colon:
            raise self._source.unknown_keyword(offset, words[-1] if words else ":")
        if keyword in self._lines:
            raise self._source.error(offset, f"this is a second '{keyword}' line. Keep one of them.")
        self._lines[keyword] = (offset, qualifier + words)

    def _axis(self, noun: str, limit: int) -> Axis:
        offset, words = self._lines[f"{noun}s"]
        return read_axis(self._source, offset, noun, words, limit)

    def _is_cost(self, offset: int, words: list[str]) -> bool:
        kind = " ".join(words).lower().removesuffix("s")
        if kind not in ("reward", "cost"):
            raise self._source.error(offset, f"values must be reward or cost, not {quoted(' '.join(words))}.")
        return kind == "cost"

    def _discount(self, offset: int, words: list[str]) -> float:
        values = self._source.numbers(offset, words)
        if len(values) != 1 or not 0 <= values[0] <= 1:
            cause = f"the discount must be one number from 0 to 1, not {quoted(' '.join(words))}."
            raise self._source.error(offset, cause)
        return float(values[0])

    def _start(self, offset: int, words: list[str]) -> Floats | None:
        first = words[0] if words else ""
        if words == ["uniform"]:
            return None
        if first in ("include", "exclude"):
            return self._start_among(offset, words[1:], first == "include")
        # In an MDP a lone whole number is a state, unless it is the probability of the only state. In a
        # POMDP it is a vector cut short, except for the `start: 0` that real files use.
        numbered = len(words) == 1 and first.isdecimal() and (self.observations is None or first == "0")
        if _is_name(first) or (numbered and (first, self.states.size) != ("1", 1)):
            return self._start_among(offset, words, True)
        start = self._source.numbers(offset, words, signed=False)
        if len(start) != self.states.size:
            raise self._source.error(
                offset,
                f"start needs {self.states.size:,} probabilities, one a state, but has {len(start):,}. "
                "To give states by number, write 'start include: 0'.",
            )
        if abs((total := sum(start.tolist())) - 1) > SUM_TOLERANCE:
            raise self._source.error(
                offset, f"the start probabilities sum to {total:.6g}, not 1. Correct them."
            )
        return start / total

    def _start_among(self, offset: int, words: list[str], included: bool) -> Floats:
        listed = [self.states.find(self._source, offset, word) for word in words]
        chosen = np.full(self.states.size, not included)
        chosen[slice(None) if ALL in listed else listed] = included
        if not chosen.any():
            raise self._source.error(offset, "no state is left to start in. Allow at least one.")
        return chosen / chosen.sum()


def _is_name(word: str) -> bool:
    return word[:1].isalpha() or word.startswith(("_", "*"))
