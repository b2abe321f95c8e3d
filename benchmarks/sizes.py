"""Whole runs of each feature with default recording, at a small size, a usual one and ten times that.

python benchmarks/sizes.py [FEATURE ...]

The graphs are random, of degree 4, and each particle has 40 rows of 18 features. Graph and data are read from files.
"""

import sys
import tempfile
import time
from itertools import count, islice
from pathlib import Path

from commands import command
from harness import table

# isort: split
import networkx as nx
import numpy as np
import scripts
import tomli_w
from scipy.special import softmax as softmax_of
from scripts import L2, H

import distlangevin

SIZES, STEPS, DIM, HELD, CLASSES = (12, 120, 1200), 2000, 18, 40, 5
DELAY, DROP, LATENCY, COMPUTE, JITTER = 3, 0.1, 0.01, 0.002, 0.3
SCRIPT_STEPS = 100


def dgd(p, x):
    while True:
        yield (x := p.W @ x - H * p.gradient(x))


def signs(p, x):
    public = np.zeros_like(x)
    while True:
        change = x - public
        public += np.sign(change) * np.abs(change).mean(axis=1, keepdims=True)
        yield (x := x - 0.3 * (public - p.W @ public) - H * p.gradient(x))


def lossy(p, x):
    incidence = nx.incidence_matrix(nx.from_scipy_sparse_array(p.links), oriented=True).tocsr()
    differences = incidence.T.tocsr()
    while True:
        live = p.random.random((incidence.shape[1], 1)) > DROP
        yield (x := x - incidence @ (differences @ x * live) / 5 - H * p.gradient(x))


def delayed(p, x):
    past = [x] * (DELAY + 1)
    for k in count():
        past[k % len(past)] = x
        old = past[(k + 1) % len(past)]
        yield (x := x - 0.2 * (old - p.W @ old) - H * p.gradient(x))


def clocked(p, x):
    neighbours, times = p.links.indices.reshape(-1, 4), np.zeros(len(x))
    for state in dgd(p, x):
        compute = COMPUTE * p.random.lognormal(0, JITTER, len(x))
        times = np.maximum(times + compute, times[neighbours].max(axis=1) + LATENCY)
        yield state


def asynchronous(p, x):
    """Particles wake in a random order. This keeps no messages in flight, so it does less than the engine."""
    x, neighbours = x.copy(), p.links.indices.reshape(-1, 4)
    while True:
        for i in p.random.permutation(len(x)):
            slopes = -p.targets[i] / (1 + np.exp(p.targets[i] * (p.rows[i] @ x[i])))
            x[i] = (x[i] + x[neighbours[i]].sum(axis=0)) / 5 - H * (slopes @ p.rows[i] / HELD + L2 * x[i])
        yield x


def softmax(p, x):
    x, labels = np.zeros((len(x), DIM, CLASSES)), np.eye(CLASSES)[classes(p)]
    while True:
        gradient = p.rows.mT @ (softmax_of(p.rows @ x, axis=2) - labels) / HELD + L2 * x
        yield (x := (p.W @ x.reshape(len(x), -1)).reshape(x.shape) - H * gradient)


def langevin(p, x):
    """Plain overdamped steps, which are cheaper than those of the engine's sampler."""
    for state in dgd(p, x):
        state += 0.01 * p.random.standard_normal(state.shape)
        yield state


def kuramoto(p, x):
    while True:
        sine, cosine = np.sin(x), np.cos(x)
        yield (x := x + H * (cosine * (p.W @ sine) - sine * (p.W @ cosine)) + 0.01 * p.random.standard_normal(x.shape))


def classes(p):
    return p.rows[..., :CLASSES].argmax(axis=2)


DGD = {"dynamics.kind": "dgd"}
NETWORK = {"network": {"latency": LATENCY, "compute": COMPUTE, "jitter": JITTER}}
PHASES = {"objective": {"kind": "zero", "dim": DIM}, "interaction.kind": "kuramoto", "dynamics.sigma": 0.1}
FEATURES = {
    method.__name__: (method, {"dynamics.kind": method.__name__} | keys) for method, keys in scripts.METHODS.items()
} | {
    "sign": (signs, DGD | {"communication.compression": "sign"}),
    "drop": (lossy, {"dynamics.kind": "nids", "communication.drop": DROP}),
    "delay": (delayed, DGD | {"communication.delay": DELAY}),
    "clock": (clocked, DGD | NETWORK),
    "asynchronous": (asynchronous, {"dynamics.kind": "dsgd"} | NETWORK | {"network.asynchronous": True}),
    "own files": (dgd, DGD | {"objective.data": "{id}.npz"}),
    "softmax": (softmax, DGD | {"objective.kind": "softmax", "objective.data": "classes.npz"}),
    "posterior": (langevin, {"objective": {"kind": "logistic", "data": "rows.npz"}, "posterior.prior_scale": 1.0}),
    "gap": (langevin, {"dynamics.kind": "overdamped", "dynamics.sigma": 0.1, "record.gap": True}),
    "kuramoto": (kuramoto, PHASES),
}


def write_inputs(folder, nodes):
    graph = nx.random_regular_graph(4, nodes, seed=5)
    problem = scripts.Problem(graph, "logistic", DIM, HELD)
    nx.write_edgelist(graph, folder / "graph.txt", data=False)
    np.savez(folder / "rows.npz", X=problem.data[0], y=problem.data[1])
    np.savez(folder / "classes.npz", X=problem.data[0], y=classes(problem).ravel())
    for particle in range(nodes):
        np.savez(folder / f"{particle}.npz", X=problem.rows[particle], y=problem.targets[particle])
    return problem


def write_config(folder, keys):
    config = {
        "steps": STEPS,
        "graph": {"kind": "file", "path": "graph.txt", "weights": "metropolis"},
        "objective": {"kind": "logistic", "data": "rows.npz", "l2": L2},
    }
    for key, value in keys.items():
        section, _, name = key.partition(".")
        config[section] = config.get(section, {}) | {name: value} if name else value
    (folder / "c.toml").write_text(tomli_w.dumps(config))
    return folder / "c.toml"


def seconds_and_result(action):
    began = time.perf_counter()
    result = action()
    return time.perf_counter() - began, result


def figures(script, problem, path):
    """Seconds for the command and for the call, peak MB, and the speed-up of the steps with their statistics."""
    distlangevin.run(path, set={"steps": 20})  # This compiles what the command will load.
    wall, memory = command(path.parent, "run", path, "-o", "out", "--overwrite")
    call, result = seconds_and_result(lambda: distlangevin.run(path))
    stepping = sum(result.summary["seconds"][part] for part in ("compute", "statistics")) / STEPS
    steps = SCRIPT_STEPS // 20 if script is asynchronous else SCRIPT_STEPS
    plain, _ = seconds_and_result(lambda: next(islice(script(problem, problem.start.copy()), steps - 1, None)))
    return f"{wall:.1f}", f"{call:.2f}", f"{memory:.0f}", f"{plain / steps / stepping:.1f}"


def measure(names=()):
    found = {name: [] for name in names or FEATURES}
    for nodes in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            problem = write_inputs(Path(folder), nodes)
            for name, sizes in found.items():
                script, keys = FEATURES[name]
                sizes.append(figures(script, problem, write_config(Path(folder), keys)))
    rows = [[name, *map(" / ".join, zip(*sizes, strict=True))] for name, sizes in found.items()]
    return table(["feature", "command, s", "call, s", "peak MB", "steps against NumPy"], rows)


if __name__ == "__main__":
    print(measure(sys.argv[1:]))
