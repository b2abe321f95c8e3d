"""What ten times the size costs in time and memory, set-up included, through the Python API on one core.

python benchmarks/scaling.py [CASE ...]
"""

import sys
import tracemalloc

from harness import LANDSCAPE, RADIUS, best_seconds, pin, quadratic, table, torus, workload

# isort: split
import numpy as np

import distlangevin


def on_torus(objective, **tables):
    return lambda n: workload(torus(0) | {"shape": [n // 100, 100]}, objective, 100, **tables)


def on_graph(kind, **keys):
    return lambda n: workload({"kind": kind, "nodes": n, **keys}, quadratic(7), 100)


def cloud(n):
    start = {"kind": "uniform", "high": (n / RADIUS["nodes"]) ** 0.5}
    return workload(RADIUS | {"nodes": n}, {"kind": "zero", "dim": 2}, 100, init=start)


def dense(rows):
    random = np.random.default_rng(0)
    data = random.normal(size=(rows, 50)), random.choice([-1.0, 1.0], rows)
    return workload(torus(8), {"kind": "logistic", "data": data}, 100)


# Each makes a config for a size: a count of particles, unless its name says otherwise.
CASES = {
    "torus, Müller-Brown": on_torus(LANDSCAPE),
    "torus, d = 16": on_torus(quadratic(16)),
    "torus, d = 16, statistics at every step": on_torus(quadratic(16), record={"every": 1}),
    "torus, d = 16, top_k": on_torus(quadratic(16), communication={"compression": "top_k"}),
    "torus, d = 16, drop": on_torus(quadratic(16), communication={"drop": 0.1}),
    "mean-field, d = 7": on_graph("mean_field"),
    "expander, d = 7": on_graph("random_regular", degree=6),
    "scale-free, d = 7": on_graph("scale_free"),
    "one-peer exponential, d = 7": on_graph("one_peer_exponential"),
    "radius, at one density": cloud,
    "rows of a dense table, d = 50": dense,
}
SIZES = 10**4, 10**5, 10**6


def cost(config):
    seconds = best_seconds(lambda: distlangevin.run(config), 1)
    tracemalloc.start()
    distlangevin.run(config | {"steps": 2})
    memory = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, memory


def measure(names=()):
    pin()
    rows = []
    for name in names or CASES:
        costs = np.array([cost(CASES[name](size)) for size in SIZES])
        growth = (costs[1:] / costs[:-1]).T.ravel()
        rows.append([name, f"{costs[1, 0]:.2f}", *(f"{factor:.1f}x" for factor in growth)])
    steps = "to 100,000", "to a million"
    return table(
        ["workload", "seconds at 100,000", *(f"{what} {to}" for what in ("time", "memory") for to in steps)], rows
    )


if __name__ == "__main__":
    print(measure(sys.argv[1:]))
