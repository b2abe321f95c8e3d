"""What a step of each headline workload is made of: each part alone, on arrays of the workload's size.

python benchmarks/floors.py
"""

from harness import WORKLOADS, best_seconds, pin, step_seconds, table

# isort: split
import numpy as np

from distlangevin.config.document import read
from distlangevin.jit.bind import bind
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Tiles, program, tile_rows
from distlangevin.jit.views import aligned, rows, scratch
from distlangevin.noise import Stream, noise
from distlangevin.problem.problem import assemble


@kernel
def copy(source, target):
    for k in range(source.size):
        flat(target)[k] = flat(source)[k]


def measure():
    pin()
    lines = []
    for name, (particles, config) in WORKLOADS.items():
        if name == "radius":
            continue
        problem = assemble(read(config).validated())
        dim, repeats = problem.objective.dim, 1 + 20_000 // particles
        x, other, tile = aligned(particles, dim), aligned(particles, dim), min(particles, 2 * tile_rows(dim))
        x[:], out = problem.positions(), scratch(tile, dim)
        calls = noise(0, Stream.DYNAMICS, np.arange(particles), tile, out), problem.objective.gradient(rows(x), out)
        calls += (bind(copy, rows(x), rows(other)),)
        parts = [best_seconds(program([Tiles([call], 0, particles, tile)] * repeats), 7) / repeats for call in calls]
        whole = step_seconds(config)
        lines.append([name, *(f"{t / particles * 1e9:,.1f}" for t in (*parts, whole)), f"{whole / sum(parts):.2f}"])
    return table(["workload", "noise", "gradient", "copying x", "whole step", "step over those three"], lines)


if __name__ == "__main__":
    print(measure())
