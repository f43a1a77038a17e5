"""Holds a simulator's chains to short paths while its policy lets the state explode.

The last steps of a long path would outweigh all the others. Short paths from the start still show the way
to a stable policy, so the chains are let out little by little.
"""

import math

#: The steps of a path: at most this many at first, and more by this factor at each reading.
_FIRST_LENGTH, _GROWTH = 64, 1.1
#: The chains go free at this length, and are held no tighter once at this one.
_FREE, _SHORTEST = 512, 4


class Leash:
    """`length` is the most steps that a chain may take before it starts again."""

    def __init__(self) -> None:
        self.length = math.inf

    @property
    def is_on(self) -> bool:
        return self.length < math.inf

    @property
    def can_tighten(self) -> bool:
        return self.length > _SHORTEST

    def tighten(self, length: int) -> None:
        """After the state exploded within `length` steps."""
        self.length = min(length / 2, _FIRST_LENGTH)

    def slacken(self) -> None:
        self.length *= _GROWTH
        if self.length > _FREE:
            self.release()

    def release(self) -> None:
        self.length = math.inf

    def fitted(self, horizons: tuple[float, ...]) -> tuple[float, ...]:
        """The first of them no longer than a path."""
        share = min(1.0, self.length / horizons[0])
        return tuple(max(1.0, share * horizon) for horizon in horizons)
