"""What the benchmarks share. Import this first: it fixes the thread count before NumPy loads."""

import os
import sys
import time
from pathlib import Path

for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_name] = "1"
# Where these pin an older BLAS kernel, they would slow the baselines alone.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)

REFERENCE = Path(os.environ.get("DISTLANGEVIN_REFERENCE", Path(__file__).resolve().parents[2] / "shared"))
ALL_CORES = os.sched_getaffinity(0)
STEP, SIGMA = 0.01, 0.01


def pin():
    os.sched_setaffinity(0, {min(ALL_CORES)})


def baselines():
    sys.path.insert(0, str(REFERENCE / "baselines"))
    import baselines

    return baselines


def best_seconds(action, repeats=3):
    """After one call to warm up."""
    action()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return min(times)


def step_seconds(config, repeats=3, **keywords):
    """Wall time per step of `distlangevin.run`: that of the config's steps, less that of a run of none."""
    import distlangevin

    keywords["set"] = {"record.probe": False} | keywords.get("set", {})  # its cost does not grow with the steps

    def seconds(steps):
        return best_seconds(lambda: distlangevin.run(config | {"steps": steps}, **keywords), repeats)

    steps, nothing = config["steps"], seconds(0)
    while (whole := seconds(steps)) < 1.3 * nothing:  # The difference would be mostly noise.
        steps *= 3
    return (whole - nothing) / steps


def workload(graph, objective, steps, **tables):
    dynamics = {"step": STEP, "sigma": SIGMA}
    return {
        "steps": steps,
        "graph": graph,
        "objective": objective,
        "dynamics": dynamics,
        "record": {"every": 100},
    } | tables


def torus(side):
    return {"kind": "torus", "shape": [side, side], "weights": "max_degree"}


def quadratic(dim):
    return {"kind": "quadratic", "dim": dim}


LANDSCAPE = {"kind": "muller_brown", "scale": 1e-3}
SQUARE = {"kind": "uniform", "low": -1.0, "high": 1.0}
A9A = {"kind": "logistic", "data": str(REFERENCE / "data/tables/a9a"), "l2": 0.01}
RADIUS = {"kind": "radius", "nodes": 50_000, "radii": [0.01 / 2**0.5, 0.01], "values": [0.001, 0.01]}

# The particle count and the config of each of the baselines' workloads.
WORKLOADS = {
    "paper": (100, workload({"kind": "mean_field", "nodes": 100}, quadratic(10), 100_000)),
    "landscape-small": (100, workload(torus(10), LANDSCAPE, 200_000, init=SQUARE)),
    "landscape-large": (10**6, workload(torus(1000), LANDSCAPE, 100, init=SQUARE)),
    "mesh": (316**2, workload(torus(316), quadratic(16), 200)),
    "wide": (32**2, workload(torus(32), quadratic(128), 1000)),
    "logistic": (36, workload(torus(6), A9A, 2000, init={"kind": "zeros"})),
    "radius": (
        50_000,
        workload(
            RADIUS,
            {"kind": "zero", "dim": 2},
            100,
            init={"kind": "uniform"},
            dynamics={"step": STEP, "sigma": 1e-4},
        ),
    ),
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
