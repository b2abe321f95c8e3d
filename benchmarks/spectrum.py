"""Time the building, spectrum and partition of graphs. Arguments choose cases; with none, all run."""

import sys
from dataclasses import replace
from time import perf_counter

from threadpoolctl import threadpool_limits

from distlangevin.graphs.kinds import GRAPHS
from distlangevin.graphs.partition import Metis
from distlangevin.graphs.spectrum import spectrum

CASES = {
    "barbell": ("barbell", {"clique": 48, "bridge": 2}),
    "torus": ("torus", {"shape": [1000, 1000]}),
    "mesh-small": ("grid", {"shape": [300, 300]}),
    "mesh": ("grid", {"shape": [1000, 1000], "weights": "unit"}),
    "mesh-3d": ("grid", {"shape": [100, 100, 100], "weights": "unit"}),
    "expander": ("random_regular", {"nodes": 100_000, "degree": 6}),
    "erdos-renyi": ("erdos_renyi", {"nodes": 100_000}),
}


def timed(function, *arguments, **keywords):
    start = perf_counter()
    result = function(*arguments, **keywords)
    return result, perf_counter() - start


def measure(name):
    kind, keys = CASES[name]
    (graph, _), seconds = timed(GRAPHS[kind].model_validate(keys).build, 0)
    print(f"{name}: {graph.nodes:,} nodes\n  build     {seconds:8.3f} s")
    print(f"  partition {timed(Metis().owners, graph, 4)[1]:8.3f} s")
    if name.startswith("mesh"):
        graph = replace(graph, lattice=None)  # as if read from a file, with no closed form
    for label, patient in ("quick", False), ("patient", True):
        found, seconds = timed(spectrum, graph, patient=patient)
        print(f"  {label:9} {seconds:8.3f} s  lambda2 {found.lambda2}  lambda_max {found.lambda_max}")


if __name__ == "__main__":
    spectrum(GRAPHS["grid"](shape=[20, 20]).build(0)[0])  # so that no case pays for importing the solvers
    with threadpool_limits(1):
        for case in sys.argv[1:] or CASES:
            measure(case)
