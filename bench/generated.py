"""Seeded random models for the benchmarks."""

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
