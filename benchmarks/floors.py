"""What a step of each headline workload is made of: each part alone, on arrays of the workload's size.

python benchmarks/floors.py
"""

from harness import WORKLOADS, best_seconds, pin, quadratic, step_seconds, table, torus, workload

# isort: split
import numpy as np

from distlangevin.config.document import read
from distlangevin.jit.bind import bind
from distlangevin.jit.program import Tiles, program, tile_rows
from distlangevin.jit.views import aligned, copy_rows, rows, scratch
from distlangevin.noise import Stream, noise
from distlangevin.problem.problem import assemble


def long_rows():
    """Workloads where the matrix products are most of a plain script's step too, each with those products in BLAS."""
    random = np.random.default_rng(0)
    x, hessian = random.normal(size=(256, 1000)), random.normal(size=(1000, 1000))
    yield "quadratic, d = 1000", 256, workload(torus(16), quadratic(1000), 200), lambda: x @ hessian
    shards, signs = random.normal(size=(16, 100, 1000)) / 32, random.choice([-1.0, 1.0], 1600)
    config = workload(torus(4), {"kind": "logistic", "data": (shards.reshape(-1, 1000), signs)}, 2000)
    yield "dense logistic, d = 1000", 16, config, lambda: [(shard @ x[0]) @ shard for shard in shards]


def measure():
    pin()
    lines = []
    headlines = [(name, *pair, None) for name, pair in WORKLOADS.items() if name != "radius"]
    for name, particles, config, products in [*headlines, *long_rows()]:
        problem = assemble(read(config).validated())
        dim, repeats = problem.objective.dim, 1 if products else 1 + 20_000 // particles
        x, other, tile = aligned(particles, dim), aligned(particles, dim), min(particles, 2 * tile_rows(dim))
        x[:], out = problem.positions(), scratch(tile, dim)
        calls = noise(0, Stream.DYNAMICS, np.arange(particles), tile, out), problem.objective.gradient(rows(x), out)
        calls += (bind(copy_rows, rows(x), rows(other)),)
        parts = [best_seconds(program([Tiles([call], 0, particles, tile)] * repeats), 7) / repeats for call in calls]
        if products:
            parts[1] = best_seconds(products, 20)
        whole = step_seconds(config)
        lines.append([name, *(f"{t / particles * 1e9:,.1f}" for t in (*parts, whole)), f"{whole / sum(parts):.2f}"])
    return table(["workload", "noise", "gradient", "copying x", "whole step", "step over those three"], lines)


if __name__ == "__main__":
    print(measure())
