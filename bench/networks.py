"""Steps a second on the cart-pole, gradient included, against JAX at its best batch size, on one core.

Run `python bench/networks.py`. STEADYGRAD_LEVEL picks the engine's instruction set.
"""

# ruff: noqa: E402
import os
import time
from functools import partial

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # before XLA counts the cores

import jax
import jax.numpy as jnp
import numpy as np

import steadygrad as sg

BETA = 0.9
#: Hidden layers, and the steps of one timing for steadygrad and for JAX.
WORK = [((8,), 40_000_000, 3_000_000), ((64, 64), 6_000_000, 400_000)]
#: Lanes, and steps in a block. The peer cuts its sums at a block's end, which flatters it.
BATCHES = [(64, 64), (256, 32), (256, 64), (1024, 32)]


def log_odds(layers, states):
    """Of a push to the right. The last layer is the difference of the two logits."""
    for weights, bias in layers[:-1]:
        states = jnp.tanh(states @ weights + bias)
    return states @ layers[-1][0] + layers[-1][1]


def physics(states, sign):
    _, speed, angle, spin = states.T
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    pull = (10 * sign + 0.05 * spin * spin * sin) / 1.1
    swing = (9.8 * sin - cos * pull) / (2 / 3 - cos * cos / 22)
    return states + 0.02 * jnp.stack([speed, pull - swing * cos / 22, spin, swing], axis=1)


@partial(jax.jit, static_argnums=(1, 2, 3))
def jax_gradient(layers, lanes, length, blocks):
    def block(carry, key):
        for_noise, for_starts = jax.random.split(key)
        starts = jax.random.uniform(for_starts, (lanes, 4), minval=-0.05, maxval=0.05)

        def step(states, uniform):
            odds = log_odds(layers, states)
            right = uniform < jax.nn.sigmoid(odds)
            moved = physics(states, jnp.where(right, 1.0, -1.0))
            fallen = (jnp.abs(moved[:, 0]) > 2.4) | (jnp.abs(moved[:, 2]) > np.pi / 15)
            return jnp.where(fallen[:, None], starts, moved), (states, right - jax.nn.sigmoid(odds), fallen)

        states, (seen, slopes, fallen) = jax.lax.scan(
            step, carry[0], jax.random.uniform(for_noise, (length, lanes))
        )
        returns = jax.lax.scan(
            lambda later, fell: (BETA * later - fell,) * 2, jnp.zeros(lanes), fallen, reverse=True
        )
        (gradient,) = jax.vjp(lambda at: log_odds(at, seen.reshape(-1, 4)), layers)[1](
            (slopes * returns[1]).ravel()
        )
        return (states, jax.tree.map(jnp.add, carry[1], gradient)), None

    start = jnp.zeros((lanes, 4)), jax.tree.map(jnp.zeros_like, layers)
    return jax.lax.scan(block, start, jax.random.split(jax.random.key(0), blocks))[0][1]


def speed(run, steps):
    """Millions of steps a second: the best of four, the first of which compiles."""
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return steps / min(seconds) / 1e6


def jax_speed(policy, steps, lanes, length):
    *hidden, last = (jnp.asarray(layer, jnp.float32) for layer in policy.layers)
    difference = last[1] - last[0]
    layers = [*((layer[:, :-1].T, layer[:, -1]) for layer in hidden), (difference[:-1], difference[-1])]
    blocks = steps // (lanes * length)
    return speed(
        lambda: jax.block_until_ready(jax_gradient(layers, lanes, length, blocks)), blocks * lanes * length
    )


def main():
    model = sg.problems.cart_pole()
    print(f"{'network':12}{'steadygrad':>12}{'JAX':>8}{'ratio':>8}   millions of steps a second")
    for hidden, steps, jax_steps in WORK:
        policy = sg.policies.MLP(model, hidden)
        ours = speed(
            partial(sg.estimate, model, policy, steps=steps, beta=BETA, threads=1, progress=False), steps
        )
        theirs = max(jax_speed(policy, jax_steps, *batch) for batch in BATCHES)
        print(f"{'-'.join(map(str, (4, *hidden, 2))):12}{ours:12.1f}{theirs:8.1f}{ours / theirs:8.2f}")


if __name__ == "__main__":
    main()
