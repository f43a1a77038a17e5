"""Controllers for public POMDP files, with default settings: python bench/controllers.py [--rows small].

The files are in the folder that STEADYGRAD_MODELS names. Values are exact, and medians over the seeds.
"""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

import steadygrad as sg

#: For each row: whether discounted, the sizes to try (None grows), the seconds, and each file's target.
ROWS = {
    "small": (True, (30, None), 10, {"tiger.original": 19.36, "cheese": 3.485, "4x3": 1.88, "network": 292}),
    "hallways": (True, (None,), 60, {"hallway.original": 0.97, "hallway2.original": 0.36}),
    "average": (False, (None,), 10, {"tiger.original": 1.08, "loadunload": 0.249, "heavenhell": 0.09}),
}


def measure(model, nodes, seconds, seed, target):
    """The value, the size, and seconds: to the target, in all, and of the processor."""
    began = time.process_time()
    fit = sg.optimize(model, sg.policies.Controller(model, nodes, seed=seed), seconds=seconds, seed=seed)
    reached = fit.history.seconds[fit.history.average_reward >= target].min(initial=float("inf"))
    return fit.average_reward, fit.nodes, reached, fit.seconds, time.process_time() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", type=int, default=5, help="how many")
    parser.add_argument("--seconds", type=float, help="in place of each row's own limit")
    options = parser.parse_args()
    if not (folder := os.environ.get("STEADYGRAD_MODELS")):
        parser.error("set STEADYGRAD_MODELS to the folder of .pomdp files")
    print(
        "row       file               size   target      median       worst  nodes  to target   wall    cpu"
    )
    missed = False
    for row in options.rows:
        discounted, sizes, seconds, targets = ROWS[row]
        for name, target in targets.items():
            model = sg.load(Path(folder) / f"{name}.pomdp")
            model = model.discounted() if discounted else model
            for nodes in sizes:
                limit = options.seconds or seconds
                runs = [measure(model, nodes, limit, seed, target) for seed in range(options.seeds)]
                value, size, reached, wall, cpu = map(statistics.median, zip(*runs, strict=True))
                missed |= (short := value < target)
                print(
                    f"{row:9} {name:17} {nodes or 'free':>5} {target:8} {value:11.6f} {min(runs)[0]:11.6f} "
                    f"{size:6.0f} {reached:8.2f} s {wall:4.1f} s {cpu:4.1f} s{'  MISSED' * short}",
                    flush=True,
                )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
