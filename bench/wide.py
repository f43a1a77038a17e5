"""Every verb on every kind of model and policy, tiny and large, on one core: python bench/wide.py

Times are in milliseconds. A name on the command line picks the rows that contain it. With
STEADYGRAD_BENCH set to the C++ benchmark's path, that interface is timed too.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import steadygrad as sg
from generated import random_pomdp, ring_file, stock
from steadygrad.policies import MLP, Controller, FromFunction, Linear
from timing import pin_to_one_core

TINY, LARGE = 10**3, 10**7


def drift(state, push, rng):
    position, speed = state
    speed = 0.9 * speed - 0.1 * position + 0.1 * min(max(push[0], -2.0), 2.0) + rng.normal(0, 0.1)
    return (position + 0.1 * speed, speed), -position * position


def cases():
    """Name, model, policy, and the steps of a large run."""
    small, medium, large = (random_pomdp(states, 3, 5, 12, seed=7) for states in (10, 3000, 300_000))
    features = np.random.default_rng(7).normal(size=(12, 4))
    yield "10 states, table", small, None, LARGE
    yield "10 states, linear", small, Linear(small, features=features), LARGE
    yield "10 states, network", small, MLP(small, hidden=(16,)), LARGE
    yield (
        "10 states, function",
        small,
        FromFunction(small, lambda theta: features[:, :3] * theta, np.ones(3)),
        LARGE,
    )
    yield "10 states, 8 nodes", small, Controller(small, nodes=8), LARGE
    yield "3,000 states", medium, None, LARGE
    yield "3,000 states, discounted", medium.discounted(0.9), None, LARGE
    yield "3,000 states, 60,000 logits", random_pomdp(3000, 20, 5, 3000, seed=7), None, LARGE
    yield "300,000 states", large, None, LARGE
    yield "chain, 144 states", sg.problems.tandem(12), None, LARGE
    yield "chain, 90,000 states", sg.problems.tandem(300), None, LARGE
    yield "Simulator, table", sg.Simulator(stock, start=0, n_actions=2, n_observations=31), None, LARGE
    yield "Simulator, Gaussian", sg.Simulator(drift, start=(0.0, 0.0), action_size=1), None, LARGE
    for name in ("linear_gaussian", "cart_pole", "puck", "criss_cross"):
        yield name, getattr(sg.problems, name)(), None, LARGE
    cart = sg.problems.cart_pole()
    yield "cart_pole, 32-32 network", cart, MLP(cart, hidden=(32, 32)), LARGE // 10
    yield "Gymnasium Acrobot", sg.from_gymnasium("Acrobot-v1", objective="average"), None, 4000


def milliseconds(call):
    start = time.perf_counter()
    try:
        call()
    except sg.ModelError:  # the verb does not apply, as `exact` to a simulator
        return "-"
    return f"{1e3 * (time.perf_counter() - start):.1f}"


def verbs(model, policy, steps):
    def estimate(length, beta):
        return lambda: sg.estimate(model, policy, steps=length, beta=beta, seed=0, threads=1)

    def stream():
        path = sg.simulate(model, policy, steps=steps // 100, seed=0)
        chosen = policy or model.default_policy()
        return milliseconds(
            lambda: sg.POMDPG(chosen, 0.9).update(path.observations, path.actions, path.rewards)
        )

    estimate(TINY, 0.9)()  # compiles a Simulator, and caches a model's structure
    calls = [estimate(length, beta) for beta in (0.9, None) for length in (TINY, steps)]
    calls += [
        lambda: sg.exact(model, policy),
        lambda: sg.simulate(model, policy, steps=steps // 10, seed=0),
        lambda: sg.diagnose(model, policy, steps=steps // 10, seed=0, threads=1),
        lambda: sg.optimize(model, policy, method="sampled", steps=steps // 10, seed=0, threads=1),
    ]
    return [*map(milliseconds, calls), stream()]


def programs():
    """The command line and the C++ binary, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        ring = Path(folder, "ring.mdp")
        ring.write_text(ring_file(50_000))
        example = str(Path(__file__).parents[1] / "examples/maintenance.pomdp")
        lines = [
            ["--help"],
            ["gradient", example],
            ["gradient", example, "--exact"],
            ["diagnose", example],
            ["optimize", example],
        ]
        lines += [
            ["gradient", str(ring), "--beta", "0.9", "--steps", "1e7"],
            ["gradient", "cart-pole", "--steps", "1e6"],
        ]
        commands = [[sys.executable, "-m", "steadygrad", *line] for line in lines]
        if binary := os.environ.get("STEADYGRAD_BENCH"):
            commands += [[binary, "queue", "12", "1e3", "1"], [binary, "random", "3000", "1e7", "1"]]
        for command in commands:
            taken = milliseconds(
                lambda command=command: subprocess.run(command, check=True, capture_output=True)
            )
            print(f"{taken:>9} ", *(Path(word).name for word in command[2 if command[1] == "-m" else 0 :]))


def main():
    pin_to_one_core()
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    headings = (
        "N",
        "beta 1e3",
        "beta N",
        "true 1e3",
        "true N",
        "exact",
        "path N/10",
        "diag N/10",
        "opt N/10",
        "log N/100",
    )
    print(f"{'':28}", *(f"{heading:>9}" for heading in headings))
    for name, model, policy, steps in cases():
        if wanted in name:
            print(
                f"{name:28} {steps:9.0e}", *(f"{cell:>9}" for cell in verbs(model, policy, steps)), flush=True
            )
    if wanted in "programs":
        programs()


if __name__ == "__main__":
    main()
