"""Finite queueing systems."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from .. import arguments, limits
from ..arguments import Floats
from ..errors import ModelError
from ..models.chain import MarkovChain
from ..models.continuous import number
from ..models.explore import explore
from ..models.pomdp import POMDP
from ..policies import FromFunction


def call_admission(
    *,
    capacity: int = 10,
    arrival_rates: ArrayLike = (1.8, 1.6, 1.4),
    end_rates: ArrayLike = (0.6, 0.5, 0.4),
    payments: ArrayLike = (1, 2, 4),
) -> POMDP:
    """A link that carries `capacity` calls of several types, and is paid for each one that it accepts.

    A step is one tick of a clock at the sum of the arrival rates plus `capacity` times the largest end rate.
    The policy sees the type that is calling, if any, and the number b of busy units: observation
    `type * (capacity + 1) + b`, with type 0 for no call. Action 1 accepts. The default policy accepts type m
    with probability 1 / (1 + exp(1.5 (b - theta_m))).
    """
    capacity = arguments.whole_number("capacity", capacity, 1, limits.STATES)
    given = {"arrival_rates": arrival_rates, "end_rates": end_rates, "payments": payments}
    arriving, ending, paying = (arguments.finite_floats(name, values) for name, values in given.items())
    if arriving.ndim != 1 or arriving.size == 0 or not arriving.shape == ending.shape == paying.shape:
        raise ModelError("Give arrival_rates, end_rates and payments as lists, with a number for each type.")
    if min(arriving.min(), ending.min()) <= 0 or max(arriving.max(), ending.max()) > 1e100:
        raise ModelError("Every one of arrival_rates and end_rates must be above 0, and at most 1e100.")
    types, clock = len(arriving), arriving.sum() + capacity * ending.max()
    n_states = math.comb(capacity + types, types) * (types + 1)
    limits.check_size("states", n_states, limits.STATES // 10, "Use a smaller capacity, or fewer types.")

    def outcomes(state: Any, action: str) -> Iterator[tuple[float, Any, float]]:
        (*calls, calling), paid = state, 0.0
        if calling and action == "accept" and sum(calls) < capacity:
            calls[calling - 1] += 1
            paid = paying[calling - 1]
        for kind, count in enumerate(calls):
            yield arriving[kind] / clock, (*calls, kind + 1), paid
            yield count * ending[kind] / clock, (*calls[:kind], count - 1, *calls[kind + 1 :], 0), paid
        yield max(0, capacity * ending.max() - ending @ calls) / clock, (*calls, 0), paid

    callers = ["no call", *(f"type {kind + 1}" for kind in range(types))]
    model = explore(
        (0,) * (types + 1),
        outcomes,
        ["refuse", "accept"],
        lambda state: f"{callers[state[-1]]}, {sum(state[:-1])} busy",
        max_states=n_states,
        observations=[f"{who}, {busy} busy" for who in callers for busy in range(capacity + 1)],
    )
    names = [f"threshold of {who}" for who in callers[1:]]
    policy = FromFunction(model, partial(_threshold_logits, capacity), np.zeros(types), parameter_names=names)
    return model.with_default_policy(policy)


def _threshold_logits(capacity: int, theta: Floats) -> Floats:
    accept = np.r_[np.zeros(capacity + 1), 1.5 * (theta[:, None] - np.arange(capacity + 1)).ravel()]
    return np.column_stack([np.zeros(len(accept)), accept])


def slow_queue(
    *, capacity: int = 20, arrival: float = 0.48, holding_cost: float = 0.1, payment: float = 3.0
) -> POMDP:
    """A queue that mixes slowly, so that every fixed beta is badly biased. The policy sees its length.

    With probability `arrival` a job comes, and joins for `payment` if the action is to admit and there is
    room. Otherwise one job leaves, if there is one. Each job costs `holding_cost` a step.
    """
    capacity = arguments.whole_number("capacity", capacity, 1, limits.STATES // 10)
    arrival = arguments.fraction("arrival", arrival)
    holding_cost, payment = number("holding_cost", holding_cost), number("payment", payment)
    jobs = np.arange(capacity + 1)
    transitions, rewards = [], []
    for joins in (np.zeros(len(jobs), int), (jobs < capacity).astype(int)):
        places = (np.r_[jobs, jobs], np.r_[jobs + joins, np.maximum(jobs - 1, 0)])
        chances = sp.csr_array(
            (np.repeat([arrival, 1 - arrival], len(jobs)), places), (len(jobs),) * 2
        ).tocoo()
        paid = payment * (chances.col > chances.row) - holding_cost * chances.row
        transitions.append(chances)
        rewards.append(sp.coo_array((paid, chances.coords), chances.shape))
    names = [f"{count} jobs" for count in jobs]
    return POMDP(transitions, rewards, state_names=names, action_names=["refuse", "admit"])


def tandem(size: int = 100, *, arrival: float = 0.9, first: float = 1.0, second: float = 1.05) -> MarkovChain:
    """Two queues in series, of up to `size - 1` jobs each. The reward is the number of jobs.

    The parameters are the rate of arrivals and those of the two servers. State i * size + j has i jobs in the
    first queue and j in the second. Arrivals to a full queue are lost; the first server waits for room.
    """
    size = arguments.whole_number("size", size, 2, math.isqrt(limits.STATES))
    up, same = sp.eye_array(size, k=1), sp.eye_array(size)
    pairs = {"arrival": (up, same), "first": (up.T, up), "second": (same, up.T)}
    moves = {name: sp.kron(*pair, format="coo") for name, pair in pairs.items()}
    jobs = np.add.outer(np.arange(size), np.arange(size)).ravel()
    return MarkovChain.from_rates({"arrival": arrival, "first": first, "second": second}, moves, jobs)
