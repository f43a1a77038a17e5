"""`sg.Simulator` against the whole job in Numba, and `sg.from_gymnasium` against stepping with no policy."""

import time

import gymnasium
import numba
import numpy as np

import steadygrad as sg

BETA, ADMIT = 0.9, 0.9


def queue_step(jobs, admit, rng):
    if rng.random() >= 0.48:
        return max(jobs - 1, 0), -0.1 * jobs
    joins = admit and jobs < 20
    return jobs + joins, -0.1 * jobs + 3 * joins


@numba.njit(fastmath=True)
def queue_block(uniforms, admit, jobs, weights):
    """As a skilled user writes it: interleaved chains, no branches, and the block form of the trace."""
    length, _, chains = uniforms.shape
    cell, reward = np.empty((length, chains), np.uint32), np.empty((length, chains))
    for t in range(length):
        for c in range(chains):
            n = jobs[c]
            action = uniforms[t, 0, c] < admit[numba.uint32(n)]
            arrives = uniforms[t, 1, c] < 0.48
            joins = arrives & action & (n < 20)
            cell[t, c], reward[t, c] = 2 * n + action, -0.1 * n + 3 * joins
            jobs[c] = n + joins - ((not arrives) & (n > 0))
    later = np.zeros(chains)
    for t in range(length - 1, -1, -1):
        for c in range(chains):
            later[c] = reward[t, c] + BETA * later[c]
            weights[cell[t, c]] += later[c]


def queue_by_hand(steps, chains, block=1024):
    rng, jobs, weights = np.random.Generator(np.random.SFC64(0)), np.zeros(chains, np.int64), np.zeros(42)
    uniforms, admit = np.empty((block, 2, chains)), np.full(21, ADMIT)
    for _ in range(steps // (chains * block)):
        queue_block(rng.random(out=uniforms), admit, jobs, weights)
    table = weights.reshape(21, 2) / steps
    return table - [1 - ADMIT, ADMIT] * table.sum(axis=1, keepdims=True)


def step_only(env, steps):
    actions = np.random.default_rng(0).integers(2, size=(steps // env.num_envs, env.num_envs))
    env.reset(seed=0)
    for row in actions:
        env.step(row)


def step_one_only(env, steps):
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(2, size=steps).tolist():
        if any(env.step(action)[2:4]):
            env.reset()


def compare(name, target, steps, model, policy, *peers):
    def ours(steps):
        sg.estimate(model, policy, steps=steps, beta=BETA, seed=0, threads=1)

    seconds = np.zeros((5, 1 + len(peers)))
    for repeat, k in np.ndindex(seconds.shape):
        start = time.perf_counter()
        (ours, *peers)[k](steps)
        seconds[repeat, k] = time.perf_counter() - start
    rate, peer = steps / seconds[:, 0].min() / 1e6, steps / seconds[:, 1:].min() / 1e6
    print(f"{name:34}{rate:8.3f} against {peer:8.3f} M steps/s: {rate / peer:.2f}x (target {target}x)")


def main():
    queue = sg.Simulator(queue_step, 0, n_observations=21, n_actions=2, compile=True)
    policy = sg.policies.Tabular(queue, np.tile(np.log([1 - ADMIT, ADMIT]), 21))
    peers = [lambda steps, chains=chains: queue_by_hand(steps, chains) for chains in (8, 16, 64)]
    compare("Simulator, queue", 1, 1 << 24, queue, policy, *peers)

    model = sg.from_gymnasium("CartPole-v1")
    native = gymnasium.make_vec("CartPole-v1", model.fixed_lanes)
    compare("CartPole-v1, by id", 0.8, 1 << 17, model, None, lambda steps: step_only(native, steps))
    sync = gymnasium.make_vec("CartPole-v1", 8, "sync")
    compare(
        "CartPole-v1, SyncVectorEnv",
        0.8,
        1 << 14,
        sg.from_gymnasium(sync),
        None,
        lambda n: step_only(sync, n),
    )
    one = gymnasium.make("CartPole-v1")
    compare(
        "CartPole-v1, one environment",
        0.8,
        1 << 14,
        sg.from_gymnasium(one),
        None,
        lambda n: step_one_only(one, n),
    )


if __name__ == "__main__":
    main()
