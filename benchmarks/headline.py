"""The engine beside the same updates in NumPy, JAX and plain Numba, on one core.

python benchmarks/headline.py [WORKLOAD ...]
"""

import sys

from harness import WORKLOADS, baselines, pin, step_seconds, table


def measure(names=()):
    pin()
    rows = []
    for name in names or WORKLOADS:
        particles, config = WORKLOADS[name]
        theirs, ours = baselines().measure(name), step_seconds(config) / particles * 1e9
        cells = [theirs.get("numpy", theirs.get("scipy")), theirs.get("jax"), theirs.get("numba"), ours]
        shown = ["" if cell is None else f"{cell:,.{int(cell < 100)}f}" for cell in cells]
        rows.append([name, *shown, f"{min(theirs.values()) / ours:.1f}x"])
    return table(["workload", "NumPy/SciPy", "JAX", "plain Numba", "distlangevin", "speed-up"], rows)


if __name__ == "__main__":
    print(measure(sys.argv[1:]))
