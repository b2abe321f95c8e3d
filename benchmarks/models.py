"""Softmax regression, a PyTorch module and a JAX function, beside the scripts that a researcher would write.

All train 16 particles on a ring by DGD, with batches of 32 rows of 784 features, in float32 and on one core.
usage: python benchmarks/models.py [softmax] [torch] [jax] [--quick]
"""

import importlib.util
import sys
import time

import harness
import numpy as np

import distlangevin
from distlangevin.examples import SOURCES
from distlangevin.problem.reuse import reusing

ROUNDS = 5
# For each of our kinds: the layers, the scripts that it is compared with, their steps and ours, and the ratio wanted.
CASES = {
    "softmax": ((784, 10), ("numpy", "jax", "torch"), 200, 3000, 2.0),
    "torch": ((784, 128, 10), ("torch",), 40, 150, 1.4),
    "jax": ((784, 128, 10), ("jax",), 40, 300, 0.9),
}


def yardsticks():
    """It has the name of this file, so `import` would not find it."""
    spec = importlib.util.spec_from_file_location("yardsticks", harness.REFERENCE / "baselines/models.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def our_run(kind, scripts):
    """A function that runs so many steps."""
    random, count = np.random.default_rng(0), scripts.NODES * scripts.ROWS
    data = random.random((count, 784), np.float32), random.integers(10, size=count)
    keys = {"intercept": True} if kind == "softmax" else {"source": SOURCES[f"classifier_{kind}.py"]}
    config = {
        "dtype": "float32",
        "graph": {"kind": "ring", "nodes": scripts.NODES},
        "objective": {"kind": kind, "data": data, "batch": scripts.BATCH, **keys},
        "dynamics": {"kind": "dgd", "step": scripts.STEP},
        "record": {"every": 10**6, "suboptimality": False, "distance": False},
    }
    return lambda steps: distlangevin.run(config | {"steps": steps})


def seconds(action, *arguments):
    """CPU time, which other work on the machine disturbs less than wall time."""
    began = time.process_time()
    action(*arguments)
    return time.process_time() - began


def measure(kind, scripts, quick):
    widths, names, their_steps, steps, wanted = CASES[kind]
    their_steps, steps = (their_steps // 4, steps // 3) if quick else (their_steps, steps)
    _, ways = scripts.learning(widths, their_steps)
    run = our_run(kind, scripts)
    # The sides take turns, so that both meet the same disturbances. The first round builds and compiles.
    with reusing():
        rounds = [
            (seconds(run, steps + 1), seconds(run, 1), *(seconds(ways[name]) for name in names))
            for _ in range(1 + ROUNDS)
        ]
    long, short, *theirs = np.min(rounds[1:], axis=0)
    ours, fastest = (long - short) / steps, min(theirs) / their_steps
    script = names[np.argmin(theirs)]
    return kind, f"{ours * 1e6:,.0f}", script, f"{fastest * 1e6:,.0f}", f"{fastest / ours:.2f}", wanted


if __name__ == "__main__":
    harness.pin()
    kinds, scripts = [kind for kind in CASES if kind in sys.argv] or CASES, yardsticks()
    rows = [measure(kind, scripts, "--quick" in sys.argv) for kind in kinds]
    print(harness.table(["objective", "us a step", "fastest script", "its us a step", "ratio", "wanted"], rows))
