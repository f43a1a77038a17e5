"""Other people's ways to balance a pole, and the test of whether it is balanced.

Each peer is stopped, with hindsight, at the first check that it passes. Checks and compilation are not timed.
"""

import itertools
import time
import timeit
from functools import cache, partial

import gymnasium
import numpy as np

SOLVED = 475
#: Lanes, steps between updates, beta and Adam's step size: chosen with `tune_jax`.
JAX_SETTINGS = (32, 64, 0.99, 0.3)
#: A few milliseconds are timed this often, on both sides.
JAX_REPEATS = 3


def mean_return(act):
    """Over 100 episodes of Gymnasium's CartPole-v1. `act` takes a row of observations for each."""
    env = gymnasium.make_vec("CartPole-v1", 100)
    observations, _ = env.reset(seed=12345)
    running, total = np.ones(100, bool), 0
    while running.any():
        observations, _, fell, timed_out, _ = env.step(act(observations))
        total += running.sum()
        running &= ~(fell | timed_out)
    return total / 100


def linear_return(weights):
    """For the policy whose log odds of pushing right are `weights` times the observation and 1."""
    rng = np.random.default_rng(0)
    return mean_return(
        lambda seen: (rng.logistic(size=len(seen)) < seen @ weights[:4] + weights[4]).astype(int)
    )


@cache
def _jax_gpomdp(lanes, length):
    """GPOMDP with a baseline and Adam, all in one compiled loop. Returns the weights after each update."""
    import jax
    import jax.numpy as jnp

    def step(weights, beta, carry, noise):
        state, trace, rewarded, traces, total = carry
        _, speed, angle, spin = state
        seen = jnp.concatenate([state, jnp.ones((1, lanes))])
        chance = jax.nn.sigmoid((weights[:, None] * seen).sum(axis=0))
        right = noise[0] < chance
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        push = (jnp.where(right, 10.0, -10.0) + 0.05 * spin**2 * sin) / 1.1
        turn = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
        state = state + 0.02 * jnp.stack([speed, push - 0.05 * turn * cos / 1.1, spin, turn])
        fell = (jnp.abs(state[0]) > 2.4) | (jnp.abs(state[2]) > 12 * jnp.pi / 180)
        trace = beta * trace + (right - chance) * seen
        state = jnp.where(fell, 0.1 * noise[1:] - 0.05, state)
        return (state, trace * ~fell, rewarded - fell * trace, traces + trace, total - fell), None

    @jax.jit
    def train(seed, beta, rate, updates):
        key, zeros = jax.random.key(seed), jnp.zeros((5, lanes))

        def update(index, carry):
            state, trace, weights, mean, square, history = carry
            noise = jax.random.uniform(jax.random.fold_in(key, index), (length, 5, lanes))
            sums, _ = jax.lax.scan(
                partial(step, weights, beta), (state, trace, zeros, zeros, zeros[0]), noise
            )
            state, trace, rewarded, traces, total = sums
            gradient = (rewarded - total.mean() / length * traces).mean(axis=1)
            mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
            size = jnp.sqrt(square / (1 - 0.99 ** (index + 1))) + 1e-8
            weights += rate * mean / (1 - 0.9 ** (index + 1)) / size
            return state, trace, weights, mean, square, history.at[index].set(weights)

        state, none = jax.random.uniform(key, (4, lanes), minval=-0.05, maxval=0.05), jnp.zeros(5)
        return jax.lax.fori_loop(0, updates, update, (state, zeros, none, none, none, jnp.zeros((512, 5))))[
            -1
        ]

    return train


def jax_seconds(seed, settings=JAX_SETTINGS):
    """The time that GPOMDP in JAX takes to solve it; infinite if 512 updates do not."""
    train = partial(_jax_gpomdp(*settings[:2]), seed, *settings[2:])
    history = np.asarray(train(512))
    for updates in range(1, 513):
        if linear_return(history[updates - 1]) >= SOLVED:
            return min(timeit.repeat(partial(_finish, train, updates), number=1, repeat=JAX_REPEATS))
    return np.inf


def _finish(train, updates):
    train(updates).block_until_ready()


def tune_jax(seeds):
    """Prints the median seconds of each setting."""
    for size, beta, rate in itertools.product([(16, 64), (32, 64), (64, 64)], [0.97, 0.99], [0.3, 1.0, 3.0]):
        settings = (*size, beta, rate)
        print(
            settings, f"{np.median([jax_seconds(seed, settings) for seed in range(seeds)]):.4f}", flush=True
        )


def ppo_seconds(seed):
    """The same for Stable-Baselines3's PPO, with the settings that RL Baselines3 Zoo tuned for this task."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)  # more only slow a network this small
    settings = {"n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20}
    env = make_vec_env("CartPole-v1", 8, seed=seed)
    model = PPO("MlpPolicy", env, learning_rate=1e-3, seed=seed, device="cpu", **settings)
    seconds = 0.0
    while model.num_timesteps < 200_000:
        began = time.perf_counter()
        model.learn(1024, reset_num_timesteps=False)
        seconds += time.perf_counter() - began
        if mean_return(lambda seen: model.predict(seen, deterministic=True)[0]) >= SOLVED:
            return seconds
    return np.inf
