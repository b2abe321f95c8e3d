"""Each method's step against a plain NumPy version, on a torus of 25 and of 10,000 particles.

python benchmarks/methods.py [SHARE_OF_THE_STEPS]

The problems have 10 dimensions, and 20 rows to a particle. For least squares, the NumPy versions get each shard's
Hessian ready made. Those that draw no random numbers must end where the engine does. Times are CPU time.
"""

import sys
import time
from itertools import islice

from harness import pin, table

# isort: split
import networkx as nx
import numpy as np
from scripts import L2, METHODS, RANDOM, H, Problem

import distlangevin

STEPS = {5: 30_000, 100: 150}  # by the side of the torus


def cpu_seconds(action, steps):
    began = time.process_time()
    action(steps)
    return time.process_time() - began


def microseconds(method, problem, config, steps):
    """For a step of the engine, and of NumPy. The engine's set-up is left out, as NumPy's is."""
    keys = {"dynamics.kind": method.__name__, "dynamics.step": H} | METHODS[method]

    def engine(steps):
        return distlangevin.run(config, set=keys | {"steps": steps}).state

    def plain(steps):
        return next(islice(method(problem, problem.start), steps - 1, None))

    ours, theirs = engine(5), plain(5)
    assert method in RANDOM or np.allclose(ours, theirs, atol=1e-4), method.__name__
    long, short = (min(cpu_seconds(engine, each) for _ in range(2)) for each in (steps + 1, 1))
    return 1e6 * (long - short) / steps, 1e7 * min(cpu_seconds(plain, steps // 10) for _ in range(2)) / steps


def measure(share=1.0):
    pin()
    return "\n\n".join(speed_ups(kind, share) for kind in ("logistic", "least_squares"))


def speed_ups(kind, share):
    rows = {method: [method.__name__] for method in METHODS}
    for side, steps in STEPS.items():
        problem = Problem(nx.grid_2d_graph(side, side, periodic=True), kind, dim=10, held=20)
        config = {
            "graph": {"kind": "torus", "shape": [side, side], "weights": "metropolis"},
            "objective": {"kind": kind, "data": problem.data, "l2": L2},
            "init": problem.start,
            "record": {"every": 10**9, "suboptimality": False, "distance": False, "probe": False},
        }
        for method, row in rows.items():
            ours, theirs = microseconds(method, problem, config, max(10, int(share * steps / 10) * 10))
            row += [f"{ours:,.1f}", f"{theirs:,.1f}", f"{theirs / ours:.1f}"]
    columns = [name for side in STEPS for name in (f"N = {side**2:,}, µs", "NumPy, µs", "speed-up")]
    return table([kind, *columns], rows.values())


if __name__ == "__main__":
    print(measure(*map(float, sys.argv[1:])))
