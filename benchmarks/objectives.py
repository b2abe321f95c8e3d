"""What the error columns, a penalty and an estimator add to a step, and how long the optimum takes to solve for.

python benchmarks/objectives.py [SHARE_OF_THE_STEPS]
"""

import sys

from harness import A9A, WORKLOADS, best_seconds, pin, step_seconds, table

NO_ERRORS = {"record.suboptimality": False, "record.distance": False}
NIDS = {"dynamics": {"kind": "nids", "step": 0.01}, "graph.strength": 0.8}
BATCHES = NIDS | {"objective.batch": 8, "record.every": 1000}
# A workload, a multiple of its steps, the changes to both sides, and those to one side alone.
PAIRS = {
    "paper, with errors against without": ("paper", 1, {}, NO_ERRORS, {}),
    "paper, likewise, recording every 10": ("paper", 1, {"record.every": 10}, NO_ERRORS, {}),
    "landscape-small, likewise": ("landscape-small", 1, {"record.every": 10}, NO_ERRORS, {}),
    "logistic, likewise": ("logistic", 1, {"record.every": 10}, NO_ERRORS, {}),
    "NIDS with l1 against without": ("paper", 1, NIDS, {}, {"objective.l1": 0.1}),
    "NIDS on the simplex against off it": ("paper", 1, NIDS, {}, {"objective.constraint": "simplex"}),
    "SAGA against plain batches of 8": ("logistic", 20, BATCHES, {}, {"objective.estimator": "saga"}),
    "SVRG against plain batches of 8": ("logistic", 20, BATCHES, {}, {"objective.estimator": "svrg"}),
}


def solves():
    from distlangevin.config.document import read
    from distlangevin.objectives.solver import expected_work
    from distlangevin.problem.optimum import find_optimum
    from distlangevin.problem.problem import assemble

    for keys in ({}, {"l2": 0}, {"l2": 0, "l1": 0.001}, {"constraint": "simplex"}):
        problem = assemble(read({"graph": {"kind": "ring", "nodes": 4}, "objective": A9A | keys}).validated())
        seconds = best_seconds(lambda problem=problem: find_optimum(problem), 1)
        estimate = expected_work(problem.objective.pooled(4), problem.objective.regulariser) / 1e9
        yield [keys or "l2 = 0.01", f"{seconds:.2f}", f"{estimate:.2f}"]


def measure(share=1.0):
    pin()
    rows = []
    for name, (workload, multiple, both, without, added) in PAIRS.items():
        _, config = WORKLOADS[workload]
        config = config | {"steps": int(share * multiple * config["steps"])}
        before, after = (step_seconds(config, 2, set=both | changes) * 1e6 for changes in (without, added))
        rows.append([name, f"{before:.2f}", f"{after:.2f}", f"{after / before:.2f}"])
    steps = table(["step", "without, us", "with, us", "ratio"], rows)
    return f"{steps}\n\n{table(['optimum of a9a', 'seconds', 'estimated'], solves())}"


if __name__ == "__main__":
    print(measure(*map(float, sys.argv[1:])))
