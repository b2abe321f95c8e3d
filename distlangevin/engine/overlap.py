"""Recording without waiting for the other ranks.

A row needs two sums over the ranks, and the second needs the mean from the first. So the positions are copied when
the row is due and the first sum starts. When the next row is due, the second sum starts, and one row later still the
row is finished. The first sum already shows whether the run may have diverged, and such a row is finished at once.
"""

from typing import Any, NamedTuple

import numpy as np

from distlangevin.arrays import Floats, Integers
from distlangevin.comm.ledger import Purpose
from distlangevin.comm.overlapped import overlapped_summation
from distlangevin.engine.block import Block
from distlangevin.jit.bind import STEP, Addresses, bind
from distlangevin.jit.kernel import kernel
from distlangevin.jit.lanes import covering, fma, load, store, total, width
from distlangevin.jit.program import Stage, invoke, program
from distlangevin.jit.views import copy_rows, rows


class RowStages(NamedTuple):
    """The work of a row, before, between and after its two sums."""

    before: list[Stage]  # these alone may read the run's fields
    between: list[Stage]
    after: list[Stage]


class Overlap:
    """`first` is the buffer that `before` fills. It starts with the loss, and ends with room for sum x^2."""

    def __init__(self, block: Block, first: Floats, second: Floats, runaway: float) -> None:
        self.block, self.first, self.second, self.runaway = block, first, second, runaway
        self.positions = block.array(block.count, block.job.dim)
        self.summed = np.zeros_like(first)  # a copy of the first sum, since the next row soon needs `first`

    def stages(self, row: RowStages) -> tuple[list[Stage], list[Stage]]:
        """Those that begin a row, and those that finish all rows."""
        block, under_way = self.block, np.zeros(2, np.int64)
        start_first, wait_first = overlapped_summation(block.channel, self.first, Purpose.STATISTICS)
        start_second, wait_second = overlapped_summation(block.channel, self.second, Purpose.STATISTICS)
        between = program([wait_first, bind(copy_rows, self.first, self.summed), *row.between, start_second])
        after, limit = program([wait_second, *row.after]), block.job.nodes * self.runaway**2 / 2
        move_on = bind(_move_on, between, after, self.summed, limit, under_way, STEP)
        keep = bind(_keep, covering(block.job.dim), block.x.rows, rows(self.positions), self.first[-1:])
        begun = bind(copy_rows, np.ones(1, np.int64), under_way[:1])
        return [move_on, *row.before, block.tiles([keep]), start_first, begun], [move_on, move_on]


@kernel
def _keep(zero: Any, x: Floats, copy: Floats, squares: Floats) -> None:
    for column in range(0, x.shape[1], width(zero)):
        products = zero
        for i in range(len(x)):
            row = load(zero, x, i, column)
            products = fma(row, row, products)
            store(row, copy, i, column)
        squares[0] += total(products)


@kernel
def _move_on(between: Addresses, after: Addresses, summed: Floats, limit: float, under_way: Integers, step: int) -> int:
    """`under_way` has a flag for the first sum, and one for the second."""
    status = 0
    if under_way[1]:
        under_way[1], status = 0, invoke(after, step, 0, 0)
    if under_way[0] and status == 0:
        under_way[0], status = 0, invoke(between, step, 0, 0)
        if summed[-1] < limit and abs(summed[0]) < np.inf:
            under_way[1] = 1
        elif status == 0:
            status = invoke(after, step, 0, 0)
    return status
