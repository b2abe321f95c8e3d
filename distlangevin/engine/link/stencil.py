"""The coupling on lattices, where consecutive rows listen to consecutive rows.

Along such a run of rows, each neighbour lies at a fixed offset, so whole vectors span several short rows. Each sum
has the same terms in the same order as row by row, so the result is the same to the bit.
"""

from typing import Any

import numpy as np

from distlangevin.arrays import Floats, Integers, signed
from distlangevin.engine.block import Block
from distlangevin.engine.layout import Rows
from distlangevin.engine.link.pair import Pairs, compute_forces, pairs_for
from distlangevin.jit.bind import FIRST, Call, Constant, bind
from distlangevin.jit.intrinsics import as_row
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import Zero, covering, fma, load, store, width
from distlangevin.jit.views import View

LONGEST_ROW = 4  # longer rows fill a vector by themselves
MOST_UNROLLED = 8  # arcs of a row
# Under a pair force, a vector may run past the end of a run. The next run overwrites what it writes there.
ZERO = Zero(16, ragged=True)


def suits_stencil(rows: Rows, x: View) -> bool:
    return x.dim <= LONGEST_ROW and x.even.size < 2**31 and rows.has_runs()  # the lanes' masks count in 32 bits


def stencil_coupling(block: Block, rows: Rows, x: View, out: View) -> Call:
    run_ends = np.zeros(len(rows.starts) - 1, np.uint32)
    bind(_find_runs, rows.starts, rows.columns, rows.weights, run_ends)()
    degrees = np.diff(rows.starts)
    if block.job.force is None:
        unrolled = degrees.min() == degrees.max() <= MOST_UNROLLED
        zeros, degree = (Zero(ZERO.width, ragged=False), covering(x.dim)), Constant(int(degrees[0]) if unrolled else 0)
        return bind(_couple, *zeros, degree, run_ends, *rows, x, FIRST, out)
    pairs = pairs_for(block, int(degrees.max()))
    return bind(_couple_pairs, ZERO, pairs, run_ends, *rows, x, FIRST, out)


@kernel
def _find_runs(starts: Integers, columns: Integers, weights: Floats | None, run_ends: Integers) -> None:
    """For each row, the first later one whose arcs are not its own moved along by one row after another."""
    run_ends[-1] = len(run_ends)
    for i in range(len(run_ends) - 2, -1, -1):
        begin, degree = signed(starts[i]), signed(starts[i + 1]) - signed(starts[i])
        continues = starts[i + 2] - starts[i + 1] == degree
        for arc in range(begin, begin + degree if continues else begin):
            continues &= columns[arc + degree] == columns[arc] + 1
            if weights is not None:
                continues &= weights[arc + degree] == weights[arc]
        run_ends[i] = run_ends[i + 1] if continues else i + 1


@kernel
def _couple(
    zero: Any,
    row_zero: Any,
    degree: int,
    run_ends: Integers,
    starts: Integers,
    columns: Integers,
    weights: Floats | None,
    scale: float,
    x: Floats,
    first: int,
    out: Floats,
) -> None:
    """`degree` is that of every row, or 0 if they differ."""
    numbers, results, dim, i = as_row(x), as_row(out), x.shape[1], first
    while i < first + len(out):
        end = min(signed(run_ends[np.uint64(i)]), first + len(out))
        begin, size = signed(starts[np.uint64(i)]), (end - i) * dim
        arcs = range(degree or signed(starts[np.uint64(i + 1)]) - begin)
        if size >= width(zero):
            for start in range(0, size, width(zero)):
                place = min(start, size - width(zero))  # The last vector overlaps the one before, and needs no mask.
                own, result = load(zero, numbers, 0, i * dim + place), zero
                for k in arcs:
                    arc = np.uint64(begin + k)
                    gap = own - load(zero, numbers, 0, columns[arc] * dim + place)
                    result = result + gap if weights is None else fma(weights[arc], gap, result)
                store(scale * result, results, 0, (i - first) * dim + place)
        else:
            for row in range(i, end):
                own, result = load(row_zero, x, row, 0), row_zero
                for k in arcs:
                    arc = np.uint64(begin + k)
                    gap = own - load(row_zero, x, columns[arc] + (row - i), 0)
                    result = result + gap if weights is None else fma(weights[arc], gap, result)
                store(scale * result, out, row - first, 0)
        i = end


@kernel
def _couple_pairs(
    zero: Any,
    pairs: Pairs,
    run_ends: Integers,
    starts: Integers,
    columns: Integers,
    weights: Floats | None,
    scale: float,
    x: Floats,
    first: int,
    out: Floats,
) -> int:
    numbers, results, dim, i = as_row(x), as_row(out), x.shape[1], first
    differences, forces = as_row(pairs.differences), as_row(pairs.forces)
    while i < first + len(out):
        begin, degree = signed(starts[i]), signed(starts[i + 1]) - signed(starts[i])
        end = min(signed(run_ends[i]), first + len(out), i + len(pairs.forces) // max(degree, 1))
        size = (end - i) * dim
        for k in range(degree):
            for place in range(0, size, width(zero)):
                own, other = load(zero, numbers, 0, i * dim + place), columns[begin + k] * dim + place
                store(own - load(zero, numbers, 0, other), differences, 0, k * size + place)
        status = compute_forces(pairs, degree * (end - i)) if degree else 0
        if status != 0:
            return status
        for place in range(0, size, width(zero)):
            result = zero
            for k in range(degree):
                force = load(zero, forces, 0, k * size + place)
                result = result + force if weights is None else fma(weights[begin + k], force, result)
            store(scale * result, results, 0, (i - first) * dim + place)
        i = end
    return 0
