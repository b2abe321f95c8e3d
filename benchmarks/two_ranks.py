"""One rank against two, and two ranks with a particle each against an mpi4py script and DISROPT.

python benchmarks/two_ranks.py        DISROPT is measured if it can be imported
"""

import json
import subprocess
import sys
from importlib.util import find_spec

from harness import ALL_CORES, SIGMA, STEP, WORKLOADS, best_seconds, quadratic, step_seconds, table, workload

DIM = 10


def script_step(world, hessian):
    """The update as one would write it by hand."""
    import numpy as np

    random, other, steps = np.random.default_rng(world.rank), np.empty(DIM), 50_000

    def run():
        x, offset = random.normal(size=DIM), random.normal(size=DIM)
        for _ in range(steps):
            world.Sendrecv(x, 1 - world.rank, recvbuf=other, source=1 - world.rank)
            x = x - STEP * (hessian @ x - offset + 0.5 * (x - other)) + SIGMA * STEP**0.5 * random.standard_normal(DIM)

    return best_seconds(run) / steps


def disropt_step(world, hessian):
    import numpy as np
    from disropt.agents import Agent
    from disropt.algorithms import SubgradientMethod
    from disropt.functions import QuadraticForm, Variable
    from disropt.problems import Problem

    agent = Agent(in_neighbors=[1 - world.rank], out_neighbors=[1 - world.rank], in_weights=[0.5, 0.5])
    agent.set_problem(Problem(QuadraticForm(Variable(DIM), hessian / 2, np.ones((DIM, 1)))))
    return best_seconds(lambda: SubgradientMethod(agent, np.ones((DIM, 1))).run(2000, STEP)) / 2000


def inside(names):
    """On every rank of a job: seconds per step."""
    import numpy as np
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    figures = {name: step_seconds(WORKLOADS[name][1] | {"steps": 300}) for name in names}
    if world.size == 2:
        root = np.random.default_rng(0).normal(size=(DIM, DIM))
        figures["distlangevin"] = step_seconds(workload({"kind": "path", "nodes": 2}, quadratic(DIM), 500_000))
        figures["mpi4py and NumPy"] = script_step(world, root.T @ root / DIM)
        if find_spec("disropt"):
            figures["DISROPT's gradient method"] = disropt_step(world, root.T @ root / DIM)
    if world.rank == 0:
        print(json.dumps(figures))


def measure():
    import os

    from distlangevin.comm.local import mpirun_command

    os.sched_setaffinity(0, ALL_CORES)
    names = ["landscape-large", "mesh", "radius"]
    lines = ([*mpirun_command(ranks), sys.executable, __file__, *names] for ranks in (1, 2))
    one, two = (json.loads(subprocess.check_output(line)) for line in lines)
    scaling = [
        [name, f"{one[name] * 1e3:.2f}", f"{two[name] * 1e3:.2f}", f"{one[name] / two[name]:.2f}x"] for name in one
    ]
    ours = two["distlangevin"]
    latency = [[name, f"{t * 1e6:.2f}", f"{t / ours:.1f}x"] for name, t in two.items() if name not in one]
    return "\n\n".join(
        [
            table(["workload", "ms a step, 1 rank", "2 ranks", "speed-up"], scaling),
            table(["two ranks, a particle each, d = 10", "microseconds a step", "against ours"], latency),
        ]
    )


if __name__ == "__main__":
    inside(sys.argv[1:]) if sys.argv[1:] else print(measure())
