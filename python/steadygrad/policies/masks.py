"""Actions that are ruled out for an observation."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arguments import Floats, floats, label
from ..errors import ModelError
from ..spaces import Spaces

type Mask = NDArray[np.bool_] | None


def checked_mask(mask: ArrayLike | None, spaces: Spaces) -> Mask:
    """A read-only (observations, actions) table, True where the action is allowed."""
    if mask is None:
        return None
    table, shape = floats("mask", mask), (spaces.n_observations, spaces.n_actions)
    if table.shape != shape:
        raise ModelError(f"mask has shape {table.shape}. It must be (observations, actions) = {shape}.")
    for place in np.argwhere((table != 0) & (table != 1))[:1]:
        raise ModelError(
            f"mask{place.tolist()} is {table[tuple(place)]}. Give True where an action is allowed."
        )
    allowed = table == 1
    check_some_action("mask", allowed, spaces)
    allowed.setflags(write=False)
    return allowed


def check_some_action(name: str, allowed: NDArray[np.bool_], spaces: Spaces) -> None:
    """Refuse an observation with no action left."""
    for row in np.flatnonzero(~allowed.any(axis=1))[:1]:
        seen = label(spaces.observation_names, int(row))
        raise ModelError(f"{name} rules out every action for observation {seen}. Allow at least one.")


def masked(logits: Floats, mask: Mask) -> Floats:
    """The logits, with -inf where the action is ruled out."""
    return logits if mask is None else np.where(mask, logits, -np.inf)


def step_masks(mask: ArrayLike | None, steps: int, spaces: Spaces) -> Mask:
    """(steps, actions), from what a caller allows at each step or at all of them."""
    if mask is None:
        return None
    if spaces.n_actions is None:
        raise ModelError("A mask needs finite actions. Clip vectors where they are applied.")
    allowed = mask if isinstance(mask, np.ndarray) and mask.dtype == bool else floats("mask", mask)
    shape = (steps, spaces.n_actions)
    if allowed.shape not in (shape, shape[1:]) or (
        allowed.dtype != bool and (allowed != (allowed > 0)).any()
    ):
        raise ModelError(
            f"mask must be True or False for each of the {spaces.n_actions} actions, at each step."
        )
    rows = allowed.reshape(-1, spaces.n_actions).astype(bool, copy=False)
    if not (some := rows.any(axis=1)).all():
        raise ModelError(f"The mask at index {some.argmin()} rules out every action. Allow at least one.")
    return rows if len(rows) == steps else np.broadcast_to(rows, shape)
