"""Kuramoto's force on a complete graph in O(N).

It follows from sum_j sin(x_i - x_j) = sin x_i sum_j cos x_j - cos x_i sum_j sin x_j.
"""

import math
from collections.abc import Sequence

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.engine.block import Block
from distlangevin.engine.link.complete import row_sum
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.elementary import sin_cos
from distlangevin.jit.intrinsics import flat
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import Stage
from distlangevin.jit.views import View, aligned, whole
from distlangevin.tracing.nodes import Weights


class MeanFieldPhases:
    """It takes the place of a `CompleteLaplacian`."""

    def __init__(self, block: Block, weight: float, values: Sequence[View], order: Integers) -> None:
        (x,), self.weight = values, weight
        self.sines, self.cosines = (whole(aligned(block.held, x.dim)) for _ in range(2))
        self.sums = np.zeros((1, x.dim)), np.zeros((1, x.dim))
        self.prepare: list[Stage] = [
            bind(_on_circle, x, self.sines, self.cosines),
            *(row_sum(terms, order, out) for terms, out in zip((self.sines, self.cosines), self.sums, strict=True)),
        ]

    def apply(self, values: View, kind: Weights, out: View) -> Call:
        return bind(_couple, self.sines.rows, self.cosines.rows, *self.sums, self.weight, out)


@kernel
def _on_circle(phases: Floats, sines: Floats, cosines: Floats) -> None:
    for k in range(phases.size):
        flat(sines)[k], flat(cosines)[k] = sin_cos(flat(phases)[k] * (1 / math.tau))


@kernel
def _couple(sines: Floats, cosines: Floats, sine_sum: Floats, cosine_sum: Floats, weight: float, out: Floats) -> None:
    for a in range(out.shape[1]):
        for i in range(len(out)):
            out[i, a] = weight * (sines[i, a] * cosine_sum[0, a] - cosines[i, a] * sine_sum[0, a])
