"""The Bregman divergence f_i(p + e) - f_i(p) - gradient f_i(p) . e of any objective, from its values and gradients.

Far from p it is that difference. Near p the difference loses its digits, so it is the integral of the change in
the gradient along e, by Gauss's rule on three points, whose relative error is of the order of |e|^5.
"""

from typing import NamedTuple

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.jit.bind import Addresses
from distlangevin.jit.kernel import kernel
from distlangevin.jit.program import invoke

NODES = (0.5 - 0.15**0.5, 0.5, 0.5 + 0.15**0.5)
WEIGHTS = (5 / 18, 8 / 18, 5 / 18)
CANCELLED = 1e-4  # a difference below this share of its terms is worth replacing
ROUNDING = 64 * float(np.finfo(float).eps)


class Anchor(NamedTuple):
    """The point p, and each particle's value and gradient there."""

    point: Floats
    values: Floats
    gradients: Floats


@kernel
def _place(anchor: Anchor, share: float, offsets: Floats, x: Floats) -> None:
    for i in range(len(offsets)):
        for a in range(offsets.shape[1]):
            x[i, a] = anchor.point[a] + share * offsets[i, a]


@kernel
def divergences(
    value: Addresses,
    gradient: Addresses,
    anchor: Anchor,
    buffers: tuple[Floats, Floats, Floats, Floats],
    step: int,
    first: int,
    last: int,
    offsets: Floats,
    out: Floats,
) -> int:
    """The calls `value` and `gradient` read and fill the first three arrays of `buffers`."""
    x, values, gradients, integrals = buffers
    _place(anchor, 1.0, offsets, x)
    status, cancelled = invoke(value, step, first, last), False
    for i in range(len(out)):
        out[i] = values[i] - anchor.values[first + i]
        for a in range(offsets.shape[1]):
            out[i] -= anchor.gradients[first + i, a] * offsets[i, a]
        cancelled |= abs(out[i]) < CANCELLED * abs(anchor.values[first + i])
        integrals[i] = 0.0
    if status != 0 or not cancelled:
        return status
    for node in range(len(NODES)):
        _place(anchor, NODES[node], offsets, x)
        status = invoke(gradient, step, first, last)
        if status != 0:
            return status
        for i in range(len(out)):
            for a in range(offsets.shape[1]):
                change = gradients[i, a] - anchor.gradients[first + i, a]
                integrals[i] += WEIGHTS[node] * change * offsets[i, a]
    for i in range(len(out)):
        # The difference is also small at a distant point of the same height, where the integral is wrong.
        if abs(integrals[i] - out[i]) <= ROUNDING * abs(anchor.values[first + i]):
            out[i] = integrals[i]
    return 0
