"""A Laplacian times a value on a complete graph, in O(N d): it is w (N x - sum x)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.exchange import exchange
from distlangevin.comm.ledger import Purpose
from distlangevin.engine.block import Block
from distlangevin.engine.link.link import Round
from distlangevin.graphs.graph import Complete
from distlangevin.jit.bind import FIRST, Call, bind
from distlangevin.jit.intrinsics import as_row
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, load, store, width
from distlangevin.jit.program import Stage
from distlangevin.jit.views import View, whole
from distlangevin.tracing.nodes import Weights

RUN = 256  # rows are summed in runs of this length, which keeps rounding small in a long sum


class CompleteLaplacian:
    """`prepare` gets the sum of each of `values` over all particles, by adding the rows `order` of its `terms`."""

    def __init__(
        self, graph: Complete, values: Sequence[View], terms: Sequence[View], order: Integers, gain: float = 1.0
    ) -> None:
        self.graph, self.gain = graph, gain
        self.sums = {id(value): np.zeros((1, value.dim)) for value in values}
        self.prepare: list[Stage] = [
            row_sum(each, order, self.sums[id(value)]) for value, each in zip(values, terms, strict=True)
        ]

    def apply(self, values: View, kind: Weights, out: View) -> Call:
        nodes = self.graph.nodes
        weight = self.gain * {"graph": self.graph.weight, "unit": 1.0, "push": 1 / nodes}[kind]
        terms = self.sums[id(values)], float(nodes), weight
        if out.dim == values.dim:
            return bind(_couple, covering(values.dim), values.rows, *terms, out)
        return bind(_couple_segment, covering(values.dim), values, *terms, FIRST, out)


def aggregated_round(block: Block, graph: Complete, values: Sequence[View], purpose: Purpose) -> Round:
    """Each pair of ranks trades the sums over their own particles."""
    channel, layout = block.channel, block.layout
    sums = tuple(whole(block.array(1 + len(layout.peers), value.dim)) for value in values)
    own = [row_sum(value, np.arange(block.count), out.even) for value, out in zip(values, sums, strict=True)]
    start, finish = exchange(channel, layout.halo, sums, purpose, block.cleanup)
    laplacian = CompleteLaplacian(graph, values, sums, np.argsort([channel.rank, *layout.peers]))
    return Round(
        [*own, *start],
        [*finish, *laplacian.prepare],
        lambda message, weights, out: laplacian.apply(message.values, weights, out),
    )


def row_sum(x: View, order: Integers, out: Floats) -> Call:
    """out[0] = the sum of the rows x[order], added in that order."""
    return bind(_sum_rows, covering(x.dim), x, order.astype(np.uint32), out)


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


@kernel
def _couple_segment(zero: Any, x: Floats, sums: Floats, nodes: float, weight: float, first: int, out: Floats) -> None:
    i, offset = divmod(first, x.shape[1])
    for column in range(0, len(out), width(zero)):
        own, everyone = load(zero, x, i, offset + column), load(zero, sums, 0, offset + column)
        store(weight * (nodes * own - everyone), as_row(out), 0, column)
