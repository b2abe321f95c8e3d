"""Noisy phase oscillators on a 316 x 316 torus, beside the fastest plain script; and a user's own force.

python benchmarks/kuramoto.py
"""

import sys

from harness import REFERENCE, pin, step_seconds, table, torus, workload


def measure():
    import numpy as np

    sys.path.insert(0, str(REFERENCE / "baselines"))
    import models

    pin()
    theirs = min(models.measure("kuramoto").values())
    start = {"kind": "uniform", "high": 2 * np.pi}
    config = workload(torus(316), {"kind": "zero", "dim": 1}, 1000, init=start)
    interactions = {
        "kuramoto": {"kind": "kuramoto"},
        "the same, as a user's NumPy force": {"kind": "python", "force": lambda difference: np.sin(difference)},
    }
    times = {name: 1e6 * step_seconds(config | {"interaction": keys}) for name, keys in interactions.items()}
    rows = [[name, f"{theirs:,.0f}", f"{ours:,.0f}", f"{theirs / ours:.1f}x"] for name, ours in times.items()]
    return table(["force", "fastest script, us", "distlangevin, us", "speed-up"], rows)


if __name__ == "__main__":
    print(measure())
