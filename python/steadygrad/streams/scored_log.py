"""The log of a network's steps, or of a table's under changing masks, as scores for Algorithm 1."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import engine
from ..arguments import Floats
from ..errors import ModelError
from ..policies.base import Policy, softmax
from ..policies.masks import masked, step_masks
from ..policies.network import Network
from . import columns

#: Of the scores' entries, in memory at one time.
_AT_ONCE = 1 << 18
_LARGEST = 1e30
_NOTHING_TAKEN = "No step of this call was taken."


def take_steps(
    stream: Any,
    policy: Policy,
    observation: Any,
    action: Any,
    reward: Any,
    duration: Any,
    probability: Any,
    mask: Any,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Check every step, give them all to the engine's `Mcg`, and return their observations and actions."""
    spaces, rewards = policy.spaces, columns.rewards(reward)
    steps = len(rewards)
    observations = _column("observation", observation, steps, spaces.n_observations, spaces.observation_size)
    actions = _column("action", action, steps, spaces.n_actions, spaces.action_size)
    durations = columns.optional("duration", duration, steps)
    allowed = step_masks(mask, steps, spaces)
    if allowed is not None:
        _require(allowed[np.arange(steps), actions], "The action", "is one that the mask rules out")
    at_once = max(1, _AT_ONCE // max(policy.n_parameters, policy.tables[0].size if spaces.finite else 0))

    def pieces() -> Iterator[tuple[slice, Floats, Floats]]:
        for piece in (slice(first, first + at_once) for first in range(0, steps, at_once)):
            with np.errstate(all="ignore"):
                scored = _scores(
                    policy, observations[piece], actions[piece], None if allowed is None else allowed[piece]
                )
            yield piece, *scored

    kept = list(pieces()) if steps <= at_once else None
    probabilities = np.empty(steps)
    for piece, scores, probabilities[piece] in kept or pieces():
        _require(
            (np.abs(scores) <= _LARGEST).all(axis=1), "The score", "overflows. Scale the steps", piece.start
        )
    _require(
        probabilities > 0, "The action", "is one that this policy never takes. Pass the one that chose it"
    )
    engine.check_steps(rewards, durations, columns.optional("probability", probability, steps), probabilities)
    for piece, scores, _ in kept or pieces():
        stream.update(scores, rewards[piece], durations[piece])
    return observations, actions


def _scores(policy: Policy, observations: Any, actions: Any, allowed: Any) -> tuple[Floats, Floats]:
    """Each step's score, and the probability of its action."""
    if not policy.spaces.finite:
        assert isinstance(policy, Network)
        return policy.scores(observations, actions, allowed)
    (logits,), steps = policy.logits(), np.arange(len(actions))
    chances = np.nan_to_num(softmax(masked(logits[observations], allowed)))
    slopes = np.zeros((len(steps), *logits.shape))
    slopes[steps, observations] = -chances
    slopes[steps, observations, actions] += 1
    return policy.pull_back_logits(slopes.reshape(len(steps), -1)), chances[steps, actions]


def _column(name: str, values: Any, steps: int, count: int | None, size: int | None) -> NDArray[Any]:
    if count is None:
        vectors = columns.vectors(name, values, steps, size or 0)
        _require(
            (np.abs(vectors) <= _LARGEST).all(axis=1), f"The {name}", f"must be finite, within {_LARGEST}"
        )
        return vectors
    indices = columns.indices(name, values, steps).astype(np.int64, copy=False)
    _require((indices >= 0) & (indices < count), f"The {name}", f"must be from 0 to {count - 1}")
    return indices


def _require(good: Any, what: str, fault: str, first: int = 0) -> None:
    if not good.all():
        raise ModelError(f"{what} at index {first + good.argmin()} {fault}. {_NOTHING_TAKEN}")
