"""Workloads away from the headlines, each beside the fastest plain version of it, on one core.

python benchmarks/features.py [GROUP ...]
"""

import sys
import tempfile
from pathlib import Path

from harness import (
    REFERENCE,
    SIGMA,
    STEP,
    WORKLOADS,
    baselines,
    best_seconds,
    pin,
    quadratic,
    step_seconds,
    table,
    torus,
    workload,
)

# isort: split
import numba
import numpy as np
from scipy import sparse, special

import distlangevin
from distlangevin.files.graphs import read_graph

random = np.random.default_rng(0)
KICK = SIGMA * STEP**0.5


def fastest(work, ways):
    return min(best_seconds(way, 2) for way in ways.values()) / work * 1e9


def ours(particles, config, **keywords):
    return step_seconds(config, 2, **keywords) / particles * 1e9


def numpy_script(x, gradient, couple, steps):
    """Nanoseconds per particle-step of the plain script. `couple` gets the positions and the step."""

    def run():
        y = x.copy()
        for step in range(steps):
            y -= STEP * (gradient(y) + couple(y, step))
            y += KICK * random.standard_normal(y.shape)

    return fastest(len(x) * steps, {"numpy": run})


def plain(adjacency, dim, steps):
    """The faster of NumPy and plain Numba for a quadratic on any graph."""
    b, x = baselines(), random.normal(size=(adjacency.shape[0], dim))
    data = np.eye(dim) + 0.01, np.ones(dim)
    csr, laplacian = (
        (adjacency.indptr, adjacency.indices, adjacency.data),
        sparse.diags_array(adjacency.sum(1)) - adjacency,
    )
    loop = fastest(
        len(x) * steps, {"numba": lambda: b.numba_steps(x.copy(), b.quadratic_loop, data, *csr, steps, random)}
    )
    return min(loop, numpy_script(x, lambda y: y @ data[0] - data[1], lambda y, _: laplacian @ y, steps))


