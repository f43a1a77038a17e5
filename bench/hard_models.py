"""Models that are hard on error bars, each with the policy to study it under."""

import numpy as np
import scipy.sparse as sp

import steadygrad as sg
from generated import random_pomdp, random_rows
from timing import probe_policy


def _with_probe(model):
    return model, probe_policy(model)


def long_queue(places):
    """A queue near balance, seen as one of five levels. Its mixing time grows as the square of its length."""
    jobs = np.arange(places + 1)
    up, down = (sp.eye_array(places + 1, format="csr")[np.clip(jobs + k, 0, places)] for k in (1, -1))
    levels = np.eye(5)[jobs * 5 // (places + 1)]
    model = sg.POMDP([p * up + (1 - p) * down for p in (0.49, 0.51)], -jobs / places, levels)
    return _with_probe(model)


def two_clusters(gap, seen, size=10):
    """Two clusters that mix fast within and pay differently. Actions change the rate of crossing."""
    rng = np.random.default_rng(1)
    within = [sp.block_diag([random_rows(rng, size, size, 5) for _ in range(2)]) for _ in range(2)]
    swap = sp.csr_array(np.roll(np.eye(2 * size), size, axis=1))
    rates = gap / 2 * np.array([np.repeat([0.5, 1.5], size), np.repeat([1.5, 0.5], size)])
    moves = [
        sp.diags_array(1 - rate) @ stay + sp.diags_array(rate) @ swap
        for rate, stay in zip(rates, within, strict=True)
    ]
    rewards = rng.normal(size=2 * size) + np.repeat([0, 1], size)
    observations = np.eye(4)[
        np.arange(2 * size) % 2 + (np.repeat([0, 2], size) if seen else 2 * (np.arange(2 * size) % 5 == 0))
    ]
    return _with_probe(sg.POMDP(moves, rewards, observations, np.eye(2 * size)[0]))


def periodic(period, width=3):
    """Layers in a ring, so that the chain returns only at multiples of the period."""
    rng = np.random.default_rng(period)
    ring = np.roll(np.eye(period), 1, axis=1)
    moves = [
        np.kron(ring, np.ones((width, width))) * rng.random((period * width,) * 2) ** 3 for _ in range(2)
    ]
    moves = [move / move.sum(axis=1, keepdims=True) for move in moves]
    observations = np.eye(width)[np.arange(period * width) % width]
    return _with_probe(sg.POMDP(moves, rng.normal(size=period * width), observations))


def rare_prize(chance, states=8):
    """Small rewards, and a prize that makes up most of the average. One action doubles its chance."""
    rng = np.random.default_rng(2)
    moves = np.zeros((2, states + 1, states + 1))
    moves[:, :, :states] = rng.dirichlet(np.ones(states), (2, states + 1))
    moves[:, :, states] = chance * np.array([[2 / 3], [4 / 3]])
    rewards = np.append(rng.normal(size=states), 3 / chance)
    observations = np.eye(2)[np.arange(states + 1) % 2]
    return _with_probe(sg.POMDP(moves / moves.sum(axis=2, keepdims=True), rewards, observations))


def hard_models():
    return {
        "queue of 30": long_queue(30),
        "queue of 100": long_queue(100),
        "queue of 220": long_queue(220),
        "clusters, gap 1e-2": two_clusters(1e-2, seen=True),
        "clusters, gap 1e-3, hidden": two_clusters(1e-3, seen=False),
        "clusters, gap 1e-4": two_clusters(1e-4, seen=True),
        "period 2": periodic(2),
        "period 12": periodic(12),
        "rare prize": rare_prize(3.2e-4),
        "10,000 states": _with_probe(random_pomdp(10_000, 4, 8, 20, seed=0)),
    }


def built_in_problems():
    three, calls, queue = sg.problems.three_state(), sg.problems.call_admission(), sg.problems.slow_queue()
    return {
        "three_state": (three, three.default_policy().with_theta([1, 1, -1, -1])),
        "call_admission": (calls, calls.default_policy().with_theta([8, 8, 8])),
        "slow_queue": (queue, sg.policies.Tabular(queue, np.tile(np.log([0.1, 0.9]), 21))),
        "tandem(20)": (sg.problems.tandem(20), None),
    }
