"""A Laplacian times a value, over stored arcs."""

from typing import Any

import numpy as np

from distlangevin.arrays import Flags, Floats, Integers
from distlangevin.engine.block import Block
from distlangevin.engine.layout import Rows, Stored
from distlangevin.engine.link.arcs import Arcs
from distlangevin.engine.link.pair import pair_coupling
from distlangevin.engine.link.stencil import stencil_coupling, suits_stencil
from distlangevin.jit.bind import FIRST, Call, bind
from distlangevin.jit.intrinsics import as_row
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import Zero, covering, fma, load, prefetch, store, width
from distlangevin.jit.program import Stage
from distlangevin.jit.views import View
from distlangevin.tracing.nodes import Weights

SEGMENT_VECTOR_BYTES = 256


class StoredLaplacian:
    """For arcs that are all live. `gain` multiplies it."""

    def __init__(self, block: Block, arcs: Arcs, gain: float) -> None:
        self.block, self.arcs, self.gain = block, arcs, gain
        self.prepare: list[Stage] = []

    def apply(self, values: View, kind: Weights, out: View) -> Call:
        rows, diagonal = rows_for(self.arcs.graph, kind), None
        if kind == "push":
            diagonal = np.zeros(len(rows.starts) - 1)
            surplus(self.arcs, np.ones(self.arcs.count, bool), diagonal)()
        rows = rows._replace(scale=rows.scale * self.gain)
        if diagonal is None and suits_stencil(rows, values):
            return stencil_coupling(self.block, rows, values, out)
        return stored_coupling(self.block, rows, diagonal, values, out)


def rows_for(graph: Stored, kind: Weights) -> Rows:
    if kind == "graph":
        return graph.rows
    return graph.rows._replace(weights=graph.shares if kind == "push" else None, scale=1.0)


def surplus(arcs: Arcs, live: Flags, out: Floats) -> Call:
    """The shares that each particle pushes, less those that it gets. I - C is their Laplacian plus this diagonal."""
    return bind(_surplus, arcs.graph.rows.starts, arcs.speaker_rows, arcs.weights("push"), live, out)


def stored_coupling(block: Block, rows: Rows, diagonal: Floats | None, x: View, out: View) -> Call:
    if block.job.force is not None:
        return pair_coupling(block, rows, x, out)
    if out.dim == x.dim:
        return bind(_couple, covering(x.dim), *rows, diagonal, x, FIRST, out)
    # Wide vectors in the states' own precision spread the cost of walking the arcs over many coordinates.
    size = x.even.itemsize
    body, tail = (Zero(SEGMENT_VECTOR_BYTES // size, ragged, single=size == 4) for ragged in (False, True))
    return bind(_couple_segment, body, tail, *rows, diagonal, x, x.following, FIRST, out)


@kernel
def _surplus(starts: Integers, speakers: Integers, shares: Floats, live: Flags, out: Floats) -> None:
    out[:] = 0.0
    # A speaker's live arcs all have one share, so the order of this sum, which depends on the ranks, does not matter.
    for arc in range(len(live)):
        if live[arc] and speakers[arc] < len(out):
            out[speakers[arc]] += shares[arc]
    for i in range(len(out)):
        for arc in range(starts[i], starts[i + 1]):
            out[i] -= shares[arc] * live[arc]


@kernel
def pull(
    zero: Any, x: Floats, i: int, column: int, begin: int, end: int, columns: Integers, weights: Floats | None
) -> Any:
    """sum_j w_j (x_i - x_j) over some entries. As differences, it is exactly 0 at consensus."""
    own, result = load(zero, x, i, column), zero
    for entry in range(begin, end):
        gap = own - load(zero, x, columns[entry], column)
        result = result + gap if weights is None else fma(weights[entry], gap, result)
    return result


@kernel
def _row_times(
    zero: Any,
    x: Floats,
    i: int,
    column: int,
    begin: int,
    end: int,
    columns: Integers,
    weights: Floats | None,
    diagonal: Floats | None,
) -> Any:
    result = pull(zero, x, i, column, begin, end, columns, weights)
    return result if diagonal is None else fma(diagonal[i], load(zero, x, i, column), result)


@kernel
def _couple(
    zero: Any,
    starts: Integers,
    columns: Integers,
    weights: Floats | None,
    scale: float,
    diagonal: Floats | None,
    x: Floats,
    first: int,
    out: Floats,
) -> None:
    ends = starts[first:]
    for column in range(0, x.shape[1], width(zero)):
        for i in range(len(out)):
            result = _row_times(zero, x, first + i, column, ends[i], ends[i + 1], columns, weights, diagonal)
            store(scale * result, out, i, column)


@kernel
def _couple_segment(
    body: Any,
    tail: Any,
    starts: Integers,
    columns: Integers,
    weights: Floats | None,
    scale: float,
    diagonal: Floats | None,
    x: Floats,
    following: Floats,
    first: int,
    out: Floats,
) -> None:
    """Only the last vector of a row needs the masks of `tail`."""
    i, offset = divmod(first, x.shape[1])
    whole = len(out) - len(out) % width(body)
    for column in range(0, whole, width(body)):
        # Memory would idle otherwise, so fetch where this segment's next values go, and the row's next segment.
        prefetch(body, following, i, offset + column)
        prefetch(body, x, i, offset + column + len(out))
        result = _row_times(body, x, i, offset + column, starts[i], starts[i + 1], columns, weights, diagonal)
        store(scale * result, as_row(out), 0, column)
    if whole < len(out):
        last = _row_times(tail, x, i, offset + whole, starts[i], starts[i + 1], columns, weights, diagonal)
        store(scale * last, as_row(out), 0, whole)