def dimensions():
    for dim, side in ((1, 100), (3, 100), (7, 100), (16, 10), (50, 50), (1000, 16)):
        steps = max(10, 10**7 // (side * side * dim * (1 + dim // 100)))
        theirs = fastest(*baselines().quadratic(side * side, dim, baselines().torus(side), steps // 3))
        yield (
            f"quadratic, d = {dim}, N = {side * side:,}",
            theirs,
            ours(side * side, workload(torus(side), quadratic(dim), 3 * steps)),
        )


def landscapes():
    gradients = {
        "double_well": lambda x: 4 * x * (x * x - 1),
        "rastrigin": lambda x: 2 * x + 20 * np.pi * np.sin(2 * np.pi * x),
        "rosenbrock": lambda x: (
            np.pad(-400 * x[:, :-1] * (v := x[:, 1:] - x[:, :-1] ** 2) - 2 * (1 - x[:, :-1]), ((0, 0), (0, 1)))
            + np.pad(200 * v, ((0, 0), (1, 0)))
        ),
        "ackley": lambda x: (
            (
                4 * np.exp(-0.2 * (r := np.sqrt((x * x).mean(1, keepdims=True)))) * x / r
                + 2 * np.pi * np.exp(np.cos(2 * np.pi * x).mean(1, keepdims=True)) * np.sin(2 * np.pi * x)
            )
            / 7
        ),
    }
    b, adjacency, x = baselines(), baselines().torus(100), random.normal(size=(10**4, 7))
    laplacian, csr = sparse.eye(10**4) - adjacency, (adjacency.indptr, adjacency.indices, adjacency.data)
    for kind, gradient in gradients.items():
        theirs = numpy_script(x, lambda y, gradient=gradient: 1e-3 * gradient(y), lambda y, _: laplacian @ y, 50)
        if kind in ("double_well", "rastrigin"):
            loop = scaled(numba.njit(gradient, fastmath=True))
            theirs = min(
                theirs,
                fastest(
                    50 * len(x), {"numba": lambda loop=loop: b.numba_steps(x.copy(), loop, 1e-3, *csr, 50, random)}
                ),
            )
        yield f"{kind}, d = 7", theirs, ours(10**4, workload(torus(100), {"kind": kind, "dim": 7, "scale": 1e-3}, 500))


def scaled(gradient):
    return numba.njit(lambda x, scale: scale * gradient(x), fastmath=True)


def graphs():
    hubs = read_graph(REFERENCE / "data/graphs/facebook_combined.txt").adjacency
    order = random.permutation(700 * 700)
    shuffled = sparse.csr_array(baselines().torus(700))[order][:, order].sorted_indices()
    for name, adjacency, steps in (
        ("hub-heavy (facebook)", hubs, 200),
        ("700 x 700 torus, numbered at random", shuffled, 10),
    ):
        weighted = adjacency / adjacency.sum(1).max()
        config = workload({"kind": "object", "graph": adjacency.astype(bool)}, quadratic(7), 10 * steps)
        yield f"{name}, d = 7", plain(weighted, 7, steps), ours(adjacency.shape[0], config)


def tables():
    for kind, particles, rows, dim in (
        ("logistic", 64, 1000, 50),
        ("least_squares", 64, 1000, 50),
        ("logistic", 10**4, 5, 7),
        ("logistic", 16, 100, 1000),
    ):
        features, signs = (
            random.normal(size=(particles, rows, dim)) / dim**0.5,
            random.choice([-1.0, 1.0], (particles, rows)),
        )

        def gradient(y, features=features, signs=signs, kind=kind):
            margins = (features @ y[:, :, None])[..., 0]
            slopes = margins - signs if kind == "least_squares" else -signs * special.expit(-signs * margins)
            return (slopes[:, None] @ features)[:, 0] / signs.shape[1]

        side, steps = int(particles**0.5), 40_000 if kind == "least_squares" else 2000
        laplacian = sparse.eye(particles) - baselines().torus(side)
        theirs = numpy_script(np.zeros((particles, dim)), gradient, lambda y, _, laplacian=laplacian: laplacian @ y, 50)
        config = workload(torus(side), {"kind": kind, "data": (features.reshape(-1, dim), signs.ravel())}, steps)
        yield f"dense {kind}, {particles:,} shards of {rows:,} x {dim:,}", theirs, ours(particles, config)


def changing():
    side, dim = 64, 16
    n, x, hessian = side * side, random.normal(size=(side * side, dim)), np.eye(dim) + 0.01
    adjacency, public = sparse.csr_array(baselines().torus(side)), np.zeros((n, dim))
    laplacian, (i, j) = sparse.eye_array(n) - adjacency, sparse.triu(adjacency).nonzero()
    incidence = (sparse.eye_array(n).tocsr()[i] - sparse.eye_array(n).tocsr()[j]).tocsr()
    matchings = [incidence[k::4].T @ incidence[k::4] / 2 for k in range(4)]

    def choco(compress):
        return lambda y, _: 0.1 * (laplacian @ np.add(public, compress(y - public), out=public))

    def top_two(change):
        return change * (np.abs(change) >= np.partition(np.abs(change), -2, axis=1)[:, -2:-1])

    def levels(change):
        spacing = np.abs(change).max(1, keepdims=True) / 7
        return spacing * np.rint(change / spacing)

    cases = {
        "every 4": ({"every": 4}, None, lambda y, k: laplacian @ y if k % 4 == 0 else 0),
        "drop": (
            {"drop": 0.1},
            None,
            lambda y, _: incidence.T @ (incidence @ y * (random.random((len(i), 1)) > 0.1) / 4),
        ),
        "float32": ({"compression": "float32"}, None, choco(lambda change: change.astype(np.float32))),
        "top_k": ({"compression": "top_k"}, None, choco(top_two)),
        "random_k": (
            {"compression": "random_k"},
            None,
            choco(lambda change: change * (random.random(change.shape) < 1 / 8)),
        ),
        "quantize": ({"compression": "quantize"}, None, choco(levels)),
        "threshold": (
            {"threshold": 0.005},
            None,
            choco(lambda c: c * (np.einsum("nd,nd->n", c, c) > 0.005**2)[:, None]),
        ),
        "one-peer exponential": (
            {},
            {"kind": "one_peer_exponential", "nodes": n},
            lambda y, k: (y - np.roll(y, -(2 ** (k % 12)), 0)) / 2,
        ),
        "random matchings": (
            {},
            {"kind": "matchings", "base": {"kind": "torus", "shape": [side, side]}},
            lambda y, _: matchings[random.integers(4)] @ y,
        ),
    }
    for name, (saver, graph, couple) in cases.items():
        config = workload(graph or torus(side), quadratic(dim), 1000, communication=saver)
        yield f"{name}, d = 16", numpy_script(x, lambda y: y @ hessian - 1, couple, 100), ours(n, config)


HESSIAN = np.eye(16) + 0.01


def value(x, ids):
    return ((0.5 * (x @ HESSIAN) - 1.0) * x).sum(axis=1)


def gradient(x, ids):
    return x @ HESSIAN - 1.0


class Euler(distlangevin.Rule):
    def advance(self, state, op):
        drift = op.gradient(state.x) + op.laplacian(state.x)
        return state.replace(x=state.x - op.step_size * drift + op.sigma * np.sqrt(op.step_size) * op.normal())


def own_code():
    particles, mesh = WORKLOADS["mesh"]
    work, ways = baselines().WORKLOADS["mesh"]()
    config = mesh | {"objective": {"dim": 16}}
    yield (
        "mesh, your NumPy gradient, against the NumPy script",
        fastest(work, {"numpy": ways["numpy"]}),
        ours(particles, config, value=value, gradient=gradient),
    )
    own_rule = mesh | {"dynamics": Euler(**mesh["dynamics"])}
    yield "mesh, your rule, against the built-in one", ours(particles, mesh), ours(particles, own_rule)
    compiled = {"value": numba.njit(value), "gradient": numba.njit(gradient)}
    yield (
        "mesh, your Numba gradient, against the built-in one",
        ours(particles, mesh),
        ours(particles, config, **compiled),
    )


def recording():
    for name in ("paper", "mesh", "landscape-large"):
        particles, config = WORKLOADS[name]
        yield (
            f"{name}, statistics at every step, against every 100",
            ours(particles, config),
            ours(particles, config | {"record": {"every": 1}}),
        )
    particles, config = WORKLOADS["mesh"]
    with tempfile.TemporaryDirectory() as folder:
        keeping = {"output": Path(folder), "overwrite": True}
        usual = ours(particles, config, **keeping)
        yield (
            "mesh, a frame every 10 steps, against none",
            usual,
            ours(particles, config | {"record": {"every": 100, "states_every": 10}}, **keeping),
        )
        yield (
            "mesh, a checkpoint every 50 steps, against none",
            usual,
            ours(particles, config | {"checkpoint": {"every_steps": 50}}, **keeping),
        )


GROUPS = {group.__name__: group for group in (dimensions, landscapes, graphs, tables, changing, own_code, recording)}


def measure(names=()):
    pin()
    rows = [row for name in names or GROUPS for row in GROUPS[name]()]
    cells = [[name, f"{theirs:,.1f}", f"{mine:,.1f}", f"{theirs / mine:.2f}x"] for name, theirs, mine in rows]
    return table(["workload", "yardstick, ns", "distlangevin, ns", "speed-up"], cells)


if __name__ == "__main__":
    print(measure(sys.argv[1:]))
