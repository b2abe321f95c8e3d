"""L x on a complete graph, in O(N d): it is w N (x - mean x)."""

from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.jit.bind import Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, load, store, width
from distlangevin.jit.views import View

RUN = 256  # sums go by runs of rows, which keeps rounding small in a long sum


def row_sum(x: View, order: Integers, out: Floats) -> Call:
    """out[0] = the sum of the rows x[order], added in that order."""
    return bind(_sum_rows, covering(x.dim), x, order.astype(np.uint32), out)


def complete_coupling(x: View, sums: Floats, nodes: int, weight: float, out: View) -> Call:
    return bind(_couple, covering(x.dim), x.rows, sums, float(nodes), weight, out)


@kernel
def _sum_rows(zero: Any, x: Floats, order: Integers, out: Floats) -> None:
    for column in range(0, x.shape[1], width(zero)):
        result = zero
        for start in range(0, len(order), RUN):
            partial = zero
            for row in order[start : start + RUN]:
                partial = partial + load(zero, x, row, column)
            result = result + partial
        store(result, out, 0, column)


@kernel
def _couple(zero: Any, x: Floats, sums: Floats, nodes: float, weight: float, out: Floats) -> None:
    for column in range(0, x.shape[1], width(zero)):
        everyone = load(zero, sums, 0, column)
        for i in range(len(x)):
            store(weight * (nodes * load(zero, x, i, column) - everyone), out, i, column)
