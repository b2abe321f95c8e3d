"""The runs in format1.zip, and the script that wrote it.

The archive holds result folders of format 1, stopped at step 13, and the states that the same release reached when
it resumed them. It is evidence of what users have on disk, so it is never written again by a later version. To
check it, run this file with the Python of an environment that has commit b0b36bc installed.
"""

import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import distlangevin

ARCHIVE = Path(__file__).with_suffix(".zip")
STOPPED_AT, RESUMED_TO = 13, 30

# The data are written as formulas, so that they do not depend on the version of a random generator.
FEATURES = np.sin(np.arange(90.0) ** 2).reshape(30, 3)
TARGETS = np.cos(np.arange(30.0) ** 2)
LEAST_SQUARES = {"kind": "least_squares", "data": (FEATURES, TARGETS), "l2": 0.1}
QUADRATIC = {"kind": "quadratic", "dim": 3, "heterogeneity": 1.0}
RING = {"kind": "ring", "nodes": 6}
NOISY = {"step": 0.02, "sigma": 0.3}
TRACKING = {"kind": "gradient_tracking", "step": 0.05}


def case(dynamics, **tables):
    return {"seed": 7, "graph": RING, "objective": LEAST_SQUARES, "dynamics": dynamics} | tables


RUNS = {
    "euler": case(NOISY),
    "leimkuhler-matthews": case(NOISY | {"scheme": "leimkuhler_matthews"}),
    "underdamped": case(NOISY | {"kind": "underdamped", "friction": 1.5}),
    "heavy-ball": case({"kind": "heavy_ball", "step": 0.05, "friction": 1.5}),
    "nonreversible": case(NOISY | {"kind": "nonreversible", "J": [[0, 0.5, -1], [-0.5, 0, 0.25], [1, -0.25, 0]]}),
    "dgd": case({"kind": "dgd", "step": 0.05}),
    "tracking": case(TRACKING),
    "extra": case({"kind": "extra", "step": 0.05}),
    "nids": case({"kind": "nids", "step": 0.05}),
    "chebyshev": case({"kind": "chebyshev"}, objective={"kind": "zero", "dim": 3}),
    "compressed-tracking": case(TRACKING, communication={"compression": "top_k", "k": 2}),
    "compressed-nids": case({"kind": "nids", "step": 0.05}, communication={"compression": "quantize", "bits": 3}),
    "threshold": case(TRACKING, communication={"threshold": 0.05, "threshold_decay": 0.95}),
    "drop": case(TRACKING, communication={"drop": 0.3, "burst": 2}),
    "every": case(TRACKING, communication={"every": 3}),
    "mini-batch": case(
        NOISY | {"step_schedule": {"scale": 9}},
        objective={"kind": "logistic", "data": (FEATURES, TARGETS > 0), "batch": 2},
    ),
    "cycle": case(NOISY, graph={"kind": "cycle", "graphs": [RING, {"kind": "star", "nodes": 6}]}, objective=QUADRATIC),
    "matchings": case(NOISY, graph={"kind": "matchings", "base": RING}, objective=QUADRATIC),
    "radius": case(NOISY, graph={"kind": "radius", "nodes": 12, "radii": [1.5], "values": [1.0]}, objective=QUADRATIC),
    "trajectory": case(NOISY, record={"every": 4, "states_every": 6, "energy": True}, init=FEATURES[:6]),
    "auto-step": case({"kind": "nids"}),
    "auto-friction": case({"kind": "underdamped", "sigma": 0.3}, objective=QUADRATIC),
    "auto-drift": case({"kind": "nonreversible", "sigma": 0.3}, objective=QUADRATIC),
}
SWEEP = case(NOISY, objective=QUADRATIC, steps=STOPPED_AT, sweep={"trials": 2, "graph.nodes": [4, 6]})


def write(root):
    for name, config in RUNS.items():
        distlangevin.run(config | {"steps": STOPPED_AT}, root / "stopped" / name)
        resumed = shutil.copytree(root / "stopped" / name, root / "resumed" / name)
        distlangevin.run(config | {"steps": RESUMED_TO}, resumed, resume=True)
        for file in resumed.iterdir():
            if file.name not in ("series.csv", "state.npy", "trajectory.nc"):
                file.unlink()
    distlangevin.sweep(SWEEP, root / "sweep")
    with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(root.rglob("*")):
            if file.is_file() and file.suffix not in (".png", ".pdf", ".svg"):
                archive.write(file, file.relative_to(root))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder))
