"""How close `compare` comes to the best cost on a fine grid of steps, and how much work it takes to get there.

Each method's median rounds over its trials are set against those of every step on a grid with 2% between neighbours,
run on the same trials. The grid spans a factor of 4 around the tuned step, and a coarser one a factor of 1,000.
Nothing is timed. Name problems as arguments to run only those.
"""

import sys

from harness import REFERENCE, table  # isort: skip

import numpy as np

import distlangevin
from distlangevin.problem.reuse import reusing

LIMIT = 1.15
# With few noisy trials, the least of so many medians would be mostly luck.
TRIALS, NOISY_TRIALS = 5, 15
FACTORS = np.union1d(1.02 ** np.arange(-35, 36), 2.0 ** np.arange(-5, 5.1, 0.25))
TABLES, GRAPHS = REFERENCE / "data/tables", REFERENCE / "data/graphs"
EXACT = ["gradient_tracking", "extra", "nids"]
CANCER = {"kind": "logistic", "data": "sklearn:breast_cancer", "standardize": True, "l2": 0.01}
HEART = {"kind": "logistic", "data": str(TABLES / "heart_scale"), "l2": 0.01, "split": "by_label"}
WINE = {"kind": "least_squares", "data": str(TABLES / "winequality-red.csv"), "standardize": True, "l2": 0.01}
PIMA = {"kind": "logistic", "data": str(TABLES / "pima-indians-diabetes.csv"), "standardize": True}
KARATE, RING = {"kind": "networkx", "name": "karate_club", "weights": "metropolis"}, {"kind": "ring", "nodes": 16}
GEANT, ABILENE = ({"kind": "file", "path": str(GRAPHS / name)} for name in ("Geant2012.gml", "Abilene.graphml"))
QUANTIZED = {"name": "nids, 4 bits", "dynamics.kind": "nids", "communication.compression": "quantize"}
TOP_K = {"name": "tracking, top-k", "dynamics.kind": "gradient_tracking", "communication.compression": "top_k"}

# The graph, objective, methods, error and tolerance of each.
PROBLEMS = {
    "cancer": (KARATE, CANCER, EXACT, "suboptimality", 1e-10),
    "heart": (GEANT, HEART, [*EXACT, QUANTIZED, "proxskip", "admm", "opapc"], "distance", 1e-12),
    "wine": (RING, WINE, [*EXACT, TOP_K], "gradient_norm", 1e-6),
    "pima": (ABILENE, PIMA, EXACT, "suboptimality", 1e-8),
    "biased": (GEANT, HEART, ["dgd", "dsgd"], "suboptimality", 1e-4),
    "batches": (RING, CANCER | {"batch": 4}, ["dsgd", "gradient_tracking"], "suboptimality", 1e-3),
    "averaging": (GEANT, {"kind": "zero", "dim": 8}, ["overdamped", "heavy_ball"], "distance", 1e-12),
}


def median_rounds(config, keys, trials, most):
    """Infinite if any trial fails to meet [stop] within `most` steps."""
    rounds = []
    for trial in range(trials):
        try:
            summary = distlangevin.run(config, set=keys | {"trial": trial, "steps": most}).summary
        except distlangevin.InputError, distlangevin.Diverged:
            return np.inf
        if summary["status"] == "finished":
            return np.inf
        rounds.append(summary["final"]["rounds"])
    return np.median(rounds)


def rows(name, graph, objective, methods, error, tolerance):
    config = {"steps": 10_000, "graph": graph, "objective": objective}
    trials = NOISY_TRIALS if "batch" in objective else TRIALS
    goal = {"methods": methods, "error": error, "tolerance": tolerance, "cost": "rounds", "trials": trials}
    comparison = distlangevin.compare(config | {"compare": goal})
    for method, row in zip(methods, comparison.methods, strict=True):
        tuning, found = comparison.tunings[row["method"]], row["rounds"] if row["reached"] == 1 else np.inf
        keys = (
            {"dynamics.kind": method} if isinstance(method, str) else {k: v for k, v in method.items() if k != "name"}
        )
        keys |= tuning.values | {"stop": {error: tolerance}}
        keys |= {"record.every": comparison.results[row["method"]][0].config["record"]["every"]}
        best, steps = found, row["step"] or config["steps"]
        for factor in FACTORS:
            most = int(min(1.5 * steps, config["steps"]))
            best = min(best, median_rounds(config, keys | {"dynamics.step": factor * row["step_size"]}, trials, most))
        ratio = 1.0 if found == best else found / best
        work = sum(run["steps"] for run in tuning.runs) / steps
        yield name, row["method"], row["step_size"], found, best, round(ratio, 3), len(tuning.runs), round(work, 1)


def main():
    with reusing():
        lines = [line for name in sys.argv[1:] or PROBLEMS for line in rows(name, *PROBLEMS[name])]
    header = "problem", "method", "step", "rounds", "on the grid", "ratio", "tuning runs", "tuning, in trials"
    print(table(header, lines))
    worst = max(line[header.index("ratio")] for line in lines)
    print(f"\nThe worst ratio is {worst}, and the limit is {LIMIT}.")
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
