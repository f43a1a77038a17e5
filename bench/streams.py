"""Speed of the streaming estimators and of MCG, on one core: python bench/streams.py"""

import time

import numba
import numpy as np

import steadygrad as sg
from generated import chain_with_a_parameter_for_each_state, random_pomdp
from steadygrad import reference
from timing import pin_to_one_core, probe_policy, steps_a_second

BETA = 0.9


@numba.njit(fastmath=True)
def algorithm_2(table, observations, actions, rewards):
    """With a sum in place of the running mean, and only the observation's row of the score."""
    trace, total, width = np.zeros(table.size), np.zeros(table.size), table.shape[1]
    for t in range(len(rewards)):
        first, reward = observations[t] * width, rewards[t]
        for action in range(width):
            trace[first + action] += (action == actions[t]) - table[observations[t], action]
        for k in range(table.size):
            total[k] += reward * trace[k]
            trace[k] *= BETA
    return total / len(rewards)


def best_rate(run, steps):
    times = []
    for _ in range(4):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return steps / min(times)


def one_by_one(stream, steps):
    for observation, action, reward in steps:
        stream.update(observation, action, reward)


def report(work, ours, peer, name):
    print(
        f"{work}: {ours / 1e6:.1f} million steps a second, {ours / peer:.2f} times {name} ({peer / 1e6:.2f})"
    )


def main():
    pin_to_one_core()
    model = random_pomdp(200, 4, 8, 25, seed=0)
    policy = probe_policy(model)
    path = sg.simulate(model, policy, steps=2e6, seed=0)
    columns = path.observations, path.actions, path.rewards
    peer = best_rate(lambda: algorithm_2(policy.tables[0], *columns), 2e6)
    for work, beta in (("arrays, 100 parameters", BETA), ("the same with no beta", None)):
        report(
            work, best_rate(lambda beta=beta: sg.POMDPG(policy, beta).update(*columns), 2e6), peer, "Numba"
        )

    steps = list(zip(*(column[:30_000].tolist() for column in columns), strict=True))
    score = reference.table_score(policy.logits()[0])
    peer = best_rate(lambda: one_by_one(reference.POMDPG(score, BETA), steps), len(steps))
    report(
        "one step a call",
        best_rate(lambda: one_by_one(sg.POMDPG(policy, BETA), steps), len(steps)),
        peer,
        "NumPy",
    )

    mcg, pomdpg = (
        steps_a_second(lambda steps, model=model: sg.estimate(model, steps=steps, beta=BETA, threads=1), 0.3)
        for model in (chain_with_a_parameter_for_each_state(1000, 8), random_pomdp(1000, 4, 8, 250, seed=0))
    )
    report("MCG, 1,000 states and parameters", mcg, pomdpg, "our POMDPG")


if __name__ == "__main__":
    main()
