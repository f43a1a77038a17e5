"""Models for the benchmarks, most of them seeded and of any size."""

import numpy as np
import scipy.sparse as sp

import steadygrad as sg


def random_rows(rng, rows, columns, entries):
    """A sparse stochastic matrix with up to `entries` random columns in each row."""
    weights = rng.dirichlet(np.ones(entries), rows).ravel()
    places = rng.integers(columns, size=rows * entries, dtype=np.int32)
    return sp.csr_array((weights, places, entries * np.arange(rows + 1, dtype=np.int32)), (rows, columns))


def random_pomdp(states, actions, successors, observations, seed, *, by_action=False, sightings=2):
    """A POMDP with no locality: it mixes in a few steps, and any factorisation of it fills in.

    A state shows one of `sightings` observations, which depend on the last action if `by_action`.
    """
    rng = np.random.default_rng(seed)
    transitions = [random_rows(rng, states, states, successors) for _ in range(actions)]
    rewards = rng.normal(size=(states, actions))
    seen = [random_rows(rng, states, observations, sightings) for _ in range(actions if by_action else 1)]
    return sg.POMDP(transitions, rewards, seen if by_action else seen[0])


def chain_with_a_parameter_for_each_state(states, successors):
    moves = random_rows(np.random.default_rng(0), states, states, successors)
    moves.sum_duplicates()
    jacobian = [
        sp.coo_array(([1.0, -1.0], ([state] * 2, moves.indices[first : first + 2])), moves.shape)
        for state, first in enumerate(moves.indptr[:-1])
    ]
    return sg.MarkovChain(moves, np.sin(np.arange(states)), jacobian)


def ring_file(states):
    """The text of an MDP file with four lines for each state."""
    moves = (
        f"T: {a} : {s} : {(s + a + k) % states} 0.5" for a in (0, 1) for s in range(states) for k in (0, 7)
    )
    return "\n".join(["values: reward", f"states: {states}", "actions: 2", *moves, "R: 1 : * : * 1"])


def stock(level, order, rng):
    """The step of a shop with 31 levels of stock, for `sg.Simulator`."""
    left = min(level + 3 * order, 30)
    sold = min(left, rng.poisson(1.2))
    return left - sold, 2.0 * sold - order - 0.05 * left
