"""sum_j A_ij phi(x_i - x_j) for a pair force phi, over stored arcs.

The differences along many arcs are gathered first, so that the force is computed in one vectorised loop.
"""

from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers, signed
from distlangevin.engine.block import Block
from distlangevin.engine.layout import Rows, Stored
from distlangevin.engine.passes import function_calls
from distlangevin.jit.bind import FIRST, Call, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, fma, load, store, width
from distlangevin.jit.program import address_table, invoke_each, tile_rows
from distlangevin.jit.views import View, scratch
from distlangevin.tracing.formulas import of_rows
from distlangevin.tracing.nodes import Kind, ancestors


class Pairs(NamedTuple):
    """Room for some arcs, and the addresses of the calls that turn their differences into forces."""

    calls: Integers
    differences: Floats
    forces: Floats


def pairs_for(block: Block, most_arcs: int) -> Pairs:
    """`most_arcs` is the most that one particle can have."""
    assert block.job.force is not None
    dim = block.job.dim
    difference, force = of_rows(block.job.force.function, dim)
    compiled = not any(node.kind is Kind.NUMPY for node in ancestors([force]))
    capacity = max(most_arcs, tile_rows(dim, compiled))
    differences, forces = (scratch(capacity, dim, dtype=block.dtype) for _ in range(2))
    calls = function_calls(block, difference, force, differences, forces)
    block.cleanup.callback(calls.clear)  # this keeps the calls alive for as long as their addresses are used
    return Pairs(address_table(calls), differences.even, forces.even)


def pair_coupling(block: Block, rows: Rows, x: View, out: View) -> Call:
    graph = block.layout.graph
    assert isinstance(graph, Stored)  # its rows have every arc, whichever of them are live in `rows`
    pairs = pairs_for(block, int(np.diff(graph.rows.starts).max(initial=0)))
    return bind(_couple, covering(x.dim), pairs, *rows, x, FIRST, out)


@kernel
def gather_differences(
    zero: Any, pairs: Pairs, place: int, x: Floats, i: int, begin: int, end: int, columns: Integers
) -> None:
    """Put particle i's differences along the arcs from `begin` to `end` in the rows from `place` on."""
    for column in range(0, x.shape[1], width(zero)):
        own = load(zero, x, i, column)
        for k in range(end - begin):
            store(own - load(zero, x, columns[np.uint64(begin + k)], column), pairs.differences, place + k, column)


@kernel
def compute_forces(pairs: Pairs, count: int) -> int:
    return invoke_each(pairs.calls, 0, 0, count)


@kernel
def sum_forces(zero: Any, pairs: Pairs, place: int, column: int, begin: int, end: int, weights: Floats | None) -> Any:
    result = zero
    for k in range(end - begin):
        force = load(zero, pairs.forces, place + k, column)
        result = result + force if weights is None else fma(weights[np.uint64(begin + k)], force, result)
    return result


@kernel
def _couple(
    zero: Any,
    pairs: Pairs,
    starts: Integers,
    columns: Integers,
    weights: Floats | None,
    scale: float,
    x: Floats,
    first: int,
    out: Floats,
) -> int:
    ends, low = starts[first:], 0
    while low < len(out):
        base, high = signed(ends[low]), low
        while high < len(out) and ends[high + 1] - base <= len(pairs.forces):  # as many whole rows as there is room for
            begin, end = signed(ends[high]), signed(ends[high + 1])
            gather_differences(zero, pairs, begin - base, x, first + high, begin, end, columns)
            high += 1
        status = compute_forces(pairs, ends[high] - base) if ends[high] > base else 0
        if status != 0:
            return status
        for column in range(0, x.shape[1], width(zero)):
            for i in range(low, high):
                begin, end = signed(ends[i]), signed(ends[i + 1])
                store(scale * sum_forces(zero, pairs, begin - base, column, begin, end, weights), out, i, column)
        low = high
    return 0
