"""Softmax regression, a PyTorch module and a JAX function, beside the scripts that a researcher would write.

All train 16 particles on a ring by DGD, with batches of 32 rows of 784 features, in float32 and on one core.
usage: python benchmarks/models.py [softmax] [torch] [jax] [--quick]
"""

import importlib.util
import runpy
import sys
import time

import harness
import numpy as np

import distlangevin
from distlangevin.examples import SOURCES
from distlangevin.problem.reuse import reusing

ROUNDS = 5
# For each of our kinds: the layers, the scripts that it is compared with, and their steps and ours.
CASES = {
    "softmax": ((784, 10), ("numpy", "jax", "torch"), 200, 3000),
    "torch": ((784, 128, 10), ("torch",), 40, 150),
    "jax": ((784, 128, 10), ("jax",), 40, 300),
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


def uncoupled(kind, scripts, steps):
    """The floor: the framework's own gradient of one particle after another, and a step of SGD with no neighbours."""
    import jax
    import torch

    random, code = np.random.default_rng(0), runpy.run_path(SOURCES[f"classifier_{kind}.py"])
    features = random.random((scripts.NODES, scripts.ROWS, 784), np.float32)
    labels = random.integers(10, size=features.shape[:2])

    def batches():
        for _ in range(steps):
            for i, rows in enumerate(random.integers(scripts.ROWS, size=(scripts.NODES, scripts.BATCH))):
                yield i, features[i, rows], labels[i, rows]

    if kind == "torch":
        modules = [code["model"]() for _ in range(scripts.NODES)]
        following = [[torch.empty_like(each) for each in module.parameters()] for module in modules]

        def run():
            for i, a, y in batches():
                parameters = list(modules[i].parameters())
                loss = code["loss"](modules[i](torch.from_numpy(a)), torch.from_numpy(y))
                for now, gradient, out in zip(
                    parameters, torch.autograd.grad(loss, parameters), following[i], strict=True
                ):
                    torch.sub(now.detach(), gradient, alpha=scripts.STEP, out=out)

        return run
    gradient_of = jax.jit(jax.grad(lambda parameters, a, y: code["loss"](code["model"](parameters, a), y)))
    states = [[np.array(each, np.float32) for each in code["init"](jax.random.key(0))] for _ in range(scripts.NODES)]
    following = [[np.empty_like(each) for each in state] for state in states]

    def run():
        for i, a, y in batches():
            for now, gradient, out in zip(states[i], gradient_of(states[i], a, y), following[i], strict=True):
                np.subtract(now, np.asarray(gradient), out=out)

    return run


def seconds(action, *arguments):
    """CPU time, which other work on the machine disturbs less than wall time."""
    began = time.process_time()
    action(*arguments)
    return time.process_time() - began


def measure(kind, scripts, quick):
    widths, names, their_steps, steps = CASES[kind]
    their_steps, steps = (their_steps // 4, steps // 3) if quick else (their_steps, steps)
    _, ways = scripts.learning(widths, their_steps)
    run = our_run(kind, scripts)
    floors = [] if kind == "softmax" else [uncoupled(kind, scripts, their_steps)]
    # The sides take turns, so that both meet the same disturbances. The first round builds and compiles.
    with reusing():
        rounds = [
            (seconds(run, steps + 1), seconds(run, 1), *map(seconds, [*map(ways.get, names), *floors]))
            for _ in range(1 + ROUNDS)
        ]
    long, short, *theirs = np.min(rounds[1:], axis=0)
    floor = theirs.pop() / their_steps if floors else None
    ours, fastest = (long - short) / steps, min(theirs) / their_steps
    script = names[np.argmin(theirs)]
    cells = kind, f"{ours * 1e6:,.0f}", script, f"{fastest * 1e6:,.0f}", f"{fastest / ours:.2f}"
    return *cells, *(("", "") if floor is None else (f"{floor * 1e6:,.0f}", f"{ours / floor:.2f}"))


if __name__ == "__main__":
    harness.pin()
    kinds, scripts = [kind for kind in CASES if kind in sys.argv] or CASES, yardsticks()
    rows = [measure(kind, scripts, "--quick" in sys.argv) for kind in kinds]
    print(
        harness.table(
            ["objective", "us a step", "fastest script", "its us", "speed-up", "floor, us", "over the floor"], rows
        )
    )
