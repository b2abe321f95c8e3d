"""Accumulating `BatchMoments` inside the compiled loop."""

import numpy as np

from distlangevin.arrays import Floats
from distlangevin.engine.batch_moments import BATCHES
from distlangevin.engine.block import Block, Saved
from distlangevin.jit.bind import STEP, bind
from distlangevin.jit.kernel import kernel


class Moments:
    """`call` adds the positions at a step. A particle's arithmetic is its own, so ranks change no bit."""

    name = "posterior_moments"

    def __init__(self, block: Block) -> None:
        # By particle and batch: the means, and then the sums of squared deviations from them.
        self.rows = np.zeros((block.count, BATCHES * 2 * block.job.dim))
        self.call = bind(_add_step, STEP, block.x, self.rows)

    def saved(self, step: int) -> Saved:
        return Saved(self.rows, len(self.rows))


@kernel
def _merge_batches(rows: Floats, dim: int, length: int) -> None:
    """Join batches of this length in pairs, by the formula of Chan, Golub and LeVeque."""
    for i in range(len(rows)):
        for batch in range(BATCHES // 2):
            joined, left, right = 2 * dim * batch, 4 * dim * batch, 4 * dim * batch + 2 * dim
            for a in range(dim):
                change = rows[i, right + a] - rows[i, left + a]
                squares = rows[i, left + dim + a] + rows[i, right + dim + a] + change * change * (length / 2)
                rows[i, joined + a], rows[i, joined + dim + a] = rows[i, left + a] + change / 2, squares
        for column in range(BATCHES * dim, rows.shape[1]):
            rows[i, column] = 0.0


@kernel
def _add_step(step: int, x: Floats, rows: Floats) -> None:
    """Welford's update, which loses nothing when a mean is far larger than its standard deviation."""
    dim, doublings = x.shape[1], 0
    while step > BATCHES << doublings:
        doublings += 1
    length = 1 << doublings
    if doublings > 0 and step - 1 == BATCHES // 2 * length:
        _merge_batches(rows, dim, length // 2)
    first, share = 2 * dim * ((step - 1) >> doublings), 1.0 / (((step - 1) & (length - 1)) + 1)
    for i in range(len(rows)):
        for a in range(dim):
            change = x[i, a] - rows[i, first + a]
            rows[i, first + a] += share * change
            rows[i, first + dim + a] += change * (x[i, a] - rows[i, first + a])
